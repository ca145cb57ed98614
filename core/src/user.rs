//! A user's profile.

use std::borrow::Cow;

use language_tags::LanguageTag;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::address;
use crate::input::{self, Checked, Invalid};
use crate::time::Moment;

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct User {
    pub id: String,
    pub email: Option<String>,
    pub phone: Option<String>,
    pub name: Option<String>,
    pub locale: Option<String>,
    pub timezone: Option<String>,
    #[schema(value_type = Option<Object>)]
    pub data: Option<Box<RawValue>>,
    pub created_at: Moment,
    pub updated_at: Moment,
    /// That of the feed's latest entry about the profile.
    pub version: i64,
}

/// A field of a patch: left out, `null`, or a value.
pub type Change<T> = Option<Option<T>>;

/// Changes to a profile. A field that is left out is kept, and `null` clears it.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Profile {
    /// Needed only in `to`; elsewhere it must match the path.
    pub id: Option<String>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, example = "alice@example.com")]
    pub email: Change<String>,
    /// With its country code.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, example = "+819012345678")]
    pub phone: Change<String>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub name: Change<String>,
    /// A BCP 47 language tag.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, example = "ja-JP")]
    pub locale: Change<String>,
    /// An IANA time zone.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, example = "Asia/Tokyo")]
    pub timezone: Change<String>,
    /// Your own fields, replaced as a whole.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub data: Change<Box<RawValue>>,
}

impl From<User> for Profile {
    fn from(User { id, email, phone, name, locale, timezone, data, .. }: User) -> Self {
        Self {
            id: Some(id),
            email: Some(email),
            phone: Some(phone),
            name: Some(name),
            locale: Some(locale),
            timezone: Some(timezone),
            data: Some(data),
        }
    }
}

/// `changes` laid over `stored`, member by member; a `null` removes one. `None` if that changes nothing.
pub fn merge_data<'a>(stored: Option<&str>, changes: &'a RawValue) -> Checked<Option<Cow<'a, RawValue>>> {
    if stored.is_none() && !changes.get().contains("null") {
        return input::text("data", changes.get(), input::MAX_DATA).map(|()| Some(Cow::Borrowed(changes)));
    }
    let members = |json| {
        serde_json::from_str::<std::collections::BTreeMap<String, &RawValue>>(json).unwrap_or_default()
    };
    let (mut all, mut changed) = (stored.map(members).unwrap_or_default(), false);
    for (key, value) in members(changes.get()) {
        let new = Some(value).filter(|value| value.get() != "null");
        let old = if new.is_some() { all.insert(key, value) } else { all.remove(&key) };
        changed |= old.map(RawValue::get) != new.map(RawValue::get);
    }
    let merged = serde_json::value::to_raw_value(&all).ok().filter(|_| changed);
    merged.map(|json| input::text("data", json.get(), input::MAX_DATA).map(|()| Cow::Owned(json))).transpose()
}

/// Tells a `null` from a field that is left out.
pub fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Change<T>, D::Error> {
    Option::deserialize(deserializer).map(Some)
}

impl Profile {
    /// Checks every field and puts it in its stored form.
    pub fn normalised(self) -> Checked<Self> {
        if let Some(id) = &self.id {
            input::name("id", id)?;
        }
        Ok(Self {
            id: self.id,
            email: normalise(self.email, |value| address::email("email", value))?,
            phone: normalise(self.phone, |value| address::phone("phone", value))?,
            name: normalise(self.name, |value| input::name("name", value).map(|()| value.into()))?,
            locale: normalise(self.locale, locale)?,
            timezone: normalise(self.timezone, |value| crate::zone::checked("timezone", value))?,
            data: self.data.map(|data| data.map(|data| input::data("data", data)).transpose()).transpose()?,
        })
    }

    pub fn patched(&self, changes: &Self) -> Self {
        let (Self { id, email, phone, name, locale, timezone, data }, old) = (changes.clone(), self.clone());
        Self {
            id: id.or(old.id),
            email: email.or(old.email),
            phone: phone.or(old.phone),
            name: name.or(old.name),
            locale: locale.or(old.locale),
            timezone: timezone.or(old.timezone),
            data: data.or(old.data),
        }
    }

    /// Has every field, for seeing what else a template lacks.
    pub fn sample() -> Self {
        let text = || Some(Some("1".into()));
        Self {
            id: Some("1".into()),
            email: text(),
            phone: text(),
            name: text(),
            locale: text(),
            timezone: text(),
            data: None,
        }
    }

    /// The same values, clearing every field that was left out.
    pub fn replacing_all(self) -> Self {
        Self {
            id: self.id,
            email: Some(self.email.flatten()),
            phone: Some(self.phone.flatten()),
            name: Some(self.name.flatten()),
            locale: Some(self.locale.flatten()),
            timezone: Some(self.timezone.flatten()),
            data: Some(self.data.flatten()),
        }
    }
}

/// Forms and databases give an empty string for "none", so that clears the field too.
fn normalise(change: Change<String>, rule: impl Fn(&str) -> Checked<String>) -> Checked<Change<String>> {
    change
        .map(|value| value.as_deref().map(str::trim).filter(|value| !value.is_empty()).map(rule).transpose())
        .transpose()
}

pub(crate) fn locale(value: &str) -> Checked<String> {
    input::name("locale", value)?;
    LanguageTag::parse(&value.replace('_', "-"))
        .ok()
        .filter(|tag| tag.primary_language().len() <= 3)
        .map(LanguageTag::into_string)
        .ok_or_else(|| Invalid::new("locale", format!("`{value}` is not a language tag such as en or ja-JP")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(json: &str) -> Checked<Profile> {
        serde_json::from_str::<Profile>(json).unwrap().normalised()
    }

    #[test]
    fn a_patch_tells_absent_from_cleared() {
        let profile = parse(r#"{"email":null,"phone":"","locale":"JA_jp","timezone":"asia/tokyo"}"#).unwrap();
        assert_eq!((profile.email, profile.phone, profile.name), (Some(None), Some(None), None));
        assert_eq!(profile.locale.flatten().as_deref(), Some("ja-JP"));
        assert_eq!(profile.timezone.flatten().as_deref(), Some("Asia/Tokyo"));
    }

    #[test]
    fn a_bad_value_names_its_field() {
        for (json, field) in [
            (r#"{"timezone":"Mars/Olympus"}"#, "timezone"),
            (r#"{"locale":"english"}"#, "locale"),
            (r#"{"name":"a\u0000b"}"#, "name"),
            (r#"{"data":[1]}"#, "data"),
        ] {
            assert_eq!(parse(json).unwrap_err().field, field);
        }
    }
}
