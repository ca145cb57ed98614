//! The highest rate that keeps within a latency bound, and what twice that rate does.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::audience::Audience;
use crate::fleet::Fleet;
use crate::monitor::Monitor;
use crate::publishers::{Pace, Shape, publish};
use crate::site::{Needs, Site};
use crate::{Report, Target};

const FIRST_RATE: u32 = 1000;
const REFINEMENTS: usize = 3;
/// Of a measured rate, what a node should be planned to carry.
const HEADROOM: f64 = 0.7;

#[derive(Debug, clap::Args)]
pub struct Options {
    /// The bound on p99
    #[arg(long, default_value = "50ms", value_parser = humantime::parse_duration)]
    bound: Duration,
    /// Notifications a second to size for, at your peak
    #[arg(long, default_value_t = 10_000)]
    load: u32,
    /// How long each rate is tried
    #[arg(long, default_value = "5s", value_parser = humantime::parse_duration)]
    step: Duration,
    /// Connected users
    #[arg(long, default_value_t = 5000)]
    users: usize,
    #[command(flatten)]
    shape: Shape,
}

pub(super) async fn run(
    Options { bound, load, step, users, shape }: Options,
    target: &Target,
) -> Result<Report> {
    let (site, mut report) = (Site::open(target, Needs::default()).await?, Report::new("capacity"));
    let audience = Audience::enrol(&site, "load", users).await?;
    if shape.templated {
        audience.add_rules(shape.size).await?;
    }
    let (fleet, monitor) = (Fleet::connected(&audience).await?, Monitor::start(&site, &audience.ledger));
    // Gives the rate of deliveries, the refusals and the latencies.
    let offer = async |rate: u32, shape: Shape, duration| {
        monitor.phase(format!("offering {rate} a second"));
        let (before, started) = (audience.ledger.tally(), Instant::now());
        publish(&audience, shape, Pace { duration: Some(duration), ..Pace::rate(rate) }).await?;
        let (seconds, after) = (
            audience.drain().await?.duration_since(started).max(duration).as_secs_f64(),
            audience.ledger.tally(),
        );
        anyhow::Ok((
            (after.delivered - before.delivered) as f64 / seconds,
            after.refused - before.refused,
            audience.ledger.take_latencies(),
        ))
    };
    let (mut good, mut bad, mut refinements) = (None, None, 0);
    while refinements < REFINEMENTS {
        let rate = match (good.as_ref().map(|&(rate, _)| rate), bad) {
            (None, None) => FIRST_RATE,
            (Some(good), None) => good * 2,
            (good, Some(bad)) => (good.unwrap_or(0) + bad) / 2,
        };
        refinements += usize::from(bad.is_some());
        let (delivered, refused, latencies) = offer(rate, shape.clone(), step).await?;
        let p99 = Duration::from_micros(latencies.value_at_quantile(0.99));
        report.notes.push(format!("{rate:>7} offered: {delivered:.0} delivered a second, p99 {p99:.1?}"));
        match p99 <= bound && refused == 0 && delivered >= 0.95 * f64::from(rate) {
            true => good = Some((rate, latencies)),
            false => bad = Some(rate),
        }
    }
    let Some((rate, latencies)) = good else {
        report.failures.push(format!("no rate kept p99 within {bound:?}"));
        return Ok(report.finish(monitor, Some(audience.ledger.tally())));
    };
    let needed = (f64::from(load) / (f64::from(rate) * HEADROOM)).ceil().max(1.0) + 1.0;
    report.add("sustained_per_second", f64::from(rate));
    report.add_latencies("", &latencies);
    report.add("nodes_needed", needed);
    report.notes.push(format!("{load} a second needs {needed} nodes like the one tested, each 70% busy with one down, if their database keeps up."));

    // Single requests on few connections would only wait their turn. Batches make the server choose.
    let batches = Shape { publishers: 512, batch: 100, ..shape };
    let (most, ..) = offer(rate * 4, Shape { publishers: 16, ..batches.clone() }, step).await?;
    let (delivered, refused, _) = offer(2 * (most as u32).max(rate), batches, 2 * step).await?;
    report.add("most_in_batches_per_second", most);
    report.add("at_twice_that_delivered_per_second", delivered);
    report.add("at_twice_that_refused", refused as f64);
    drop(fleet);
    audience.delete_users().await?;
    Ok(report.finish(monitor, Some(audience.ledger.tally())))
}
