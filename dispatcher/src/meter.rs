//! A provider's metrics.

use std::time::Duration;

use metrics::{Counter, Gauge, Histogram, counter, gauge, histogram};
use noroshi_core::attempt::{Class, Outcome};

const OUTCOMES: [&str; 4] = ["accepted", "refused", "deferred", "unknown"];

pub(crate) struct Meter {
    seconds: Histogram,
    calls: [Counter; 4],
    pub(crate) breaker_open: Gauge,
}

impl Meter {
    pub(crate) fn new(provider: &str) -> Self {
        let provider = || provider.to_owned();
        Self {
            seconds: histogram!("noroshi_provider_call_seconds", "provider" => provider()),
            calls: OUTCOMES.map(|outcome| counter!("noroshi_provider_calls_total", "provider" => provider(), "outcome" => outcome)),
            breaker_open: gauge!("noroshi_provider_breaker_open", "provider" => provider()),
        }
    }

    pub(crate) fn record(&self, outcome: &Outcome, took: Duration) {
        let index = match outcome.class {
            Class::Accepted => 0,
            Class::DeadAddress | Class::BadMessage => 1,
            Class::Retry | Class::Wait | Class::BadCredentials => 2,
            Class::Unknown => 3,
        };
        self.calls[index].increment(1);
        self.seconds.record(took);
    }
}
