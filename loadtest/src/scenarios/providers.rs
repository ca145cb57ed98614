//! A provider is down while messages pile up. How fast do they go once it is back?

use std::time::{Duration, Instant};

use anyhow::Result;
use clap::ValueEnum;

use crate::audience::{Audience, route_through};
use crate::monitor::{Monitor, server_cpu};
use crate::publishers::{Pace, Shape, publish};
use crate::simulators::{self, Fault, Kind, Serve};
use crate::site::{Needs, Site};
use crate::{Report, Target};

const USERS: usize = 1000;

#[derive(Debug, clap::Args)]
pub struct Options {
    /// [default: apns; with --serve, all of them]
    #[arg(value_delimiter = ',')]
    provider: Vec<Kind>,
    #[arg(long, default_value_t = 1_000_000)]
    count: usize,
    /// How long each answer takes [default: 50ms; with --serve, 0s]
    #[arg(long, value_parser = humantime::parse_duration)]
    latency: Option<Duration>,
    /// Only run the simulators, and write settings that point a server at them. Their receipts go to --url
    #[arg(long)]
    serve: bool,
    #[command(flatten)]
    stage: Serve,
}

pub(super) async fn run(
    Options { provider, count, latency, serve, stage }: Options,
    target: &Target,
) -> Result<Option<Report>> {
    if serve {
        let (kinds, url) =
            (if provider.is_empty() { Kind::value_variants() } else { &provider }, target.url.as_deref());
        return simulators::serve(
            stage,
            kinds,
            latency.unwrap_or_default(),
            url.unwrap_or("http://127.0.0.1:8080"),
        )
        .await
        .map(|()| None);
    }
    anyhow::ensure!(provider.len() <= 1, "a run takes one provider");
    let kind = provider.first().copied().unwrap_or(Kind::Apns);
    let (site, mut report) = (
        Site::open(target, Needs { providers: vec![kind], ..Needs::default() }).await?,
        Report::new("providers"),
    );
    let mut audience = Audience::enrol(&site, "load", USERS).await?;
    audience.reach_through(kind, |_| false).await?;
    audience.routes = vec![route_through(kind)];
    let (monitor, mut started, script) =
        (Monitor::start(&site, &audience.ledger), Instant::now(), site.script(kind));
    monitor.phase(format!("{kind} is down"));
    // A 421 is how a relay says that it is going down.
    script.iter().for_each(|script| {
        script.fail_all(Some(Fault::Refuse(if kind == Kind::Smtp { 421 } else { 503 }, String::new())))
    });
    publish(&audience, Shape::batches(4, 500), Pace::count(count)).await?;
    report.add(
        "accepted_per_second",
        audience.ledger.tally().accepted as f64 / started.elapsed().as_secs_f64(),
    );
    monitor.phase(format!("{kind} is back"));
    if let Some(script) = script {
        script.set_latency(latency.unwrap_or(Duration::from_millis(50)));
        script.fail_all(None);
        // The rate counts from the first message that it takes, since the breaker is open until then.
        started = Instant::now();
        while script.count() == 0 && started.elapsed() < target.patience {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        report.add(
            "first_sent_after_seconds",
            std::mem::replace(&mut started, Instant::now()).elapsed().as_secs_f64(),
        );
    }
    let cpu_before = server_cpu(&site).filter(|_| script.is_some());
    let (seconds, tally) =
        (audience.drain().await?.duration_since(started).as_secs_f64(), audience.ledger.tally());
    let cpu =
        server_cpu(&site).zip(cpu_before).map(|(after, before)| after.saturating_sub(before).as_secs_f64());
    report.add("sent_per_second", tally.delivered as f64 / seconds);
    report.add("server_cpu_us_each", cpu.map(|cpu| cpu * 1e6 / tally.delivered as f64));
    audience.delete_users().await?;
    Ok(Some(report.finish(monitor, Some(tally))))
}
