//! Watches for work that keeps falling behind, and says what would help.

use std::collections::HashMap;
use std::sync::Arc;

use noroshi_bus::Bus;
use noroshi_core::alert::AlertKind;
use noroshi_core::backlog::{LOOKS, Trend};
use noroshi_core::channel::{Outlet, Stream};
use noroshi_core::time::Span;

use crate::Shared;

const MORE_DISPATCHERS: &str =
    "add a node with the dispatcher role, unless the database is already at its limit";
/// A gateway's stream is capped, so it falls no further behind than this. What is dropped comes by a resend.
const GATEWAY_LAG: Span = Span::seconds(1);

pub(crate) async fn watch(shared: Arc<Shared>, bus: Bus) {
    let (between_looks, mut trends, mut lagging_looks) =
        (Span(shared.alerts.backlog_after.0 / LOOKS), HashMap::<_, Trend>::new(), 0);
    loop {
        tokio::time::sleep(between_looks.duration()).await;
        let Ok(queues) = shared.store.queues().await else { continue };
        for stream in Stream::all() {
            let first_due =
                queues.iter().filter(|(queue, _)| queue.stream == stream).map(|&(_, due)| due).min();
            let oldest = first_due.map_or(Span::ZERO, |due| (shared.store.now() - due).max(Span::ZERO));
            if trends.entry(stream).or_default().look(oldest, between_looks) {
                let detail =
                    format!("the oldest has waited {} s; {}", oldest.0 / 1000, advice(&shared, stream));
                shared.alerts.raise(
                    AlertKind::Backlog,
                    &format!("{} in the {} lane", stream.outlet, stream.lane),
                    1,
                    &detail,
                );
            }
        }
        let mut lags = false;
        for gateway in shared.store.gateways().await.unwrap_or_default() {
            lags |= bus
                .gateway_depth(gateway)
                .await
                .is_ok_and(|depth| depth.entries > 64 && depth.oldest > GATEWAY_LAG.duration());
        }
        lagging_looks = if lags { lagging_looks + 1 } else { 0 };
        if lagging_looks >= LOOKS {
            shared.alerts.raise(AlertKind::Backlog, "a gateway", 1, "add a node with the gateway role");
        }
    }
}

fn advice(shared: &Shared, Stream { outlet, lane }: Stream) -> String {
    let conditions = shared.conditions();
    let usable = shared.providers.of(outlet).find(|provider| provider.admission.is_open(conditions.now));
    match usable.map(|provider| (&provider.account.name, &provider.admission)) {
        None if outlet != Outlet::Desktop && shared.providers.of(outlet).next().is_some() => {
            "its providers are failing, and more nodes will not help".into()
        }
        Some((name, admission)) if admission.is_full(lane) => format!(
            "{name} has all the calls in flight that it may: raise its concurrency, or {MORE_DISPATCHERS}"
        ),
        Some((name, admission)) if admission.is_at_its_rate(lane, conditions) => {
            format!("{name} is at its rate, which all nodes share: raise that if the account allows")
        }
        _ => MORE_DISPATCHERS.into(),
    }
}
