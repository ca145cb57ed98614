//! What a provider is asked to carry.

use std::sync::{Arc, LazyLock};

use serde::Serialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::channel::Channel;
use crate::content::{Content, Extras};
use crate::credential::Hash;
use crate::id::{DeliveryId, NotificationId};
use crate::link::Links;
use crate::push::{Environment, PushExtras};
use crate::time::Moment;

#[derive(Clone)]
pub struct Message {
    pub id: DeliveryId,
    pub notification: NotificationId,
    pub to: Recipient,
    /// Shared by all of a notification's messages.
    pub says: Arc<(Content, Extras)>,
    pub expires: Moment,
    pub links: MailLinks,
    /// A relayed mail, once it has been fetched.
    pub original: Option<bytes::Bytes>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Recipient {
    /// An email address, a phone number, a push token or a browser's endpoint.
    pub address: String,
    pub name: Option<String>,
    pub locale: Option<String>,
    pub environment: Option<Environment>,
    pub browser_keys: Option<String>,
}

/// What a category adds to its mail.
#[derive(Clone, Default)]
pub struct MailLinks {
    pub unsubscribe: Option<String>,
    pub pixel: Option<String>,
    /// Set if the mail's own links are to be tracked.
    pub redirects: Option<Arc<Links>>,
}

/// What a server in sandbox mode kept instead of sending.
#[derive(Debug, Serialize, ToSchema)]
pub struct Capture {
    pub id: DeliveryId,
    pub notification: NotificationId,
    pub channel: Channel,
    pub address: String,
    /// The mail's parts, the text message, or the push's payload.
    #[schema(value_type = Object)]
    pub message: Box<RawValue>,
    pub created_at: Moment,
}

impl Message {
    pub fn content(&self) -> &Content {
        &self.says.0
    }

    pub fn extras(&self) -> &Extras {
        &self.says.1
    }

    pub fn push_extras(&self) -> &PushExtras {
        static NONE: LazyLock<PushExtras> = LazyLock::new(PushExtras::default);
        self.extras().push.as_ref().unwrap_or(&NONE)
    }

    /// A push replaces the one on the device that has the same tag, so a repeat is shown once. APNs
    /// takes 64 bytes, in a header.
    pub fn tag(&self) -> String {
        match &self.content().collapse_key {
            Some(key) if key.len() <= 64 && key.bytes().all(|byte| byte.is_ascii_graphic()) => key.clone(),
            Some(key) => Hash::of(key.as_bytes()).to_hex(),
            None => self.notification.to_string(),
        }
    }

    /// How long the provider may go on trying, within what it accepts.
    pub fn seconds_left(&self, now: Moment, least: i64, most: i64) -> i64 {
        ((self.expires - now).0 / 1000).clamp(least, most)
    }
}
