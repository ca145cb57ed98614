//! The feed of changes and events: its entries, and a reader's place among them.

mod change;
mod event;

use std::str::FromStr;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

pub use self::change::{Change, Entity, Verb};
pub use self::event::{Event, EventData};
use crate::input::{Checked, Invalid};
use crate::time::{Moment, Span};

named_enum! {
    /// Events store their place in this list, so add new ones at the end.
    pub enum EntryType {
        UserCreated = "user.created",
        UserUpdated = "user.updated",
        UserDeleted = "user.deleted",
        DeviceCreated = "device.created",
        DeviceUpdated = "device.updated",
        DeviceDeleted = "device.deleted",
        PreferencesUpdated = "preferences.updated",
        MemberAdded = "member.added",
        MemberRemoved = "member.removed",
        Accepted = "notification.accepted",
        Replayed = "delivery.replayed",
        Sent = "delivery.sent",
        Delivered = "delivery.delivered",
        Captured = "delivery.captured",
        Skipped = "delivery.skipped",
        Canceled = "delivery.canceled",
        Expired = "delivery.expired",
        Failed = "delivery.failed",
        Opened = "delivery.opened",
        Clicked = "delivery.clicked",
        Unsubscribed = "delivery.unsubscribed",
    }
}

/// Also the body of a webhook's request.
#[derive(Debug, Clone, Serialize, ToSchema)]
#[schema(as = FeedEntry)]
pub struct Entry {
    /// The cursor just past it.
    pub id: Cursor,
    pub r#type: EntryType,
    pub timestamp: Moment,
    /// Of two entries about one thing, the later has the higher.
    pub version: i64,
    /// `null` if it is about no user, and in events once the user is deleted.
    pub user: Option<String>,
    /// `null` once the user's personal data is erased.
    #[schema(value_type = Option<Object>)]
    pub data: Option<Box<RawValue>>,
}

/// A place in an app's feed.
#[derive(Debug, Clone, PartialEq)]
pub enum Cursor {
    /// Past the user of this id, in a snapshot that goes on to the feed at that position.
    Snapshot(i64, String),
    Live(i64),
}

string_form!(Cursor, "1042");

/// `oldest`, `now`, `snapshot` or a cursor.
#[derive(Debug, Clone, Default)]
pub enum Start {
    #[default]
    Oldest,
    Now,
    Snapshot,
    After(Cursor),
}

string_form!(Start, "snapshot");

/// Types such as `user.updated` or `delivery.*`. An empty list takes all.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct Types(Vec<String>, u64);

/// What a consumer group reads, and how long it has for a batch.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct GroupSettings {
    #[schema(value_type = Vec<String>)]
    pub types: Types,
    pub ack_timeout: Span,
    /// Moves the group there. A new one starts at `oldest`, and another stays where it is.
    #[serde(skip_serializing)]
    pub start: Option<Start>,
}

impl Default for GroupSettings {
    fn default() -> Self {
        Self { types: Types::default(), ack_timeout: Span::seconds(30), start: None }
    }
}

impl GroupSettings {
    pub fn check(&self) -> Checked {
        match (Span(100)..=Span::days(1)).contains(&self.ack_timeout) {
            true => Ok(()),
            false => Err(Invalid::new("ack_timeout", "must be from 100ms to 24h")),
        }
    }
}

impl Cursor {
    /// The feed must still hold what follows this.
    pub fn position(&self) -> i64 {
        let (Self::Snapshot(position, _) | Self::Live(position)) = self;
        *position
    }
}

impl Types {
    pub fn take(&self, kind: EntryType) -> bool {
        self.0.is_empty() || self.1 >> kind as u32 & 1 == 1
    }

    pub fn take_events(&self) -> bool {
        self.0.is_empty() || self.1 >> EntryType::Accepted as u32 != 0
    }
}

impl TryFrom<Vec<String>> for Types {
    type Error = String;

    fn try_from(patterns: Vec<String>) -> Result<Self, String> {
        let mut mask = 0;
        for pattern in &patterns {
            let family = pattern.trim_end_matches('*').trim_end_matches('.');
            let matches = |kind: &&EntryType| {
                pattern == "*" || kind.as_str() == pattern || kind.as_str().split('.').next() == Some(family)
            };
            match EntryType::ALL.iter().filter(matches).map(|&kind| 1 << kind as u32).sum::<u64>() {
                0 => {
                    return Err(crate::text::detail(pattern)
                        .parse::<EntryType>()
                        .err()
                        .unwrap_or_else(|| "has a space in a type".into()));
                }
                bits => mask |= bits,
            }
        }
        Ok(Self(Vec::from_iter(std::collections::BTreeSet::from_iter(patterns)), mask))
    }
}

impl From<Types> for Vec<String> {
    fn from(types: Types) -> Self {
        types.0
    }
}

impl std::fmt::Display for Cursor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Snapshot(position, user) => write!(f, "{position}s{}", BASE64_URL_SAFE_NO_PAD.encode(user)),
            Self::Live(position) => position.fmt(f),
        }
    }
}

impl FromStr for Cursor {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let position = |digits: &str| digits.parse().ok().filter(|&position: &i64| position >= 0);
        let user = |encoded| {
            String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(encoded).ok()?)
                .ok()
                .filter(|id| !id.contains('\0'))
        };
        let cursor = match text.split_once('s') {
            Some((digits, encoded)) => {
                position(digits).zip(user(encoded)).map(|(position, user)| Self::Snapshot(position, user))
            }
            None => position(text).map(Self::Live),
        };
        cursor.ok_or("is not oldest, now, snapshot or a cursor from this feed")
    }
}

impl std::fmt::Display for Start {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Oldest => f.write_str("oldest"),
            Self::Now => f.write_str("now"),
            Self::Snapshot => f.write_str("snapshot"),
            Self::After(cursor) => cursor.fmt(f),
        }
    }
}

impl FromStr for Start {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "" | "oldest" => Ok(Self::Oldest),
            "now" => Ok(Self::Now),
            "snapshot" => Ok(Self::Snapshot),
            cursor => cursor.parse().map(Self::After),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_filter_names_types_or_their_families() {
        let types = Types::try_from(vec!["user.*".to_owned(), "member.added".into()]).unwrap();
        let taken: Vec<_> =
            EntryType::ALL.iter().filter(|&&kind| types.take(kind)).map(|kind| kind.as_str()).collect();
        assert_eq!(taken, ["user.created", "user.updated", "user.deleted", "member.added"]);
        assert!(!types.take_events() && Types::default().take_events());
        assert!(Types::try_from(vec!["users.*".to_owned()]).unwrap_err().contains("user.created"));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn cursors_survive_their_text(position in 0..i64::MAX, user in "\\PC{0,9}") {
            for cursor in [Cursor::Live(position), Cursor::Snapshot(position, user)] {
                prop_assert_eq!(cursor.to_string().parse(), Ok(cursor));
            }
        }
    }
}
