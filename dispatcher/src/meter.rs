//! A provider's metrics.

use std::time::Duration;

use metrics::{Counter, Gauge, Histogram, counter, gauge, histogram};
use noroshi_core::account::Account;
use noroshi_core::attempt::{Class, Outcome};
use noroshi_core::vitals::{Calls, Health};
use parking_lot::Mutex;

const OUTCOMES: [&str; 4] = ["accepted", "refused", "deferred", "unknown"];

pub(crate) struct Meter {
    seconds: Histogram,
    calls: [Counter; 4],
    breaker: Gauge,
    /// The same for the console, which works without Prometheus.
    totals: Mutex<(Calls, Duration, bool)>,
}

impl Meter {
    pub(crate) fn new(provider: &str) -> Self {
        let provider = || provider.to_owned();
        Self {
            seconds: histogram!("noroshi_provider_call_seconds", "provider" => provider()),
            calls: OUTCOMES.map(|outcome| counter!("noroshi_provider_calls_total", "provider" => provider(), "outcome" => outcome)),
            breaker: gauge!("noroshi_provider_breaker_open", "provider" => provider()),
            totals: Mutex::default(),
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
        let (calls, time, _) = &mut *self.totals.lock();
        *[&mut calls.accepted, &mut calls.refused, &mut calls.deferred, &mut calls.unknown][index] += 1;
        *time += took;
    }

    pub(crate) fn set_breaker(&self, open: bool) {
        self.breaker.set(u8::from(open));
        self.totals.lock().2 = open;
    }

    pub(crate) fn read(&self, account: &Account) -> (Health, Calls) {
        let (calls, time, breaker_open) = *self.totals.lock();
        (
            Health { name: account.name.clone(), channel: account.channel, breaker_open },
            Calls { millis: time.as_millis() as u64, ..calls },
        )
    }
}
