//! One worker per app, outlet and lane. It claims only as many deliveries as it has permits for,
//! so whatever has to wait does so in the database, where it holds up nobody.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use noroshi_bus::Reader;
use noroshi_core::attempt::Next;
use noroshi_core::channel::Queue;
use noroshi_core::parcel::Ticket;
use noroshi_core::time::Span;
use noroshi_store::{Call, CallResult, Wanted};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use crate::Shared;
use crate::adapter::Gate;
use crate::permits::Permit;
use crate::provider::Provider;

const MAX_TICKETS: usize = 4096;
/// Deliveries per claim.
const MAX_CLAIM: usize = 256;
/// Time for a result to be recorded after the call's deadline.
const LEASE_MARGIN: Span = Span::seconds(30);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(250);

/// What a worker knows to be waiting.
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

    fn add(&self, ticket: Ticket, now: Instant) {
        let mut contents = self.contents.lock();
        if contents.tickets.len() < MAX_TICKETS {
            contents.tickets.push_back((ticket, now));
        }
        self.filled.notify_one();
    }

    /// Waits for work, and says how much of it one claim could take.
    async fn demand(&self) -> usize {
        loop {
            let demand = Some(self.contents.lock())
                .map_or(0, |it| if it.backlog { MAX_CLAIM } else { it.tickets.len() });
            if demand > 0 {
                return demand.min(MAX_CLAIM);
            }
            self.filled.notified().await;
        }
    }

    fn take(&self, queue: Queue, limit: usize) -> Wanted {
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

/// Sorts a stream's tickets into trays as they come, so that no app can fill the stream.
pub(crate) async fn take_tickets(shared: Arc<Shared>, mut stream: Reader) {
    loop {
        let (tickets, now) = (stream.tickets().await.unwrap_or_default(), Instant::now());
        tickets.into_iter().for_each(|ticket| tray(&shared, ticket.queue).add(ticket, now));
    }
}

/// The queue's tray. Its worker starts with it.
pub(crate) fn tray(shared: &Arc<Shared>, queue: Queue) -> Arc<Tray> {
    let start = || {
        let tray = Arc::<Tray>::default();
        shared.tasks.spawn(work(shared.clone(), queue, tray.clone()));
        tray
    };
    shared.trays.lock().entry(queue).or_insert_with(start).clone()
}

async fn work(shared: Arc<Shared>, queue: Queue, tray: Arc<Tray>) {
    let Some(provider) = shared.stopping.run_until_cancelled(provider_for(&shared, queue)).await else {
        return;
    };
    let lease = provider.as_ref().map(|provider| provider.adapter.deadline() + LEASE_MARGIN);
    let ready = async || {
        let demand = tray.demand().await;
        match &provider {
            Some(provider) => provider.permits.take(queue.stream.lane, demand).await,
            None => Vec::new(),
        }
    };
    // A claim is never abandoned half way, since its deliveries would pass for unknown outcomes.
    while let Some(permits) = shared.stopping.run_until_cancelled(ready()).await {
        let limit = if provider.is_some() { permits.len() } else { MAX_CLAIM };
        let (wanted, asked_at) = (tray.take(queue, limit), Instant::now());
        let from_backlog = matches!(wanted, Wanted::Due(..));
        let Ok((calls, seen)) = shared.store.claim(wanted, lease).await else {
            sleep(PAUSE_AFTER_FAILURE).await;
            continue;
        };
        if from_backlog && seen == limit {
            tray.note_backlog();
        }
        for ((call, permit), provider) in calls.into_iter().zip(permits).zip(provider.iter().cycle()) {
            shared.tasks.spawn(make_call(shared.clone(), provider.clone(), call, asked_at, permit));
        }
    }
}

async fn provider_for(shared: &Shared, queue: Queue) -> Option<Arc<Provider>> {
    loop {
        if let Ok(apps) = shared.store.apps().await {
            let (_, name) = apps.into_iter().find(|&(app, _)| app == queue.app)?;
            return shared.providers.serving(&name, queue.stream.outlet).next().cloned();
        }
        sleep(PAUSE_AFTER_FAILURE).await;
    }
}

async fn make_call(
    shared: Arc<Shared>,
    provider: Arc<Provider>,
    mut call: Call,
    cleared_at: Instant,
    _permit: Permit,
) {
    let next = match provider.adapter.send(&call, &Gate::new(&shared.store, &call, cleared_at)).await {
        Err(reason) => Next::Stop(reason),
        Ok(outcome) => {
            let now = shared.store.now();
            call.calls.push(outcome.entry(now, &provider.name));
            provider.note(&outcome);
            shared.settings.retry.next(outcome.class, call.ticket.attempt, &call.calls, now, fastrand::f64())
        }
    };
    let notification = call.notification;
    if let Err(error) = shared.store.settle(CallResult { call, next }).await {
        tracing::error!(%error, %notification, "a call's result was not recorded");
    }
}
