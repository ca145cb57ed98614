//! Holds devices' connections, over WebSocket and QUIC.
//!
//! A device that is connected gets each of its notifications at least once: live through its
//! mailbox, or by a replay from the database whenever the live path may have missed something.

mod connection;
mod mailbox;
mod quic;
mod registry;
mod replay;
mod session;
mod upkeep;
mod websocket;

use std::sync::Arc;
use std::time::Duration;

use noroshi_bus::{Bus, Presence};
use noroshi_core::time::Span;
use noroshi_protocol::Close;
use noroshi_store::Store;
use serde::Deserialize;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use self::quic::{QuicError, generate_identity};
use self::registry::Registry;

/// Sign-ins and replay pages at the database at once. The rest of a reconnect storm waits its turn.
const ADMISSIONS: usize = 64;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Settings {
    /// Where devices reach this gateway, if not at the public URL.
    pub url: Option<String>,
    /// Below the 60 s after which common proxies close a quiet connection.
    pub heartbeat: Span,
    pub hello_timeout: Span,
    /// How long a client may take to accept 64 KiB before it is closed as a slow reader.
    pub write_timeout: Span,
    /// Whether to listen on UDP.
    pub quic: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            url: None,
            heartbeat: Span::seconds(25),
            hello_timeout: Span::seconds(10),
            write_timeout: Span::seconds(10),
            quic: true,
        }
    }
}

#[derive(Clone)]
pub struct Gateway(Arc<Shared>);

struct Shared {
    store: Store,
    presence: Presence,
    registry: Registry,
    admission: Semaphore,
    settings: Settings,
    stopping: CancellationToken,
    connections: TaskTracker,
}

impl Gateway {
    pub async fn start(store: Store, bus: &Bus, settings: Settings) -> Self {
        let (presence, parcels) = bus.gateway(store.node()).await;
        let shared = Arc::new(Shared {
            store,
            presence,
            registry: Registry::default(),
            admission: Semaphore::new(ADMISSIONS),
            settings,
            stopping: CancellationToken::new(),
            connections: TaskTracker::new(),
        });
        upkeep::start(&shared, parcels);
        Self(shared)
    }

    /// Tells every client to come back later, and waits briefly for them to go.
    pub async fn stop(&self) {
        self.0.stopping.cancel();
        self.0.registry.all().iter().for_each(|mailbox| mailbox.close(Close::Restarting));
        self.0.connections.close();
        let _ = tokio::time::timeout(Duration::from_secs(2), self.0.connections.wait()).await;
    }
}
