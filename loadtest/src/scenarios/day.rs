//! Ten million pushes, a million texts and five million mails, mixed, as fast as they go.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::audience::{Audience, route_through};
use crate::monitor::Monitor;
use crate::publishers::{Pace, Shape, publish};
use crate::simulators::Kind;
use crate::site::{Needs, Site};
use crate::{Report, Target};

/// In millions.
const MIX: [(Kind, usize); 3] = [(Kind::Apns, 10), (Kind::Twilio, 1), (Kind::SendGrid, 5)];
const USERS: usize = 10_000;
/// Publishers wait while this many are on their way, so that they do not run into the backlog limit.
const WINDOW: usize = 20_000;

#[derive(Debug, clap::Args)]
pub struct Options {
    /// The share of a day to send
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// How long each provider's answer takes
    #[arg(long, default_value = "50ms", value_parser = humantime::parse_duration)]
    latency: Duration,
}

pub(super) async fn run(Options { scale, latency }: Options, target: &Target) -> Result<Report> {
    let count = (16e6 * scale) as usize;
    ensure!((1..=1 << 30).contains(&count), "--scale must be above 0, and at most 64");
    let (site, mut report) = (
        Site::open(target, Needs { providers: MIX.map(|(kind, _)| kind).into(), ..Needs::default() }).await?,
        Report::new("day"),
    );
    let mut audience = Audience::enrol(&site, "load", USERS.min(count)).await?;
    audience.routes.clear();
    for (kind, share) in MIX {
        audience.reach_through(kind, |_| false).await?;
        audience.routes.extend(vec![route_through(kind); share]);
        site.script(kind).iter().for_each(|script| script.set_latency(latency));
    }
    let (monitor, started) = (Monitor::start(&site, &audience.ledger), Instant::now());
    monitor.phase(format!("of {count}"));
    publish(
        &audience,
        Shape::batches(4, 200),
        Pace { window: site.own.as_ref().map(|_| WINDOW), ..Pace::count(count) },
    )
    .await?;
    let (seconds, tally) =
        (audience.drain().await?.duration_since(started).as_secs_f64(), audience.ledger.tally());
    report.add("minutes", seconds / 60.0);
    report.add("sent_per_second", tally.delivered as f64 / seconds);
    MIX.into_iter().for_each(|(kind, _)| {
        report.add(format!("through_{kind}"), site.script(kind).map(|script| script.count() as f64))
    });
    report.forbid("never_accepted", count - tally.accepted);
    audience.delete_users().await?;
    Ok(report.finish(monitor, Some(tally)))
}
