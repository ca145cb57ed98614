//! Puts load on a Noroshi server, and accounts for every message that it accepts.
//!
//! No message can reach a real person: a server of its own has only simulated providers, and on
//! another it works in apps that only capture.

mod audience;
mod fleet;
mod http;
mod ledger;
mod monitor;
mod peers;
mod process;
mod publishers;
mod report;
pub mod scenarios;
pub mod simulators;
mod site;

pub use self::ledger::Tally;
pub use self::report::{Report, Slo};
pub use self::site::Target;
