//! What a notification says.

use bytes::Bytes;
use noroshi_protocol::{ServerFrame, Update, UpdateState};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::address;
use crate::channel::Priority;
use crate::id::NotificationId;
use crate::input::{self, Checked, Invalid};
use crate::push::PushExtras;
use crate::time::Moment;

pub(crate) const MAX_TITLE: usize = 4 * 1024;
pub(crate) const MAX_BODY: usize = 64 * 1024;
pub(crate) const MAX_HTML: usize = 768 * 1024;
const MAX_ACTIONS: usize = 10;
/// Leaves room in a frame for the id and the times.
const MAX_ENCODED: usize = noroshi_protocol::MAX_SERVER_FRAME - 256;

/// The part that every channel shares. Its JSON is stored, and sent to desktops as it is.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Content {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// Empty where each recipient has a text of their own, and where it is withheld.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub body: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub actions: Vec<Action>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub data: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub category: Option<String>,
    pub priority: Priority,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub collapse_key: Option<String>,
    /// Only its recipients get to see what it says.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sensitive: bool,
    /// The user whose device sent it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sender: Option<Sender>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Sender {
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

/// A button.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Action {
    /// Reported back when the button is clicked.
    pub id: String,
    pub label: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
}

/// What only one channel needs.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Extras {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub email: Option<EmailExtras>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub push: Option<PushExtras>,
    /// What a template sees as the user, for a bare address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recipient: Option<crate::user::Profile>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub relayed: Option<crate::senders::smtp::Relayed>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct EmailExtras {
    /// Sent beside the text, in place of the default HTML.
    pub html: Option<String>,
    /// Replaces the provider's `from`.
    pub from: Option<String>,
    pub reply_to: Option<String>,
}

impl Content {
    /// Checks every field, puts it in its stored form, and gives the JSON to store.
    pub(crate) fn seal(&mut self, templated: bool) -> Checked<String> {
        input::text("body", &self.body, MAX_BODY)?;
        if self.body.trim().is_empty() && !templated {
            return Err(Invalid::new("body", "is empty"));
        }
        input::text("title", self.title.as_deref().unwrap_or_default(), MAX_TITLE)?;
        self.title.take_if(|title| title.trim().is_empty());
        self.url = self.url.take().map(|url| input::link("url", &url)).transpose()?;
        self.data = self.data.take().map(|data| input::data("data", data)).transpose()?;
        self.category.iter().try_for_each(|category| input::name("category", category))?;
        self.collapse_key.iter().try_for_each(|key| input::name("collapse_key", key))?;
        if self.actions.len() > MAX_ACTIONS {
            return Err(Invalid::new("actions", format!("has more than {MAX_ACTIONS} entries")));
        }
        for index in 0..self.actions.len() {
            let (earlier, rest) = self.actions.split_at_mut(index);
            rest[0].normalise(earlier).map_err(|fault| fault.within(&format!("actions[{index}]")))?;
        }
        let json = crate::to_json(self);
        if json.len() > MAX_ENCODED {
            return Err(Invalid::new("body", "makes the notification larger than 256 KiB as JSON"));
        }
        Ok(json)
    }
}

impl Action {
    fn normalise(&mut self, earlier: &[Self]) -> Checked {
        input::name("id", &self.id)?;
        input::name("label", &self.label)?;
        if earlier.iter().any(|other| other.id == self.id) {
            return Err(Invalid::new("id", "is used by an earlier action"));
        }
        self.url = self.url.take().map(|url| input::link("url", &url)).transpose()?;
        Ok(())
    }
}

impl Extras {
    /// Checks every field and gives the JSON to store, if there is any.
    pub(crate) fn seal(&self) -> Checked<Option<String>> {
        if let Some(email) = &self.email {
            input::text("email.html", email.html.as_deref().unwrap_or_default(), MAX_HTML)?;
            email.from.as_deref().map(|from| address::mailbox("email.from", from)).transpose()?;
            email.reply_to.as_deref().map(|to| address::mailbox("email.reply_to", to)).transpose()?;
        }
        self.push.iter().try_for_each(PushExtras::check)?;
        Ok((self.email.is_some() || self.push.is_some() || self.recipient.is_some())
            .then(|| crate::to_json(self)))
    }
}

/// A recipient's own text joined to the stored [`Content`] that all share.
pub fn personal<'a>(own: Option<&str>, shared: &'a str) -> std::borrow::Cow<'a, str> {
    match own.and_then(|own| own.strip_suffix('}')).zip(shared.strip_prefix('{')) {
        Some((own, shared)) => format!("{own},{shared}").into(),
        None => shared.into(),
    }
}

/// The `notification` frame, spliced from stored [`Content`] so that no path has to parse it.
pub fn notification_frame(
    id: NotificationId,
    created_at: Moment,
    expires_at: Moment,
    content: &str,
) -> Bytes {
    use std::fmt::Write;
    let mut frame = String::with_capacity(content.len() + 140);
    let _ = write!(
        frame,
        r#"{{"type":"notification","id":"{id}","created_at":"{created_at}","expires_at":"{expires_at}",{}"#,
        content.strip_prefix('{').unwrap_or(content)
    );
    frame.into()
}

pub fn read_frame(id: NotificationId) -> Bytes {
    update_frame(id, UpdateState::Read)
}

pub fn recall_frame(id: NotificationId) -> Bytes {
    update_frame(id, UpdateState::Recalled)
}

fn update_frame(id: NotificationId, state: UpdateState) -> Bytes {
    ServerFrame::Update(Update { id: id.to_string(), state }).encode().into()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_text_reaches_the_client_unchanged_on_one_line(title in "x[^\0]{0,40}", body in "x[\"\\\\\n\r{}a-z狼🔥]{0,80}") {
            let mut content = Content { title: Some(title.clone()), body: body.clone(), ..Default::default() };
            let frame = notification_frame(NotificationId(7), Moment(0), Moment(1), &content.seal(false).unwrap());
            prop_assert!(!frame.contains(&b'\n'));
            let Ok(Some(ServerFrame::Notification(shown))) = ServerFrame::decode(str::from_utf8(&frame).unwrap()) else {
                panic!("not a notification: {frame:?}");
            };
            prop_assert_eq!((shown.id.parse(), shown.title, shown.body), (Ok(NotificationId(7)), Some(title), body));
        }
    }
}
