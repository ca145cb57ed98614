//! One rate, shared by the lanes. Each may use all of it, and yields to those above.

use serde::Deserialize;

use crate::channel::Lane;
use crate::time::Moment;

/// Messages a second.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "f64")]
pub struct Rate(pub(super) f64);

impl TryFrom<f64> for Rate {
    type Error = &'static str;

    fn try_from(per_second: f64) -> Result<Self, Self::Error> {
        (0.001..=1e6)
            .contains(&per_second)
            .then_some(Self(per_second))
            .ok_or("must be from 0.001 to 1000000 messages a second")
    }
}

impl Rate {
    pub fn shared_by(self, senders: usize) -> Self {
        Self(self.0 / senders.max(1) as f64)
    }

    /// In milliseconds.
    pub(super) fn interval(self) -> f64 {
        1000.0 / self.0
    }

    /// How far a lane may run ahead of the rate. The least covers the timer's lateness.
    fn lead(self, lane: Lane) -> f64 {
        match lane {
            Lane::Bulk => 250.0,
            Lane::Normal => 350.0,
            Lane::Urgent => 350.0 + self.interval().max(200.0),
        }
    }
}

#[derive(Debug, Default)]
pub struct Bucket {
    /// When all that was taken would have been sent at an even pace.
    paid_until: f64,
}

impl Bucket {
    /// Takes up to `wanted`, and says how many.
    pub fn take(&mut self, wanted: usize, rate: Rate, lane: Lane, now: Moment) -> usize {
        self.paid_until = self.paid_until.max(now.0 as f64);
        let room = now.0 as f64 + rate.lead(lane) - self.paid_until;
        let taken = wanted.min((room / rate.interval() + 1.0) as usize);
        self.paid_until += taken as f64 * rate.interval();
        taken
    }

    pub fn give_back(&mut self, unused: usize, rate: Rate) {
        self.paid_until -= unused as f64 * rate.interval();
    }

    pub fn ready_at(&self, rate: Rate, lane: Lane) -> Moment {
        Moment((self.paid_until - rate.lead(lane)).ceil() as i64)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn the_lower_lanes_get_the_rate_and_always_leave_room_for_an_urgent_message(
            rate in 0.5..5000.0,
            steps in prop::collection::vec((0..100_i64, prop::sample::select(&[Lane::Bulk, Lane::Normal][..])), 1..200),
        ) {
            let (mut bucket, mut elapsed, mut taken) = (Bucket::default(), 0, 0);
            for (wait, lane) in steps.iter().copied() {
                elapsed += wait;
                taken += bucket.take(usize::MAX, Rate(rate), lane, Moment(elapsed));
            }
            let seconds = (elapsed - steps[0].0) as f64 / 1000.0;
            prop_assert!((rate * seconds..=rate * (seconds + 0.35) + 1.01).contains(&(taken as f64)));
            prop_assert_eq!(bucket.take(1, Rate(rate), Lane::Urgent, Moment(elapsed + 1)), 1);
        }
    }
}
