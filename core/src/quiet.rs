//! The hours of a user's day in which nothing ordinary reaches them.

use std::str::FromStr;

use jiff::civil::Time;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::time::Moment;
use crate::zone;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct QuietHours {
    pub start: WallTime,
    /// Before `start`, it is on the next day.
    pub end: WallTime,
}

/// On the user's own clock.
#[derive(Debug, Clone, Copy, PartialEq, ToSchema)]
#[schema(value_type = String, example = "22:00")]
pub struct WallTime(Time);

string_form!(WallTime);

impl QuietHours {
    /// When they end, if `now` is within them.
    pub fn until(self, zone: Option<&str>, now: Moment) -> Option<Moment> {
        let (zone, Self { start: WallTime(start), end: WallTime(end) }) = (zone::get(zone), self);
        let wall = zone.to_datetime(zone::instant(now));
        let (begun, over) = (wall.time() >= start, wall.time() >= end);
        let day = match (start < end, begun, over) {
            (true, true, false) | (false, _, false) => wall.date(),
            (false, true, true) => wall.date().tomorrow().ok()?,
            _ => return None,
        };
        let end = zone.to_ambiguous_timestamp(day.to_datetime(end));
        [end.compatible(), end.later()]
            .into_iter()
            .flatten()
            .map(|end| Moment(end.as_millisecond()))
            .find(|&end| end > now)
    }
}

impl FromStr for WallTime {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed = Time::strptime("%H:%M:%S", text).or_else(|_| Time::strptime("%H:%M", text));
        parsed.map(Self).map_err(|_| "expected a time of day such as \"22:00\"")
    }
}

impl std::fmt::Display for WallTime {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.strftime(if self.0.second() == 0 { "%H:%M" } else { "%H:%M:%S" }).fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::time::Span;

    fn hours(start: &str, end: &str) -> QuietHours {
        QuietHours { start: start.parse().unwrap(), end: end.parse().unwrap() }
    }

    #[test]
    fn they_run_over_midnight_in_the_users_zone() {
        let until = |now: &str| hours("22:00", "7:00").until(Some("Asia/Tokyo"), now.parse().unwrap());
        let morning = "2027-01-06T07:00:00+09:00".parse().ok();
        assert_eq!(["2027-01-05T22:00:00+09:00", "2027-01-06T06:59:59+09:00"].map(until), [morning; 2]);
        assert_eq!(["2027-01-05T21:59:59+09:00", "2027-01-06T07:00:00+09:00"].map(until), [None; 2]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_wait_is_about_their_length_at_most_even_when_the_clocks_change(
            start in 0..24_i64, length in 1..22_i64, minute in 0..3 * 1440_i64,
            day in prop::sample::select(&["2027-03-13T00:00:00Z", "2027-11-06T00:00:00Z"][..]),
        ) {
            let (hours, zone) = (hours(&format!("{start}:30"), &format!("{}:30", (start + length) % 24)), Some("America/New_York"));
            let now = day.parse::<Moment>().unwrap() + Span::minutes(minute);
            if let Some(end) = hours.until(zone, now) {
                prop_assert!(end > now && end - now <= Span::minutes(60 * (length + 1)));
                prop_assert_eq!(hours.until(zone, end), None);
            }
        }
    }
}
