//! Frequency caps: at most so many messages in any stretch of time of a given length.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::channel::Channel;
use crate::input::{Checked, Invalid};
use crate::time::{Moment, Span};

/// Past this many, messages close in time are remembered as one entry, and lapse with the last.
const EXACT: usize = 16;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Cap {
    pub limit: u32,
    pub per: Span,
    /// Each has its own count. The default is all of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub channels: Option<Vec<Channel>>,
}

impl Cap {
    pub fn check(&self) -> Checked {
        match self {
            Self { limit: 0, .. } => Err(Invalid::new("limit", "must be at least 1")),
            Self { per, .. } if *per < Span::seconds(1) => Err(Invalid::new("per", "must be at least 1s")),
            _ => Ok(()),
        }
    }

    fn covers(&self, channel: Channel) -> bool {
        self.channels.as_ref().is_none_or(|channels| channels.contains(&channel))
    }
}

/// What one user has had lately: by scope and channel, when messages stop counting, and how many.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage(Vec<Counter>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Counter(String, Channel, Vec<(i64, u32)>);

impl Usage {
    /// Counts a message against every cap, or against none if one is full: `Err` says until when.
    pub fn admit<'a>(
        &mut self,
        caps: impl Iterator<Item = (&'a str, &'a Cap)> + Clone,
        channel: Channel,
        now: Moment,
    ) -> Result<(), Moment> {
        self.0.retain_mut(|Counter(.., entries)| {
            entries.retain(|&(lapses, _)| lapses > now.0);
            !entries.is_empty()
        });
        let caps = caps.filter(|(_, cap)| cap.covers(channel));
        for (scope, cap) in caps.clone() {
            let entries = self.entries(scope, channel);
            if entries.iter().map(|&(_, count)| count).sum::<u32>() >= cap.limit {
                return Err(Moment(entries[0].0));
            }
        }
        for (scope, cap) in caps {
            let (entries, lapses, slice) =
                (self.entries(scope, channel), (now + cap.per).0, cap.per.0 / EXACT as i64);
            let many = entries.len() >= EXACT || cap.limit as usize > EXACT;
            match entries.last_mut().filter(|(last, _)| many && last / slice == lapses / slice) {
                Some(last) => *last = (last.0.max(lapses), last.1 + 1),
                None => entries.push((lapses, 1)),
            }
        }
        Ok(())
    }

    fn entries(&mut self, scope: &str, channel: Channel) -> &mut Vec<(i64, u32)> {
        let index = self.0.iter().position(|it| (&*it.0, it.1) == (scope, channel)).unwrap_or_else(|| {
            self.0.push(Counter(scope.into(), channel, Vec::new()));
            self.0.len() - 1
        });
        &mut self.0[index].2
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn cap(limit: u32) -> Cap {
        Cap { limit, per: Span::seconds(16), channels: None }
    }

    #[test]
    fn a_message_that_one_cap_stops_costs_the_other_nothing() {
        let (mut usage, app, category) = (Usage::default(), cap(2), cap(1));
        let mut admit =
            |caps: &[(&str, &Cap)], channel| usage.admit(caps.iter().copied(), channel, Moment(0)).is_ok();
        let both = [("", &app), ("news", &category)];
        assert_eq!(
            [admit(&both, Channel::Sms), admit(&both, Channel::Sms), admit(&both, Channel::Email)],
            [true, false, true]
        );
        assert_eq!([admit(&both[..1], Channel::Sms), admit(&both[..1], Channel::Sms)], [true, false]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_window_holds_more_than_the_limit_and_little_is_refused_needlessly(limit in 1..60_u32, waits in prop::collection::vec(0..600_i64, 1..300)) {
            let (cap, mut usage, mut now, mut sent) = (cap(limit), Usage::default(), 0, Vec::new());
            for wait in waits {
                now += wait;
                let within = |span: i64| sent.iter().filter(|&&at| at > now - span).count() as u32;
                let slack = if limit as usize > EXACT { 1000 } else { 0 };
                match usage.admit([("", &cap)].into_iter(), Channel::Sms, Moment(now)) {
                    Ok(()) => { prop_assert!(within(16_000) < limit); sent.push(now); }
                    Err(_) => prop_assert!(within(16_000 + slack) >= limit),
                }
                prop_assert!(usage.0[0].2.len() <= EXACT + 2);
            }
        }
    }
}
