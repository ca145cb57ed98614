//! Servers, clients and waiting, for all the scenarios.

mod api;
mod browser;
mod certificates;
mod console;
mod device;
mod dns;
mod endpoint;
mod files;
mod front;
mod load;
mod mail;
mod panel;
mod process;
mod providers;
mod proxy;
mod rules;
mod screen;
mod services;
mod session_services;
mod submitter;
mod world;

use std::time::{Duration, Instant};

pub(crate) use self::api::{Api, Reply, delivery};
pub(crate) use self::browser::{Browser, Tab};
pub(crate) use self::certificates::Certificates;
pub(crate) use self::console::{Console, PASSWORD};
pub(crate) use self::device::Device;
pub(crate) use self::dns::serve_dns;
pub(crate) use self::endpoint::Endpoint;
pub(crate) use self::files::rows;
pub(crate) use self::load::{aimed_at, load, loadtest, report_of, under_load};
pub(crate) use self::panel::Panel;
pub(crate) use self::process::{Process, free_port, program, run};
pub(crate) use self::providers::{ACCOUNTS, QUICK_RETRIES, events, json_of, push_token};
pub(crate) use self::proxy::{ForwardProxy, Proxy};
pub(crate) use self::rules::in_seconds;
pub(crate) use self::screen::{Button, Screen};
pub(crate) use self::services::Redis;
pub(crate) use self::session_services::{Logind, ScreenSaver};
pub(crate) use self::submitter::Submitter;
pub(crate) use self::world::{Profile, Setup, World};

/// Only a failing test waits this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(90);

pub(crate) async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = probe().await {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
}

pub(crate) async fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, async || holds().then_some(())).await;
}

pub(crate) async fn soon<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, work).await.expect("gave up waiting")
}
