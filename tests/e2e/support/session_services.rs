//! Stand-ins for the services that know of locking and of sleep.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::Screen;

#[derive(Clone, Default)]
pub(crate) struct ScreenSaver(Arc<AtomicBool>);

#[zbus::interface(name = "org.freedesktop.ScreenSaver")]
impl ScreenSaver {
    fn get_active(&self) -> bool {
        self.0.load(Relaxed)
    }
}

impl ScreenSaver {
    pub(crate) async fn lock(screen: &Screen) -> Self {
        let saver = Self(Arc::new(true.into()));
        screen.bus.object_server().at("/org/freedesktop/ScreenSaver", saver.clone()).await.unwrap();
        screen.bus.request_name("org.freedesktop.ScreenSaver").await.unwrap();
        saver
    }

    pub(crate) async fn unlock(&self, screen: &Screen) {
        self.0.store(false, Relaxed);
        let (path, interface) = ("/org/freedesktop/ScreenSaver", "org.freedesktop.ScreenSaver");
        screen.bus.emit_signal(None::<&str>, path, interface, "ActiveChanged", &false).await.unwrap();
    }
}

/// Answers that it has no session to tell of.
pub(crate) struct Logind(zbus::Connection);

impl Logind {
    pub(crate) async fn start(screen: &Screen) -> Self {
        screen.bus.object_server();
        screen.bus.request_name("org.freedesktop.login1").await.unwrap();
        Self(screen.bus.clone())
    }

    pub(crate) async fn wake(&self) {
        let (path, interface) = ("/org/freedesktop/login1", "org.freedesktop.login1.Manager");
        self.0.emit_signal(None::<&str>, path, interface, "PrepareForSleep", &false).await.unwrap();
    }
}
