//! Limits on an app's calls. The buckets are in the database; a busy node draws a few more tokens
//! than it needs, and a node that has seen a bucket empty refuses by itself, so most calls ask nobody.

use std::cell::Cell;
use std::sync::Arc;

use axum::extract::Request;
use axum::middleware::Next;
use axum::response::Response;
use dashmap::DashMap;
use noroshi_core::id::AppId;
use noroshi_core::rate_limit::{FullAt, RateLimit};
use noroshi_core::time::{Moment, Span};
use noroshi_store::{Grant, Store};
use tokio::sync::Mutex;

use crate::{Problem, Reply};

/// Tokens that a node has held for longer would add to the burst.
const RESERVE_LIFE: Span = Span::seconds(1);

tokio::task_local! {
    /// The request's tightest limit, what remains of it, and the seconds until it is full again.
    static STANDING: Cell<Option<[u32; 3]>>;
}

#[derive(Default)]
pub(crate) struct Limiter(DashMap<(AppId, String), Arc<Mutex<Share>>>);

/// This node's view of one bucket.
#[derive(Default)]
struct Share {
    limit: Option<RateLimit>,
    /// As last seen. Other nodes can only have emptied it further.
    bucket: FullAt,
    reserve: u32,
    /// Paid for calls that another limit refused.
    refunded: u32,
    drawn_at: Option<Moment>,
}

pub(crate) async fn add_headers(request: Request, next: Next) -> Response {
    let respond = async {
        let mut response = next.run(request).await;
        for (name, value) in ["ratelimit-limit", "ratelimit-remaining", "ratelimit-reset"]
            .into_iter()
            .zip(STANDING.with(Cell::get).into_iter().flatten())
        {
            response.headers_mut().insert(name, value.into());
        }
        response
    };
    STANDING.scope(Cell::new(None), respond).await
}

impl Limiter {
    /// Takes `cost` from each of the key's limits, or from none.
    pub(crate) async fn charge(&self, store: &Store, grant: &Grant, cost: u32) -> Reply<()> {
        if let Some((_, limit)) = grant.limits.iter().find(|(_, limit)| cost > limit.burst) {
            let problem = format!(
                "has {cost} entries, and the rate limit allows {} at once; split the batch",
                limit.burst
            );
            return Err(noroshi_core::input::Invalid::new("notifications", problem).into());
        }
        let mut paid: Vec<Arc<Mutex<Share>>> = Vec::new();
        for (key, limit) in &grant.limits {
            let share = self.0.entry((grant.app, key.clone())).or_default().clone();
            if let Err(problem) =
                Box::pin(async { share.lock().await.take(store, grant.app, key, *limit, cost).await }).await
            {
                for share in paid {
                    share.lock().await.refunded += cost;
                }
                return Err(problem);
            }
            paid.push(share);
        }
        Ok(())
    }
}

impl Share {
    async fn take(&mut self, store: &Store, app: AppId, key: &str, limit: RateLimit, cost: u32) -> Reply<()> {
        if self.limit != Some(limit) {
            *self = Self { limit: Some(limit), ..Self::default() };
        }
        let busy = self.drawn_at.is_some_and(|at| store.now() - at < RESERVE_LIFE);
        self.reserve = self.reserve * u32::from(busy) + std::mem::take(&mut self.refunded);
        let lacking = cost.saturating_sub(self.reserve);
        if lacking > 0 && limit.available(self.bucket, store.now()) >= lacking {
            let (drawn, bucket) = store
                .draw_tokens(app, key.into(), limit, lacking, lacking + limit.reserve() * u32::from(busy))
                .await?;
            (self.reserve, self.bucket, self.drawn_at) = (self.reserve + drawn, bucket, Some(store.now()));
        }
        let (left, now) = (self.reserve.checked_sub(cost), store.now());
        self.reserve = left.unwrap_or(self.reserve);
        let standing = [
            limit.burst,
            (limit.available(self.bucket, now) + self.reserve).min(limit.burst),
            limit.seconds_until(limit.burst, self.bucket, now),
        ];
        // The SMTP relay has no headers to fill.
        let _ = STANDING.try_with(|tightest| {
            tightest.set(
                tightest.get().filter(|other| left.is_some() && other[1] < standing[1]).or(Some(standing)),
            )
        });
        left.map(drop).ok_or_else(|| {
            let (RateLimit { count, per, .. }, whose) = (limit, if key.is_empty() { "app" } else { "key" });
            Problem::rate_limited(
                format!("this {whose} may make {count} calls in {per}"),
                limit.seconds_until(cost, self.bucket, now),
            )
        })
    }
}
