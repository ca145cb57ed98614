//! One worker per app, outlet and lane. It claims only as many deliveries as a provider has room
//! for, so whatever has to wait does so in the database, where it holds up nobody.

use std::sync::Arc;
use std::time::Duration;

use noroshi_bus::Reader;
use noroshi_core::alert::AlertKind;
use noroshi_core::channel::Queue;
use noroshi_core::delivery::Reason;
use noroshi_core::time::Span;
use noroshi_store::{Call, Claim, Postpone};
use tokio::time::{Instant, sleep};

use crate::admission::Pass;
use crate::mail::relayed::Room;
use crate::provider::Provider;
use crate::tray::{MAX_CLAIM, Tray};
use crate::{Shared, call, sandbox};

/// Time for a result to be recorded after the call's deadline.
const LEASE_MARGIN: Span = Span::seconds(30);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(250);
/// How soon a waiting worker sees that another provider has become the one to use.
const RECONSIDER_EVERY: Duration = Duration::from_millis(50);

pub(crate) struct Worker {
    pub(crate) shared: Arc<Shared>,
    pub(crate) queue: Queue,
    /// The providers that serve this queue, in the order of failover.
    pub(crate) chain: Vec<Arc<Provider>>,
    app: String,
    tray: Arc<Tray>,
    room_for_mail: Room,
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
    let Some((app, is_sandbox)) = shared.stopping.run_until_cancelled(app_of(&shared, queue)).await else {
        return;
    };
    let chain = shared
        .providers
        .of(queue.stream.outlet)
        .filter(|provider| provider.account.serves(&app))
        .cloned()
        .collect();
    let worker = Arc::new(Worker { shared, queue, chain, app, tray, room_for_mail: Room::new() });
    let captures = is_sandbox || worker.shared.settings.sandbox;
    if captures || worker.chain.is_empty() {
        worker.without_calls(captures).await
    } else {
        worker.with_calls().await
    }
}

/// Its name, and whether it is a sandbox.
async fn app_of(shared: &Shared, queue: Queue) -> (String, bool) {
    loop {
        if let Ok((name, is_sandbox)) =
            tokio::try_join!(shared.store.app_name(queue.app), shared.store.is_sandbox(queue.app))
        {
            return (name.unwrap_or_default(), is_sandbox);
        }
        sleep(PAUSE_AFTER_FAILURE).await;
    }
}

impl Worker {
    async fn with_calls(self: Arc<Self>) {
        let lease =
            self.chain.iter().fold(LEASE_MARGIN, |lease, provider| lease + provider.adapter.deadline());
        // A claim is never abandoned half way, since its deliveries would pass for unknown outcomes.
        while let Some((first, passes)) = self.shared.stopping.run_until_cancelled(self.room()).await {
            let (this, asked_at) = (self.clone(), Instant::now());
            let postpone = Arc::new(move |call: &mut Call| {
                this.room_for_mail
                    .reserve(call)
                    .or_else(|| this.chain[first].postpone(call, this.shared.conditions()))
            });
            let calls = self.claim(passes.len(), Some(lease), Some(postpone)).await;
            let mut passes = passes.into_iter();
            for (call, pass) in calls.into_iter().zip(&mut passes) {
                self.shared.tasks.spawn(call::make(self.clone(), first, call, asked_at, pass));
            }
            passes.for_each(|pass| self.chain[first].admission.give_back(&pass, self.shared.conditions()));
        }
    }

    /// A claim without a lease closes its deliveries as having no provider.
    async fn without_calls(self: &Arc<Self>, captures: bool) {
        while self.shared.stopping.run_until_cancelled(self.tray.demand()).await.is_some() {
            let this = self.clone();
            let postpone = Arc::new(move |call: &mut Call| this.room_for_mail.reserve(call));
            let calls = self.claim(MAX_CLAIM, captures.then_some(LEASE_MARGIN), Some(postpone)).await;
            futures_util::future::join_all(
                calls
                    .into_iter()
                    .map(async |call| call::settle(self, sandbox::capture(call, self).await).await),
            )
            .await;
        }
    }

    /// Waits for work, and for a provider that can take some of it.
    async fn room(&self) -> (usize, Vec<Pass>) {
        loop {
            let (demand, chosen) = (self.tray.demand().await, self.choose());
            let another_is_better = async {
                while self.choose() == chosen {
                    sleep(RECONSIDER_EVERY).await;
                }
            };
            let Some(index) = chosen else {
                another_is_better.await;
                continue;
            };
            tokio::select! {
                biased;
                passes = self.chain[index].admission.wait(self.queue.stream.lane, demand, || self.shared.conditions()) => {
                    if !passes.is_empty() {
                        return (index, passes);
                    }
                }
                () = another_is_better => {}
            }
        }
    }

    fn choose(&self) -> Option<usize> {
        let now = self.shared.store.now();
        let open = self.chain.iter().enumerate().filter(|(_, provider)| provider.admission.is_open(now));
        open.min_by_key(|(_, provider)| provider.admission.is_stalled(self.queue.stream.lane, now))
            .map(|(index, _)| index)
    }

    async fn claim(&self, limit: usize, lease: Option<Span>, postpone: Option<Postpone>) -> Vec<Call> {
        let Ok(claimed) = self
            .shared
            .store
            .claim(Claim { wanted: self.tray.take(self.queue, limit), lease, postpone })
            .await
        else {
            sleep(PAUSE_AFTER_FAILURE).await;
            return Vec::new();
        };
        if claimed.more {
            self.tray.note_backlog();
        }
        (0..claimed.given_up).for_each(|_| self.note_dead_letter(Reason::OutcomeUnknown.as_str()));
        claimed.calls
    }

    pub(crate) fn note_dead_letter(&self, detail: &str) {
        let subject = format!("{} of the app {}", self.queue.stream.outlet.channel(), self.app);
        self.shared.alerts.raise(AlertKind::DeadLetters, &subject, 1, detail);
    }
}
