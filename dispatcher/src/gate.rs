//! Keeps a call from starting on a consent check that has gone stale.

use std::sync::Arc;
use std::time::Duration;

use noroshi_core::attempt::{Class, Extent, Outcome};
use noroshi_core::message::Message;
use noroshi_core::parcel::Ticket;
use noroshi_store::{Call, Objection, Store};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::adapter::Early;

/// How old a claim's check may be when the message leaves. The promise to users is one second.
const CLEARANCE_LIFE: Duration = Duration::from_millis(800);

#[derive(Clone)]
pub(crate) struct Gate(Option<Arc<Clearance>>);

struct Clearance {
    store: Store,
    ticket: Ticket,
    message: Message,
    checked_at: Mutex<Instant>,
    objection: Mutex<Option<Objection>>,
}

impl Gate {
    /// For what is not a delivery: an alert, or a check of credentials.
    pub(crate) const OPEN: Self = Self(None);

    pub(crate) fn new(store: &Store, call: &Call, checked_at: Instant) -> Self {
        Self(Some(Arc::new(Clearance {
            store: store.clone(),
            ticket: call.ticket,
            message: call.message.clone(),
            checked_at: Mutex::new(checked_at),
            objection: Mutex::default(),
        })))
    }

    pub(crate) fn is_stale(&self) -> bool {
        self.0.as_ref().is_some_and(|it| it.checked_at.lock().elapsed() >= CLEARANCE_LIFE)
    }

    pub(crate) async fn pass(&self) -> Early<()> {
        let Some(it) = self.0.as_ref().filter(|_| self.is_stale()) else { return Ok(()) };
        let asked_at = Instant::now();
        match it.store.objection(it.ticket, it.message.clone()).await {
            Ok(None) => {
                *it.checked_at.lock() = asked_at;
                return Ok(());
            }
            Ok(objection) => *it.objection.lock() = objection,
            Err(_) => {}
        }
        Err(Outcome::new(Class::Retry, "consent could not be checked").only(Extent::Recipient).into())
    }

    /// Why the message was held back. It stands in place of the adapter's outcome.
    pub(crate) fn objection(&self) -> Option<Objection> {
        self.0.as_ref()?.objection.lock().take()
    }
}
