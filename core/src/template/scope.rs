//! The variables that a template sees.

use std::cell::Cell;
use std::sync::Arc;

use minijinja::Value;
use minijinja::value::{Object, Serde};
use serde_json::value::RawValue;

use super::{Rendered, engine};
use crate::content::Content;
use crate::user::Profile;

/// What is the same for all of a notification's recipients.
#[derive(Debug, Clone)]
pub struct Facts {
    data: Value,
    sender: Value,
    url: Option<Value>,
    row: Option<Value>,
}

pub struct Scope<'a> {
    variables: Arc<Variables>,
    locale: Option<&'a str>,
    fuel_used: &'a Cell<u64>,
}

/// A few named values. Looking through them is quicker than building a map for each recipient.
#[derive(Debug, Clone)]
struct Variables(Vec<(&'static str, Value)>);

impl Object for Variables {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.get_value_by_str(key.as_str()?)
    }

    fn enumerate(self: &Arc<Self>) -> minijinja::value::Enumerator {
        minijinja::value::Enumerator::Values(self.0.iter().map(|&(name, _)| name.into()).collect())
    }

    fn get_value_by_str(self: &Arc<Self>, key: &str) -> Option<Value> {
        self.0.iter().rfind(|(name, _)| *name == key).map(|(_, value)| value.clone())
    }
}

/// A list's row. A column answers to its header in any letter case, as it does in an import.
#[derive(Debug)]
struct Cells {
    own: Value,
    others: Value,
}

impl Object for Cells {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let find = |key: &str| {
            [&self.others, &self.own]
                .into_iter()
                .find_map(|it| it.get_attr(key).ok().filter(|it| !it.is_undefined()))
        };
        find(key.as_str()?).or_else(|| find(&crate::import::key(key.as_str()?)))
    }
}

impl Facts {
    pub fn new(content: &Content) -> Self {
        let sender = content.sender.as_ref().map_or(Value::UNDEFINED, |sender| Serde(sender).into());
        Self {
            data: object(content.data.as_deref()),
            sender,
            url: content.url.as_ref().map(Value::from),
            row: None,
        }
    }

    pub fn for_row(&self, row: Option<&Profile>) -> Self {
        let cells = |row: &Profile| Cells {
            own: Value::from_object(Variables(texts(row).collect())),
            others: data(row),
        };
        Self { row: row.map(|row| Value::from_object(cells(row))), ..self.clone() }
    }

    /// A field that the user lacks is missing, so that printing it is an error.
    pub fn scope<'a>(&self, user: &'a Profile, fuel_used: &'a Cell<u64>) -> Scope<'a> {
        let fields = Variables(texts(user).chain([("data", data(user))]).collect());
        let mut variables = Vec::with_capacity(8);
        variables.extend([
            ("user", Value::from_object(fields)),
            ("data", self.data.clone()),
            ("sender", self.sender.clone()),
        ]);
        variables.extend(self.row.clone().map(|row| ("row", row)));
        variables.extend(self.url.clone().map(|url| ("url", url)));
        // They are known only when a mail is sent.
        variables.extend([("unsubscribe_url", Value::from("#")), ("preferences_url", Value::from("#"))]);
        Scope {
            variables: Arc::new(Variables(variables)),
            locale: user.locale.as_ref().and_then(Option::as_deref),
            fuel_used,
        }
    }
}

impl<'a> Scope<'a> {
    pub fn with(&self, more: impl IntoIterator<Item = (&'static str, impl Into<Value>)>) -> Self {
        let all = self
            .variables
            .0
            .iter()
            .cloned()
            .chain(more.into_iter().map(|(name, value)| (name, value.into())));
        Self { variables: Arc::new(Variables(all.collect())), ..*self }
    }

    /// What a layout sees.
    pub(super) fn around(&self, Rendered { title, body, url, html }: &Rendered) -> Self {
        let content = Value::from_safe_string(html.clone().unwrap_or_else(|| engine::escape(body)));
        let texts = [("title", title), ("url", url)]
            .into_iter()
            .filter_map(|(name, text)| Some((name, Value::from(text.as_ref()?))));
        self.with(texts.chain([("content", content)]))
    }

    pub(super) fn locale(&self) -> Option<&'a str> {
        self.locale
    }

    /// The publish's own link stands before the template's.
    pub(super) fn has_url(&self) -> bool {
        self.variables.get_value_by_str("url").is_some()
    }

    pub(super) fn value(&self) -> Value {
        Value::from_dyn_object(self.variables.clone())
    }

    pub(super) fn burn(&self, fuel: u64) {
        self.fuel_used.update(|used| used + fuel);
    }
}

fn texts(user: &Profile) -> impl Iterator<Item = (&'static str, Value)> {
    let Profile { id, email, phone, name, locale, timezone, .. } = user;
    let all =
        [("email", email), ("phone", phone), ("name", name), ("locale", locale), ("timezone", timezone)];
    let given = all.into_iter().filter_map(|(name, text)| Some((name, text.as_ref()?.as_ref()?)));
    given.chain(id.as_ref().map(|id| ("id", id))).map(|(name, text)| (name, text.into()))
}

fn data(user: &Profile) -> Value {
    object(user.data.as_ref().and_then(Option::as_deref))
}

/// A member that is `null` counts as missing, so that no filter can make "None" of it.
fn object(json: Option<&RawValue>) -> Value {
    let parse = |json: &str| match json.contains("null") {
        true => serde_json::from_str(json).ok().map(|value| Serde(without_nulls(value)).into()),
        false => serde_json::from_str(json).ok(),
    };
    json.and_then(|json| parse(json.get())).unwrap_or_else(|| Value::from_object(Variables(Vec::new())))
}

fn without_nulls(value: serde_json::Value) -> serde_json::Value {
    match value {
        serde_json::Value::Object(members) => members
            .into_iter()
            .filter(|(_, it)| !it.is_null())
            .map(|(name, it)| (name, without_nulls(it)))
            .collect(),
        serde_json::Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        other => other,
    }
}
