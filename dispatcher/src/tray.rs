//! What a worker knows to be waiting: fresh tickets, or rows that are due in the database.

use std::collections::VecDeque;

use noroshi_core::channel::Queue;
use noroshi_core::parcel::Ticket;
use noroshi_store::Wanted;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

const MAX_TICKETS: usize = 4096;
/// Deliveries per claim.
pub(crate) const MAX_CLAIM: usize = 256;

#[derive(Default)]
pub(crate) struct Tray {
    contents: Mutex<Contents>,
    filled: Notify,
}

#[derive(Default)]
struct Contents {
    tickets: VecDeque<(Ticket, Instant)>,
    /// The database has due rows, which are older than any ticket.
    backlog: bool,
}

impl Tray {
    pub(crate) fn note_backlog(&self) {
        self.contents.lock().backlog = true;
        self.filled.notify_one();
    }

    pub(crate) fn add(&self, ticket: Ticket, now: Instant) {
        let mut contents = self.contents.lock();
        if contents.tickets.len() < MAX_TICKETS {
            contents.tickets.push_back((ticket, now));
        }
        self.filled.notify_one();
    }

    /// Waits for work, and says how much of it one claim could take.
    pub(crate) async fn demand(&self) -> usize {
        loop {
            let demand = Some(self.contents.lock())
                .map_or(0, |it| if it.backlog { MAX_CLAIM } else { it.tickets.len() });
            if demand > 0 {
                return demand.min(MAX_CLAIM);
            }
            self.filled.notified().await;
        }
    }

    pub(crate) fn take(&self, queue: Queue, limit: usize) -> Wanted {
        let contents = &mut *self.contents.lock();
        // A ticket that waited this long is for a row that is due, or was taken from the backlog.
        while contents
            .tickets
            .pop_front_if(|(_, arrived)| arrived.elapsed() > Ticket::LIFE.duration())
            .is_some()
        {
            contents.backlog = true;
        }
        if std::mem::take(&mut contents.backlog) {
            return Wanted::Due(queue, limit);
        }
        let count = limit.min(contents.tickets.len());
        Wanted::Tickets(contents.tickets.drain(..count).map(|(ticket, _)| ticket).collect())
    }
}
