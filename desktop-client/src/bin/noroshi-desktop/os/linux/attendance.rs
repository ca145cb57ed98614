//! Whether somebody is at the screen. No one service knows on every desktop, so all are asked.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::join_all;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::Notify;
use tokio::time::timeout;
use zbus::connection::Builder;
use zbus::proxy::{CacheProperties, MethodFlags};
use zbus::zvariant::{DynamicType, OwnedValue, Type};
use zbus::{Connection, MessageStream, Proxy};

use super::x11;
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

#[derive(Clone)]
pub(crate) struct Attendance {
    session: Bus,
    system: Bus,
}

impl Attendance {
    /// For a service that changes its answer without a signal.
    pub(crate) const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(60);

    pub(crate) async fn connect() -> Self {
        let (session, system) =
            tokio::join!(super::connect(Builder::session()), super::connect(Builder::system()));
        Self { session: Bus(session.ok()), system: Bus(system.ok()) }
    }

    /// Wakes `changed` whenever the person may have come back.
    pub(crate) async fn watch(self, away_after: Duration, changed: Arc<Notify>) {
        let on_input = changed.clone();
        let _ =
            std::thread::Builder::new().spawn(move || x11::on_return(away_after, || on_input.notify_one()));
        let Self { session, system } = &self;
        let relay = async |bus: &Bus, rule: &str| {
            let mut signals = bus.signals(rule).await?;
            while signals.next().await.is_some() {
                changed.notify_one();
            }
            Some(())
        };
        let mutter = async {
            let mut fired =
                session.signals("interface='org.gnome.Mutter.IdleMonitor',member='WatchFired'").await?;
            let left: u32 =
                session.call(MUTTER, "AddIdleWatch", u64::try_from(away_after.as_millis()).ok()?).await?;
            while let Some(Ok(signal)) = fired.next().await {
                if signal.body().deserialize() == Ok(left) {
                    session.call::<u32>(MUTTER, "AddUserActiveWatch", ()).await;
                } else {
                    changed.notify_one();
                }
            }
            Some(())
        };
        tokio::join!(
            relay(session, "member='ActiveChanged'"),
            relay(session, "member='PropertiesChanged',path='/org/freedesktop/Notifications'"),
            relay(system, "member='PropertiesChanged',path_namespace='/org/freedesktop/login1/session'"),
            mutter,
        );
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
            timeout(DEADLINE, tokio::task::spawn_blocking(x11::idleness)),
        );
        let (blanked, x11_idle) = x11.ok().and_then(Result::ok).flatten().unzip();
        Signs {
            locked: locked || savers.contains(&Some(true)),
            unavailable: unavailable.contains(&true) || blanked == Some(true),
            since_input: mutter.or(x11_idle).map(Duration::from_millis),
        }
    }
}

#[derive(Clone)]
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

    async fn signals(&self, rule: &str) -> Option<MessageStream> {
        MessageStream::for_match_rule(&*format!("type='signal',{rule}"), self.0.as_ref()?, None).await.ok()
    }

    async fn is_set(&self, [service, path, interface]: Object, property: &str) -> bool {
        let properties = [service, path, "org.freedesktop.DBus.Properties"];
        let value = self.call::<OwnedValue>(properties, "Get", (interface, property)).await;
        value.is_some_and(|value| value.try_into() == Ok(true))
    }
}
