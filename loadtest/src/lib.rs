//! Puts load on a Noroshi server, and accounts for every message that it accepts.
//!
//! Its users have no email address or phone, so no message can reach a real person.

pub mod connections;
mod fleet;
mod http;
mod ledger;
mod process;
mod publishers;
pub mod simulators;
mod target;
pub mod throughput;

pub use self::ledger::{Latency, Tally};
pub use self::target::Target;
