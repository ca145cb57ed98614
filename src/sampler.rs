//! Notes how this node is doing, for the console's charts.

use std::collections::BTreeMap;
use std::time::Duration;

use noroshi_core::vitals::{MINUTE, Sample, Waiting};
use noroshi_dispatcher::Dispatcher;
use noroshi_gateway::Gateway;
use noroshi_store::Store;
use tokio::time::{Instant, sleep};

const PERIOD: Duration = Duration::from_secs(5);

pub(crate) async fn run(
    store: Store,
    roles: Vec<String>,
    gateway: Option<Gateway>,
    dispatcher: Option<Dispatcher>,
) {
    let mut noted = None;
    loop {
        let (started, minute) = (Instant::now(), store.now().floor(MINUTE));
        let backlog = if dispatcher.is_some() { backlog(&store).await } else { Vec::new() };
        let before = noted.as_ref().filter(|(at, _)| *at == minute).map(|(_, sample): &(_, Sample)| sample);
        let sample = Sample {
            roles: roles.clone(),
            connections: gateway.iter().flat_map(Gateway::connections).sum(),
            peak_backlog: before.map_or(0, |it| it.peak_backlog).max(backlog.iter().map(|it| it.rows).sum()),
            backlog,
            providers: dispatcher.iter().flat_map(Dispatcher::providers).collect(),
        };
        // Counting a large backlog takes a while, so it is done less often the longer it takes.
        let rest = (started.elapsed() * 100).clamp(PERIOD, MINUTE.duration() / 2);
        if before != Some(&sample) && store.note_sample(minute, &sample).await.is_ok() {
            noted = Some((minute, sample));
        }
        sleep(rest).await;
    }
}

async fn backlog(store: &Store) -> Vec<Waiting> {
    let mut by_channel = BTreeMap::new();
    for (stream, (rows, since)) in store.backlog().await.unwrap_or_default() {
        let channel = stream.outlet.channel();
        let all = by_channel.entry(channel).or_insert(Waiting { channel, rows: 0, oldest_seconds: 0 });
        all.rows += rows;
        all.oldest_seconds = all.oldest_seconds.max((store.now() - since).0 / 1000);
    }
    by_channel.into_values().collect()
}
