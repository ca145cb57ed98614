//! Holds devices' connections, over WebSocket and QUIC.
//!
//! A device that is connected gets each of its notifications at least once: live through its
//! mailbox, or by a replay from the database whenever the live path may have missed something.

mod connection;
mod mailbox;
mod quic;
mod registry;
mod replay;
mod seats;
mod session;
mod upkeep;
mod websocket;

use std::sync::Arc;
use std::time::Duration;

use noroshi_bus::{Bus, Presence};
use noroshi_core::peer::Failures;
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
/// A stop sends clients away at 2,000 a second, or faster if `drain` is too short for that.
const DRAIN_STEP: (usize, Duration) = (100, Duration::from_millis(50));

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
    pub max_connections: usize,
    /// High, since an office may be one address.
    pub max_per_address: usize,
    /// The longest that a stop takes to send its clients away.
    pub drain: Span,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            url: None,
            heartbeat: Span::seconds(25),
            hello_timeout: Span::seconds(10),
            write_timeout: Span::seconds(10),
            quic: true,
            max_connections: 200_000,
            max_per_address: 10_000,
            drain: Span::seconds(10),
        }
    }
}

pub struct Limits {
    /// As many as the process may open, less what its other work needs.
    pub sockets: usize,
    /// From one address in a minute.
    pub failed_sign_ins: u32,
}

#[derive(Clone)]
pub struct Gateway(Arc<Shared>);

struct Shared {
    store: Store,
    presence: Presence,
    registry: Registry,
    admission: Semaphore,
    settings: Settings,
    seats: seats::Seats,
    max_sockets: usize,
    failures: Failures,
    /// For addresses that have failed too often.
    slow_lane: Semaphore,
    /// New connections are refused, and the others still served.
    draining: CancellationToken,
    stopping: CancellationToken,
    connections: TaskTracker,
}

impl Gateway {
    pub async fn start(store: Store, bus: &Bus, settings: Settings, limits: Limits) -> Self {
        let (presence, parcels) = bus.gateway(store.node()).await;
        let shared = Arc::new(Shared {
            store,
            presence,
            registry: Registry::default(),
            admission: Semaphore::new(ADMISSIONS),
            settings,
            seats: Default::default(),
            max_sockets: limits.sockets,
            failures: Failures::new(limits.failed_sign_ins),
            slow_lane: Semaphore::new(1),
            draining: CancellationToken::new(),
            stopping: CancellationToken::new(),
            connections: TaskTracker::new(),
        });
        upkeep::start(&shared, parcels);
        Self(shared)
    }

    /// WebSockets, then QUIC connections.
    pub fn connections(&self) -> [usize; 2] {
        self.0.seats.counts()
    }

    /// Sends the clients away a few at a time, so that the other gateways can take them in, and waits briefly for them to go.
    pub async fn stop(&self) {
        self.0.draining.cancel();
        let (all, steps) =
            (self.0.registry.all(), self.0.settings.drain.duration().div_duration_f64(DRAIN_STEP.1).max(1.0));
        for mailboxes in all.chunks(DRAIN_STEP.0.max((all.len() as f64 / steps).ceil() as usize)) {
            mailboxes.iter().for_each(|mailbox| mailbox.close(Close::Restarting));
            tokio::time::sleep(DRAIN_STEP.1).await;
        }
        self.0.stopping.cancel();
        self.0.registry.all().iter().for_each(|mailbox| mailbox.close(Close::Restarting));
        self.0.connections.close();
        let _ = tokio::time::timeout(Duration::from_secs(2), self.0.connections.wait()).await;
    }
}
