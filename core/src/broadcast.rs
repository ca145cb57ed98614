//! A notification for many, which reaches them a piece at a time.

use serde::Serialize;
use utoipa::ToSchema;

use crate::rate_limit::RateLimit;
use crate::time::{Moment, Span};

/// How much of its rate one piece of a paced broadcast takes.
const TICK: Span = Span(100);

#[derive(Debug, Clone, PartialEq)]
pub enum Group {
    Topic(String),
    List(String),
    Everyone,
}

named_enum! {
    pub enum BroadcastStatus {
        /// It waits for its `send_at`, or for an import that adds to its recipients.
        Queued = "queued",
        Running = "running",
        Paused = "paused",
        /// Every recipient has been taken up. `counts` says what has come of that.
        Done = "done",
        Failed = "failed",
        Canceled = "canceled",
    }
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Broadcast {
    pub status: BroadcastStatus,
    /// How many have been taken up.
    pub reached: i64,
    /// How many there were when it began.
    pub total: Option<i64>,
    pub rate: Option<RateLimit>,
    pub ended_at: Option<Moment>,
    pub error: Option<String>,
}

/// How many the next piece may have.
pub fn piece_size(rate: RateLimit) -> usize {
    (i64::from(rate.count) * TICK.0 / rate.per.0).max(1) as usize
}

/// When the piece after one that was due at `due` may go. Time lost in a pause is not made up for.
pub fn next_piece_at(rate: RateLimit, taken: usize, due: Moment, now: Moment) -> Moment {
    let start = if now - due > TICK { now } else { due };
    start + Span((taken as u64 * rate.per.0 as u64).div_ceil(rate.count.into()) as i64)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn pieces_keep_to_the_rate_however_late_they_run(count in 1..50_000_u32, lateness in prop::collection::vec(0..500_i64, 50)) {
            let rate: RateLimit = format!("{count}/s").parse().unwrap();
            let (mut due, mut sent) = (Moment(0), 0);
            for late in lateness {
                prop_assert!(sent * 1000 <= i64::from(count) * due.0);
                sent += piece_size(rate) as i64;
                due = next_piece_at(rate, piece_size(rate), due, due + Span(late));
            }
        }
    }
}
