//! Frames that a client sends.

use serde::{Deserialize, Serialize};
use serde_json::from_str;

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ClientFrame {
    Hello(Hello),
    Ack(Ack),
    Event(Event),
}

impl ClientFrame {
    /// `None` is a frame from a newer client, to be ignored.
    pub fn decode(text: &str) -> serde_json::Result<Option<Self>> {
        Ok(match &*crate::frame_type(text)? {
            "hello" => Some(Self::Hello(from_str(text)?)),
            "ack" => Some(Self::Ack(from_str(text)?)),
            "event" => {
                Some(from_str::<Event>(text)?).filter(|it| it.event != EventKind::Unknown).map(Self::Event)
            }
            _ => None,
        })
    }

    pub fn encode(&self) -> String {
        crate::encode(self)
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Hello {
    pub token: String,
    /// Unread ids that the client already holds, which replay may leave out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub known: Vec<String>,
}

impl std::fmt::Debug for Hello {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Hello").field("known", &self.known).finish_non_exhaustive()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ack {
    pub ids: Vec<String>,
    /// Nobody is at the machine, so the fallback keeps running.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub idle: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub id: String,
    pub event: EventKind,
    /// The button, for `clicked`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub action: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EventKind {
    Opened,
    Clicked,
    /// Confirms delivery, but is not a read.
    Dismissed,
    #[serde(other)]
    Unknown,
}
