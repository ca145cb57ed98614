//! How fast stats and lists answer once the log is long.

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use hyper::Method;
use noroshi_desktop::Trust;
use serde::Serialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::Target;
use crate::fleet::{for_each, user_names};
use crate::http::Api;
use crate::publishers::Audience;

const USERS: usize = 10_000;
const CATEGORIES: usize = 20;
/// Of a list that is read from its start.
const PAGES: usize = 200;

#[derive(Debug, Clone, clap::Args)]
pub struct Options {
    /// How many to put in the log first
    #[arg(long, default_value_t = 10_000_000)]
    pub deliveries: usize,
    #[command(flatten)]
    pub target: Target,
}

#[derive(Debug, Serialize)]
pub struct Report {
    pub deliveries: usize,
    pub written_per_second: f64,
    /// How many more of them the stats show.
    pub counted: usize,
    /// Each list's slowest page, in milliseconds.
    pub slowest: Vec<(&'static str, f64)>,
}

pub async fn run(Options { deliveries, target }: Options) -> Result<Report> {
    let (mut api, users) = (Api::new(&target, &Trust::new(target.ca_file.as_deref())?)?, user_names(USERS));
    let add = async |api: &mut Api, user: &str| {
        api.expect::<IgnoredAny>(Method::PUT, &format!("/v1/users/{user}"), "{}".into()).await
    };
    for_each(&api, &users, add).await?;
    let (before, started, mut ids) = (skipped(&mut api).await?, Instant::now(), Vec::new());
    for number in 0..deliveries.div_ceil(USERS).max(1) {
        let category = format!("load-{}", number % CATEGORIES);
        let publish = json!({"to": *users, "body": "x", "category": category, "channels": ["email"]});
        let reply: Value = api.expect(Method::POST, "/v1/notifications", publish.to_string()).await?;
        ids.push(reply["id"].as_str().context("a publish got no id")?.to_owned());
    }
    let deliveries = ids.len() * USERS;
    let written_per_second = deliveries as f64 / started.elapsed().as_secs_f64();

    let second: Value =
        api.expect(Method::GET, &format!("/v1/notifications/{}", ids[1 % ids.len()]), String::new()).await?;
    let mut slowest = Vec::new();
    for (name, path) in [
        ("stats", "/v1/stats?group_by=hour,channel,category,template".into()),
        ("newest deliveries", "/v1/deliveries?".into()),
        (
            "oldest deliveries",
            format!("/v1/deliveries?until={}", second["created_at"].as_str().unwrap_or_default()),
        ),
        ("a category's", "/v1/deliveries?category=load-0".into()),
        ("failed ones", "/v1/deliveries?status=failed".into()),
        ("a user's", format!("/v1/deliveries?user={}", users[0])),
        ("a notification's", format!("/v1/notifications/{}/deliveries?", ids[0])),
        ("its status", format!("/v1/notifications/{}", ids[0])),
    ] {
        slowest.push((name, slowest_page(&mut api, &path).await?));
    }
    let counted = skipped(&mut api).await? - before;
    Audience { api, users, ledger: Arc::default(), channel: None }.delete_users().await?;
    Ok(Report { deliveries, written_per_second, counted, slowest })
}

/// The users have no address, so that is how each of their deliveries ends.
async fn skipped(api: &mut Api) -> Result<usize> {
    let stats: Value = api.expect(Method::GET, "/v1/stats", String::new()).await?;
    Ok(stats["total"]["skipped"].as_u64().context("the stats have no total")? as usize)
}

async fn slowest_page(api: &mut Api, list: &str) -> Result<f64> {
    let (mut path, mut slowest) = (list.to_owned(), 0_f64);
    for _ in 0..PAGES {
        let started = Instant::now();
        let page: Value = api.expect(Method::GET, &path, String::new()).await?;
        slowest = slowest.max(started.elapsed().as_secs_f64() * 1e3);
        let Some(next) = page["next"].as_str().filter(|_| list.contains('?')) else { break };
        path = format!("{list}&after={next}");
    }
    Ok(slowest)
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.slowest.iter().try_for_each(|(name, time)| writeln!(f, "{name:<18} {time:.1} ms"))?;
        let Self { deliveries, written_per_second, counted, .. } = self;
        write!(
            f,
            "{deliveries} deliveries written, {written_per_second:.0} a second; the stats count {counted}"
        )
    }
}
