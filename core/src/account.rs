//! What the API needs to know of a provider.

use crate::channel::Channel;
use crate::receipt::Receiver;

#[derive(Clone)]
pub struct Account {
    pub name: String,
    pub channel: Channel,
    /// Only these apps may use it.
    pub apps: Option<Vec<String>>,
    pub receiver: Option<Receiver>,
    /// What to give the provider for its reports. It may hold a secret.
    pub receipt_url: String,
    pub web_push: Option<WebPushAccount>,
}

#[derive(Clone)]
pub struct WebPushAccount {
    /// What browsers subscribe with, in base64url.
    pub public_key: String,
    pub allow_private: bool,
}

impl Account {
    pub fn serves(&self, app: &str) -> bool {
        self.apps.as_ref().is_none_or(|apps| apps.iter().any(|name| name == app))
    }
}
