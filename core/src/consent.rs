//! What a user has turned off. It is kept apart from the profile and outlives it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::channel::Channel;
use crate::input::{self, Checked, Invalid};

const MAX_CATEGORIES: usize = 200;

/// Which channels are on. Off at either level wins.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Preferences {
    pub channels: BTreeMap<Channel, bool>,
    pub categories: BTreeMap<String, CategoryPreferences>,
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

impl Preferences {
    /// The switches that a caller's patch sets.
    pub fn into_switches(self) -> Checked<Vec<Switch>> {
        if self.categories.len() > MAX_CATEGORIES {
            return Err(Invalid::new("categories", format!("has more than {MAX_CATEGORIES} entries")));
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

    /// The whole picture, from the switches that are off.
    pub fn from_opt_outs(opt_outs: impl IntoIterator<Item = (String, Channel)>) -> Self {
        let channels = Channel::ALL.iter().map(|&channel| (channel, true)).collect();
        let mut all = Self { channels, categories: BTreeMap::new() };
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
