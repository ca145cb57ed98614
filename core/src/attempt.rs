//! What a provider's answer means for a delivery.

use serde::Deserialize;

use crate::delivery::{Entry, Happening, Reason};
use crate::time::{Moment, Span};

/// Each unanswered call may have delivered, so this caps how often one person gets one message.
const MAX_UNKNOWN_OUTCOMES: usize = 3;
const MAX_DETAIL_CHARS: usize = 300;

/// An answer, by what to do next.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Class {
    Accepted,
    Retry,
    /// Not before this much time has passed.
    Wait(Span),
    /// No answer came to a request that may have arrived.
    Unknown,
    /// Our account or set-up is wrong. The message waits for the operator to fix it.
    BadCredentials,
    DeadAddress,
    BadMessage,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Outcome {
    pub class: Class,
    /// The provider's own words, cut short.
    pub detail: String,
}

impl Outcome {
    pub fn new(class: Class, detail: impl std::fmt::Display) -> Self {
        let printable = |c: char| if c.is_control() { ' ' } else { c };
        Self { class, detail: detail.to_string().chars().take(MAX_DETAIL_CHARS).map(printable).collect() }
    }

    pub fn entry(&self, at: Moment, provider: &str) -> Entry {
        let event = match self.class {
            Class::Accepted => Happening::Sent,
            Class::Retry | Class::Wait(_) | Class::BadCredentials => Happening::Deferred,
            Class::Unknown => Happening::OutcomeUnknown,
            Class::DeadAddress | Class::BadMessage => Happening::Failed,
        };
        Entry { at, event, provider: Some(provider.into()), detail: Some(self.detail.clone()) }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Next {
    Sent,
    Again(Moment),
    Stop(Reason),
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct RetryPolicy {
    pub attempts: u32,
    /// Doubles with each attempt.
    pub first_delay: Span,
    pub max_delay: Span,
}

/// The defaults retry within seconds after a blip, and outlast a provider's bad night.
impl Default for RetryPolicy {
    fn default() -> Self {
        Self { attempts: 30, first_delay: Span::seconds(2), max_delay: Span::minutes(60) }
    }
}

impl RetryPolicy {
    /// `timeline` includes this attempt, and `jitter` is a random number from 0 to 1.
    pub fn next(self, class: Class, attempt: u32, timeline: &[Entry], now: Moment, jitter: f64) -> Next {
        let floor = match class {
            Class::Accepted => return Next::Sent,
            Class::DeadAddress => return Next::Stop(Reason::DeadAddress),
            Class::BadMessage => return Next::Stop(Reason::Rejected),
            Class::Wait(span) => span,
            Class::Retry | Class::Unknown | Class::BadCredentials => Span::ZERO,
        };
        if too_many_unknown(timeline) {
            return Next::Stop(Reason::OutcomeUnknown);
        }
        if attempt >= self.attempts {
            return Next::Stop(Reason::AttemptsExhausted);
        }
        let ceiling = (self.first_delay.0 << attempt.saturating_sub(1).min(20)).min(self.max_delay.0);
        let backoff = Span(ceiling / 2 + (ceiling as f64 / 2.0 * jitter) as i64);
        Next::Again(now + backoff.max(floor))
    }
}

pub fn too_many_unknown(timeline: &[Entry]) -> bool {
    timeline.iter().filter(|entry| entry.event == Happening::OutcomeUnknown).count() >= MAX_UNKNOWN_OUTCOMES
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn unanswered_calls_stop_long_before_the_attempts_run_out() {
        let unknown = vec![Entry::new(Moment(0), Happening::OutcomeUnknown); 3];
        let next =
            |seen: usize| RetryPolicy::default().next(Class::Unknown, 3, &unknown[..seen], Moment(0), 0.0);
        assert_eq!(next(2), Next::Again(Moment(4000)));
        assert_eq!(next(3), Next::Stop(Reason::OutcomeUnknown));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn waits_stay_in_bounds_and_honour_the_provider(attempt in 1..40_u32, asked in 0..7200_i64, jitter in 0.0..1.0) {
            let (policy, asked) = (RetryPolicy::default(), Span::seconds(asked));
            match policy.next(Class::Wait(asked), attempt, &[], Moment(0), jitter) {
                Next::Again(Moment(wait)) => {
                    prop_assert!(attempt < policy.attempts);
                    prop_assert!(wait >= asked.0.max(policy.first_delay.0 / 2));
                    prop_assert!(wait <= asked.max(policy.max_delay).0);
                }
                next => prop_assert!(attempt >= policy.attempts && next == Next::Stop(Reason::AttemptsExhausted)),
            }
        }
    }
}
