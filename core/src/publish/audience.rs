//! Whom a publish is for.

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use crate::channel::Channel;
use crate::input::{self, Checked, Invalid};
use crate::user::Profile;

/// For one request. All of them are written in one transaction, which others wait behind.
pub const MAX_RECIPIENTS: usize = 10_000;

/// A user id, a user to create or update, a bare address, or a list of users.
#[derive(Debug, Serialize, ToSchema)]
#[serde(untagged)]
pub enum To {
    Id(String),
    Profile(Box<Profile>),
    #[schema(no_recursion)]
    List(Vec<To>),
}

#[derive(Debug, Clone)]
pub enum Audience {
    /// Each user once.
    Users(Vec<Addressee>),
    Bare(BareAddress),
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

impl Audience {
    pub fn users(&self) -> &[Addressee] {
        match self {
            Self::Users(users) => users,
            Self::Bare(_) => &[],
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
    pub(super) fn into_audience(self) -> Checked<Audience> {
        match self {
            Self::Profile(profile) if profile.id.is_none() => {
                let profile = profile.normalised().map_err(|fault| fault.within("to"))?;
                let address = BareAddress { email: profile.email.flatten(), phone: profile.phone.flatten() };
                if address.channels().is_empty() {
                    return Err(Invalid::new("to", "needs an id, an email or a phone"));
                }
                Ok(Audience::Bare(address))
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
                Ok(Audience::Users(users))
            }
            one => Ok(Audience::Users(vec![one.into_addressee("to")?])),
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
            Self::List(_) => Err(Invalid::new(field, "is a list inside a list")),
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

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<To, A::Error> {
                Deserialize::deserialize(MapAccessDeserializer::new(map)).map(To::Profile)
            }

            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<To, A::Error> {
                Deserialize::deserialize(SeqAccessDeserializer::new(list)).map(To::List)
            }
        }

        deserializer.deserialize_any(AnyForm)
    }
}
