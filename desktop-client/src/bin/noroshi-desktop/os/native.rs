//! What Windows and macOS share, through libraries that cover both.

pub(crate) mod keyring;
mod panel;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use auto_launch::{AutoLaunch, AutoLaunchBuilder, MacOSLaunchMode, WindowsEnableMode};

use tokio::sync::Notify;

pub(crate) use self::panel::{Panel, beside_event_loop};
use super::Signs;

#[derive(Clone)]
pub(crate) struct Attendance;

impl Attendance {
    pub(crate) const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(5);

    pub(crate) async fn connect() -> Self {
        Self
    }

    /// These systems are only asked, every [`Self::LOOK_AGAIN_AFTER`].
    pub(crate) async fn watch(self, _away_after: Duration, _changed: Arc<Notify>) {}

    pub(crate) async fn sense(&self) -> Signs {
        Signs {
            locked: super::is_locked(),
            unavailable: false,
            since_input: system_idle_time::get_idle_time().ok(),
        }
    }
}

pub(crate) struct Autostart(AutoLaunch);

impl Autostart {
    pub(crate) fn new(arguments: Vec<String>) -> Result<Self> {
        // The library joins the words with spaces on Windows, and puts them in XML on macOS.
        let quote = |word: &str| {
            if cfg!(windows) { format!("\"{word}\"") } else { html_escape::encode_text(word).into() }
        };
        let launch = AutoLaunchBuilder::new()
            .set_app_name("Noroshi")
            .set_app_path(&quote(&std::env::current_exe()?.to_string_lossy()))
            .set_args(&arguments.iter().map(|word| quote(word)).collect::<Vec<String>>())
            .set_macos_launch_mode(MacOSLaunchMode::LaunchAgent)
            .set_windows_enable_mode(WindowsEnableMode::CurrentUser)
            .build();
        Ok(Self(launch?))
    }

    pub(crate) fn is_on(&self) -> bool {
        self.0.is_enabled().unwrap_or_default()
    }

    pub(crate) fn set(&self, on: bool) -> Result<()> {
        Ok(if on { self.0.enable() } else { self.0.disable() }?)
    }
}

pub(crate) async fn diagnose() -> Vec<(&'static str, Result<String>)> {
    vec![
        ("notifications", super::describe_toasts().await),
        ("idle time", Attendance.sense().await.describe()),
    ]
}

/// A wait that took far longer by the wall clock than was asked for had sleep in it.
pub(super) async fn on_wake(react: impl Fn()) {
    const TICK: Duration = Duration::from_secs(10);
    loop {
        let before = SystemTime::now();
        tokio::time::sleep(TICK).await;
        if !before.elapsed().is_ok_and(|passed| passed < 2 * TICK) {
            react();
        }
    }
}
