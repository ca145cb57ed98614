//! What the database's triggers record. Each state is a JSON array of the row's columns.

use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::{Cursor, Entry, EntryType};
use crate::id::DeviceId;
use crate::time::Moment;
use crate::user::User;

named_enum! {
    pub enum Entity {
        User = "user",
        Device = "device",
        Preferences = "preferences",
        Member = "member",
    }
}

named_enum! {
    pub enum Verb {
        Created = "created",
        Updated = "updated",
        Deleted = "deleted",
    }
}

pub struct Change {
    pub version: i64,
    pub at: Moment,
    pub entity: Entity,
    pub verb: Verb,
    pub user: Option<String>,
    /// A device's id or a topic.
    pub subject: String,
    pub state: Option<String>,
}

type Text = Option<String>;

impl Change {
    pub fn kind(&self) -> EntryType {
        match (self.entity, self.verb) {
            (Entity::User, Verb::Created) => EntryType::UserCreated,
            (Entity::User, Verb::Updated) => EntryType::UserUpdated,
            (Entity::User, Verb::Deleted) => EntryType::UserDeleted,
            (Entity::Device, Verb::Created) => EntryType::DeviceCreated,
            (Entity::Device, Verb::Updated) => EntryType::DeviceUpdated,
            (Entity::Device, Verb::Deleted) => EntryType::DeviceDeleted,
            (Entity::Preferences, _) => EntryType::PreferencesUpdated,
            (Entity::Member, Verb::Deleted) => EntryType::MemberRemoved,
            (Entity::Member, _) => EntryType::MemberAdded,
        }
    }

    pub fn into_entry(self, id: Cursor) -> Entry {
        Entry {
            id,
            r#type: self.kind(),
            timestamp: self.at,
            version: self.version,
            data: self.data(),
            user: self.user,
        }
    }

    /// One user's entries. Their preferences share a version, so they become one entry.
    pub fn into_snapshot(changes: Vec<Self>, id: &Cursor) -> Vec<Entry> {
        let (mut switches, mut others): (Vec<_>, Vec<_>) = changes
            .into_iter()
            .map(|it| it.into_entry(id.clone()))
            .partition(|it| it.r#type == EntryType::PreferencesUpdated);
        let mut whole = json!({});
        switches
            .iter()
            .filter_map(|it| it.data.as_ref()?.get().parse().ok())
            .for_each(|patch| json_patch::merge(&mut whole, &patch));
        others.extend(switches.pop().map(|last| Entry { data: to_raw_value(&whole).ok(), ..last }));
        others
    }

    fn data(&self) -> Option<Box<RawValue>> {
        let state = self.state.as_deref();
        let data = match self.entity {
            Entity::User if self.verb == Verb::Deleted => json!({"id": self.user}),
            Entity::User => {
                let (email, phone, name, locale, timezone, data, created_at, updated_at): (
                    _,
                    _,
                    _,
                    _,
                    _,
                    Text,
                    _,
                    _,
                ) = serde_json::from_str(state?).ok()?;
                let (id, data) = (self.user.clone()?, data.and_then(|data| RawValue::from_string(data).ok()));
                let (created_at, updated_at) = (Moment(created_at), Moment(updated_at));
                return to_raw_value(&User {
                    id,
                    email,
                    phone,
                    name,
                    locale,
                    timezone,
                    data,
                    created_at,
                    updated_at,
                    version: self.version,
                })
                .ok();
            }
            Entity::Device => {
                let mut device = json!({"id": DeviceId(self.subject.parse().ok()?)});
                let columns: Vec<Value> =
                    state.and_then(|state| serde_json::from_str(state).ok()).unwrap_or_default();
                for (name, value) in
                    ["platform", "name", "push_token", "environment", "installation"].into_iter().zip(columns)
                {
                    device[name] = value;
                }
                device
            }
            // As a patch of the preferences would say it.
            Entity::Preferences => match serde_json::from_str::<Vec<Text>>(state?).ok()?.as_slice() {
                [Some(channel), Some(category)] => {
                    let switch = json!({"channels": {channel: self.verb == Verb::Deleted}});
                    if category.is_empty() { switch } else { json!({"categories": {category: switch}}) }
                }
                [hours] => {
                    json!({"quiet_hours": hours.as_deref().and_then(|json| json.parse::<Value>().ok())})
                }
                _ => return None,
            },
            Entity::Member => json!({"topic": self.subject}),
        };
        to_raw_value(&data).ok()
    }
}
