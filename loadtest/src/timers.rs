//! What waiting schedules cost, and how late a timer fires among them.

use std::fmt;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use hyper::Method;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::fleet::{Fleet, for_each};
use crate::ledger::MARK;
use crate::{Latency, Tally, Target, process};

const USERS: usize = 1000;
const IDLE: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, clap::Args)]
pub struct Options {
    /// How many wait, each for one user in their own time zone
    #[arg(long, default_value_t = 1_000_000)]
    pub schedules: usize,
    #[command(flatten)]
    pub target: Target,
}

#[derive(Debug, Serialize)]
pub struct Report {
    pub schedules: usize,
    pub saved_per_second: f64,
    /// The server's share of one core, without the schedules and with them.
    pub idle_cpu: Option<(f64, f64)>,
    /// Milliseconds from `send_at` to the device.
    pub lateness: Latency,
    pub ledger: Tally,
}

#[derive(Deserialize)]
struct Published {
    id: String,
}

pub async fn run(Options { schedules, target }: Options) -> Result<Report> {
    let idle_cpu = async || {
        let before = process::cpu_time(&target.pids)?;
        tokio::time::sleep(IDLE).await;
        Some(process::cpu_time(&target.pids)?.saturating_sub(before).div_duration_f64(IDLE))
    };
    let mut fleet = Fleet::enrol(&target, USERS).await?;
    fleet.connect(target.patience).await?;
    let (audience, each) = (fleet.audience.clone(), schedules.div_ceil(USERS));
    let (without, started) = (idle_cpu().await, Instant::now());
    for_each(&audience.api, &audience.users, async |api, user| {
        let schedule = json!({"cron": "0 9 29 2 *", "timezone": "recipient", "notification": {"to": user, "body": "Leap day"}});
        for number in 0..each {
            api.expect::<IgnoredAny>(Method::PUT, &format!("/v1/schedules/{user}-{number}"), schedule.to_string()).await?;
        }
        Ok(())
    })
    .await?;
    let saved_per_second = (each * USERS) as f64 / started.elapsed().as_secs_f64();
    let idle_cpu = without.zip(idle_cpu().await);

    let mut api = audience.api.clone();
    for (index, user) in audience.users.iter().enumerate() {
        let wait = Duration::from_millis(fastrand::u64(1..10_000));
        let (number, send_at) =
            (audience.ledger.open(index, Instant::now() + wait), SystemTime::now() + wait);
        let send_at = humantime::format_rfc3339_millis(send_at).to_string();
        let publish = json!({"to": user, "body": format!("{MARK}{number}x"), "send_at": send_at});
        let Published { id } = api.expect(Method::POST, "/v1/notifications", publish.to_string()).await?;
        audience.ledger.accepted(number, &id);
    }
    audience.ledger.drain(target.patience).await;
    let (lateness, ledger) = (audience.ledger.latency(), audience.ledger.tally());
    fleet.disband().await?;
    Ok(Report { schedules: each * USERS, saved_per_second, idle_cpu, lateness, ledger })
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "schedules   {} saved, {:.0} a second", self.schedules, self.saved_per_second)?;
        if let Some((without, with)) = self.idle_cpu {
            writeln!(
                f,
                "idle        {:.1}% of a core without them, {:.1}% with them",
                without * 100.0,
                with * 100.0
            )?;
        }
        let Latency { p50, p99, max } = self.lateness;
        writeln!(f, "lateness    p50 {p50:.1} ms, p99 {p99:.1} ms, max {max:.1} ms")?;
        self.ledger.fmt(f)
    }
}
