//! Whom a publish is for.

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use crate::broadcast::Group;
use crate::channel::Channel;
use crate::input::{self, Checked, Invalid};
use crate::user::Profile;

/// For one request. All of them are written in one transaction, which others wait behind.
pub const MAX_RECIPIENTS: usize = 10_000;

/// A user id, a user to create or update, a bare address, a group, or a list of users.
#[derive(Debug, Clone, Serialize, ToSchema)]
#[serde(untagged)]
pub enum To {
    Id(String),
    Profile(Box<Profile>),
    Topic {
        topic: String,
    },
    /// A recipient list that was imported.
    Imported {
        list: String,
    },
    /// Every user of the app.
    Everyone {
        everyone: bool,
    },
    #[schema(no_recursion)]
    List(Vec<To>),
}

#[derive(Debug, Clone)]
pub enum Audience {
    /// Each user once.
    Users(Vec<Addressee>),
    Bare(BareAddress),
    Group(Group),
}

#[derive(Debug, Clone)]
pub struct Addressee {
    pub id: String,
    /// With one, the user is created or updated. Without, they must exist.
    pub profile: Option<Box<Profile>>,
}

#[derive(Debug, Clone, Default)]
pub struct BareAddress {
    pub email: Option<String>,
    pub phone: Option<String>,
}

/// Nobody, which a publish refuses.
impl Default for To {
    fn default() -> Self {
        Self::List(Vec::new())
    }
}

impl Audience {
    pub fn users(&self) -> &[Addressee] {
        match self {
            Self::Users(users) => users,
            Self::Bare(_) | Self::Group(_) => &[],
        }
    }

    pub fn recipients(&self) -> usize {
        self.users().len().max(1)
    }
}

impl BareAddress {
    pub(super) fn channels(&self) -> Vec<Channel> {
        let given = [(Channel::Email, &self.email), (Channel::Sms, &self.phone)];
        given.into_iter().filter(|(_, address)| address.is_some()).map(|(channel, _)| channel).collect()
    }
}

impl To {
    /// With all that is known of the person at a bare address.
    pub(super) fn into_audience(self) -> Checked<(Audience, Option<Profile>)> {
        match self {
            Self::Topic { topic } => {
                input::name("to.topic", &topic).map(|()| (Audience::Group(Group::Topic(topic)), None))
            }
            Self::Imported { list } => {
                input::name("to.list", &list).map(|()| (Audience::Group(Group::List(list)), None))
            }
            Self::Everyone { everyone: true } => Ok((Audience::Group(Group::Everyone), None)),
            Self::Everyone { everyone: false } => Err(Invalid::new("to.everyone", "can only be true")),
            Self::Profile(profile) if profile.id.is_none() => {
                let profile = profile.normalised().map_err(|fault| fault.within("to"))?;
                let address = BareAddress {
                    email: profile.email.clone().flatten(),
                    phone: profile.phone.clone().flatten(),
                };
                if address.channels().is_empty() {
                    return Err(Invalid::new("to", "needs an id, an email or a phone"));
                }
                Ok((Audience::Bare(address), Some(profile)))
            }
            Self::List(list) if list.is_empty() => Err(Invalid::new("to", "is empty")),
            Self::List(list) if list.len() > MAX_RECIPIENTS => {
                Err(Invalid::new("to", format!("has {} entries; the limit is {MAX_RECIPIENTS}", list.len())))
            }
            Self::List(list) => {
                let entries = list.into_iter().enumerate();
                let mut users = entries
                    .map(|(index, to)| to.into_addressee(&format!("to[{index}]")))
                    .collect::<Checked<Vec<_>>>()?;
                // Of a user's entries, one with a profile is kept.
                users.sort_by(|a, b| (&a.id, a.profile.is_none()).cmp(&(&b.id, b.profile.is_none())));
                users.dedup_by(|a, b| a.id == b.id);
                Ok((Audience::Users(users), None))
            }
            one => Ok((Audience::Users(vec![one.into_addressee("to")?]), None)),
        }
    }

    fn into_addressee(self, field: &str) -> Checked<Addressee> {
        match self {
            Self::Id(id) => input::name(field, &id).map(|()| Addressee { id, profile: None }),
            Self::Profile(profile) => {
                let profile = profile.normalised().map_err(|fault| fault.within(field))?;
                let id = profile
                    .id
                    .clone()
                    .ok_or_else(|| Invalid::new(field, "needs an id when it is in a list"))?;
                Ok(Addressee { id, profile: Some(Box::new(profile)) })
            }
            Self::List(_) | Self::Topic { .. } | Self::Imported { .. } | Self::Everyone { .. } => {
                Err(Invalid::new(field, "must be a user when it is in a list"))
            }
        }
    }
}

/// By hand, because an untagged enum would hide which field was wrong.
impl<'de> Deserialize<'de> for To {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct AnyForm;

        impl<'de> Visitor<'de> for AnyForm {
            type Value = To;

            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("a user id as a string, a user object, or a list of them")
            }

            fn visit_str<E: de::Error>(self, id: &str) -> Result<To, E> {
                Ok(To::Id(id.into()))
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<To, A::Error> {
                let first: Option<String> = map.next_key()?;
                let group = match first.as_deref() {
                    Some("topic") => To::Topic { topic: map.next_value()? },
                    Some("list") => To::Imported { list: map.next_value()? },
                    Some("everyone") => To::Everyone { everyone: map.next_value()? },
                    _ => {
                        return Deserialize::deserialize(MapAccessDeserializer::new(Resumed { first, map }))
                            .map(To::Profile);
                    }
                };
                let crowded = |_| {
                    Err(de::Error::custom(format_args!(
                        "`{}` goes with no other field",
                        first.unwrap_or_default()
                    )))
                };
                map.next_key::<de::IgnoredAny>()?.map_or(Ok(group), crowded)
            }

            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<To, A::Error> {
                Deserialize::deserialize(SeqAccessDeserializer::new(list)).map(To::List)
            }
        }

        deserializer.deserialize_any(AnyForm)
    }
}

/// A map whose first key has been read.
struct Resumed<A> {
    first: Option<String>,
    map: A,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Resumed<A> {
    type Error = A::Error;

    fn next_key_seed<K: de::DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, A::Error> {
        match self.first.take() {
            Some(key) => seed.deserialize(de::value::StringDeserializer::new(key)).map(Some),
            None => self.map.next_key_seed(seed),
        }
    }

    fn next_value_seed<V: de::DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.map.next_value_seed(seed)
    }
}
