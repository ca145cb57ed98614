//! Templates: what an app saves, and how a text is chosen for a channel and a language.

mod engine;
mod filters;
mod scope;
#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::sync::Arc;

use minijinja::Environment;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use self::engine::{Field, Sink};
pub use self::scope::{Facts, Scope};
use crate::cap::Cap;
use crate::channel::Channel;
use crate::content::{Content, Extras};
use crate::input::{self, Checked, Invalid};
use crate::route::Route;
use crate::user::Profile;

const MAX_VARIANTS: usize = 200;
const MAX_SOURCE: usize = 512 * 1024;
/// With the part that recipients share, this fits in a frame.
const MAX_OWN: usize = 96 * 1024;
/// The steps that all the renderings in one request may take, since other writes wait for them.
pub const FUEL_PER_REQUEST: u64 = 5_000_000;
/// For a thread that renders: within its steps, a template can nest a value very deep. Only what is used takes memory.
pub const STACK: usize = 64 << 20;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Template {
    pub title: Option<String>,
    /// Only a layout may lack it.
    pub body: Option<String>,
    /// For email.
    pub html: Option<String>,
    pub url: Option<String>,
    pub variants: Vec<Variant>,
    /// Another template, whose `html` wraps this one's as `content`.
    pub layout: Option<String>,
    /// Lets devices send it.
    pub clients: Option<ClientRule>,
}

/// Takes the template's place for a channel, a language or both.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Variant {
    pub channel: Option<Channel>,
    pub locale: Option<String>,
    pub title: Option<String>,
    pub body: Option<String>,
    pub html: Option<String>,
    pub url: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ClientRule {
    pub to: Vec<Addressable>,
    pub category: Option<String>,
    /// On each user's sends of this template. The default is 10 a minute.
    pub rate: Option<Cap>,
}

named_enum! {
    /// Whom a device may send to.
    pub enum Addressable {
        Own = "self",
        /// Any user of the app.
        Users = "users",
        /// The topics that its user is a member of.
        Topics = "topics",
    }
}

pub struct Compiled {
    pub source: Template,
    /// The template's own fields first.
    variants: Vec<Variant>,
    environment: Environment<'static>,
}

/// A version of a template, with that of its layout.
#[derive(Clone)]
pub struct Stencil {
    pub template: Arc<Compiled>,
    pub layout: Option<Arc<Compiled>>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Rendered {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    pub body: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub html: Option<String>,
}

/// By field, the variant that gives it.
type Choice = [Option<usize>; 4];

impl Template {
    pub fn compile(mut self) -> Checked<Compiled> {
        if self.variants.len() > MAX_VARIANTS {
            return Err(Invalid::new("variants", format!("has more than {MAX_VARIANTS} entries")));
        }
        if self.body.is_none() && self.html.is_none() {
            return Err(Invalid::new("body", "is required"));
        }
        self.layout.iter().try_for_each(|name| input::name("layout", name))?;
        if let Some(ClientRule { category, rate, .. }) = &self.clients {
            category.iter().try_for_each(|name| input::name("clients.category", name))?;
            rate.iter().try_for_each(|cap| cap.check().map_err(|fault| fault.within("clients.rate")))?;
        }
        let Self { title, body, html, url, .. } = self.clone();
        let mut variants = vec![Variant { channel: None, locale: None, title, body, html, url }];
        for (index, variant) in self.variants.iter_mut().enumerate() {
            let place = format!("variants[{index}]");
            variant.locale = variant
                .locale
                .as_deref()
                .map(crate::user::locale)
                .transpose()
                .map_err(|fault| fault.within(&place))?;
            if variants
                .iter()
                .any(|other| (other.channel, &other.locale) == (variant.channel, &variant.locale))
            {
                return Err(Invalid::new(place, "needs a channel or a locale that sets it apart"));
            }
            variants.push(variant.clone());
        }
        let mut environment = engine::environment();
        for (index, variant) in variants.iter().enumerate() {
            for (field, source) in
                Field::ALL.into_iter().filter_map(|field| Some((field, field.of(variant)?)))
            {
                input::text(&field.path(index), source, MAX_SOURCE)?;
                engine::add(&mut environment, field, index, source)?;
            }
        }
        Ok(Compiled { source: self, variants, environment })
    }
}

impl Compiled {
    /// The language counts before the channel. A title or HTML is never taken from further away
    /// than the body's language, so that a message is not half translated.
    fn choose(&self, channel: Channel, locale: Option<&str>) -> Choice {
        let (mut choice, mut translated) = (Choice::default(), false);
        let shorter = |tag: &Option<&'_ str>| tag.map(|tag| tag.rfind('-'));
        let mut tag = locale;
        loop {
            for channel in [Some(channel), None] {
                let Some(index) =
                    self.variants.iter().position(|it| it.channel == channel && it.locale.as_deref() == tag)
                else {
                    continue;
                };
                let allowed = |field: &Field| *field == Field::Url || !(translated && tag.is_none());
                for field in Field::ALL
                    .into_iter()
                    .filter(allowed)
                    .filter(|field| field.of(&self.variants[index]).is_some())
                {
                    choice[field as usize].get_or_insert(index);
                }
            }
            translated = choice[Field::Body as usize].is_some();
            let Some(end) = shorter(&tag) else { break };
            tag = tag.zip(end).map(|(tag, end)| &tag[..end]);
        }
        if channel != Channel::Email {
            choice[Field::Html as usize] = None;
        }
        choice
    }

    fn render(&self, choice: Choice, field: Field, scope: &Scope, sink: Sink) -> Checked<Option<String>> {
        choice[field as usize]
            .map(|index| engine::render(&self.environment, field, index, scope, sink))
            .transpose()
    }
}

impl Stencil {
    pub fn render(&self, channel: Channel, scope: &Scope) -> Checked<Rendered> {
        let choice = self.template.choose(channel, scope.locale());
        let part = |field| self.template.render(choice, field, scope, Sink::Keep);
        let body = part(Field::Body)?.filter(|body| !body.trim().is_empty());
        let mut rendered = Rendered {
            body: body.ok_or_else(|| Invalid::new("template", "gives an empty body"))?,
            title: part(Field::Title)?
                .map(|title| title.split_whitespace().collect::<Vec<_>>().join(" "))
                .filter(|title| !title.is_empty()),
            url: if scope.has_url() {
                None
            } else {
                part(Field::Url)?.map(|url| input::link("template", url.trim())).transpose()?
            },
            html: part(Field::Html)?,
        };
        if let Some(layout) = self.layout.as_ref().filter(|_| channel == Channel::Email) {
            let choice = layout.choose(channel, scope.locale());
            rendered.html = layout.render(choice, Field::Html, &scope.around(&rendered), Sink::Keep)?;
        }
        Ok(rendered)
    }

    /// Finds what would fail for every recipient: a value that the publish or its list does not have.
    pub fn check_for_many(&self, facts: &Facts, route: &Route, fuel_used: &Cell<u64>) -> Checked {
        let sample = Profile::sample();
        let scope = facts.scope(&sample, fuel_used);
        let mut faults = route.legs().iter().filter_map(|leg| self.render(leg.channel, &scope).err());
        faults.find(|fault| fault.field != "template").map_or(Ok(()), Err)
    }

    /// The JSON that a recipient's inbox holds, once their other channels are seen to render too.
    pub fn for_recipient(
        &self,
        facts: &Facts,
        user: &Profile,
        route: &Route,
        has_push: bool,
        fuel_used: &Cell<u64>,
    ) -> Checked<String> {
        let scope = &facts.scope(user, fuel_used);
        let others = [
            (Channel::Push, has_push),
            (Channel::Sms, matches!(user.phone, Some(Some(_)))),
            (Channel::Email, matches!(user.email, Some(Some(_)))),
        ];
        let rendered = self.render(Channel::Desktop, scope)?;
        let known = self.template.choose(Channel::Desktop, scope.locale());
        for (channel, _) in
            others.into_iter().filter(|&(channel, reachable)| reachable && route.uses(channel))
        {
            let choice = self.template.choose(channel, scope.locale());
            for field in
                Field::ALL.into_iter().filter(|&field| choice[field as usize] != known[field as usize])
            {
                self.template.render(choice, field, scope, Sink::Discard)?;
            }
            if let Some(layout) = self.layout.as_ref().filter(|_| channel == Channel::Email) {
                layout.render(
                    layout.choose(channel, scope.locale()),
                    Field::Html,
                    &scope.around(&rendered),
                    Sink::Discard,
                )?;
            }
        }
        Some(crate::to_json(&rendered))
            .filter(|json| json.len() <= MAX_OWN)
            .ok_or_else(|| Invalid::new("template", "gives more text than a notification holds"))
    }
}

impl Rendered {
    /// Puts the text into what the recipients share.
    pub fn into_message(self, (content, extras): &(Content, Extras)) -> (Content, Extras) {
        let (Self { title, body, url, html }, mut extras) = (self, extras.clone());
        if html.is_some() {
            extras.email.get_or_insert_default().html = html;
        }
        (Content { title, body, url: url.or_else(|| content.url.clone()), ..content.clone() }, extras)
    }
}
