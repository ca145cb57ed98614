//! How fast devices connect, and what they cost while idle.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::audience::Audience;
use crate::fleet::Fleet;
use crate::monitor::Monitor;
use crate::process;
use crate::publishers::{Pace, Shape, publish};
use crate::site::{Needs, Site};
use crate::{Report, Target};

#[derive(Debug, clap::Args)]
pub struct Options {
    #[arg(long, default_value_t = 15_000)]
    count: usize,
    /// How long to stay idle before each reading of memory
    #[arg(long, default_value = "5s", value_parser = humantime::parse_duration)]
    hold: Duration,
    #[command(flatten)]
    shape: Shape,
}

pub(super) async fn run(Options { count, hold, shape }: Options, target: &Target) -> Result<Report> {
    let (site, mut report) = (Site::open(target, Needs::default()).await?, Report::new("connections"));
    let audience = Audience::enrol(&site, "load", count).await?;
    if shape.templated {
        audience.add_rules(shape.size).await?;
    }
    let (mut fleet, monitor) = (Fleet::enrol(&audience).await?, Monitor::start(&site, &audience.ledger));
    let settled_memory = async |phase: &str| {
        monitor.phase(phase);
        tokio::time::sleep(hold).await;
        process::resident_bytes(&site.pids().0).map(|bytes| bytes as f64)
    };
    let (before, started) = (settled_memory("connecting").await, Instant::now());
    let each = |bytes: Option<f64>| Some((bytes? - before?) / count as f64 / 1e3);
    fleet.connect(0..count).await?;
    report.add("connect_seconds", started.elapsed().as_secs_f64());
    report.add("idle_kb_each", each(settled_memory("idle").await));
    publish(&audience, shape, Pace::count(count)).await?;
    audience.drain().await?;
    report.add("after_a_message_kb_each", each(settled_memory("idle after a message").await));
    report.add("connections", fleet.online() as f64);
    report.add("reconnects", fleet.reconnects() as f64);
    drop(fleet);
    audience.delete_users().await?;
    Ok(report.finish(monitor, Some(audience.ledger.tally())))
}
