//! An app's or a key's limit on API calls: a token bucket, kept as the time when it is full again.

use std::str::FromStr;

use crate::time::{Moment, Span};

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct RateLimit {
    pub count: u32,
    pub per: Span,
    pub burst: u32,
}

/// In microseconds since 1970.
#[derive(Debug, Clone, Copy, Default)]
pub struct FullAt(pub i64);

impl RateLimit {
    pub fn available(self, bucket: FullAt, now: Moment) -> u32 {
        let missing = ((bucket.0 - now.0 * 1000).max(0) as f64 / self.micros_each()).round() as u32;
        self.burst.saturating_sub(missing)
    }

    /// Takes as many as there are up to `most`, or none if that is under `least`.
    pub fn take(self, bucket: &mut FullAt, least: u32, most: u32, now: Moment) -> u32 {
        let taken = Some(self.available(*bucket, now).min(most)).filter(|&taken| taken >= least).unwrap_or(0);
        bucket.0 = bucket.0.max(now.0 * 1000) + (f64::from(taken) * self.micros_each()).ceil() as i64;
        taken
    }

    /// Whole seconds until that many are there.
    pub fn seconds_until(self, wanted: u32, bucket: FullAt, now: Moment) -> u32 {
        let spare = f64::from(self.burst.saturating_sub(wanted)) * self.micros_each();
        (((bucket.0 - now.0 * 1000) as f64 - spare) / 1e6).ceil() as u32
    }

    /// What a node takes beyond its need, to answer the next calls by itself: 50 ms of the rate.
    pub fn reserve(self) -> u32 {
        ((50_000.0 / self.micros_each()) as u32).min(self.burst / 10)
    }

    fn micros_each(self) -> f64 {
        self.per.0 as f64 * 1000.0 / f64::from(self.count)
    }
}

string_form!(RateLimit, "100/s");

impl std::fmt::Display for RateLimit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let units = [(Span::seconds(1), "s"), (Span::minutes(1), "m"), (Span::minutes(60), "h")];
        write!(
            f,
            "{}/{}",
            self.count,
            units.into_iter().find(|(per, _)| *per == self.per).map_or("d", |(_, unit)| unit)
        )
    }
}

/// `100/s`, `600/m` or `5000/h`, with as large a burst.
impl FromStr for RateLimit {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (count, unit) = text.split_once('/').unwrap_or((text, "s"));
        let per = matches!(unit, "s" | "m" | "h" | "d").then(|| format!("1{unit}").parse().ok()).flatten();
        let both = count.parse().ok().filter(|&count| count > 0).zip(per);
        both.map(|(count, per)| Self { count, per, burst: count })
            .ok_or("expected a rate such as 100/s, 600/m or 5000/h")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn callers_get_the_burst_and_the_rate_and_a_wait_that_is_long_enough(
            count in 1..5000_u32, burst in 1..500_u32, calls in prop::collection::vec((0..300_i64, 1..50_u32), 1..200),
        ) {
            let (limit, mut bucket, mut now, mut taken) = (RateLimit { count, per: Span::seconds(1), burst }, FullAt::default(), Moment(0), 0);
            for (wait, cost) in calls {
                now = now + Span(wait);
                let (cost, before) = (cost.min(burst), bucket);
                match limit.take(&mut bucket, cost, cost, now) {
                    0 => prop_assert!(limit.available(before, now + Span::seconds(limit.seconds_until(cost, before, now).into())) >= cost),
                    got => taken += i64::from(got),
                }
                prop_assert!(taken <= i64::from(burst) + now.0 * i64::from(count) / 1000 + 1);
            }
            prop_assert!(taken > 0);
        }
    }
}
