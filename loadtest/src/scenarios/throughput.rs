//! How many notifications a second reach connected users, and how soon.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::audience::Audience;
use crate::fleet::Fleet;
use crate::monitor::{Monitor, server_cpu};
use crate::publishers::{Pace, Shape, publish};
use crate::site::{Needs, Site};
use crate::{Report, Target};

const STATUSES_CHECKED: usize = 200;

#[derive(Debug, clap::Args)]
pub struct Options {
    /// Connected users
    #[arg(long, default_value_t = 5000)]
    users: usize,
    #[arg(long, default_value = "10s", value_parser = humantime::parse_duration)]
    duration: Duration,
    /// Notifications a second
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    rate: Option<u32>,
    /// Put this many deliveries in the log first, to a tenth as many other users
    #[arg(long, default_value_t = 0, conflicts_with = "peer")]
    history: usize,
    #[command(flatten)]
    shape: Shape,
}

pub(super) async fn run(
    name: &'static str,
    Options { users, duration, rate, history, shape }: Options,
    usual_rate: Option<u32>,
    target: &Target,
) -> Result<Report> {
    let (site, mut report, per_second) =
        (Site::open(target, Needs::default()).await?, Report::new(name), rate.or(usual_rate));
    let audience = Audience::enrol(&site, "load", users).await?;
    if history > 0 {
        super::history::fill_log(&mut audience.api.clone(), history, target.patience).await?;
    }
    if shape.templated {
        audience.add_rules(shape.size).await?;
    }
    let (fleet, monitor) = (Fleet::connected(&audience).await?, Monitor::start(&site, &audience.ledger));
    let (cpu_before, started) = (server_cpu(&site), Instant::now());
    publish(&audience, shape, Pace { duration: Some(duration), per_second, ..Pace::default() }).await?;
    let (seconds, tally) =
        (audience.drain().await?.duration_since(started).as_secs_f64(), audience.ledger.tally());
    let cpu = server_cpu(&site).zip(cpu_before).and_then(|(after, before)| after.checked_sub(before));
    report.add("delivered_per_second", tally.delivered as f64 / seconds);
    report.add_latencies("", &audience.ledger.take_latencies());
    report.add("server_cpu_us_each", cpu.map(|cpu| cpu.as_secs_f64() * 1e6 / tally.delivered as f64));
    report.add("reconnects", fleet.reconnects() as f64);
    if per_second
        .is_some_and(|rate| (tally.published as f64) < 0.95 * f64::from(rate) * duration.as_secs_f64())
    {
        report.warnings.push(
            "not all that was due could be sent: the server is at its limit, or more --publishers are needed"
                .into(),
        );
    }
    if site.peer.is_none() {
        report.forbid("acks_not_recorded", unrecorded_acks(&audience).await);
    }
    drop(fleet);
    audience.delete_users().await?;
    Ok(report.finish(monitor, Some(audience.ledger.tally())))
}

/// In a sample. A rate means little if the server only wrote to sockets.
async fn unrecorded_acks(audience: &Audience) -> usize {
    let (every, started, mut api) =
        (audience.ledger.tally().published.div_ceil(STATUSES_CHECKED), Instant::now(), audience.api.clone());
    let mut unrecorded = 0;
    for message in
        audience.ledger.select(|number, it| number % every == every - 1 && it.acknowledged_after().is_some())
    {
        while !api
            .get(&format!("/v1/notifications/{}", message.id()))
            .await
            .is_ok_and(|status| status["counts"]["delivered"] == 1)
        {
            if started.elapsed() > audience.site.target.patience {
                unrecorded += 1;
                break;
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
    unrecorded
}
