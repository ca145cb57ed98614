//! Noroshi's model and rules. Nothing here does I/O, and the time is always passed in.

#[macro_use]
mod named;

pub mod account;
pub mod address;
pub mod alert;
pub mod attempt;
pub mod backlog;
pub mod breaker;
pub mod broadcast;
pub mod cap;
pub mod category;
pub mod cause;
pub mod channel;
pub mod consent;
pub mod content;
pub mod credential;
pub mod cron;
pub mod dead_letter;
pub mod debezium;
pub mod delivery;
pub mod device;
pub mod digest;
pub mod email_login;
pub mod engagement;
pub mod export;
pub mod feed;
pub mod id;
pub mod import;
pub mod input;
pub mod job;
pub mod link;
pub mod mail_rates;
pub mod message;
pub mod operator;
pub mod outage;
pub mod pace;
pub mod panics;
pub mod parcel;
pub mod peer;
pub mod personal;
pub mod progress;
pub mod publish;
pub mod push;
pub mod quiet;
pub mod rate_limit;
pub mod receipt;
pub mod rejections;
pub mod report;
pub mod route;
pub mod schedule;
pub mod senders;
pub mod sensitive;
pub mod sms;
pub mod spreadsheet;
pub mod standing;
pub mod stats;
pub mod status;
pub mod suppression;
pub mod template;
pub mod text;
pub mod time;
pub mod user;
pub mod vitals;
pub mod webhook;
pub mod zone;

/// Serialises one of our own types, none of which can fail to.
pub fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("our types have string keys and finite numbers")
}

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(0x6e6f_726f),
        failure_persistence: None,
        ..Default::default()
    }
}
