//! A client for Noroshi's device connection.
//!
//! [`Client`] stays connected, shows each notification once and acknowledges what it has kept.
//! [`Dialer`] and [`Link`] are the layer below it, for programs that want the frames themselves.

mod backoff;
mod client;
mod dial;
mod gateway;
mod journal;
mod link;
mod login;
mod memory;
mod trust;

pub use self::backoff::Backoff;
pub use self::client::{Client, Command, Notice, Stopped};
pub use self::dial::{Dialer, Preference};
pub use self::gateway::Gateway;
pub use self::link::{Link, LinkError, Transport};
pub use self::login::{LoginError, log_in};
pub use self::memory::Memory;
pub use self::trust::Trust;

/// Settings or credentials that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SetupError(String);
