//! What a user has turned off. It is kept apart from the profile and outlives it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::category::MAX_CATEGORIES;
use crate::channel::Channel;
use crate::credential::Hash;
use crate::input::{self, Checked, Invalid};
use crate::quiet::QuietHours;
use crate::time::Moment;
use crate::user::{Change, present};

/// Which channels are on. Off at either level wins.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Preferences {
    pub channels: BTreeMap<Channel, bool>,
    pub categories: BTreeMap<String, CategoryPreferences>,
    /// In the user's time zone. `null` clears them.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<QuietHours>)]
    pub quiet_hours: Change<QuietHours>,
    /// At least that of the feed's latest entry about them. A patch may hold it, to no effect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<i64>,
}

/// One category's channels, given under `channels` or directly.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct CategoryPreferences {
    pub channels: BTreeMap<Channel, bool>,
    #[serde(skip_serializing)]
    desktop: Option<bool>,
    #[serde(skip_serializing)]
    push: Option<bool>,
    #[serde(skip_serializing)]
    sms: Option<bool>,
    #[serde(skip_serializing)]
    email: Option<bool>,
}

/// One switch. The empty category stands for all of them.
#[derive(Debug, Clone, PartialEq)]
pub struct Switch {
    pub category: String,
    pub channel: Channel,
    pub on: bool,
}

named_enum! {
    /// Who changed a switch.
    pub enum Source {
        /// A service, with its app key.
        Api = "api",
        Device = "device",
        Page = "page",
        Unsubscribe = "unsubscribe",
    }
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct ConsentChange {
    pub at: Moment,
    pub channel: Channel,
    /// `null` for the channel as a whole.
    pub category: Option<String>,
    pub on: bool,
    pub source: Source,
}

/// What an opt-out that follows an address is filed under. It outlives the user, so it is a hash,
/// and it holds a control character, which no user id can.
pub fn address_key(address: &str) -> String {
    format!("\u{1f}{}", &Hash::of(address.to_lowercase().as_bytes()).to_hex()[..32])
}

impl Preferences {
    /// The switches that a caller's patch sets.
    pub fn into_switches(self) -> Checked<Vec<Switch>> {
        if self.categories.len() > MAX_CATEGORIES {
            return Err(Invalid::new("categories", format!("has more than {MAX_CATEGORIES} entries")));
        }
        if self.quiet_hours.flatten().is_some_and(|hours| hours.start == hours.end) {
            return Err(Invalid::new(
                "quiet_hours",
                "start and end at the same time; turn the channels off instead",
            ));
        }
        let mut levels = vec![(String::new(), self.channels)];
        for (category, mut it) in self.categories {
            input::name("categories", &category)?;
            let direct = [
                (Channel::Desktop, it.desktop),
                (Channel::Push, it.push),
                (Channel::Sms, it.sms),
                (Channel::Email, it.email),
            ];
            for (channel, on) in direct.into_iter().filter_map(|(channel, on)| Some((channel, on?))) {
                *it.channels.entry(channel).or_insert(on) &= on;
            }
            levels.push((category, it.channels));
        }
        let switches = levels.into_iter().flat_map(|(category, channels)| {
            channels.into_iter().map(move |(channel, on)| Switch { category: category.clone(), channel, on })
        });
        Ok(switches.collect())
    }

    /// Bounds what one user, who may name any category, can have stored.
    pub fn check_room_for(&self, switches: &[Switch]) -> Checked {
        let added = switches.iter().filter(|it| !it.on && !it.category.is_empty()).map(|it| &it.category);
        match self.categories.keys().chain(added).collect::<std::collections::BTreeSet<_>>().len() {
            count if count > self.categories.len().max(5 * MAX_CATEGORIES) => Err(Invalid::new(
                "categories",
                format!("would have more than {} turned off", 5 * MAX_CATEGORIES),
            )),
            _ => Ok(()),
        }
    }

    /// The whole picture, from the switches that are off.
    pub fn from_opt_outs(opt_outs: impl IntoIterator<Item = (String, Channel)>) -> Self {
        let channels = Channel::ALL.iter().map(|&channel| (channel, true)).collect();
        let mut all = Self { channels, ..Self::default() };
        for (category, channel) in opt_outs {
            let level = if category.is_empty() {
                &mut all.channels
            } else {
                &mut all.categories.entry(category).or_default().channels
            };
            level.insert(channel, false);
        }
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_category_takes_channels_nested_or_direct_and_off_wins() {
        let patch = r#"{"categories":{"billing":{"sms":false,"email":true,"channels":{"email":false}}}}"#;
        let switches = serde_json::from_str::<Preferences>(patch).unwrap().into_switches().unwrap();
        let off = |channel| Switch { category: "billing".into(), channel, on: false };
        assert_eq!(switches, [off(Channel::Sms), off(Channel::Email)]);
    }
}
