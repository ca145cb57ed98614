//! Everything that differs by operating system. Each offers the same few types, and no rules.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(any(windows, target_os = "macos"))]
mod native;
#[cfg(windows)]
mod windows;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;

#[cfg(target_os = "linux")]
pub(crate) use self::linux::*;
#[cfg(target_os = "macos")]
pub(crate) use self::macos::*;
#[cfg(any(windows, target_os = "macos"))]
pub(crate) use self::native::*;
#[cfg(windows)]
pub(crate) use self::windows::*;
use crate::text;
use crate::tray::Audience;

/// What the system can tell about the person.
#[derive(Debug, Default)]
pub(crate) struct Signs {
    pub(crate) locked: bool,
    /// The system holds toasts back, or counts the session as idle.
    pub(crate) unavailable: bool,
    pub(crate) since_input: Option<Duration>,
}

impl Signs {
    pub(crate) fn audience(&self, away_after: Duration) -> Audience {
        if self.locked {
            Audience::Shut
        } else if self.unavailable || self.since_input.is_some_and(|idle| idle >= away_after) {
            Audience::Away
        } else {
            Audience::Present
        }
    }

    fn describe(&self) -> anyhow::Result<String> {
        let unknown = || anyhow::anyhow!("unknown, so only a locked screen counts as being away");
        Ok(format!("{} s since the last input", self.since_input.ok_or_else(unknown)?.as_secs()))
    }
}

/// In a place that only administrators can write to.
pub(crate) fn machine_config() -> PathBuf {
    if cfg!(windows) {
        PathBuf::from(std::env::var_os("ProgramFiles").unwrap_or(r"C:\Program Files".into()))
            .join(r"Noroshi\desktop.toml")
    } else if cfg!(target_os = "macos") {
        "/Library/Application Support/Noroshi/desktop.toml".into()
    } else {
        "/etc/noroshi/desktop.toml".into()
    }
}

/// Never ends. Where the system will not tell, the heartbeat finds out later.
pub(crate) async fn on_wake_or_new_network(react: impl Fn()) {
    /// Addresses and routes arrive one after another.
    const SETTLE: Duration = Duration::from_millis(100);
    let changed = Arc::new(Notify::new());
    let on_update = changed.clone();
    let _network = netwatcher::watch_interfaces_with_callback(move |update| {
        if !update.is_initial && update.addrs_added().chain(update.addrs_removed()).next().is_some() {
            on_update.notify_one();
        }
    })
    .inspect_err(|error| text::log(format_args!("cannot watch for changes of network: {error}")));
    let relay = async {
        loop {
            changed.notified().await;
            while tokio::time::timeout(SETTLE, changed.notified()).await.is_ok() {}
            react();
        }
    };
    tokio::join!(on_wake(|| changed.notify_one()), relay);
}

pub(crate) async fn told_to_stop() {
    #[cfg(unix)]
    if let Ok(mut terminate) = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate()) {
        return tokio::select! {
            _ = terminate.recv() => {}
            Ok(()) = tokio::signal::ctrl_c() => {}
        };
    }
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending().await
    }
}
