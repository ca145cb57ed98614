//! Keeps calls away from a provider that is failing, and lets one through now and then to see.

use crate::attempt::{Class, Extent, Outcome};
use crate::time::{Moment, Span};

const FAILURES_TO_OPEN: u32 = 5;
const FIRST_REST: Span = Span::seconds(1);
const LONGEST_REST: Span = Span::seconds(30);
/// One odd `Retry-After` must not stop a channel for a day. Its own message still waits that long.
const LONGEST_PAUSE: Span = Span::minutes(15);

#[derive(Debug, Default)]
pub struct Breaker {
    state: State,
    /// The provider asked for no calls until then.
    paused_until: Option<Moment>,
}

#[derive(Debug, Clone, Copy)]
enum State {
    Closed { failures: u32 },
    Open { until: Moment, rest: Span },
    Probing { rest: Span },
}

impl Default for State {
    fn default() -> Self {
        Self::Closed { failures: 0 }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Leave {
    Free,
    /// One call. It must end in [`Breaker::record`] or [`Breaker::give_back`].
    Probe,
}

#[derive(Debug, PartialEq)]
pub enum Change {
    Opened,
    Closed,
}

impl Breaker {
    pub fn admits(&self, now: Moment) -> bool {
        self.paused_until.is_none_or(|until| now >= until)
            && match self.state {
                State::Closed { .. } => true,
                State::Open { until, .. } => now >= until,
                State::Probing { .. } => false,
            }
    }

    pub fn ask(&mut self, now: Moment) -> Option<Leave> {
        match self.state {
            _ if !self.admits(now) => None,
            State::Open { rest, .. } => {
                self.state = State::Probing { rest };
                Some(Leave::Probe)
            }
            State::Closed { .. } | State::Probing { .. } => Some(Leave::Free),
        }
    }

    /// For a probe that showed nothing either way.
    pub fn give_back(&mut self) {
        if let State::Probing { rest } = self.state {
            self.state = State::Open { until: Moment(0), rest };
        }
    }

    pub fn record(&mut self, outcome: &Outcome, leave: Leave, now: Moment) -> Option<Change> {
        let open = |rest| State::Open { until: now + rest, rest };
        match (outcome.class, outcome.extent, self.state) {
            (Class::Accepted, _, before) => {
                self.state = State::default();
                return (!matches!(before, State::Closed { .. })).then_some(Change::Closed);
            }
            (Class::Wait, Extent::Provider, _) => {
                self.paused_until = self.paused_until.max(Some(now + outcome.wait.min(LONGEST_PAUSE)));
            }
            (_, Extent::Provider, State::Closed { failures }) if failures + 1 >= FAILURES_TO_OPEN => {
                self.state = open(FIRST_REST);
                return Some(Change::Opened);
            }
            (_, Extent::Provider, State::Closed { failures }) => {
                self.state = State::Closed { failures: failures + 1 }
            }
            // Calls that began before it opened say nothing new.
            (_, Extent::Provider, State::Probing { rest }) if leave == Leave::Probe => {
                self.state = open((rest + rest).min(LONGEST_REST))
            }
            _ => {}
        }
        if leave == Leave::Probe {
            self.give_back();
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn opened() -> Breaker {
        let mut breaker = Breaker::default();
        let changes: Vec<_> =
            (0..7).map(|_| breaker.record(&Outcome::new(Class::Retry, ""), Leave::Free, Moment(0))).collect();
        assert_eq!(changes, [None, None, None, None, Some(Change::Opened), None, None]);
        breaker
    }

    #[test]
    fn it_rests_longer_after_each_failed_probe_and_closes_on_a_success() {
        let (mut breaker, mut now) = (opened(), Moment(0));
        for rest in [1, 2, 4, 8, 16, 30, 30] {
            now = now + Span::seconds(rest);
            assert_eq!([now - Span(1), now, now].map(|at| breaker.ask(at)), [None, Some(Leave::Probe), None]);
            breaker.record(&Outcome::new(Class::Unknown, ""), Leave::Probe, now);
        }
        assert_eq!(breaker.record(&Outcome::accepted(None), Leave::Probe, now), Some(Change::Closed));
        assert_eq!(breaker.ask(now), Some(Leave::Free));
    }

    #[test]
    fn a_throttle_pauses_it_and_one_recipients_trouble_does_not() {
        let (mut breaker, wait) = (Breaker::default(), Outcome::new(Class::Wait, "").after(Span::seconds(7)));
        (0..9).for_each(|_| {
            assert_eq!(breaker.record(&wait.clone().only(Extent::Recipient), Leave::Free, Moment(0)), None)
        });
        assert!(breaker.admits(Moment(0)));
        assert_eq!(breaker.record(&wait, Leave::Free, Moment(0)), None);
        assert_eq!([6999, 7000].map(|at| breaker.ask(Moment(at))), [None, Some(Leave::Free)]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn no_answer_to_a_probe_shuts_it_for_good(
            class in prop::sample::select(&[Class::Accepted, Class::Retry, Class::Wait, Class::Unknown, Class::BadCredentials, Class::DeadAddress, Class::BadMessage][..]),
            extent in prop::sample::select(&[Extent::Recipient, Extent::Destination, Extent::Provider][..]),
        ) {
            let (mut breaker, now) = (opened(), Moment(1000));
            let leave = breaker.ask(now).unwrap();
            breaker.record(&Outcome::new(class, "").only(extent).after(Span::days(9)), leave, now);
            prop_assert!(breaker.admits(now + LONGEST_PAUSE));
        }
    }
}
