//! A message for ntfy. Its options come as JSON, as headers or in the query.

mod actions;

use serde::{Deserialize, Serialize};
use serde_json::json;

use self::actions::Action;
use crate::channel::Priority;
use crate::input::{Checked, Invalid};
use crate::publish::{Publish, To};
use crate::time::{Moment, Span};

const MAX_TOPIC: usize = 64;

/// As JSON it is both a request and most of the reply.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Message {
    pub topic: String,
    pub message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    priority: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tags: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    click: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    icon: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    actions: Option<Vec<Action>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sequence_id: Option<String>,
    #[serde(skip_serializing)]
    pub attach: Option<String>,
    #[serde(skip_serializing)]
    pub filename: Option<String>,
    #[serde(skip_serializing)]
    pub markdown: Option<bool>,
    #[serde(skip_serializing)]
    delay: Option<String>,
    #[serde(skip_serializing)]
    email: Option<String>,
    #[serde(skip_serializing)]
    call: Option<String>,
}

/// A header's text, which clients encode as in mail if it is not ASCII.
pub fn header_text(value: &[u8]) -> String {
    let line = [value, b"\n"].concat();
    let decoded = crate::panics::contained(|| {
        mail_parser::parsers::MessageStream::new(&line).parse_unstructured().into_text()
    });
    decoded.flatten().unwrap_or_default().into()
}

impl Message {
    /// Fills what is not set yet. `given` gives the header or else the query parameter of that name.
    pub fn add_options(&mut self, given: impl Fn(&str) -> Option<String>) -> Checked {
        let option = |names: &str| names.split(' ').filter_map(&given).find(|value| !value.trim().is_empty());
        let is_on = |names| {
            option(names).is_some_and(|value| ["1", "yes", "true"].contains(&&*value.trim().to_lowercase()))
        };
        for (field, names) in [
            (&mut self.title, "x-title title t"),
            (&mut self.click, "x-click click"),
            (&mut self.icon, "x-icon icon"),
            (&mut self.attach, "x-attach attach a"),
            (&mut self.filename, "x-filename filename file f"),
            (&mut self.delay, "x-delay delay x-at at x-in in"),
            (&mut self.email, "x-email x-e-mail email e-mail mail e"),
            (&mut self.call, "x-call call"),
            (&mut self.sequence_id, "x-sequence-id sequence-id sid"),
        ] {
            *field = field.take().filter(|value| !value.is_empty()).or_else(|| option(names));
        }
        let in_header = || option("x-message message m").map(|text| text.replace("\\n", "\n"));
        self.message = self.message.take().filter(|text| !text.trim().is_empty()).or_else(in_header);
        if self.priority.is_none_or(|priority| priority == 0) {
            // Browsers and CDNs send RFC 9218's header of the same name.
            let is_ours =
                |value: &String| !value.trim().is_empty() && !value.starts_with("u=") && value != "i";
            let named = ["x-priority", "priority", "prio", "p"].into_iter().filter_map(&given).find(is_ours);
            self.priority = named.map(|name| priority_named(&name));
        }
        let listed = |list: String| {
            list.split(',').map(str::trim).filter(|tag| !tag.is_empty()).map(String::from).collect()
        };
        self.tags = self
            .tags
            .take()
            .filter(|tags| !tags.is_empty())
            .or_else(|| option("x-tags tags tag ta").map(listed));
        if self.actions.as_ref().is_none_or(Vec::is_empty) {
            self.actions =
                option("x-actions actions action").map(|text| actions::parse(&text)).transpose()?;
        }
        let is_markdown =
            given("content-type").is_some_and(|kind| kind.to_lowercase().starts_with("text/markdown"));
        self.markdown = Some(self.markdown == Some(true) || is_markdown || is_on("x-markdown markdown md"));
        match option("x-template template tpl").filter(|value| !["0", "no", "false"].contains(&&**value)) {
            Some(_) => Err(Invalid::new(
                "template",
                "is not supported; Alertmanager and Grafana have hooks of their own",
            )),
            None => Ok(()),
        }
    }

    pub fn publish(&mut self, now: Moment) -> Checked<Publish> {
        if !(1..=MAX_TOPIC).contains(&self.topic.len())
            || !self.topic.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        {
            return Err(Invalid::new("topic", format!("must be 1 to {MAX_TOPIC} letters, digits, - and _")));
        }
        for (field, value) in [("email", &self.email), ("call", &self.call)] {
            if value.is_some() {
                return Err(Invalid::new(
                    field,
                    "is not supported; the topic's members are reached at their own addresses",
                ));
            }
        }
        if self.filename.is_some() && self.attach.is_none() {
            return Err(Invalid::new("filename", "files are not supported; give a URL in Attach"));
        }
        let priority = match self.priority.unwrap_or(3) {
            1 | 2 => Priority::Low,
            3 => Priority::Normal,
            4 => Priority::High,
            5 => Priority::Critical,
            _ => {
                return Err(Invalid::new(
                    "priority",
                    "must be 1 to 5, or min, low, default, high, max or urgent",
                ));
            }
        };
        let text = self.message.as_deref().map_or("triggered", str::trim).to_owned();
        let text = self.message.insert(text);
        let emoji: String = self
            .tags
            .iter()
            .flatten()
            .filter_map(|tag| emojis::get_by_shortcode(tag))
            .map(|it| it.as_str())
            .collect();
        let marked = |text: &str| if emoji.is_empty() { text.into() } else { format!("{emoji} {text}") };
        let file = self.attach.as_ref().and_then(|url| {
            super::button("attachment".into(), self.filename.as_deref().unwrap_or("Attachment"), url)
        });
        Ok(Publish {
            to: To::Topic { topic: self.topic.clone() },
            title: self.title.as_deref().and_then(|title| super::title(&marked(title))),
            body: super::body(&if self.title.is_some() { text.clone() } else { marked(text) }),
            url: self.click.as_deref().and_then(super::link),
            actions: Some(
                actions::buttons(self.actions.as_deref().unwrap_or_default())?
                    .into_iter()
                    .chain(file)
                    .collect(),
            ),
            data: super::data(
                json!({"tags": self.tags, "icon": self.icon, "markdown": self.markdown.filter(|&on| on)}),
            ),
            priority: Some(priority),
            send_at: self.delay.as_deref().map(|delay| time_of(delay.trim(), now)).transpose()?,
            collapse_key: self.sequence_id.as_ref().map(|id| format!("{}/{id}", self.topic)),
            ..Publish::default()
        })
    }
}

/// Out of range if there is none of that name.
fn priority_named(name: &str) -> i64 {
    match &*name.trim().to_lowercase() {
        "min" => 1,
        "low" => 2,
        "default" => 3,
        "high" => 4,
        "max" | "urgent" => 5,
        number => number.parse().unwrap_or(-1),
    }
}

fn time_of(delay: &str, now: Moment) -> Checked<Moment> {
    let stamp = delay
        .parse::<u32>()
        .ok()
        .map(|seconds| Moment(i64::from(seconds) * 1000))
        .filter(|&time| time >= now - Span::days(1));
    let time =
        stamp.or_else(|| delay.parse().ok().map(|wait: Span| now + wait)).or_else(|| delay.parse().ok());
    time.ok_or_else(|| {
        Invalid::new("delay", "must be a duration such as 30m, a Unix time or an RFC 3339 time")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Moment = Moment(1_800_000_000_000);

    fn publish(json: &str, options: &[(&str, &str)]) -> Checked<Publish> {
        let mut message: Message = serde_json::from_str(json).unwrap();
        message.add_options(|name| {
            options.iter().find(|it| it.0 == name).map(|it| header_text(it.1.as_bytes()))
        })?;
        message.publish(NOW)
    }

    #[test]
    fn json_wins_over_options_unless_it_is_empty() {
        let options = [
            ("t", "=?UTF-8?B?54u854WZ?="),
            ("m", "other"),
            ("priority", "u=3, i"),
            ("p", "URGENT"),
            ("ta", "warning, db"),
            ("in", "2 days"),
        ];
        let it = publish(r#"{"topic":"ops","message":"full","title":"","priority":0,"tags":null}"#, &options)
            .unwrap();
        assert_eq!((it.title.unwrap(), it.body.unwrap()), ("⚠️ 狼煙".into(), "full".into()));
        assert_eq!((it.priority, it.send_at), (Some(Priority::Critical), Some(NOW + Span::days(2))));
        assert_eq!(publish(r#"{"topic":"ops"}"#, &[]).unwrap().body.unwrap(), "triggered");
    }

    #[test]
    fn what_cannot_be_done_is_refused_by_name() {
        for (option, value, field) in [
            ("p", "6", "priority"),
            ("at", "tomorrow", "delay"),
            ("at", "30", "delay"),
            ("e", "a@example.com", "email"),
            ("f", "a.png", "filename"),
            ("tpl", "grafana", "template"),
        ] {
            assert_eq!(publish(r#"{"topic":"ops"}"#, &[(option, value)]).unwrap_err().field, field);
        }
    }
}
