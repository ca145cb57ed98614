//! A publish, from the caller's JSON to what is ready to store.

mod audience;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

pub use self::audience::{Addressee, Audience, BareAddress, MAX_RECIPIENTS, To};
use crate::channel::{Channel, Priority};
use crate::content::{Action, Content, EmailExtras, Extras, Sender};
use crate::credential::Hash;
use crate::input::{self, Checked, Invalid};
use crate::progress::{Marks, Plan};
use crate::push::{self, PushExtras};
use crate::rate_limit::RateLimit;
use crate::route::{Route, Step};
use crate::senders::smtp::{Original, Relayed};
use crate::template::Facts;
use crate::time::{Moment, Span};

pub const IDEMPOTENCY_WINDOW: Span = Span::days(1);
const DEFAULT_TTL: Span = Span::days(7);

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Publish {
    pub to: To,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// Required, unless there is a template.
    #[schema(example = "3 tests failed on main")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
    /// With `data`, it takes the place of `title` and `body`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub template: Option<String>,
    /// Opened when the person clicks the notification.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actions: Option<Vec<Action>>,
    /// Your own fields, passed to devices as they are.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub data: Option<Box<RawValue>>,
    /// A name that users can opt out of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub category: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<Priority>,
    /// Sent at once. The default is desktop and push.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub channels: Option<Vec<Channel>>,
    /// Tried later. Without `channels`, the default is email after 60 s.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fallback: Option<Vec<Step>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub send_at: Option<Moment>,
    /// How long to keep trying, from the start of sending. The default is 7 days.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ttl: Option<Span>,
    /// A later notification with the same key replaces this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub collapse_key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub email: Option<EmailExtras>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub push: Option<PushExtras>,
    /// Keeps the content out of the API, and erases it once every delivery is final.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sensitive: Option<bool>,
    /// For a topic, a list or everyone: how fast to take recipients up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate: Option<RateLimit>,
    /// For those too: a user id or an email address to tell once all are taken up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notify: Option<String>,
    /// The same as the `Idempotency-Key` header, for the items of a batch.
    #[serde(skip_serializing)]
    pub idempotency_key: Option<String>,
    /// Answers with what would be sent, and stores nothing.
    #[serde(default, skip_serializing)]
    pub dry_run: bool,
    #[serde(skip)]
    pub sender: Option<Sender>,
    #[serde(skip)]
    pub relayed: Option<Relayed>,
}

/// A publish that passed every check that needs no database.
#[derive(Debug, Clone)]
pub struct Draft {
    pub audience: Audience,
    /// [`Content`] as JSON.
    pub content: String,
    /// [`Extras`] as JSON.
    pub extras: Option<String>,
    pub category: Option<String>,
    pub collapse_key: Option<String>,
    pub template: Option<(String, Facts)>,
    /// It names no route, so its category's applies.
    pub takes_route: bool,
    /// It has no `ttl` of its own.
    pub takes_ttl: bool,
    /// For a schedule's run, which goes on without a user who is gone or whose text fails.
    pub scheduled: Option<Zones>,
    pub rate: Option<RateLimit>,
    pub notify: Option<String>,
    pub plan: Plan,
    pub created_at: Moment,
    /// The mail that it relays.
    pub original: Option<std::sync::Arc<Original>>,
    pub idempotency: Option<Idempotency>,
}

/// Whose turn it is.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Zones {
    All,
    Only(Vec<String>),
}

impl Zones {
    pub fn include(&self, zone: Option<&str>) -> bool {
        match self {
            Self::All => true,
            Self::Only(names) => names.iter().any(|name| name == zone.unwrap_or(crate::zone::DEFAULT)),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Idempotency {
    pub key: String,
    /// Of the request, to tell a retry from a key that was used again.
    pub hash: Hash,
}

impl Idempotency {
    pub fn new(key: String, request: &[u8]) -> Checked<Self> {
        input::name("idempotency_key", &key)?;
        Ok(Self { key, hash: Hash::of(request) })
    }

    /// The key of one item in a batch that has a key of its own. No caller can write it, because
    /// it holds a control character.
    pub fn for_item(&self, index: usize) -> Self {
        Self { key: format!("{}\u{1f}{index}", self.key), hash: self.hash }
    }
}

impl Publish {
    pub fn into_draft(self, now: Moment) -> Checked<Draft> {
        let mut named =
            self.channels.iter().flatten().chain(self.fallback.iter().flatten().map(|step| &step.channel));
        let asks_for_push = self.push.is_some() || named.any(|&channel| channel == Channel::Push);
        let (draft, content) = self.seal(now)?;
        if asks_for_push {
            push::check_room(&content)?;
        }
        Ok(draft)
    }

    pub(crate) fn seal(mut self, now: Moment) -> Checked<(Draft, Content)> {
        self.check_text()?;
        let key = self.idempotency_key.take();
        let idempotency =
            key.map(|key| Idempotency::new(key, crate::to_json(&self).as_bytes())).transpose()?;
        let (audience, recipient) = self.to.into_audience()?;
        let channels = match (&audience, self.channels, &self.fallback) {
            (Audience::Bare(address), None, None) => Some(address.channels()),
            (_, channels, _) => channels,
        };
        let fans_out = matches!(audience, Audience::Group(_));
        if fans_out && self.sensitive == Some(true) {
            return Err(Invalid::new("sensitive", "cannot go with a topic, a list or everyone"));
        }
        if let Some(field) =
            self.rate.map(|_| "rate").or(self.notify.as_ref().map(|_| "notify")).filter(|_| !fans_out)
        {
            return Err(Invalid::new(field, "goes only with a topic, a list or everyone"));
        }
        self.notify.iter().try_for_each(|whom| input::name("notify", whom))?;
        let route = Route::new(channels.as_deref(), self.fallback.as_deref())?;
        let start = self.send_at.map_or(now, |at| at.max(now));
        if start - now > Span::MAX {
            return Err(Invalid::new("send_at", "is more than ten years away"));
        }
        let ttl = self.ttl.unwrap_or(DEFAULT_TTL);
        if ttl < Span::seconds(1) {
            return Err(Invalid::new("ttl", "must be at least 1s"));
        }
        let mut content = Content {
            title: self.title,
            body: self.body.unwrap_or_default(),
            url: self.url,
            actions: self.actions.unwrap_or_default(),
            data: self.data,
            category: self.category,
            priority: self.priority.unwrap_or_default(),
            collapse_key: self.collapse_key,
            sensitive: self.sensitive.unwrap_or_default(),
            sender: self.sender,
        };
        let (silent, templated) =
            (self.push.as_ref().is_some_and(|push| push.silent), self.template.is_some());
        let marks = Marks { sensitive: content.sensitive, fans_out, ..Marks::default() };
        let draft = Draft {
            audience,
            content: content.seal(templated)?,
            extras: Extras {
                email: self.email,
                relayed: self.relayed,
                push: self.push,
                recipient: recipient.filter(|_| templated),
            }
            .seal()?,
            category: content.category.take(),
            collapse_key: content.collapse_key.take(),
            template: self.template.map(|name| (name, Facts::new(&content))),
            takes_route: channels.is_none() && self.fallback.is_none(),
            takes_ttl: self.ttl.is_none(),
            scheduled: None,
            rate: self.rate,
            notify: self.notify,
            plan: Plan { route, priority: content.priority, silent, marks, start, expires: start + ttl },
            created_at: now,
            original: None,
            idempotency,
        };
        Ok((draft, content))
    }

    fn check_text(&self) -> Checked {
        let Some(template) = &self.template else {
            return self
                .body
                .as_ref()
                .map(drop)
                .ok_or_else(|| Invalid::new("body", "is required, or else a template"));
        };
        let own_text = [
            ("title", &self.title),
            ("body", &self.body),
            ("email.html", self.email.as_ref().map_or(&None, |email| &email.html)),
        ];
        match own_text.into_iter().find(|(_, text)| text.is_some()) {
            Some((field, _)) => Err(Invalid::new(field, "cannot go with a template")),
            None => input::name("template", template),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn draft(json: &str) -> Checked<Draft> {
        serde_json::from_str::<Publish>(json).unwrap().into_draft(Moment(1000))
    }

    #[test]
    fn a_bare_address_is_its_own_route() {
        assert_eq!(
            draft(r#"{"to":{"phone":"+819012345678"},"body":"x"}"#).unwrap().plan.route.to_string(),
            "sms"
        );
        assert_eq!(
            draft(r#"{"to":{"email":"a@example.com"},"body":"x"}"#).unwrap().plan.route.to_string(),
            "email"
        );
    }

    #[test]
    fn a_user_named_twice_is_one_recipient() {
        assert_eq!(draft(r#"{"to":["b","a","b"],"body":"x"}"#).unwrap().audience.users().len(), 2);
    }

    #[test]
    fn the_ttl_runs_from_the_start_of_sending() {
        let plan =
            draft(r#"{"to":"a","body":"x","send_at":"1970-01-01T00:01:00Z","ttl":"5s"}"#).unwrap().plan;
        assert_eq!((plan.start, plan.expires), (Moment(60_000), Moment(65_000)));
    }

    #[test]
    fn the_request_hash_ignores_layout_but_not_meaning() {
        let hash = |json| draft(json).unwrap().idempotency.unwrap().hash;
        let first = hash(r#"{"to":"a","body":"x","idempotency_key":"k"}"#);
        assert!(first.matches(hash(r#"{ "idempotency_key":"k", "body":"x", "to":"a" }"#).as_bytes()));
        assert!(!first.matches(hash(r#"{"to":"b","body":"x","idempotency_key":"k"}"#).as_bytes()));
    }

    #[test]
    fn a_fault_names_its_field() {
        for (json, field) in [
            (r#"{"to":[],"body":"x"}"#, "to"),
            (r#"{"to":{"name":"A"},"body":"x"}"#, "to"),
            (r#"{"to":["a",{"id":"b","email":"b"}],"body":"x"}"#, "to[1].email"),
            (r#"{"to":"a","body":" "}"#, "body"),
            (r#"{"to":"a","body":"x","ttl":"0s"}"#, "ttl"),
            (
                r#"{"to":"a","body":"x","actions":[{"id":"a","label":"A","url":"file:///"}]}"#,
                "actions[0].url",
            ),
            (
                r#"{"to":"a","body":"x","email":{"reply_to":"a@example.com\r\nBcc: b@example.com"}}"#,
                "email.reply_to",
            ),
        ] {
            assert_eq!(draft(json).unwrap_err().field, field);
        }
    }
}
