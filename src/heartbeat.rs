//! Checks the database and the bus each second, and tells the other nodes and `/readyz`.

use noroshi_api::Readiness;
use noroshi_bus::Bus;
use noroshi_core::outage::HEARTBEAT;
use noroshi_store::Store;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

pub(crate) struct Heartbeat {
    pub(crate) store: Store,
    pub(crate) bus: Bus,
    pub(crate) gateway_url: Option<String>,
    pub(crate) dispatches: bool,
    /// An API node stores publishes whether or not the bus is there.
    pub(crate) needs_bus: bool,
}

/// Beats until it is stopped.
pub(crate) struct Beating {
    heartbeat: std::sync::Arc<Heartbeat>,
    task: tokio::task::JoinHandle<()>,
    ready: watch::Sender<Result<(), &'static str>>,
}

impl Heartbeat {
    pub(crate) async fn start(self) -> Beating {
        let heartbeat = std::sync::Arc::new(self);
        let mut faults = [false; 2];
        let ready = watch::Sender::new(heartbeat.beat(&mut faults).await);
        let (this, report) = (heartbeat.clone(), ready.clone());
        let task = tokio::spawn(async move {
            loop {
                sleep(HEARTBEAT.duration()).await;
                let _ = report.send_replace(this.beat(&mut faults).await);
                // The allocator gives memory back only while it is in use, so a quiet server would keep its peak.
                mimalloc::collect(true);
            }
        });
        Beating { heartbeat, task, ready }
    }

    async fn beat(&self, [bus_fault, store_fault]: &mut [bool; 2]) -> Result<(), &'static str> {
        check("Redis", bus_fault, self.bus.check()).await;
        check(
            "the database",
            store_fault,
            self.store.beat(self.gateway_url.clone(), self.dispatches, !*bus_fault),
        )
        .await;
        match (*store_fault, *bus_fault && self.needs_bus) {
            (true, _) => Err("the database is unavailable"),
            (_, true) => Err("Redis is unavailable"),
            _ => Ok(()),
        }
    }
}

impl Beating {
    pub(crate) fn readiness(&self) -> Readiness {
        self.ready.subscribe()
    }

    /// Says at once that this node's devices are about to be cut off through no fault of theirs.
    pub(crate) async fn wind_down(self) -> ! {
        self.task.abort();
        let _ = self.ready.send_replace(Err("the server is shutting down"));
        loop {
            let _ = self.heartbeat.store.beat(None, false, false).await;
            sleep(HEARTBEAT.duration()).await;
        }
    }
}

/// Logs only the changes. The limit keeps a hung bus from costing this node its lease.
async fn check(what: &str, faulty: &mut bool, probe: impl Future<Output = Result<(), impl ToString>>) {
    let fault = match timeout(2 * HEARTBEAT.duration(), probe).await {
        Ok(result) => result.err().map(|error| error.to_string()),
        Err(_) => Some("no answer".into()),
    };
    match (std::mem::replace(faulty, fault.is_some()), fault) {
        (false, Some(error)) => tracing::warn!(error, "cannot reach {what}"),
        (true, None) => tracing::info!("reached {what} again"),
        _ => {}
    }
}

/// Counting a large backlog takes a while, so it is done less often the longer it takes.
pub(crate) async fn enforce_backlog(store: Store, limit: usize) {
    loop {
        let started = Instant::now();
        let counted = store.enforce_backlog(limit).await.is_ok();
        sleep((HEARTBEAT.duration() / 2).max(started.elapsed() * if counted { 50 } else { 0 })).await;
    }
}
