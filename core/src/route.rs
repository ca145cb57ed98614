//! Which channels a notification tries, and when.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::channel::Channel;
use crate::input::{Checked, Invalid};
use crate::time::Span;

const MAX_STEPS: usize = 10;
const DEFAULT_CHANNELS: [Channel; 2] = [Channel::Desktop, Channel::Push];
const DEFAULT_STEP: Step =
    Step { channel: Channel::Email, after: Span::seconds(60), unless: Unless::Delivered };

named_enum! {
    /// What makes a fallback step unnecessary.
    #[derive(Default)]
    pub enum Unless {
        /// A provider took the notification, or it was delivered.
        Sent = "sent",
        /// One of the person's devices acknowledged it, or an SMS receipt came.
        #[default]
        Delivered = "delivered",
        /// The person opened or clicked it.
        Read = "read",
    }
}

/// A channel to try later.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub channel: Channel,
    /// Counted from the start of sending.
    pub after: Span,
    #[serde(default)]
    pub unless: Unless,
}

/// One channel's place in a route. Those that go out at once have no `unless`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Leg {
    pub channel: Channel,
    pub after: Span,
    pub unless: Option<Unless>,
}

/// Legs in the order that they take their turn.
#[derive(Debug, Clone, PartialEq)]
pub struct Route(Vec<Leg>);

impl Route {
    pub fn new(channels: Option<&[Channel]>, fallback: Option<&[Step]>) -> Checked<Self> {
        let steps = fallback.unwrap_or(if channels.is_none() { &[DEFAULT_STEP] } else { &[] });
        if steps.len() > MAX_STEPS {
            return Err(Invalid::new("fallback", format!("has more than {MAX_STEPS} steps")));
        }
        let mut legs: Vec<Leg> = Vec::with_capacity(4);
        for &channel in channels.unwrap_or(&DEFAULT_CHANNELS) {
            if legs.iter().all(|leg| leg.channel != channel) {
                legs.push(Leg { channel, after: Span::ZERO, unless: None });
            }
        }
        legs.extend(steps.iter().map(|step| Leg {
            channel: step.channel,
            after: step.after,
            unless: Some(step.unless),
        }));
        legs.sort_by_key(|leg| leg.after);
        if legs.is_empty() {
            return Err(Invalid::new(
                "channels",
                "is empty and there is no fallback, so nothing would be sent",
            ));
        }
        if legs.iter().filter(|leg| leg.channel == Channel::Desktop).count() > 1 {
            return Err(Invalid::new(
                "fallback",
                "repeats the desktop channel, which shows a notification once",
            ));
        }
        Ok(Self(legs))
    }

    pub fn legs(&self) -> &[Leg] {
        &self.0
    }

    pub fn uses(&self, channel: Channel) -> bool {
        self.0.iter().any(|leg| leg.channel == channel)
    }

    pub fn channels(&self) -> Vec<Channel> {
        self.0.iter().filter(|leg| leg.unless.is_none()).map(|leg| leg.channel).collect()
    }

    pub fn fallback(&self) -> Vec<Step> {
        let step = |leg: &Leg| Some(Step { channel: leg.channel, after: leg.after, unless: leg.unless? });
        self.0.iter().filter_map(step).collect()
    }
}

/// The stored form: `desktop push email:60000:delivered`.
impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, leg) in self.0.iter().enumerate() {
            f.write_str(if index == 0 { "" } else { " " })?;
            f.write_str(leg.channel.as_str())?;
            if let Some(unless) = leg.unless {
                write!(f, ":{}:{unless}", leg.after.0)?;
            }
        }
        Ok(())
    }
}

impl FromStr for Route {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let leg = |text: &str| {
            let mut parts = text.split(':');
            Ok(Leg {
                channel: parts.next().unwrap_or_default().parse()?,
                after: Span(
                    parts.next().map_or(Ok(0), str::parse).map_err(|_| format!("bad wait in `{text}`"))?,
                ),
                unless: parts.next().map(str::parse).transpose()?,
            })
        };
        text.split(' ').map(leg).collect::<Result<_, String>>().map(Self)
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;

    pub(crate) fn any_route() -> impl Strategy<Value = Route> {
        let step = (select(Channel::ALL), 0..300_i64, select(Unless::ALL))
            .prop_map(|(channel, after, unless)| Step { channel, after: Span::seconds(after), unless });
        (prop::collection::vec(select(Channel::ALL), 0..4), prop::collection::vec(step, 0..4))
            .prop_filter_map("valid", |(channels, steps)| Route::new(Some(&channels), Some(&steps)).ok())
    }

    #[test]
    fn what_is_left_out_has_its_default() {
        let text = |channels, fallback| Route::new(channels, fallback).unwrap().to_string();
        assert_eq!(text(None, None), "desktop push email:60000:delivered");
        assert_eq!(text(Some(&[Channel::Sms, Channel::Sms]), None), "sms");
        assert_eq!(text(None, Some(&[])), "desktop push");
        assert_eq!(Route::new(Some(&[]), None).unwrap_err().field, "channels");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn routes_are_in_time_order_and_survive_storage(route in any_route()) {
            prop_assert!(route.legs().is_sorted_by_key(|leg| leg.after));
            prop_assert_eq!(route.to_string().parse(), Ok(route));
        }
    }
}
