//! Notifications that recur.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::cron::Cron;
use crate::input::{Checked, Invalid};
use crate::publish::{Audience, Draft, Publish, Zones};
use crate::time::{Moment, Span};
use crate::zone;

/// In place of a zone's name.
const RECIPIENT: &str = "recipient";
/// A run that is later than this was missed.
const LATE: Span = Span::minutes(1);

named_enum! {
    /// What becomes of runs that passed while no dispatcher ran.
    #[derive(Default)]
    pub enum Missed {
        /// One run stands for all of them, unless the `ttl` of the last has passed too.
        #[default]
        Once = "once",
        Skip = "skip",
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    pub cron: Cron,
    /// An IANA zone, or `recipient` for each person's own.
    pub timezone: String,
    #[serde(default)]
    pub missed: Missed,
    #[serde(default)]
    pub paused: bool,
    #[schema(value_type = Publish)]
    pub notification: Box<RawValue>,
}

impl Schedule {
    pub fn checked(mut self, now: Moment) -> Checked<Self> {
        if self.timezone != RECIPIENT {
            self.timezone = zone::checked("timezone", &self.timezone)?;
        }
        self.notification = crate::input::data("notification", self.notification)?;
        self.cron.check(now)?;
        self.draft(now).map(|_| self)
    }

    /// The run's notification, for everyone whatever their zone.
    pub fn draft(&self, now: Moment) -> Checked<Draft> {
        let publish: Publish = serde_json::from_str(self.notification.get())
            .map_err(|error| Invalid::new("notification", error.to_string()))?;
        let refuse = |field, problem| Err(Invalid::new(field, problem).within("notification"));
        let once_only = [
            ("send_at", publish.send_at.is_some()),
            ("idempotency_key", publish.idempotency_key.is_some()),
            ("sensitive", publish.sensitive == Some(true)),
            ("dry_run", publish.dry_run),
        ];
        if let Some((field, _)) = once_only.into_iter().find(|&(_, given)| given) {
            return refuse(field, "cannot be part of a schedule");
        }
        let draft = publish.into_draft(now).map_err(|fault| fault.within("notification"))?;
        match &draft.audience {
            Audience::Users(users) if users.iter().any(|user| user.profile.is_some()) => {
                refuse("to", "may name users, but not change them")
            }
            Audience::Bare(_) if self.timezone == RECIPIENT => {
                refuse("to", "is a bare address, which has no time zone")
            }
            _ => Ok(draft),
        }
    }

    pub fn next_run(&self, after: Moment) -> Option<Moment> {
        self.next_runs(after).into_iter().map(|(_, run)| run).min().filter(|_| !self.paused)
    }

    /// What to publish for the runs after `covered` and up to `now`, if anything.
    pub fn run(&self, covered: Moment, now: Moment) -> Checked<Option<Draft>> {
        let draft = self.draft(now)?;
        let patience =
            if self.missed == Missed::Skip { LATE } else { LATE.max(draft.plan.expires - draft.plan.start) };
        let due = self.next_runs(covered.max(now - patience)).into_iter().filter(|&(_, run)| run <= now);
        let zones: Vec<_> = due.map(|(zone, _)| zone.to_owned()).collect();
        let anyone = !zones.is_empty();
        Ok(anyone.then(|| Draft {
            scheduled: Some(if self.timezone == RECIPIENT { Zones::Only(zones) } else { Zones::All }),
            ..draft
        }))
    }

    /// For one that has a single recipient, it saves waking for every other zone.
    pub fn for_one_user(mut self, their_zone: Option<&str>) -> Self {
        if self.timezone == RECIPIENT {
            self.timezone = their_zone.unwrap_or(zone::DEFAULT).into();
        }
        self
    }

    fn next_runs(&self, after: Moment) -> Vec<(&str, Moment)> {
        match &*self.timezone {
            RECIPIENT => self.cron.next_everywhere(after).collect(),
            zone => self.cron.next(Some(zone), after).map(|run| (zone, run)).into_iter().collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn daily(timezone: &str, missed: &str, ttl: &str) -> Schedule {
        let notification = serde_json::json!({"to": "a", "body": "x", "ttl": ttl});
        serde_json::from_str(&serde_json::json!({"cron": "0 8 * * *", "timezone": timezone, "missed": missed, "notification": notification}).to_string()).unwrap()
    }

    #[test]
    fn missed_runs_collapse_unless_they_are_skipped_or_stale() {
        let (covered, now) =
            ("2027-01-01T09:00:00Z".parse().unwrap(), "2027-01-04T13:00:00Z".parse().unwrap());
        let runs = |(missed, ttl)| daily("UTC", missed, ttl).run(covered, now).unwrap().is_some();
        assert_eq!(
            [("once", "7d"), ("once", "6h"), ("once", "10m"), ("skip", "7d")].map(runs),
            [true, true, false, false]
        );
        assert_eq!(daily("UTC", "once", "7d").next_run(now), "2027-01-05T08:00:00Z".parse().ok());
    }

    #[test]
    fn each_zone_gets_one_run_a_day_also_when_its_clocks_change() {
        let (schedule, start) =
            (daily(RECIPIENT, "skip", "1h"), "2027-03-13T00:00:30Z".parse::<Moment>().unwrap());
        let (mut covered, mut runs) = (start, std::collections::HashMap::<_, usize>::new());
        while let Some(now) = schedule.next_run(covered).filter(|&run| run < start + Span::days(3)) {
            let Some(Draft { scheduled: Some(Zones::Only(zones)), .. }) = schedule.run(covered, now).unwrap()
            else {
                panic!("no run at {now}")
            };
            zones.into_iter().for_each(|zone| *runs.entry(zone).or_default() += 1);
            covered = now;
        }
        assert!(
            runs.len() > 400 && runs.values().all(|&count| count == 3) && runs.contains_key(zone::DEFAULT)
        );
    }
}
