//! Cron lines, read on a zone's wall clock. A time that daylight saving skips moves forward by the
//! gap, and one that it repeats fires once, the first time.

use std::collections::HashMap;
use std::str::FromStr;

use jiff::SignedDuration;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use crate::time::Moment;
use crate::{input, zone};

/// Longer than any gap that a change of the clocks leaves.
const LONGEST_GAP: SignedDuration = SignedDuration::from_hours(3);

/// Five fields, six with seconds first, or seven with the year last.
#[derive(Debug, Clone, utoipa::ToSchema)]
#[schema(value_type = String, example = "0 9 * * MON-FRI")]
pub struct Cron(Box<(String, croner::Cron)>);

string_form!(Cron);

impl Cron {
    /// The first run after `after`. `None` if there is no other.
    pub fn next(&self, zone: Option<&str>, after: Moment) -> Option<Moment> {
        self.next_in(&zone::get(zone), after, &mut HashMap::new())
    }

    pub(crate) fn check(&self, now: Moment) -> crate::input::Checked {
        let never =
            || crate::input::Invalid::new("cron", format!("`{self}` names no time that is still to come"));
        self.next(None, now).map(drop).ok_or_else(never)
    }

    /// The same for every zone that there is.
    pub(crate) fn next_everywhere(&self, after: Moment) -> impl Iterator<Item = (&'static str, Moment)> {
        let mut known = HashMap::new();
        zone::ALL
            .iter()
            .filter_map(move |(name, zone)| Some((&**name, self.next_in(zone, after, &mut known)?)))
    }

    /// Zones with one offset share their wall clock, so `known` saves most of the work.
    fn next_in(
        &self,
        zone: &TimeZone,
        after: Moment,
        known: &mut HashMap<DateTime, Option<DateTime>>,
    ) -> Option<Moment> {
        let instant = zone::instant(Moment(after.0.div_euclid(1000) * 1000));
        let offset = zone.to_offset(instant).min(zone.to_offset(instant.checked_sub(LONGEST_GAP).ok()?));
        let mut wall = offset.to_datetime(instant);
        loop {
            wall = (*known.entry(wall).or_insert_with(|| self.0.1.find_next_occurrence(&wall, false).ok()))?;
            let run = Moment(zone.to_timestamp(wall).ok()?.as_millisecond());
            if run > after {
                return Some(run);
            }
        }
    }
}

impl FromStr for Cron {
    type Err = String;

    fn from_str(line: &str) -> Result<Self, String> {
        input::name("cron", line).map_err(|fault| fault.problem)?;
        let parsed = line
            .parse()
            .map_err(|error| format!("`{line}` is not a cron line such as \"0 9 * * MON-FRI\": {error}"))?;
        Ok(Self(Box::new((line.into(), parsed))))
    }
}

impl std::fmt::Display for Cron {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0.0)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::time::Span;

    fn runs(line: &str, zone: &str, after: &str) -> Vec<String> {
        let (cron, after): (Cron, Moment) = (line.parse().unwrap(), after.parse().unwrap());
        std::iter::successors(Some(after), |&last| cron.next(Some(zone), last))
            .skip(1)
            .take(3)
            .map(|run| run.to_string()[5..16].into())
            .collect()
    }

    #[test]
    fn a_missing_time_moves_forward_and_a_repeated_one_fires_once() {
        assert_eq!(
            runs("30 2 * * *", "America/New_York", "2027-03-13T00:00:00Z"),
            ["03-13T07:30", "03-14T07:30", "03-15T06:30"]
        );
        assert_eq!(runs("30 2 * * *", "America/New_York", "2027-03-14T07:10:00Z")[0], "03-14T07:30");
        assert_eq!(
            runs("30 1 * * *", "America/New_York", "2027-11-06T00:00:00Z"),
            ["11-06T05:30", "11-07T05:30", "11-08T06:30"]
        );
    }

    #[test]
    fn the_wall_time_and_the_weekday_are_the_zones() {
        assert_eq!(
            runs("0 8 * * *", "Europe/Paris", "2027-03-27T00:00:00Z"),
            ["03-27T07:00", "03-28T06:00", "03-29T06:00"]
        );
        assert_eq!(runs("0 8 * * MON-FRI", "Asia/Tokyo", "2027-01-01T00:00:00Z")[0], "01-03T23:00");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_daily_line_fires_once_a_day_wherever_the_search_starts(
            zone in prop::sample::select(&["America/New_York", "Europe/London", "Australia/Lord_Howe", "America/Santiago"][..]),
            hour in 0..4, minute in 0..60, step in 20..200_i64,
        ) {
            let (cron, start): (Cron, Moment) = (format!("{minute} {hour} * * *").parse().unwrap(), "2027-03-10T12:00:00Z".parse().unwrap());
            let looks = (0..=30 * 1440).step_by(step as usize).chain([30 * 1440]).map(|minutes| start + Span::minutes(minutes));
            let runs: std::collections::BTreeSet<_> = looks.filter_map(|look| cron.next(Some(zone), look)).collect();
            prop_assert_eq!(runs.len(), 31);
        }
    }
}
