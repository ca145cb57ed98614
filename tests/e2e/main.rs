//! Runs the real programs against real databases and sockets. Only providers are simulated.
//!
//! `scripts/test` builds the programs and runs these.

// A failed unwrap is a failed test, in helpers too.
#![allow(clippy::unwrap_used)]

/// Runs each scenario twice: on one embedded process, and on separate api, dispatcher and two
/// gateway processes with PostgreSQL and Redis.
macro_rules! on_both_profiles {
    ($($scenario:ident),+ $(,)?) => {
        on_both_profiles!(@profile embedded Embedded $($scenario)+);
        on_both_profiles!(@profile cluster Cluster $($scenario)+);
    };
    (@profile $module:ident $profile:ident $($scenario:ident)+) => {
        mod $module {$(
            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn $scenario() {
                super::$scenario(crate::support::Setup::new(crate::support::Profile::$profile).await).await;
            }
        )+}
    };
}

mod access;
mod admission;
mod alert_hooks;
mod alerts;
mod backups;
mod broadcasts;
mod client;
mod commands;
mod connections;
mod consent;
mod console;
mod console_access;
mod console_sending;
mod console_users;
mod crashes;
mod debezium;
mod desktop;
mod digests;
mod directory;
mod email;
mod email_login;
mod exports;
mod fallback;
mod feed;
mod feed_groups;
mod harness;
mod imports;
mod limits;
mod mail_services;
mod manual;
mod operations;
mod publishing;
mod push;
mod push_senders;
mod push_tokens;
mod receipts;
mod recovery;
mod redis_faults;
mod relay;
mod retention;
mod schedules;
mod sensitive;
mod sms;
mod support;
mod templates;
mod topics;
mod topologies;
mod tracking;
mod tray;
mod tray_accounts;
mod tray_networks;
mod watching;
mod web_inbox;
mod web_inbox_links;
mod web_inbox_looks;
mod web_inbox_push;
mod webhooks;
