//! How fast stats and lists answer once the log and the lists are long.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use hyper::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::files;
use crate::audience::{for_each_of, total};
use crate::http::Api;
use crate::monitor::Monitor;
use crate::simulators::{Fault, Kind};
use crate::site::{Needs, Site};
use crate::{Report, Target};

const BROADCASTS: usize = 10;
/// The whole log is read from each end for this many pages. The other lists are read to their last.
const PAGES_OF_THE_LOG: usize = 500;

#[derive(Debug, clap::Args)]
pub struct Options {
    /// How many to put in the log first. There are a tenth as many users, and the other lists grow with it too
    #[arg(long, default_value_t = 10_000_000, value_parser = clap::value_parser!(u32).range(1000..))]
    deliveries: u32,
}

#[derive(Deserialize)]
struct Page {
    #[serde(default)]
    items: Vec<serde::de::IgnoredAny>,
    next: Option<String>,
}

pub(super) async fn run(Options { deliveries }: Options, target: &Target) -> Result<Report> {
    let (site, mut report) = (
        Site::open(target, Needs { providers: vec![Kind::SendGrid], ..Needs::default() }).await?,
        Report::new("history"),
    );
    let (mut api, monitor, users) = (
        site.app("bulk").await?,
        Monitor::start(&site, &Default::default()),
        deliveries as usize / BROADCASTS,
    );
    monitor.phase("filling the log");
    let before = total(&mut api, "skipped").await?;
    let (topic, paths) = fill_log(&mut api, deliveries as usize, target.patience).await?;
    report.forbid(
        "missing_from_the_stats",
        (total(&mut api, "skipped").await? - before).abs_diff(users * BROADCASTS),
    );

    monitor.phase("filling the lists");
    fill_lists(&api, users).await?;
    site.script(Kind::SendGrid)
        .iter()
        .for_each(|script| script.fail_all(Some(Fault::Refuse(400, String::new()))));
    let mut sandbox = api.clone();
    if site.own.is_some() {
        let key = api.send(Method::POST, "/v1/app/sandboxes/history", json!({})).await?;
        sandbox = api
            .with_key(key["key"].as_str().unwrap_or_default(), key["secret"].as_str().unwrap_or_default())?;
    }
    for api in [&mut api, &mut sandbox] {
        mail_a_list(api, users / 10, target.patience).await?;
    }
    let token = api
        .send(Method::POST, "/v1/users/c0/devices", json!({"platform": "desktop", "installation": "reader"}))
        .await?;
    let mut device =
        api.authorized(format!("Bearer {}", token["token"].as_str().context("the device has no token")?))?;

    monitor.phase("reading");
    let (second, all) = (api.get(&paths[1]).await?, usize::MAX);
    let whole = [
        "users",
        "dead-letters?reason=rejected",
        "suppressions",
        "schedules",
        "topics",
        "templates",
        "templates/t/versions",
        "categories",
        "keys",
        "email/domains",
        "broadcasts",
        "imports",
        "lists/l/rows",
        "users/c0/topics",
        "users/c0/devices",
        "users/c0/preferences/history",
        "deliveries?user=c0",
    ];
    let lists =
        whole.into_iter().map(|path| (path.replace("c0", "one"), format!("/v1/{path}"), all)).chain([
            ("members".into(), format!("/v1/topics/{topic}/members"), all),
            ("notification deliveries".into(), format!("{}/deliveries", paths[0]), all),
            ("notification".into(), paths[0].clone(), 1),
            ("stats".into(), "/v1/stats?group_by=hour,channel,category,template".into(), 1),
            ("feed".into(), "/v1/feed".into(), PAGES_OF_THE_LOG),
            ("newest deliveries".into(), "/v1/deliveries".into(), PAGES_OF_THE_LOG),
            (
                "oldest deliveries".into(),
                format!("/v1/deliveries?until={}", second["created_at"].as_str().unwrap_or_default()),
                all,
            ),
            ("deliveries by category".into(), "/v1/deliveries?category=c0".into(), PAGES_OF_THE_LOG),
            ("deliveries by status".into(), "/v1/deliveries?status=failed".into(), PAGES_OF_THE_LOG),
        ]);
    for (name, path, pages) in lists {
        time_pages(&mut api, &mut report, &name, &path, pages).await?;
    }
    time_pages(&mut device, &mut report, "inbox", "/v1/me/inbox", all).await?;
    time_pages(&mut sandbox, &mut report, "captured", "/v1/captured", all).await?;
    let slowest = report
        .figures
        .iter()
        .filter(|(name, _)| name.ends_with("_ms"))
        .map(|&(_, millis)| millis)
        .reduce(f64::max);
    report.add("slowest_ms", slowest);
    Ok(report.finish(monitor, None))
}

/// With a tenth as many users. Gives their topic, and the broadcasts' paths.
pub(super) async fn fill_log(
    api: &mut Api,
    deliveries: usize,
    patience: Duration,
) -> Result<(String, Vec<String>)> {
    let (topic, mut paths) = (format!("all{deliveries}"), Vec::new());
    files::import(api, &format!("topic={topic}"), files::csv(deliveries / BROADCASTS, true), patience)
        .await?;
    for number in 0..BROADCASTS {
        let publish = json!({"to": {"topic": topic}, "body": "x", "category": format!("c{number}"), "channels": ["sms"]});
        paths.push(files::broadcast(api, publish).await?);
        files::done(api, &paths[number], patience).await?;
    }
    Ok((topic, paths))
}

async fn fill_lists(api: &Api, users: usize) -> Result<()> {
    let fill = async |count: usize, method: Method, item: fn(usize) -> (String, Value)| {
        for_each_of(api, count.max(2), async |api, number| {
            let (path, body) = item(number);
            api.send(method.clone(), &format!("/v1/{path}"), body).await.map(drop)
        })
        .await
    };
    let (many, some, few) = (users / 10, users / 100, users / 1000);
    fill(many, Method::PUT, |n| (format!("suppressions/gone{n}@example.com"), json!({}))).await?;
    fill(many, Method::PUT, |n| {
        (
            format!("schedules/s{n}"),
            json!({"cron": "0 9 29 2 *", "timezone": "UTC", "notification": {"to": "c1", "body": "x"}}),
        )
    })
    .await?;
    fill(some, Method::PUT, |n| (format!("topics/t{n}/members/c0"), json!({}))).await?;
    fill(some, Method::POST, |_| {
        ("notifications".into(), json!({"to": "c0", "body": "x", "channels": ["desktop"]}))
    })
    .await?;
    fill(few, Method::PUT, |n| (format!("templates/t{n}"), json!({"body": "x"}))).await?;
    fill(few, Method::PUT, |n| ("templates/t".into(), json!({"body": n.to_string()}))).await?;
    fill(few, Method::POST, |_| ("keys".into(), json!({"scope": "read"}))).await?;
    fill(few.min(1000), Method::PATCH, |n| {
        ("users/c0/preferences".into(), json!({"categories": {format!("k{n}"): {"sms": false}}}))
    })
    .await?;
    fill(few.min(200), Method::PUT, |n| (format!("categories/k{n}"), json!({}))).await?;
    fill(few.min(99), Method::POST, |n| {
        ("users/c0/devices".into(), json!({"platform": "desktop", "installation": n.to_string()}))
    })
    .await
    .map(drop)
}

/// To many domains, so that their list is long too.
async fn mail_a_list(api: &mut Api, rows: usize, patience: Duration) -> Result<()> {
    let file: String = (0..rows).map(|row| format!("r{row}@d{}.example.com\n", row / 10)).collect();
    files::upload(api, "list=l", format!("email\n{file}").into()).await?;
    let path = files::broadcast(api, json!({"to": {"list": "l"}, "body": "x"})).await?;
    files::watch(api, &path, patience, |it| {
        it["broadcast"]["status"] == "done" && it["counts"]["queued"] == 0
    })
    .await
    .map(drop)
}

async fn time_pages(api: &mut Api, report: &mut Report, name: &str, list: &str, pages: usize) -> Result<()> {
    let (mut path, mut slowest, mut last, mut items) = (list.to_owned(), 0_f64, 0.0, 0);
    for _ in 0..pages {
        let started = Instant::now();
        let page: Page = api.expect(Method::GET, &path, "").await?;
        last = started.elapsed().as_secs_f64() * 1e3;
        (slowest, items) = (slowest.max(last), items + page.items.len());
        let Some(next) = page.next.filter(|next| !path.ends_with(&format!("={next}"))) else { break };
        path = format!("{list}{}after={next}", if list.contains('?') { '&' } else { '?' });
    }
    let name = name.replace(|c: char| !c.is_alphanumeric(), "_");
    report.notes.push(format!("{name}: {items} items, the last page in {last:.1} ms"));
    report.add(format!("{name}_ms"), slowest);
    Ok(())
}
