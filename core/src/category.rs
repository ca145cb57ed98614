//! How an app wants one kind of notification handled.

use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use crate::cap::Cap;
use crate::channel::{Channel, Priority};
use crate::digest::DigestRule;
use crate::input::{self, Checked, Invalid};
use crate::progress::Plan;
use crate::publish::Draft;
use crate::route::{Route, Step};
use crate::time::Span;

/// An app's settings for all its notifications are kept as the category of this name.
pub const WHOLE_APP: &str = "";
pub const MAX_CATEGORIES: usize = 200;

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Category {
    /// What users see on their preference page. The default is the name.
    pub title: Option<String>,
    /// With `fallback`, the route for a publish that gives neither.
    pub channels: Option<Vec<Channel>>,
    pub fallback: Option<Vec<Step>>,
    /// For what the person has just asked for. Preferences do not apply; suppressions do.
    pub required: bool,
    /// Its mail carries a link that turns this category's mail off.
    pub unsubscribe: bool,
    pub track_opens: bool,
    pub track_clicks: bool,
    pub cap: Option<Cap>,
    /// One rule, or a list of rules for different channels.
    #[serde(deserialize_with = "one_or_many")]
    pub digest: Vec<DigestRule>,
}

impl Category {
    pub fn checked(mut self) -> Checked<Self> {
        self.title.iter().try_for_each(|title| input::name("title", title))?;
        self.route()?;
        self.cap.iter().try_for_each(|cap| cap.check().map_err(|fault| fault.within("cap")))?;
        self.digest
            .iter_mut()
            .try_for_each(|rule| rule.normalise().map_err(|fault| fault.within("digest")))?;
        if let Some(channel) = Channel::ALL
            .iter()
            .find(|&&channel| self.digest.iter().filter(|rule| rule.covers(channel)).count() > 1)
        {
            return Err(Invalid::new("digest", format!("has several rules for {channel}")));
        }
        if self.required && (self.unsubscribe || !self.digest.is_empty()) {
            return Err(Invalid::new("required", "cannot go with an unsubscribe link or a digest"));
        }
        Ok(self)
    }

    pub fn route(&self) -> Checked<Route> {
        Route::new(self.channels.as_deref(), self.fallback.as_deref())
    }

    pub fn digest_for(&self, channel: Channel) -> Option<&DigestRule> {
        self.digest.iter().find(|rule| rule.covers(channel))
    }

    /// What a notification keeps of it from the moment that it is accepted.
    pub fn apply(&self, plan: &mut Plan, draft: &Draft) {
        if let Some(route) = (draft.takes_route && (self.channels.is_some() || self.fallback.is_some()))
            .then(|| self.route().ok())
            .flatten()
        {
            plan.route = route;
        }
        // The usual time to live must not run out in a digest.
        let longest_wait = self.digest.iter().map(|rule| rule.longest_wait(plan.start)).max();
        plan.expires = plan.expires + longest_wait.filter(|_| draft.takes_ttl).unwrap_or(Span::ZERO);
        let marks = &mut plan.marks;
        (marks.required, marks.unsubscribe) = (marks.required || self.required, self.unsubscribe);
        (marks.track_opens, marks.track_clicks) =
            (self.track_opens && !marks.sensitive, self.track_clicks && !marks.sensitive);
    }
}

/// The limits that hold for one notification, as its app has them now.
#[derive(Debug, Clone, Copy, Default)]
pub struct Limits<'a> {
    caps: [Option<(&'a str, &'a Cap)>; 2],
    digests: Option<&'a Category>,
}

impl<'a> Limits<'a> {
    pub fn new(plan: &Plan, app: Option<&'a Category>, category: Option<(&'a str, &'a Category)>) -> Self {
        if plan.priority == Priority::Critical {
            return Self::default();
        }
        let for_app =
            app.filter(|_| !plan.marks.required).and_then(|app| Some((WHOLE_APP, app.cap.as_ref()?)));
        // A digest would outlive the erasing of sensitive content.
        let may_wait = !(plan.marks.required || plan.marks.digest || plan.marks.sensitive || plan.silent);
        Self {
            caps: if plan.silent {
                [None; 2]
            } else {
                [for_app, category.and_then(|(name, it)| Some((name, it.cap.as_ref()?)))]
            },
            digests: category.map(|(_, it)| it).filter(|_| may_wait),
        }
    }

    pub fn caps(self) -> impl Iterator<Item = (&'a str, &'a Cap)> + Clone {
        self.caps.into_iter().flatten()
    }

    pub fn digest_for(self, channel: Channel) -> Option<&'a DigestRule> {
        self.digests?.digest_for(channel)
    }
}

fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<DigestRule>, D::Error> {
    let rules = match serde_json::Value::deserialize(deserializer)? {
        serde_json::Value::Null => Vec::new(),
        serde_json::Value::Array(rules) => rules,
        rule => vec![rule],
    };
    rules.into_iter().map(|rule| serde_json::from_value(rule).map_err(serde::de::Error::custom)).collect()
}
