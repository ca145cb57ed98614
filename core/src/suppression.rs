//! Addresses that nothing is sent to, whatever the priority.

use serde::Serialize;
use utoipa::ToSchema;

use crate::address;
use crate::channel::Channel;
use crate::input::Checked;
use crate::time::Moment;

named_enum! {
    /// Why an address is suppressed.
    pub enum Ban {
        /// The mailbox or the number does not exist.
        Bounce = "bounce",
        /// The person marked a mail as spam.
        Complaint = "complaint",
        /// The person unsubscribed at the provider.
        Unsubscribe = "unsubscribe",
        /// The person texted STOP.
        Stop = "stop",
        Manual = "manual",
    }
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Suppression {
    pub address: String,
    pub channel: Channel,
    pub reason: Ban,
    /// The provider that reported it.
    pub provider: Option<String>,
    pub detail: Option<String>,
    pub created_at: Moment,
}

/// The form that the list holds. Mail hosts ignore letter case, so a complaint must too.
pub fn key(address: &str) -> String {
    // A provider reports an old carrier address in the quotes that it was sent in.
    address.replace('"', "").to_lowercase()
}

/// The key for an email address or a phone number as someone wrote it.
pub fn parse_key(field: &str, address: &str) -> Checked<String> {
    match channel_of(address) {
        Channel::Email => address::email(field, address).map(|address| key(&address)),
        _ => address::phone(field, address),
    }
}

pub fn channel_of(address: &str) -> Channel {
    if address.contains('@') { Channel::Email } else { Channel::Sms }
}
