//! A client for Noroshi's device connection.
//!
//! [`Client`] stays connected and keeps an [`Inbox`] in step with the server. The program shows
//! what is in it, and records there what became of each notification. [`Dialer`] and [`Link`] are
//! the layer below, for programs that want the frames themselves, and [`Api`] signs in and out.

mod api;
mod backoff;
mod client;
mod dial;
mod gateway;
mod inbox;
mod link;
mod proxy;
mod trust;

pub use self::api::{Api, EmailLogin, LoginError, LoginLink, log_in};
pub use self::backoff::Backoff;
pub use self::client::{Client, Command, Notice, Stopped};
pub use self::dial::{Dialer, Preference};
pub use self::gateway::Gateway;
pub use self::inbox::{Inbox, Item, Stage};
pub use self::link::{Link, LinkError, Step, Transport};
pub use self::proxy::Proxies;
pub use self::trust::Trust;

/// Settings or credentials that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SetupError(String);
