//! Moves accepted work along: from the streams to gateways and providers, and from the timer
//! whenever the streams have not.

mod adapter;
mod adapters;
mod admission;
mod alerts;
mod backlog;
mod call;
mod desktop;
pub mod doctor;
mod gate;
mod http;
mod jobs;
mod keys;
mod mail;
mod meter;
mod permits;
mod provider;
mod sandbox;
mod timer;
mod tray;
mod upkeep;
mod webhooks;
mod worker;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use noroshi_bus::Bus;
use noroshi_core::attempt::RetryPolicy;
use noroshi_core::channel::{Outlet, Queue, Stream};
use noroshi_core::link::Links;
use noroshi_core::time::Span;
use noroshi_core::vitals::{Calls, Health};
use noroshi_core::webhook;
use noroshi_store::{Retention, Store};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::admission::Conditions;
pub use self::alerts::{AlertSettings, Alerts};
pub use self::mail::MailSettings;
pub use self::provider::{ProviderConfig, Providers};
use self::tray::Tray;

pub struct Settings {
    pub retry: RetryPolicy,
    /// How long overdue fallbacks wait after an outage.
    pub outage_grace: Span,
    /// Call no provider, and keep what would have been sent.
    pub sandbox: bool,
    pub mail: MailSettings,
    pub links: Arc<Links>,
    pub retention: Retention,
    pub webhooks: webhook::Policy,
}

#[derive(Clone)]
pub struct Dispatcher(Arc<Shared>);

struct Shared {
    store: Store,
    providers: Providers,
    alerts: Alerts,
    settings: Settings,
    /// How many dispatchers are running.
    senders: AtomicUsize,
    trays: Mutex<HashMap<Queue, Arc<Tray>>>,
    /// The timer wakes their runners.
    jobs_due: Notify,
    webhooks_due: Notify,
    /// Nothing runs before it, which after a restore is when the operator says so.
    resumed: CancellationToken,
    stopping: CancellationToken,
    tasks: TaskTracker,
}

impl Dispatcher {
    pub async fn start(
        store: Store,
        bus: &Bus,
        providers: Providers,
        alerts: Alerts,
        settings: Settings,
    ) -> Self {
        let (trays, jobs_due, webhooks_due, stopping, tasks) = Default::default();
        let senders = AtomicUsize::new(store.dispatchers().await.unwrap_or(1));
        let resumed = CancellationToken::new();
        let shared = Arc::new(Shared {
            resumed,
            store,
            providers,
            alerts,
            settings,
            senders,
            trays,
            jobs_due,
            webhooks_due,
            stopping,
            tasks,
        });
        shared
            .tasks
            .spawn(shared.stopping.child_token().run_until_cancelled_owned(wait_for_resume(shared.clone())));
        let readers = Stream::all().map(async |stream| (stream, bus.reader(stream).await));
        for (stream, reader) in futures_util::future::join_all(readers).await {
            match stream.outlet {
                Outlet::Desktop => shared.spawn(desktop::route(reader, bus.clone())),
                _ => shared.spawn(worker::take_tickets(shared.clone(), reader)),
            }
        }
        shared.spawn(timer::run(shared.clone()));
        shared.spawn(timer::sweep(shared.clone()));
        shared.spawn(timer::do_chores(shared.clone()));
        shared.spawn(timer::retain(shared.clone()));
        shared.spawn(jobs::run(shared.clone()));
        shared.spawn(webhooks::run(shared.clone()));
        shared.spawn(upkeep::run(shared.clone()));
        shared.spawn(backlog::watch(shared.clone(), bus.clone()));
        shared.spawn(alerts::report(shared.clone()));
        Self(shared)
    }

    /// With their calls so far.
    pub fn providers(&self) -> Vec<(Health, Calls)> {
        self.0.providers.all().map(|it| it.meter.read(&it.account)).collect()
    }

    /// Takes no more work, and waits for the calls in flight to be settled.
    pub async fn stop(&self) {
        self.0.stopping.cancel();
        self.0.tasks.close();
        self.0.tasks.wait().await;
        self.0.alerts.save(&self.0.store).await;
    }
}

async fn wait_for_resume(shared: Arc<Shared>) {
    while shared.store.is_paused().await.unwrap_or(true) {
        tokio::time::sleep(std::time::Duration::from_millis(250)).await;
    }
    shared.resumed.cancel();
}

impl Shared {
    /// For work that may be dropped at any point when the dispatcher stops.
    fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        let resumed = self.resumed.clone().cancelled_owned();
        self.tasks.spawn(self.stopping.child_token().run_until_cancelled_owned(async {
            resumed.await;
            work.await
        }));
    }

    fn conditions(&self) -> Conditions {
        Conditions { now: self.store.now(), senders: self.senders.load(Ordering::Relaxed) }
    }
}
