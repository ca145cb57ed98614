//! Whether a provider may be called now: its concurrency, its rate and its breaker together.

use noroshi_core::attempt::Outcome;
use noroshi_core::breaker::{Breaker, Change, Leave};
use noroshi_core::channel::Lane;
use noroshi_core::pace::{Bucket, Rate};
use noroshi_core::time::{Moment, Span};
use parking_lot::Mutex;

use crate::permits::{Permit, Permits};

/// A provider that holds every permit, and has answered nothing for this long, is passed over.
const STALLED_AFTER: Span = Span::seconds(3);

#[derive(Clone, Copy)]
pub(crate) struct Conditions {
    pub(crate) now: Moment,
    /// The dispatchers that share each rate.
    pub(crate) senders: usize,
}

pub(crate) struct Admission {
    permits: Permits,
    rate: Option<Rate>,
    /// By lane. Apps wait for the rate one behind the other, so that they take turns.
    turns: [tokio::sync::Mutex<()>; 3],
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    breaker: Breaker,
    bucket: Bucket,
    active_at: Option<Moment>,
}

/// Leave for one call. It must end in [`Admission::record`] or [`Admission::give_back`].
pub(crate) struct Pass {
    leave: Leave,
    _permit: Permit,
}

impl Admission {
    pub(crate) fn new(concurrency: usize, rate: Option<Rate>) -> Self {
        Self { permits: Permits::new(concurrency), rate, turns: Default::default(), state: Mutex::default() }
    }

    pub(crate) fn is_open(&self, now: Moment) -> bool {
        self.state.lock().breaker.admits(now)
    }

    pub(crate) fn is_full(&self, lane: Lane) -> bool {
        self.permits.are_out(lane)
    }

    pub(crate) fn is_at_its_rate(&self, lane: Lane, conditions: Conditions) -> bool {
        self.time_to_wait(lane, conditions).is_some()
    }

    pub(crate) fn is_stalled(&self, lane: Lane, now: Moment) -> bool {
        self.permits.are_out(lane) && self.state.lock().active_at.is_some_and(|at| now - at >= STALLED_AFTER)
    }

    /// Waits for room and gives up to `wanted`, or none if the breaker has opened. Safe to cancel.
    pub(crate) async fn wait(
        &self,
        lane: Lane,
        wanted: usize,
        conditions: impl Fn() -> Conditions,
    ) -> Vec<Pass> {
        let _turn = self.turns[lane as usize].lock().await;
        while let Some(wait) = self.time_to_wait(lane, conditions()) {
            tokio::time::sleep(wait.duration()).await;
        }
        self.admit(self.permits.take(lane, wanted).await, lane, conditions())
    }

    pub(crate) fn try_one(&self, lane: Lane, conditions: Conditions) -> Option<Pass> {
        self.admit(vec![self.permits.try_take(lane)?], lane, conditions).pop()
    }

    pub(crate) fn record(&self, pass: &Pass, outcome: &Outcome, now: Moment) -> Option<Change> {
        let mut state = self.state.lock();
        state.active_at = Some(now);
        state.breaker.record(outcome, pass.leave, now)
    }

    /// For a call that was not made.
    pub(crate) fn give_back(&self, pass: &Pass, Conditions { senders, .. }: Conditions) {
        let mut state = self.state.lock();
        if let Some(rate) = self.rate {
            state.bucket.give_back(1, rate.shared_by(senders));
        }
        if pass.leave == Leave::Probe {
            state.breaker.give_back();
        }
    }

    fn time_to_wait(&self, lane: Lane, Conditions { now, senders }: Conditions) -> Option<Span> {
        let rate = self.rate?.shared_by(senders);
        Some(self.state.lock().bucket.ready_at(rate, lane) - now).filter(|&wait| wait > Span::ZERO)
    }

    fn admit(&self, permits: Vec<Permit>, lane: Lane, Conditions { now, senders }: Conditions) -> Vec<Pass> {
        let mut state = self.state.lock();
        let Some(leave) = state.breaker.ask(now) else { return Vec::new() };
        let wanted = if leave == Leave::Probe { 1 } else { permits.len() };
        let count =
            self.rate.map_or(wanted, |rate| state.bucket.take(wanted, rate.shared_by(senders), lane, now));
        if count == 0 && leave == Leave::Probe {
            state.breaker.give_back();
        }
        state.active_at = Some(now);
        permits.into_iter().take(count).map(|permit| Pass { leave, _permit: permit }).collect()
    }
}
