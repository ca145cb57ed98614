//! Frames that a gateway sends.

use serde::{Deserialize, Serialize};
use serde_json::from_str;
use serde_json::value::RawValue;

use crate::EventKind;

#[derive(Debug, Clone, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ServerFrame {
    Welcome(Welcome),
    Notification(Box<Notification>),
    Synced(Synced),
    Update(Update),
    Recorded(Recorded),
}

impl ServerFrame {
    /// `None` is a frame from a newer server, to be ignored.
    pub fn decode(text: &str) -> serde_json::Result<Option<Self>> {
        Ok(match &*crate::frame_type(text)? {
            "welcome" => Some(Self::Welcome(from_str(text)?)),
            "notification" => Some(Self::Notification(from_str(text)?)),
            "synced" => Some(Self::Synced(from_str(text)?)),
            "update" => Some(Self::Update(from_str(text)?)),
            "recorded" => Some(Self::Recorded(from_str(text)?)),
            _ => None,
        })
    }

    pub fn encode(&self) -> String {
        crate::encode(self)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Welcome {
    pub user: String,
    pub device: String,
    /// How often the gateway pings. A client that hears nothing for twice as long should reconnect.
    pub heartbeat_ms: u64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Notification {
    pub id: String,
    pub created_at: String,
    pub expires_at: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    pub body: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub actions: Vec<Action>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub category: Option<String>,
    pub priority: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub collapse_key: Option<String>,
    /// The server erases it once it is delivered, and a client should not write it to disk.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub sensitive: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Action {
    pub id: String,
    pub label: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
}

/// Replay is over.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Synced {
    /// The newest unread ids, oldest first. Whatever else the client holds is no longer unread.
    pub unread: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Update {
    pub id: String,
    pub state: UpdateState,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UpdateState {
    Read,
    Recalled,
    #[serde(other)]
    Unknown,
}

/// The client's event is on disk and need not be sent again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Recorded {
    pub id: String,
    pub event: EventKind,
}
