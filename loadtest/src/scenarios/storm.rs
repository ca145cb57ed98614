//! How soon clients are back when their gateway dies, with publishes going on.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::audience::Audience;
use crate::fleet::Fleet;
use crate::monitor::Monitor;
use crate::publishers::{Pace, Shape, publish};
use crate::site::{Needs, Site};
use crate::{Report, Target};

#[derive(Debug, clap::Args)]
pub struct Options {
    #[arg(long, default_value_t = 15_000)]
    count: usize,
    /// Notifications a second meanwhile
    #[arg(long, default_value_t = 500, value_parser = clap::value_parser!(u32).range(1..))]
    rate: u32,
}

/// All are on one gateway when it dies. In a cluster it stays dead, and embedded it is started again.
/// On someone else's server nothing is killed, and the clients all drop their connections.
pub(super) async fn run(Options { count, rate }: Options, target: &Target) -> Result<Report> {
    let (site, mut report) = (
        Site::open(target, Needs { spares: true, ..Needs::default() }).await?,
        Report::new("reconnect-storm"),
    );
    let audience = Audience::enrol(&site, "load", count).await?;
    let (mut fleet, monitor) = (Fleet::enrol(&audience).await?, Monitor::start(&site, &audience.ledger));
    let gateways =
        Vec::from_iter(site.own.iter().flat_map(|own| own.with_role("gateway")).map(|node| &node.process));
    for spare in gateways.iter().skip(1) {
        spare.stop(Some("TERM")).await;
    }
    fleet.connect(0..count).await?;
    gateways.iter().skip(1).try_for_each(|spare| spare.start_again())?;
    if let Some(own) = &site.own {
        own.ready().await?;
    }
    let pace = Pace::rate(rate);
    let storm = async {
        let _stop = pace.stop.clone().drop_guard();
        tokio::time::sleep(Duration::from_secs(2)).await;
        monitor.phase("reconnecting");
        let (began, before) = (Instant::now(), fleet.reconnects());
        match gateways.as_slice() {
            [] => fleet.drop_quarters(0..4),
            [first, ..] => first.stop(None).await,
        }
        gateways.iter().filter(|_| gateways.len() == 1).try_for_each(|only| only.start_again())?;
        while fleet.reconnects() < before + count && began.elapsed() < target.patience {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        fleet.in_sync().await.map(|()| (began.elapsed(), fleet.reconnects() - before))
    };
    let ((), (took, moved)) = tokio::try_join!(
        publish(&audience, Shape { retry: true, ..Shape::batches(32, 1) }, pace.clone()),
        storm
    )?;
    audience.drain().await?;
    gateways.iter().filter(|gateway| gateway.has_ended()).try_for_each(|dead| dead.start_again())?;
    report.add("all_back_seconds", took.as_secs_f64());
    report.forbid("never_noticed", count.saturating_sub(moved));
    report.add_latencies("", &audience.ledger.take_latencies());
    drop(fleet);
    audience.delete_users().await?;
    Ok(report.finish(monitor, Some(audience.ledger.tally())))
}
