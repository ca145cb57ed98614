//! What the dispatcher needs from a provider's protocol.

use std::time::Duration;

use futures_util::future::BoxFuture;
use noroshi_core::attempt::{Class, Outcome};
use noroshi_core::channel::Outlet;
use noroshi_core::delivery::Reason;
use noroshi_core::time::Span;
use noroshi_store::{Call, Store};
use tokio::time::Instant;

/// How old a claim's check may be when the message leaves. The promise to users is one second.
const CLEARANCE_LIFE: Duration = Duration::from_millis(800);

/// The provider's answer, or why the message was not sent after all.
pub(crate) type Sent = Result<Outcome, Reason>;

pub(crate) trait Adapter: Send + Sync {
    fn outlet(&self) -> Outlet;
    /// The longest that [`Self::send`] takes.
    fn deadline(&self) -> Span;
    /// Must pass the gate after any slow preparation, just before the message leaves.
    fn send<'a>(&'a self, call: &'a Call, gate: &'a Gate<'a>) -> BoxFuture<'a, Sent>;
}

/// Keeps a call from starting on a consent check that has gone stale.
pub(crate) struct Gate<'a> {
    store: &'a Store,
    call: &'a Call,
    cleared_at: Instant,
}

impl<'a> Gate<'a> {
    pub(crate) fn new(store: &'a Store, call: &'a Call, cleared_at: Instant) -> Self {
        Self { store, call, cleared_at }
    }

    /// `Some` is the adapter's result, in place of sending.
    pub(crate) async fn objection(&self) -> Option<Sent> {
        if self.cleared_at.elapsed() < CLEARANCE_LIFE {
            return None;
        }
        match self.store.objection(self.call).await {
            Ok(objection) => objection.map(Err),
            Err(_) => Some(Ok(Outcome::new(Class::Retry, "consent could not be checked"))),
        }
    }
}
