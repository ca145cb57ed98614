//! How many notifications a second reach connected users, and how soon.

use std::fmt;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use hyper::Method;
use serde::Serialize;
use serde_json::Value;

use crate::fleet::Fleet;
pub use crate::publishers::Shape;
use crate::publishers::{Schedule, publish};
use crate::{Latency, Tally, Target, process};

const STATUSES_CHECKED: usize = 200;

#[derive(Debug, Clone, clap::Args)]
pub struct Options {
    /// Connected users
    #[arg(long, default_value_t = 5000)]
    pub users: usize,
    #[arg(long, default_value = "10s", value_parser = humantime::parse_duration)]
    pub duration: Duration,
    /// Notifications a second [default: as many as the server takes]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    pub rate: Option<u32>,
    #[command(flatten)]
    pub shape: Shape,
    #[command(flatten)]
    pub target: Target,
}

#[derive(Debug, Serialize)]
pub struct Report {
    /// From the first publish to the last delivery.
    pub seconds: f64,
    pub delivered_per_second: f64,
    pub latency_ms: Latency,
    pub server_cpu_us_per_message: Option<f64>,
    pub server_resident_bytes: Option<u64>,
    /// Of one core. Near 1, the generator was the limit.
    pub generator_load: Option<f64>,
    pub reconnects: usize,
    pub ledger: Tally,
}

pub async fn run(Options { users, duration, rate, shape, target }: Options) -> Result<Report> {
    let mut fleet = Fleet::enrol(&target, users).await?;
    if shape.templated {
        fleet.audience.add_rules(shape.size).await?;
    }
    fleet.connect(target.patience).await?;
    let cpu = || (process::cpu_time(&target.pids), process::cpu_time(&[std::process::id()]));
    let (before, started) = (cpu(), Instant::now());
    publish(&fleet.audience, shape, Schedule::Timed { duration, per_second: rate }, target.patience).await?;
    let seconds = fleet.audience.ledger.drain(target.patience).await.duration_since(started).as_secs_f64();
    let after = cpu();
    check_acks_were_recorded(&mut fleet, target.patience).await?;

    let ledger = fleet.audience.ledger.tally();
    let spent =
        |before: Option<Duration>, after: Option<Duration>| Some(after?.checked_sub(before?)?.as_secs_f64());
    let report = Report {
        seconds,
        delivered_per_second: ledger.delivered as f64 / seconds,
        latency_ms: fleet.audience.ledger.latency(),
        server_cpu_us_per_message: spent(before.0, after.0).map(|cpu| cpu * 1e6 / ledger.delivered as f64),
        server_resident_bytes: process::resident_bytes(&target.pids),
        generator_load: spent(before.1, after.1).map(|cpu| cpu / seconds),
        reconnects: fleet.reconnects(),
        ledger,
    };
    fleet.disband().await?;
    Ok(report)
}

/// A rate means little if the server only wrote to sockets.
async fn check_acks_were_recorded(fleet: &mut Fleet, patience: Duration) -> Result<()> {
    let started = Instant::now();
    for id in fleet.audience.ledger.sample(STATUSES_CHECKED) {
        let path = format!("/v1/notifications/{id}");
        while !fleet
            .audience
            .api
            .expect::<Value>(Method::GET, &path, String::new())
            .await
            .is_ok_and(|status| status["counts"]["delivered"] == 1)
        {
            ensure!(
                started.elapsed() < patience,
                "{id} was acknowledged, but its status does not say delivered"
            );
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
    Ok(())
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Latency { p50, p99, max } = self.latency_ms;
        writeln!(f, "delivered   {:.0} a second over {:.1} s", self.delivered_per_second, self.seconds)?;
        writeln!(f, "latency     p50 {p50:.2} ms, p99 {p99:.2} ms, max {max:.2} ms")?;
        if let Some((cpu, bytes)) = self.server_cpu_us_per_message.zip(self.server_resident_bytes) {
            writeln!(f, "server      {cpu:.1} µs of CPU a message, {:.0} MB resident", bytes as f64 / 1e6)?;
        }
        if let Some(load) = self.generator_load {
            writeln!(f, "generator   {:.0}% of a core, {} reconnects", load * 100.0, self.reconnects)?;
        }
        self.ledger.fmt(f)
    }
}
