//! Puts load on a Noroshi server, and accounts for every message that it accepts.
//!
//! Its users have no addresses, or ones that are kept for examples, so no message can reach a real person.

pub mod backlog;
pub mod connections;
mod fleet;
pub mod history;
mod http;
mod ledger;
mod process;
pub mod providers;
mod publishers;
pub mod simulators;
mod target;
pub mod throughput;
pub mod timers;

pub use self::ledger::{Latency, Tally};
pub use self::target::Target;
