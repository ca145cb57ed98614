//! What waiting schedules cost, and how late a timer fires among them.

use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use hyper::Method;
use serde_json::json;

use crate::audience::Audience;
use crate::fleet::Fleet;
use crate::ledger::MARK;
use crate::monitor::{Monitor, server_cpu};
use crate::site::{Needs, Site};
use crate::{Report, Target};

const USERS: usize = 1000;
const IDLE: Duration = Duration::from_secs(10);

#[derive(Debug, clap::Args)]
pub struct Options {
    /// How many wait, each for one user in their own time zone
    #[arg(long, default_value_t = 1_000_000)]
    schedules: usize,
}

pub(super) async fn run(Options { schedules }: Options, target: &Target) -> Result<Report> {
    let (site, mut report, each) =
        (Site::open(target, Needs::default()).await?, Report::new("timers"), schedules.div_ceil(USERS));
    let audience = Audience::enrol(&site, "load", USERS).await?;
    // Before any device connects, whose heartbeats would fall into one reading and not the other.
    let idle_percent = async || {
        tokio::time::sleep(IDLE / 2).await;
        let before = server_cpu(&site)?;
        tokio::time::sleep(IDLE).await;
        Some(server_cpu(&site)?.saturating_sub(before).div_duration_f64(IDLE) * 100.0)
    };
    let monitor = Monitor::start(&site, &audience.ledger);
    report.add("idle_without_them_cpu_percent", idle_percent().await);
    monitor.phase("saving schedules");
    let started = Instant::now();
    let save = audience.for_each(async |api, _, user| {
        let schedule = json!({"cron": "0 9 29 2 *", "timezone": "recipient", "notification": {"to": user, "body": "Leap day"}});
        for number in 0..each {
            api.send(Method::PUT, &format!("/v1/schedules/{user}-{number}"), schedule.clone()).await?;
        }
        Ok(())
    });
    save.await?;
    report.add("saved_per_second", (each * USERS) as f64 / started.elapsed().as_secs_f64());
    report.add("idle_with_them_cpu_percent", idle_percent().await);

    monitor.phase("timing sends");
    let (fleet, mut api) = (Fleet::connected(&audience).await?, audience.api.clone());
    for (index, user) in audience.users.iter().enumerate() {
        let wait = Duration::from_millis(fastrand::u64(1..10_000));
        let (number, send_at) = (
            audience.ledger.open(index, Instant::now() + wait),
            humantime::format_rfc3339_millis(SystemTime::now() + wait),
        );
        let publish = json!({"to": user, "body": format!("{MARK}{number}x"), "send_at": send_at.to_string()});
        audience.ledger.accepted(
            number,
            api.send(Method::POST, "/v1/notifications", publish).await?["id"].as_str().unwrap_or_default(),
        );
    }
    audience.drain().await?;
    report.add_latencies("late_", &audience.ledger.take_latencies());
    drop(fleet);
    audience.delete_users().await?;
    Ok(report.finish(monitor, Some(audience.ledger.tally())))
}
