//! Services that publish, each on its own connection.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use bytes::Bytes;
use hyper::{Method, StatusCode};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::task::JoinSet;

use crate::http::Api;
use crate::ledger::{Ledger, MARK};

/// The name of the template and of the category.
const RULES: &str = "load-test";
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);

#[derive(Debug, Clone, clap::Args)]
pub struct Shape {
    /// Connections that publish
    #[arg(long, default_value_t = 256, value_parser = clap::value_parser!(u16).range(1..))]
    pub publishers: u16,
    /// Bytes in each body
    #[arg(long, default_value_t = 256)]
    pub size: usize,
    /// Notifications in each request
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=1000))]
    pub batch: u16,
    /// Send idempotency keys, and retry what fails, as a careful service would
    #[arg(long)]
    pub retry: bool,
    /// Publish a template in a capped category, to users who have preferences
    #[arg(long)]
    pub templated: bool,
}

/// Who gets what, and when.
#[derive(Clone, Copy)]
pub(crate) enum Schedule {
    /// This many, to one user after another.
    InTurn(usize),
    /// To random users. Without a rate, each publisher sends as soon as it has its last reply.
    Timed { duration: Duration, per_second: Option<u32> },
}

/// Whom a run publishes to, and its account of that.
#[derive(Clone)]
pub(crate) struct Audience {
    pub(crate) api: Api,
    pub(crate) users: Arc<[String]>,
    pub(crate) ledger: Arc<Ledger>,
    /// In place of the default route.
    pub(crate) channel: Option<&'static str>,
}

impl Audience {
    /// Sets up what `--templated` publishes need. The cap is counted and never reached.
    pub(crate) async fn add_rules(&self, size: usize) -> Result<()> {
        // The mark and its number come from the publish, and the rest of the text from the template.
        let body = format!("{{{{ data.mark }}}}{}", "x".repeat(size.saturating_sub(MARK.len() + 6)));
        let japanese = json!({"locale": "ja", "title": "{{ user.name }}さん"});
        let template = json!({"title": "For {{ user.name }}", "body": body, "variants": [japanese]});
        for (kind, settings) in
            [("templates", template), ("categories", json!({"cap": {"limit": 100_000, "per": "1h"}}))]
        {
            self.api
                .clone()
                .expect::<IgnoredAny>(Method::PUT, &format!("/v1/{kind}/{RULES}"), settings.to_string())
                .await?;
        }
        let prepare = async |api: &mut Api, user: &str| {
            let profile = json!({"name": "Load Test", "locale": if fastrand::bool() { "ja-JP" } else { "en" }, "timezone": "Asia/Tokyo"});
            api.expect::<IgnoredAny>(Method::PATCH, &format!("/v1/users/{user}"), profile.to_string())
                .await?;
            api.expect::<IgnoredAny>(
                Method::PATCH,
                &format!("/v1/users/{user}/preferences"),
                json!({"categories": {RULES: {"sms": false}}}).to_string(),
            )
            .await
        };
        crate::fleet::for_each(&self.api, &self.users, prepare).await.map(drop)
    }

    pub(crate) async fn delete_users(&self) -> Result<()> {
        let delete = async |api: &mut Api, user: &str| {
            api.call(Method::DELETE, &format!("/v1/users/{user}"), Default::default()).await
        };
        crate::fleet::for_each(&self.api, &self.users, delete).await.map(drop)
    }
}

struct Run {
    route: String,
    shape: Shape,
    schedule: Schedule,
    patience: Duration,
    users: Arc<[String]>,
    ledger: Arc<Ledger>,
    started: Instant,
    taken: AtomicUsize,
}

#[derive(Deserialize)]
struct Reply<'a> {
    id: Option<&'a str>,
    #[serde(default, borrow)]
    items: Vec<Reply<'a>>,
}

pub(crate) async fn publish(
    audience: &Audience,
    shape: Shape,
    schedule: Schedule,
    patience: Duration,
) -> Result<()> {
    let (users, ledger) = (audience.users.clone(), audience.ledger.clone());
    let route = audience.channel.map(|channel| format!(r#","channels":["{channel}"]"#)).unwrap_or_default();
    let run = Arc::new(Run {
        route,
        shape,
        schedule,
        patience,
        users,
        ledger,
        started: Instant::now(),
        taken: AtomicUsize::new(0),
    });
    let publishers: JoinSet<_> =
        (0..run.shape.publishers).map(|_| run.clone().publisher(audience.api.clone())).collect();
    publishers.join_all().await.into_iter().collect()
}

impl Run {
    async fn publisher(self: Arc<Self>, mut api: Api) -> Result<()> {
        while let Some((users, due)) = self.next_request().await {
            let numbers: Vec<_> = users.iter().map(|&user| self.ledger.open(user, due)).collect();
            let items: Vec<_> =
                users.iter().zip(&numbers).map(|(&user, &number)| self.notification(user, number)).collect();
            let (path, body) = match self.shape.batch {
                1 => ("/v1/notifications", items.concat()),
                _ => ("/v1/notifications/batch", format!(r#"{{"notifications":[{}]}}"#, items.join(","))),
            };
            let Some(reply) = self.post(&mut api, path, body.into()).await? else { continue };
            let reply: Reply = serde_json::from_slice(&reply)?;
            let ids = reply.id.map(Some).into_iter().chain(reply.items.iter().map(|item| item.id));
            numbers
                .into_iter()
                .zip(ids)
                .for_each(|(number, id)| id.into_iter().for_each(|id| self.ledger.accepted(number, id)));
        }
        Ok(())
    }

    /// Waits until the request is due. If it is late, its latency still counts from then.
    async fn next_request(&self) -> Option<(Vec<usize>, Instant)> {
        let batch = usize::from(self.shape.batch);
        let first = self.taken.fetch_add(batch, Ordering::Relaxed);
        let (duration, per_second) = match self.schedule {
            Schedule::Timed { duration, per_second } => (duration, per_second),
            Schedule::InTurn(count) => {
                let users = (first..count.min(first + batch)).map(|number| number % self.users.len());
                return (first < count).then(|| (users.collect(), Instant::now()));
            }
        };
        let mut due = per_second.map_or_else(Instant::now, |rate| {
            self.started + Duration::from_secs_f64(first as f64 / f64::from(rate))
        });
        if due.max(Instant::now()) >= self.started + duration {
            return None;
        }
        if due > Instant::now() {
            tokio::time::sleep_until(due.into()).await;
            // The timer's own millisecond of lateness is not the server's.
            due = Instant::now().min(due + Duration::from_millis(2));
        }
        Some(((0..batch).map(|_| fastrand::usize(..self.users.len())).collect(), due))
    }

    fn notification(&self, user: usize, number: usize) -> String {
        let (to, route, mut body) = (&self.users[user], &self.route, format!("{MARK}{number}x"));
        if !self.shape.templated {
            body += &"x".repeat(self.shape.size.saturating_sub(body.len()));
        }
        let key =
            if self.shape.retry { format!(r#","idempotency_key":"{to}-{number}""#) } else { String::new() };
        match self.shape.templated {
            true => format!(
                r#"{{"to":"{to}","template":"{RULES}","category":"{RULES}","data":{{"mark":"{body}"}}{route}{key}}}"#
            ),
            false => format!(r#"{{"to":"{to}","body":"{body}"{route}{key}}}"#),
        }
    }

    /// `None` if the server did not accept it.
    async fn post(&self, api: &mut Api, path: &str, body: Bytes) -> Result<Option<Bytes>> {
        let started = Instant::now();
        loop {
            match api.call(Method::POST, path, body.clone()).await {
                Ok((status, reply)) if status.is_success() => return Ok(Some(reply)),
                Ok((status, reply))
                    if status.is_client_error() && status != StatusCode::TOO_MANY_REQUESTS =>
                {
                    bail!("a publish got {status}: {}", String::from_utf8_lossy(&reply))
                }
                Ok(_) | Err(_) => tokio::time::sleep(PAUSE_AFTER_FAILURE).await,
            }
            if !self.shape.retry || started.elapsed() > self.patience {
                return Ok(None);
            }
        }
    }
}
