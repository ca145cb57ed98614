//! Points and spans of time, in whole milliseconds.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::Duration;

use jiff::{SignedDuration, SpanRelativeTo, Timestamp};
use utoipa::ToSchema;

/// An RFC 3339 time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ToSchema)]
#[schema(value_type = String, format = DateTime)]
pub struct Moment(pub i64);

/// A duration such as `30s`, `2h` or `7d`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ToSchema)]
#[schema(value_type = String, example = "60s")]
pub struct Span(pub i64);

string_form!(Moment);
string_form!(Span);

impl Span {
    pub const ZERO: Self = Self(0);
    /// Bounds what callers supply, so that sums of times cannot overflow.
    pub const MAX: Self = Self::days(3650);

    pub const fn seconds(seconds: i64) -> Self {
        Self(seconds * 1000)
    }

    pub const fn minutes(minutes: i64) -> Self {
        Self::seconds(minutes * 60)
    }

    pub const fn days(days: i64) -> Self {
        Self::minutes(days * 24 * 60)
    }

    /// A negative span becomes zero.
    pub fn duration(self) -> Duration {
        Duration::from_millis(self.0.try_into().unwrap_or(0))
    }
}

impl Moment {
    /// The start of its hour or day in UTC.
    pub fn floor(self, period: Span) -> Self {
        Self(self.0 - self.0.rem_euclid(period.0))
    }
}

impl Sub for Span {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0)
    }
}

impl Add<Span> for Moment {
    type Output = Self;

    fn add(self, span: Span) -> Self {
        Self(self.0 + span.0)
    }
}

impl Add for Span {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl Sub<Span> for Moment {
    type Output = Self;

    fn sub(self, span: Span) -> Self {
        Self(self.0 - span.0)
    }
}

impl Sub for Moment {
    type Output = Span;

    fn sub(self, earlier: Self) -> Span {
        Span(self.0 - earlier.0)
    }
}

impl FromStr for Moment {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let time: Timestamp = text
            .parse()
            .map_err(|_| "expected an RFC 3339 time with an offset, such as 2030-01-05T09:00:00+09:00")?;
        Ok(Self(time.as_millisecond()))
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}", Timestamp::from_millisecond(self.0).unwrap_or(Timestamp::MAX))
    }
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse::<jiff::Span>()
            .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
            .ok()
            .and_then(|duration| i64::try_from(duration.as_millis()).ok())
            .map(Self)
            .filter(|span| (Self::ZERO..=Self::MAX).contains(span))
            .ok_or_else(|| "expected a duration from 0s to 3650d, such as \"30s\", \"10m\" or \"2h\"".into())
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", SignedDuration::from_millis(self.0))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn spans_are_read_as_people_write_them() {
        for (text, millis) in [("250ms", 250), ("60s", 60_000), ("1h30m", 5_400_000), ("7d", 604_800_000)] {
            assert_eq!(text.parse(), Ok(Span(millis)));
        }
        for text in ["60", "-5s", "soon", "1 month", "99999d", ""] {
            assert!(text.parse::<Span>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_time_needs_its_offset() {
        let tokyo: Moment = "2030-01-05T09:00:00+09:00".parse().unwrap();
        assert_eq!(tokyo.to_string(), "2030-01-05T00:00:00.000Z");
        assert!("2030-01-05T09:00:00".parse::<Moment>().is_err());
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn spans_survive_their_text_form(millis in 0..=Span::MAX.0) {
            prop_assert_eq!(Span(millis).to_string().parse(), Ok(Span(millis)));
        }
    }
}
