//! One notification to everyone: how soon the connected have it, and how fast it is put in the inboxes of the absent.

use std::time::{Duration, Instant};

use anyhow::Result;
use hyper::Method;
use serde_json::json;

use super::files;
use super::urgent::{self, Bystander};
use crate::audience::{Audience, count};
use crate::fleet::Fleet;
use crate::monitor::Monitor;
use crate::peers::Publisher;
use crate::publishers::body;
use crate::site::{Needs, Site};
use crate::{Report, Target};

#[derive(Debug, clap::Args)]
pub struct Options {
    #[arg(long, default_value_t = 15_000, value_parser = clap::value_parser!(u32).range(1..))]
    connected: u32,
    #[arg(long, default_value_t = 1_000_000)]
    absent: usize,
}

pub(super) async fn run(Options { connected, absent }: Options, target: &Target) -> Result<Report> {
    let (site, mut report) = (
        Site::open(target, Needs { providers: vec![urgent::PROVIDER], ..Needs::default() }).await?,
        Report::new("broadcast"),
    );
    let audience = Audience::enrol(&site, "load", connected as usize).await?;
    let (mut fleet, mut api, topic) =
        (Fleet::enrol(&audience).await?, audience.api.clone(), &audience.users[0]);
    fleet.gather(topic);
    fleet.connect(0..audience.users.len()).await?;
    let monitor = Monitor::start(&site, &audience.ledger);
    if site.peer.is_none() {
        files::import(
            &mut api,
            &format!("topic={topic}"),
            format!("id\n{}", audience.users.join("\n")).into(),
            target.patience,
        )
        .await?;
    }
    // The server is left to finish with their arrival.
    tokio::time::sleep(Duration::from_secs(1)).await;
    let started = Instant::now();
    let numbers: Vec<_> = (0..audience.users.len()).map(|user| audience.ledger.open(user, started)).collect();
    let reply = match &site.peer {
        Some(peer) => {
            Publisher::new(peer, Some(api)).await?.publish(topic, body(0, 256)).await.map(|()| json!(null))?
        }
        None => {
            api.send(
                Method::POST,
                "/v1/notifications",
                json!({"to": {"topic": topic}, "body": body(0, 256), "channels": ["desktop"]}),
            )
            .await?
        }
    };
    numbers
        .into_iter()
        .for_each(|number| audience.ledger.accepted(number, reply["id"].as_str().unwrap_or_default()));
    audience.drain().await?;
    report.add_latencies("connected_", &audience.ledger.take_latencies());
    drop(fleet);
    audience.delete_users().await?;

    if absent > 0 && site.peer.is_none() {
        let bystander = Bystander::enrol(&site).await?;
        monitor.phase("importing the absent");
        let mut api = site.app("bulk").await?;
        files::import(&mut api, "topic=absent", files::csv(absent, true), target.patience).await?;
        monitor.phase("filling their inboxes");
        let fan_out = async {
            let (started, publish) = (
                Instant::now(),
                json!({"to": {"topic": "absent"}, "body": "x".repeat(256), "channels": ["desktop"], "ttl": "1h"}),
            );
            let path = files::broadcast(&mut api, publish).await?;
            Ok((
                count(&files::done(&mut api, &path, target.patience).await?["counts"]["queued"])?,
                started.elapsed(),
            ))
        };
        let (queued, took) = bystander.during(&mut report, "absent", fan_out).await?;
        report.add("absent_per_second", queued as f64 / took.as_secs_f64());
        report.forbid("absent_left_out", absent.saturating_sub(queued));
        report.forbid("urgent_lost", bystander.audience.ledger.tally().lost);
        bystander.audience.delete_users().await?;
    }
    Ok(report.finish(monitor, Some(audience.ledger.tally())))
}
