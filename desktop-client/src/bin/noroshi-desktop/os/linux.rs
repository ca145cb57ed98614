//! Linux, through D-Bus. No toolkit is linked.

mod attendance;
mod autostart;
pub(crate) mod keyring;
mod panel;
mod toasts;
mod wake;
mod x11;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use zbus::Connection;
use zbus::connection::Builder;

pub(crate) use self::attendance::Attendance;
pub(crate) use self::autostart::Autostart;
pub(crate) use self::panel::Panel;
pub(crate) use self::toasts::Toasts;
pub(super) use self::wake::on_wake;

/// A service that hangs must not hang the tray. One that the bus starts on demand needs a moment.
const CALL_DEADLINE: Duration = Duration::from_secs(10);

/// D-Bus needs no event loop of its own.
pub(crate) fn beside_event_loop(work: impl FnOnce() -> Result<()>) -> Result<()> {
    work()
}

pub(crate) async fn diagnose() -> Vec<(&'static str, Result<String>)> {
    let bus = match session_bus().await {
        Ok(bus) => bus,
        Err(error) => return vec![("session bus", Err(error))],
    };
    let tray_host = async {
        let name = "org.kde.StatusNotifierWatcher".try_into()?;
        let found = zbus::fdo::DBusProxy::new(&bus).await?.name_has_owner(name).await?;
        ensure!(found, "no panel shows status icons; GNOME needs its AppIndicator extension");
        Ok(String::new())
    };
    vec![
        ("notification service", toasts::describe_service(&bus).await),
        ("tray host", tray_host.await),
        ("idle time", Attendance::connect().await.sense().await.describe()),
    ]
}

async fn session_bus() -> Result<Connection> {
    connect(Builder::session()).await.context("cannot reach the session bus")
}

async fn connect(bus: zbus::Result<Builder<'_>>) -> Result<Connection> {
    let connecting = bus?.method_timeout(CALL_DEADLINE).build();
    // Its errors repeat their own causes.
    tokio::time::timeout(CALL_DEADLINE, connecting).await?.map_err(|error| anyhow::anyhow!("{error}"))
}
