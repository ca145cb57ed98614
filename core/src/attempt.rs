//! What a provider's answer means for a delivery.

use serde::Deserialize;

use crate::cause::Cause;
use crate::channel::Channel;
use crate::delivery::{Entry, Happening, Reason};
use crate::suppression::Ban;
use crate::text;
use crate::time::{Moment, Span};

/// Each unanswered call may have delivered, so this caps how often one person gets one message.
const MAX_UNKNOWN_OUTCOMES: usize = 3;

/// An answer, by what to do next.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Class {
    Accepted,
    Retry,
    /// The provider asked us to slow down.
    Wait,
    /// No answer came to a request that may have arrived.
    Unknown,
    /// Our account or set-up is wrong. The message waits for the operator to fix it.
    BadCredentials,
    DeadAddress,
    BadMessage,
}

/// What else would have failed in the same way.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Extent {
    /// Messages to this recipient.
    Recipient,
    /// Messages to the same mail domain or push service.
    Destination,
    /// Everything that goes through this provider.
    Provider,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Outcome {
    pub class: Class,
    pub extent: Extent,
    /// The least time before the next try.
    pub wait: Span,
    /// The provider's own words, cut short.
    pub detail: String,
    pub cause: Option<Cause>,
    /// The provider's id for the message.
    pub reference: Option<String>,
    pub segments: Option<u32>,
    /// Why a dead address joins the suppression list.
    pub ban: Option<Ban>,
    /// Since when a push token is known to be dead. Without it, our own settings may be at fault.
    pub dead_since: Option<Moment>,
    /// The provider took the message, but says that the account needs attention.
    pub warning: bool,
}

impl Class {
    pub fn is_final(self) -> bool {
        matches!(self, Self::Accepted | Self::DeadAddress | Self::BadMessage)
    }
}

impl Outcome {
    pub fn new(class: Class, detail: impl std::fmt::Display) -> Self {
        Self {
            class,
            extent: if class.is_final() { Extent::Recipient } else { Extent::Provider },
            wait: Span::ZERO,
            detail: text::detail(&detail.to_string()),
            cause: None,
            reference: None,
            segments: None,
            ban: None,
            dead_since: None,
            warning: false,
        }
    }

    pub fn accepted(reference: Option<&str>) -> Self {
        Self { reference: reference.map(text::detail), ..Self::new(Class::Accepted, "") }
    }

    pub fn banned(ban: Ban, detail: impl std::fmt::Display) -> Self {
        Self { ban: Some(ban), ..Self::new(Class::DeadAddress, detail) }
    }

    pub fn only(self, extent: Extent) -> Self {
        Self { extent, ..self }
    }

    pub fn after(self, wait: Span) -> Self {
        Self { wait, ..self }
    }

    /// Whether the channel's next provider might do better.
    pub fn calls_for_failover(&self) -> bool {
        self.class == Class::BadCredentials || !self.class.is_final() && self.extent == Extent::Provider
    }

    pub fn entry(&self, at: Moment, provider: &str) -> Entry {
        let event = match self.class {
            Class::Accepted => Happening::Sent,
            Class::Retry | Class::Wait | Class::BadCredentials => Happening::Deferred,
            Class::Unknown => Happening::OutcomeUnknown,
            Class::DeadAddress | Class::BadMessage => Happening::Failed,
        };
        Entry {
            at,
            event,
            provider: Some(provider.into()),
            detail: Some(self.detail.clone()).filter(|detail| !detail.is_empty()),
            cause: self.cause,
            reference: self.reference.clone(),
            segments: self.segments,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Next {
    Sent,
    Captured,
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

/// A delivery's tries so far.
#[derive(Clone, Copy)]
pub struct Attempt<'a> {
    /// Counted from 1, and again from 1 after a replay.
    pub number: u32,
    pub channel: Channel,
    pub timeline: &'a [Entry],
}

impl RetryPolicy {
    /// `timeline` includes this attempt, and `jitter` is a random number from 0 to 1.
    pub fn next(
        self,
        outcome: &Outcome,
        Attempt { number: attempt, channel, timeline }: Attempt,
        now: Moment,
        jitter: f64,
    ) -> Next {
        match outcome.class {
            Class::Accepted => return Next::Sent,
            Class::DeadAddress if outcome.ban.is_some_and(|ban| ban != Ban::Bounce) => {
                return Next::Stop(Reason::Suppressed);
            }
            Class::DeadAddress => return Next::Stop(Reason::DeadAddress),
            Class::BadMessage => return Next::Stop(Reason::Rejected),
            Class::Retry | Class::Wait | Class::Unknown | Class::BadCredentials => {}
        }
        if too_many_unknown(channel, timeline) {
            return Next::Stop(Reason::OutcomeUnknown);
        }
        if attempt >= self.attempts {
            return Next::Stop(Reason::AttemptsExhausted);
        }
        let ceiling = (self.first_delay.0 << attempt.saturating_sub(1).min(20)).min(self.max_delay.0);
        let backoff = Span(ceiling / 2 + (ceiling as f64 / 2.0 * jitter) as i64);
        // Messages that were told to wait equally long must not all return together.
        Next::Again(now + backoff.max(outcome.wait + Span((outcome.wait.0 as f64 / 10.0 * jitter) as i64)))
    }
}

/// Pushes have no such limit: a repeat carries the same id, and replaces the first on the device.
pub fn too_many_unknown(channel: Channel, timeline: &[Entry]) -> bool {
    let since_replay = timeline.iter().rev().take_while(|entry| entry.event != Happening::Replayed);
    channel != Channel::Push
        && since_replay.filter(|entry| entry.event == Happening::OutcomeUnknown).count()
            >= MAX_UNKNOWN_OUTCOMES
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn unanswered_calls_stop_long_before_the_attempts_run_out() {
        let mut timeline = vec![Entry::new(Moment(0), Happening::OutcomeUnknown); 3];
        let next = |channel, timeline: &[Entry]| {
            RetryPolicy::default().next(
                &Outcome::new(Class::Unknown, ""),
                Attempt { number: 3, channel, timeline },
                Moment(0),
                0.0,
            )
        };
        assert_eq!(next(Channel::Sms, &timeline[..2]), Next::Again(Moment(4000)));
        assert_eq!(next(Channel::Sms, &timeline), Next::Stop(Reason::OutcomeUnknown));
        assert_eq!(next(Channel::Push, &timeline), Next::Again(Moment(4000)));
        timeline.insert(2, Entry::new(Moment(0), Happening::Replayed));
        assert_eq!(next(Channel::Sms, &timeline), Next::Again(Moment(4000)));
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn waits_stay_in_bounds_and_honour_the_provider(number in 1..40_u32, asked in 0..7200_i64, jitter in 0.0..1.0) {
            let (policy, asked) = (RetryPolicy::default(), Span::seconds(asked));
            let attempt = Attempt { number, channel: Channel::Email, timeline: &[] };
            match policy.next(&Outcome::new(Class::Wait, "").after(asked), attempt, Moment(0), jitter) {
                Next::Again(Moment(wait)) => {
                    prop_assert!(number < policy.attempts);
                    prop_assert!(wait >= asked.0.max(policy.first_delay.0 / 2));
                    prop_assert!(wait <= policy.max_delay.0.max(asked.0 * 11 / 10));
                }
                next => prop_assert!(number >= policy.attempts && next == Next::Stop(Reason::AttemptsExhausted)),
            }
        }
    }
}
