//! How fast the feed is read, and how soon a waiting reader sees a change.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use hyper::Method;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::files;
use crate::http::Api;
use crate::ledger::no_latencies;
use crate::monitor::Monitor;
use crate::site::{Needs, Site};
use crate::{Report, Target};

const LIVE_CHANGES: usize = 200;

#[derive(Debug, clap::Args)]
pub struct Options {
    /// Each gives one change and one event
    #[arg(long, default_value_t = 1_000_000)]
    users: usize,
}

#[derive(Deserialize)]
struct Page {
    items: Vec<IgnoredAny>,
    next: Option<String>,
    receipt: Option<String>,
}

pub(super) async fn run(Options { users }: Options, target: &Target) -> Result<Report> {
    let (site, mut report) = (Site::open(target, Needs::default()).await?, Report::new("feed"));
    let (mut api, monitor) = (site.app("bulk").await?, Monitor::start(&site, &Default::default()));
    api.send(Method::PUT, "/v1/feed/groups/load", json!({"start": "now"})).await?;
    let mut cursor = api.get("/v1/feed?after=now").await?["next"].as_str().unwrap_or_default().to_owned();
    monitor.phase("changes");
    // A column that no earlier run had, so that every row changes its user.
    files::import(
        &mut api,
        &format!("topic=feed{users}&columns=code:data.run{}", fastrand::u32(..)),
        files::csv(users, true),
        target.patience,
    )
    .await?;
    let mut entries = read(&mut api, &mut report, "changes", "types=user", &mut cursor).await?;
    monitor.phase("events");
    let path = files::broadcast(
        &mut api,
        json!({"to": {"topic": format!("feed{users}")}, "body": "x", "channels": ["sms"]}),
    )
    .await?;
    files::done(&mut api, &path, target.patience).await?;
    entries += read(&mut api, &mut report, "events", "types=delivery", &mut cursor).await?;
    report.forbid("entries_unaccounted", entries.abs_diff(2 * users));
    monitor.phase("a snapshot");
    read(&mut api, &mut report, "snapshot", "", &mut "snapshot".into()).await?;

    monitor.phase("a group");
    let (started, mut taken) = (Instant::now(), 0);
    while let Page { items, receipt: Some(receipt), .. } =
        api.expect(Method::POST, "/v1/feed/groups/load/read?limit=1000", "").await?
    {
        api.send(Method::POST, "/v1/feed/groups/load/ack", json!({ "receipt": receipt })).await?;
        taken += items.len();
    }
    report.add("group_per_second", taken as f64 / started.elapsed().as_secs_f64());

    monitor.phase("live changes");
    let (mut writer, mut latencies) = (api.clone(), no_latencies());
    for _ in 0..LIVE_CHANGES {
        let change = async {
            tokio::time::sleep(Duration::from_millis(fastrand::u64(5..35))).await;
            let at = Instant::now();
            writer
                .send(Method::PUT, "/v1/users/live", json!({"name": fastrand::u64(..).to_string()}))
                .await
                .map(|_| at)
        };
        let path = format!("/v1/feed?wait=10s&types=user&after={cursor}");
        let (page, changed_at): (Page, _) = tokio::try_join!(api.expect(Method::GET, &path, ""), change)?;
        ensure!(page.items.len() == 1, "a waiting reader got {} entries for one change", page.items.len());
        latencies += changed_at.elapsed().as_micros() as u64;
        cursor = page.next.unwrap_or_default();
    }
    report.add_latencies("live_", &latencies);
    Ok(report.finish(monitor, None))
}

async fn read(
    api: &mut Api,
    report: &mut Report,
    name: &str,
    filter: &str,
    cursor: &mut String,
) -> Result<usize> {
    let (started, mut entries) = (Instant::now(), 0);
    loop {
        let page: Page =
            api.expect(Method::GET, &format!("/v1/feed?limit=1000&after={cursor}&{filter}"), "").await?;
        (entries, *cursor) = (entries + page.items.len(), page.next.unwrap_or_default());
        if page.items.is_empty() {
            report.add(format!("{name}_per_second"), entries as f64 / started.elapsed().as_secs_f64());
            return Ok(entries);
        }
    }
}
