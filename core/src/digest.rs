//! Gathering a user's notifications into one message.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::channel::{Channel, Priority};
use crate::content::Content;
use crate::cron::Cron;
use crate::input::{self, Checked, Invalid};
use crate::publish::{Draft, Publish};
use crate::time::{Moment, Span};
use crate::{text, zone};

/// A digest that holds this many is sent at once.
pub const FULL_AT: usize = 1000;
/// The rest are only counted.
pub const MAX_LISTED: usize = 100;
/// Within the limits of a body and of `data`.
const MAX_BYTES: usize = 56 * 1024;
const MAX_ITEM_BODY: usize = 2000;

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct DigestRule {
    /// The default is all of them.
    pub channels: Option<Vec<Channel>>,
    /// How long to gather, from the first notification.
    pub window: Option<Span>,
    /// Or until when.
    pub cron: Option<Cron>,
    /// For `cron`. The default is the user's.
    pub timezone: Option<String>,
    /// Leaves out what was read meanwhile.
    pub unread_only: bool,
    /// A field of `data`. Each of its values gets its own digest.
    pub group_by: Option<String>,
    /// Gets `data.items`, `data.count` and `data.group`.
    pub template: Option<String>,
}

impl DigestRule {
    pub(crate) fn normalise(&mut self) -> Checked {
        if self.window.is_some() == self.cron.is_some() {
            return Err(Invalid::new("window", "or else cron is required"));
        }
        self.cron.iter().try_for_each(|cron| cron.check(Moment(0)))?;
        self.timezone = self.timezone.as_deref().map(|name| zone::checked("timezone", name)).transpose()?;
        self.group_by.iter().try_for_each(|field| input::name("group_by", field))?;
        self.template.iter().try_for_each(|name| input::name("template", name))
    }

    pub(crate) fn covers(&self, channel: Channel) -> bool {
        self.channels.as_ref().is_none_or(|channels| channels.contains(&channel))
    }

    /// For one that opens now.
    pub fn closes_at(&self, users_zone: Option<&str>, now: Moment) -> Moment {
        let by_cron =
            self.cron.as_ref().and_then(|cron| cron.next(self.timezone.as_deref().or(users_zone), now));
        by_cron.unwrap_or(now + self.window.unwrap_or(Span::ZERO))
    }

    /// In any zone, for one that opens then.
    pub(crate) fn longest_wait(&self, start: Moment) -> Span {
        self.closes_at(None, start + Span::days(1)) + Span::days(1) - start
    }

    /// `content` is the stored JSON.
    pub fn group(&self, content: &str) -> String {
        let value = self.group_by.as_ref().and_then(|field| {
            Some(serde_json::from_str::<Value>(content).ok()?.get("data")?.get(field)?.clone())
        });
        value
            .map(|value| text::detail(&value.as_str().map_or_else(|| value.to_string(), String::from)))
            .unwrap_or_default()
    }
}

/// A digest as it closes.
pub struct Digest {
    pub user: String,
    pub category: String,
    pub channel: Channel,
    pub group: String,
    pub count: usize,
    /// When the last of them does.
    pub expires: Moment,
    /// The first of them, as the channel would have shown each, with when it was published.
    pub items: Vec<(Content, Moment)>,
}

impl Digest {
    /// Without a template it has no words of ours, so that it is in the items' language.
    pub fn draft(&self, template: Option<&str>, now: Moment) -> Checked<Draft> {
        let priority = self.items.iter().map(|(item, _)| item.priority).max().unwrap_or(Priority::Normal);
        let mut publish = json!({"to": self.user, "category": self.category, "channels": [self.channel], "priority": priority});
        let fields = match (template, &self.items[..]) {
            (Some(template), _) => {
                json!({"template": template, "data": {"count": self.count, "group": self.group, "items": self.listed(as_data)}})
            }
            (None, [(only, _)]) if self.count == 1 => {
                json!({"title": only.title, "body": only.body, "url": only.url.as_ref().filter(|url| url.len() < 1000)})
            }
            (None, items) => {
                let mut lines: Vec<_> =
                    self.listed(as_text).iter().filter_map(|it| it.as_str().map(String::from)).collect();
                lines.extend((lines.len() < self.count).then(|| format!("+{}", self.count - lines.len())));
                let first =
                    items.first().map(|(item, _)| text::detail(item.title.as_ref().unwrap_or(&item.body)));
                json!({"title": format!("{} (+{})", first.unwrap_or_default(), self.count - 1), "body": lines.join("\n\n")})
            }
        };
        publish
            .as_object_mut()
            .into_iter()
            .for_each(|all| all.extend(fields.as_object().cloned().unwrap_or_default()));
        // A push leaves out the data that it has no room for.
        let (mut draft, _) = serde_json::from_str::<Publish>(&publish.to_string())
            .map_err(|error| Invalid::new("digest", error.to_string()))?
            .seal(now)?;
        (draft.plan.marks.digest, draft.plan.expires, draft.takes_ttl) = (true, self.expires, false);
        Ok(draft)
    }

    /// Of one that was sent with a template.
    pub fn group_in(content: &Content) -> String {
        let data = content.data.as_ref().and_then(|data| serde_json::from_str::<Value>(data.get()).ok());
        data.and_then(|data| Some(data["group"].as_str()?.into())).unwrap_or_default()
    }

    fn listed(&self, form: fn(&Content, String, Moment) -> Value) -> Vec<Value> {
        let short = |body: &str| {
            text::longest(body, "…", MAX_ITEM_BODY, |body| Some(body.to_owned())).unwrap_or_default()
        };
        let (all, mut bytes) = (self.items.iter().map(|(item, at)| form(item, short(&item.body), *at)), 0);
        all.take_while(|item| {
            bytes += item.to_string().len() + 1;
            bytes <= MAX_BYTES
        })
        .collect()
    }
}

fn as_data(item: &Content, body: String, created_at: Moment) -> Value {
    // One large item must leave room for the others.
    let data = item.data.as_ref().filter(|data| data.get().len() <= MAX_BYTES / 4);
    json!({"title": item.title, "body": body, "url": item.url, "data": data, "created_at": created_at})
}

fn as_text(item: &Content, body: String, _: Moment) -> Value {
    item.title.iter().chain([&body]).chain(&item.url).cloned().collect::<Vec<_>>().join("\n").into()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 24, ..crate::seeded() })]

        #[test]
        fn any_items_make_a_valid_message_that_accounts_for_all(body in "[\"あx\x01]{1,3000}", listed in 2..=MAX_LISTED, unlisted in 0..3_usize) {
            let item = (Content { title: Some("item".into()), body, ..Content::default() }, Moment(0));
            let (user, category, group) = ("a".into(), "news".into(), String::new());
            let digest = Digest { user, category, channel: Channel::Push, group, count: listed + unlisted, expires: Moment(1), items: vec![item; listed] };
            prop_assert!(digest.draft(Some("summary"), Moment(0)).is_ok());
            let body = serde_json::from_str::<Content>(&digest.draft(None, Moment(0)).unwrap().content).unwrap().body;
            let counted = body.rsplit_once("\n\n+").map_or(0, |(_, more)| more.parse().unwrap());
            prop_assert_eq!(body.matches("item\n").count() + counted, digest.count);
        }
    }
}
