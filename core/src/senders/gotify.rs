//! A message for Gotify's `POST /message`.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use crate::channel::Priority;
use crate::input::{Checked, Invalid};
use crate::publish::{Publish, To};

/// Other fields are ignored.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct GotifyMessage {
    pub message: String,
    pub title: Option<String>,
    pub priority: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub extras: Option<Map<String, Value>>,
}

const USUAL_PRIORITY: i64 = 5;

impl GotifyMessage {
    /// Takes one field of a form.
    pub fn set(&mut self, name: &str, value: String) -> Checked {
        match name {
            "message" => self.message = value,
            "title" => self.title = Some(value),
            "priority" if !value.is_empty() => {
                self.priority =
                    Some(value.trim().parse().map_err(|_| Invalid::new(name, "must be a whole number"))?)
            }
            _ => {}
        }
        Ok(())
    }

    /// Fills in what was left out, as the reply must show it.
    pub fn publish(&mut self, to: To, usual_title: Option<&str>) -> Checked<Publish> {
        if self.message.trim().is_empty() {
            return Err(Invalid::new("message", "is required"));
        }
        self.title.take_if(|title| title.trim().is_empty());
        let title = self.title.get_or_insert_with(|| usual_title.unwrap_or_default().into());
        let click = || self.extras.as_ref()?.get("client::notification")?["click"]["url"].as_str();
        Ok(Publish {
            to,
            title: super::title(title),
            body: super::body(&self.message),
            url: click().and_then(super::link),
            data: super::data(json!({"extras": self.extras})),
            priority: Some(match *self.priority.get_or_insert(USUAL_PRIORITY) {
                ..4 => Priority::Low,
                4..8 => Priority::Normal,
                8..10 => Priority::High,
                10.. => Priority::Critical,
            }),
            ..Publish::default()
        })
    }
}
