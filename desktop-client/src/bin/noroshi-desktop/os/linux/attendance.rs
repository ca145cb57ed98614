//! Whether somebody is at the screen. No one service knows on every desktop, so all are asked.

use std::time::Duration;

use futures_util::future::join_all;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::timeout;
use x11rb::connection::Connection as _;
use x11rb::protocol::screensaver::{ConnectionExt, State};
use zbus::connection::Builder;
use zbus::proxy::{CacheProperties, MethodFlags};
use zbus::zvariant::{DynamicType, OwnedValue, Type};
use zbus::{Connection, Proxy};

use crate::os::Signs;

/// A toast waits for the answers.
const DEADLINE: Duration = Duration::from_secs(1);

/// A service, a path and an interface.
type Object = [&'static str; 3];

const LOGIN_SESSION: Object =
    ["org.freedesktop.login1", "/org/freedesktop/login1/session/auto", "org.freedesktop.login1.Session"];
const SCREEN_SAVERS: [Object; 5] = [
    ["org.freedesktop.ScreenSaver", "/org/freedesktop/ScreenSaver", "org.freedesktop.ScreenSaver"],
    ["org.gnome.ScreenSaver", "/org/gnome/ScreenSaver", "org.gnome.ScreenSaver"],
    ["org.cinnamon.ScreenSaver", "/org/cinnamon/ScreenSaver", "org.cinnamon.ScreenSaver"],
    ["org.mate.ScreenSaver", "/org/mate/ScreenSaver", "org.mate.ScreenSaver"],
    ["org.xfce.ScreenSaver", "/org/xfce/ScreenSaver", "org.xfce.ScreenSaver"],
];
const MUTTER: Object =
    ["org.gnome.Mutter.IdleMonitor", "/org/gnome/Mutter/IdleMonitor/Core", "org.gnome.Mutter.IdleMonitor"];
const NOTIFICATIONS: Object =
    ["org.freedesktop.Notifications", "/org/freedesktop/Notifications", "org.freedesktop.Notifications"];
const DUNST: Object = [NOTIFICATIONS[0], NOTIFICATIONS[1], "org.dunstproject.cmd0"];

pub(crate) struct Attendance {
    session: Bus,
    system: Bus,
}

impl Attendance {
    pub(crate) async fn connect() -> Self {
        let (session, system) =
            tokio::join!(super::connect(Builder::session()), super::connect(Builder::system()));
        Self { session: Bus(session.ok()), system: Bus(system.ok()) }
    }

    pub(crate) async fn sense(&self) -> Signs {
        let Self { session, system } = self;
        let (savers, locked, unavailable, mutter, x11) = tokio::join!(
            join_all(SCREEN_SAVERS.map(|saver| session.call::<bool>(saver, "GetActive", ()))),
            system.is_set(LOGIN_SESSION, "LockedHint"),
            join_all([
                system.is_set(LOGIN_SESSION, "IdleHint"),
                session.is_set(NOTIFICATIONS, "Inhibited"),
                session.is_set(DUNST, "paused"),
            ]),
            session.call::<u64>(MUTTER, "GetIdletime", ()),
            timeout(DEADLINE, tokio::task::spawn_blocking(ask_x11)),
        );
        let (blanked, x11_idle) = x11.ok().and_then(Result::ok).flatten().unzip();
        Signs {
            locked: locked || savers.contains(&Some(true)),
            unavailable: unavailable.contains(&true) || blanked == Some(true),
            since_input: mutter.or(x11_idle).map(Duration::from_millis),
        }
    }
}

struct Bus(Option<Connection>);

impl Bus {
    /// Starts no service that is not running.
    async fn call<T: DeserializeOwned + Type>(
        &self,
        [service, path, interface]: Object,
        method: &str,
        arguments: impl Serialize + DynamicType,
    ) -> Option<T> {
        let builder =
            zbus::proxy::Builder::<Proxy>::new(self.0.as_ref()?).cache_properties(CacheProperties::No);
        let call = async {
            let proxy = builder.destination(service)?.path(path)?.interface(interface)?.build().await?;
            proxy.call_with_flags(method, MethodFlags::NoAutoStart.into(), &arguments).await
        };
        timeout(DEADLINE, call).await.ok()?.ok()?
    }

    async fn is_set(&self, [service, path, interface]: Object, property: &str) -> bool {
        let properties = [service, path, "org.freedesktop.DBus.Properties"];
        let value = self.call::<OwnedValue>(properties, "Get", (interface, property)).await;
        value.is_some_and(|value| value.try_into() == Ok(true))
    }
}

/// Whether the screen is blanked, and the milliseconds since the last input.
fn ask_x11() -> Option<(bool, u64)> {
    // Under Wayland, X sees only the input to its own windows.
    if std::env::var_os("WAYLAND_DISPLAY").is_some() {
        return None;
    }
    let (x11, screen) = x11rb::connect(None).ok()?;
    let info = x11.screensaver_query_info(x11.setup().roots.get(screen)?.root).ok()?.reply().ok()?;
    Some((State::from(info.state) == State::ON, info.ms_since_user_input.into()))
}
