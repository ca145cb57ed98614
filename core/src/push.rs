//! Pushes to phones and browsers: where they go, and what they carry.

mod address;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use utoipa::ToSchema;

pub use self::address::{Environment, PushAddress, PushSettings, Subscription, browser_keys, check_endpoint};
use crate::content::{Action, Content};
use crate::id::NotificationId;
use crate::input::{self, Checked, Invalid};
use crate::{text, to_json};

/// Every platform takes about 4,000 bytes. These two leave a quarter of that for the text.
const MAX_CONTEXT: usize = 2048;
const MAX_EXTRAS: usize = 1024;
/// Each would send the message to someone else.
const FCM_TARGETS: [&str; 4] = ["token", "fid", "topic", "condition"];

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct PushExtras {
    /// The number on the app's icon.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub badge: Option<u32>,
    /// A sound in the app's bundle, or `default`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sound: Option<String>,
    /// Wakes the app and shows nothing.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub silent: bool,
    /// The key of the app's own translation of the title.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title_loc_key: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub title_loc_args: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body_loc_key: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub body_loc_args: Vec<String>,
    /// Merged into the APNs payload.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub apns: Option<Map<String, Value>>,
    /// Merged into the FCM message.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub fcm: Option<Map<String, Value>>,
}

impl PushExtras {
    pub(crate) fn check(&self) -> Checked {
        input::text("push", &to_json(self), MAX_EXTRAS)?;
        self.check_fields().map_err(|fault| fault.within("push"))
    }

    fn check_fields(&self) -> Checked {
        for (field, value) in [
            ("sound", &self.sound),
            ("title_loc_key", &self.title_loc_key),
            ("body_loc_key", &self.body_loc_key),
        ] {
            value.iter().try_for_each(|value| input::name(field, value))?;
        }

        let Some(fcm) = &self.fcm else { return Ok(()) };
        if let Some(target) = FCM_TARGETS.iter().find(|&&target| fcm.contains_key(target)) {
            return Err(Invalid::new(format!("fcm.{target}"), "cannot be set; `to` says who gets it"));
        }
        for (key, value) in fcm.get("data").and_then(Value::as_object).into_iter().flatten() {
            let reserved = matches!(&**key, "from" | "message_type" | "noroshi")
                || key.starts_with("google")
                || key.starts_with("gcm");
            if reserved || !value.is_string() {
                let problem = if reserved { "is a reserved name" } else { "must be a string" };
                return Err(Invalid::new(format!("fcm.data.{key}"), problem));
            }
        }
        Ok(())
    }
}

/// What an app needs besides the text. It travels under our own key, so that no name in `data`
/// can clash with a platform's.
#[derive(Clone, Copy, Serialize)]
pub struct Context<'a> {
    id: NotificationId,
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<&'a str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    actions: &'a [Action],
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    category: Option<&'a str>,
    /// Something was left out, and the inbox has all of it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    truncated: bool,
}

/// What one try at a payload holds.
#[derive(Clone, Copy)]
pub struct Parts<'a> {
    pub title: Option<&'a str>,
    pub body: &'a str,
    pub context: Context<'a>,
}

impl<'a> Context<'a> {
    fn whole(id: NotificationId, content: &'a Content) -> Self {
        let Content { url, actions, data, category, .. } = content;
        Self {
            id,
            url: url.as_deref(),
            actions,
            data: data.as_deref(),
            category: category.as_deref(),
            truncated: false,
        }
    }

    /// As FCM carries it, which is the largest form: JSON inside a JSON string.
    fn size(self) -> usize {
        to_json(&to_json(&self)).len()
    }
}

/// For a publish that asks for push by name. On the default route, a push leaves out what is too large.
pub(crate) fn check_room(content: &Content) -> Checked {
    let context = Context::whole(NotificationId(0), content);
    let field = match context.size() {
        ..=MAX_CONTEXT => return Ok(()),
        _ if Context { data: None, ..context }.size() <= MAX_CONTEXT => "data",
        _ if context.actions.is_empty() => "url",
        _ => "actions",
    };
    Err(Invalid::new(
        field,
        format!(
            "makes the url, actions and data {} bytes in a push; the limit is {MAX_CONTEXT}",
            context.size()
        ),
    ))
}

/// The fullest payload of at most `limit` bytes, measured as `render` writes it.
pub fn fit(
    id: NotificationId,
    content: &Content,
    limit: usize,
    render: impl Fn(Parts) -> String,
) -> Option<String> {
    let whole =
        Parts { title: content.title.as_deref(), body: &content.body, context: Context::whole(id, content) };
    let render = |parts: Parts| Some(render(parts)).filter(|payload| payload.len() <= limit);
    if let Some(payload) = render(whole) {
        return Some(payload);
    }
    let cut = Context { truncated: true, ..whole.context };
    let roomy = |context: &Context| Context { truncated: false, ..*context }.size() <= MAX_CONTEXT;
    let context = [cut, Context { data: None, ..cut }, Context { data: None, actions: &[], ..cut }]
        .into_iter()
        .find(roomy)
        .unwrap_or(Context { data: None, actions: &[], url: None, ..cut });
    let with_title = |title: Option<&str>| {
        text::longest(whole.body, "…", limit, |body| render(Parts { title, body, context }))
    };
    with_title(whole.title)
        .or_else(|| text::longest(whole.title?, "…", limit / 8, |title| with_title(Some(title))))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn payload(title: &str, body: &str, data: Value) -> Value {
        let data = Some(serde_json::value::to_raw_value(&data).unwrap());
        let content = Content { title: Some(title.into()), body: body.into(), data, ..Content::default() };
        let render =
            |it: Parts| json!({"title": it.title, "body": it.body, "noroshi": it.context}).to_string();
        let payload = fit(NotificationId(1), &content, 4096, render).unwrap();
        assert!(payload.len() <= 4096);
        serde_json::from_str(&payload).unwrap()
    }

    #[test]
    fn text_gives_way_to_data_unless_the_data_is_too_large_itself() {
        let cut = payload("t", &"あ".repeat(1400), json!({"order": 7}));
        assert_eq!(
            (&cut["noroshi"]["data"], &cut["noroshi"]["truncated"]),
            (&json!({"order": 7}), &json!(true))
        );
        assert!(cut.to_string().len() > 4090 && cut["body"].as_str().unwrap().ends_with("あ…"));

        let lean = payload("t", "whole", json!({"blob": "x".repeat(5000)}));
        assert_eq!((&lean["body"], &lean["noroshi"]["data"]), (&json!("whole"), &Value::Null));
    }

    #[test]
    fn fcm_options_cannot_name_a_recipient_or_break_its_rules() {
        for (fcm, field) in [
            (json!({"topic": "all"}), "push.fcm.topic"),
            (json!({"data": {"from": "billing"}}), "push.fcm.data.from"),
            (json!({"data": {"count": 3}}), "push.fcm.data.count"),
        ] {
            assert_eq!(
                serde_json::from_value::<PushExtras>(json!({ "fcm": fcm }))
                    .unwrap()
                    .check()
                    .unwrap_err()
                    .field,
                field
            );
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 48, ..crate::seeded() })]
        #[test]
        fn any_text_fits_and_keeps_its_beginning(title in "[\"a\x01]{1,1500}", body in "(\"|\n|あ|👩‍👩‍👧|e\u{301}|a){1,1500}", filler in 0..3000_usize) {
            let payload = payload(&title, &body, json!({"x": "y".repeat(filler)}));
            for (field, whole) in [("title", &title), ("body", &body)] {
                let kept = payload[field].as_str().unwrap();
                let rest = whole.strip_prefix(kept.trim_end_matches('…')).unwrap();
                prop_assert_eq!(rest.is_empty(), !kept.ends_with('…'));
                prop_assert!(!rest.starts_with(['\u{301}', '\u{200d}', '👧']), "cut inside a character");
            }
        }
    }
}
