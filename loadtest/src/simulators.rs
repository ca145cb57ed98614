//! Stand-ins for providers. They speak the real protocols on loopback, and fail when told to.

mod script;
pub mod smtp;

pub use self::script::{Fault, Received, Script};
