//! Services that publish, each on its own connection.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use bytes::Bytes;
use hyper::{Method, StatusCode};
use serde::Deserialize;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::audience::{Audience, RULES};
use crate::http::Api;
use crate::ledger::MARK;
use crate::peers::Publisher;

const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);

#[derive(Debug, Clone, clap::Args)]
pub(crate) struct Shape {
    /// Connections that publish
    #[arg(long, default_value_t = 256, value_parser = clap::value_parser!(u16).range(1..))]
    pub(crate) publishers: u16,
    /// Bytes in each body
    #[arg(long, default_value_t = 256)]
    pub(crate) size: usize,
    /// Notifications in each request
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=1000))]
    pub(crate) batch: u16,
    /// Send idempotency keys, and retry what fails, as a careful service would
    #[arg(long)]
    pub(crate) retry: bool,
    /// Publish a template in a capped category, to users who have preferences
    #[arg(long)]
    pub(crate) templated: bool,
}

/// Who gets what, and when.
#[derive(Clone, Default)]
pub(crate) struct Pace {
    /// This many, to one user after another. Otherwise they go to random users.
    pub(crate) count: Option<usize>,
    pub(crate) duration: Option<Duration>,
    /// The load is then open: a request is due at its time, whatever became of those before it.
    /// Without, each publisher sends as soon as it has its last reply.
    pub(crate) per_second: Option<u32>,
    /// The most that may be on their way, if deliveries are to hold the publishers back.
    pub(crate) window: Option<usize>,
    pub(crate) stop: CancellationToken,
}

struct Run {
    audience: Audience,
    shape: Shape,
    pace: Pace,
    started: Instant,
    taken: AtomicUsize,
}

#[derive(Deserialize)]
struct Reply<'a> {
    id: Option<&'a str>,
    #[serde(default, borrow)]
    items: Vec<Reply<'a>>,
}

impl Shape {
    pub(crate) fn batches(publishers: u16, batch: u16) -> Self {
        Self { publishers, size: 140, batch, retry: false, templated: false }
    }
}

impl Pace {
    pub(crate) fn count(count: usize) -> Self {
        Self { count: Some(count), ..Self::default() }
    }

    pub(crate) fn rate(per_second: u32) -> Self {
        Self { per_second: Some(per_second), ..Self::default() }
    }
}

pub(crate) async fn publish(audience: &Audience, shape: Shape, pace: Pace) -> Result<()> {
    let run = Arc::new(Run {
        audience: audience.clone(),
        shape,
        pace,
        started: Instant::now(),
        taken: AtomicUsize::new(0),
    });
    let mut publishers: JoinSet<_> =
        (0..run.shape.publishers).map(|_| run.clone().publisher(audience.api.clone())).collect();
    while let Some(ended) = publishers.join_next().await {
        ended??;
    }
    Ok(())
}

pub(crate) fn body(number: usize, size: usize) -> String {
    let mark = format!("{MARK}{number}x");
    let filling = "x".repeat(size.saturating_sub(mark.len()));
    mark + &filling
}

impl Run {
    async fn publisher(self: Arc<Self>, mut api: Api) -> Result<()> {
        let ledger = &self.audience.ledger;
        if let Some(peer) = &self.audience.site.peer {
            return self.publish_to_peer(Publisher::new(peer, Some(api)).await?).await;
        }
        while let Some((users, due)) = self.next().await {
            let numbers: Vec<_> = users.iter().map(|&user| ledger.open(user, due)).collect();
            let items: Vec<_> =
                users.iter().zip(&numbers).map(|(&user, &number)| self.notification(user, number)).collect();
            let (path, body) = match self.shape.batch {
                1 => ("/v1/notifications", items.concat()),
                _ => ("/v1/notifications/batch", format!(r#"{{"notifications":[{}]}}"#, items.join(","))),
            };
            let Some(reply) = self.post(&mut api, path, body.into(), numbers.len()).await? else { continue };
            let reply: Reply = serde_json::from_slice(&reply)?;
            for (number, id) in numbers
                .into_iter()
                .zip(reply.id.map(Some).into_iter().chain(reply.items.iter().map(|item| item.id)))
            {
                id.map_or_else(|| ledger.refused(1), |id| ledger.accepted(number, id));
            }
        }
        Ok(())
    }

    /// One message a request.
    async fn publish_to_peer(&self, mut publisher: Publisher) -> Result<()> {
        let Audience { ledger, users, .. } = &self.audience;
        while let Some((request, due)) = self.next().await {
            for user in request {
                let number = ledger.open(user, due);
                publisher.publish(&users[user], body(number, self.shape.size)).await?;
                ledger.accepted(number, "");
            }
        }
        Ok(())
    }

    async fn next(&self) -> Option<(Vec<usize>, Instant)> {
        self.pace.stop.run_until_cancelled(self.next_request()).await.flatten()
    }

    /// Waits until the request is due. If it is late, its latency still counts from then.
    async fn next_request(&self) -> Option<(Vec<usize>, Instant)> {
        let (Pace { count, duration, per_second, window, .. }, batch, users) =
            (&self.pace, usize::from(self.shape.batch), self.audience.users.len());
        let (first, waiting_since) = (self.taken.fetch_add(batch, Ordering::Relaxed), Instant::now());
        while window.is_some_and(|window| self.audience.ledger.tally().lost > window) {
            self.audience
                .ledger
                .is_drained(waiting_since, self.audience.site.target.patience)
                .is_none()
                .then_some(())?;
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        let mut due = per_second.map_or_else(Instant::now, |rate| {
            self.started + Duration::from_secs_f64(first as f64 / f64::from(rate))
        });
        if duration.is_some_and(|duration| due.max(Instant::now()) >= self.started + duration)
            || count.is_some_and(|count| first >= count)
        {
            return None;
        }
        if due > Instant::now() {
            tokio::time::sleep_until(due.into()).await;
            // The timer's own millisecond of lateness is not the server's.
            due = Instant::now().min(due + Duration::from_millis(2));
        }
        let numbers = first..count.unwrap_or(usize::MAX).min(first + batch);
        Some((
            numbers
                .map(|number| if count.is_some() { number % users } else { fastrand::usize(..users) })
                .collect(),
            due,
        ))
    }

    fn notification(&self, user: usize, number: usize) -> String {
        let Audience { users, routes, .. } = &self.audience;
        let (to, route) = (&users[user], &routes[number % routes.len()]);
        let body = body(number, if self.shape.templated { 0 } else { self.shape.size });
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
    async fn post(&self, api: &mut Api, path: &str, body: Bytes, count: usize) -> Result<Option<Bytes>> {
        let started = Instant::now();
        loop {
            match api.call(Method::POST, path, body.clone()).await {
                Ok((status, reply)) if status.is_success() => return Ok(Some(reply)),
                Ok((StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE, _)) => {
                    self.audience.ledger.refused(count)
                }
                Ok((StatusCode::BAD_GATEWAY | StatusCode::GATEWAY_TIMEOUT, _)) | Err(_) => {}
                Ok((status, reply)) => bail!("a publish got {status}: {}", String::from_utf8_lossy(&reply)),
            }
            if self.shape.retry || self.pace.per_second.is_none() {
                tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
            }
            if !self.shape.retry || started.elapsed() > self.audience.site.target.patience {
                return Ok(None);
            }
        }
    }
}
