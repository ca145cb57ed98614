//! The limit on failed sign-ins. Right credentials are never refused, since one address may be a
//! whole office. An address past the limit waits its turn at the database, and gets its refusals late.

use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use noroshi_core::peer::{FAILURE_WINDOW, Failures, Peer};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::{Api, Problem};

const REFUSAL_DELAY: Duration = Duration::from_secs(1);

pub(crate) struct SignIns {
    failures: Failures,
    slow_lane: Semaphore,
}

impl SignIns {
    pub(crate) fn new(limit: u32) -> Self {
        Self { failures: Failures::new(limit), slow_lane: Semaphore::new(1) }
    }
}

/// To hold while credentials are looked up.
pub(crate) async fn turn<'a>(api: &'a Api, peer: Option<&Peer>) -> Option<SemaphorePermit<'a>> {
    peer.filter(|&&peer| api.sign_ins.failures.are_too_many(peer, api.store.now()))?;
    api.sign_ins.slow_lane.acquire().await.ok()
}

pub(crate) async fn count_failures(State(api): State<Api>, request: Request, next: Next) -> Response {
    let peer = request.extensions().get::<Peer>().copied();
    let response = crate::rate_limit::add_headers(request, next).await;
    let Some(peer) = peer.filter(|_| response.status() == StatusCode::UNAUTHORIZED) else { return response };
    metrics::counter!("noroshi_failed_sign_ins_total").increment(1);
    if !api.sign_ins.failures.add(peer, api.store.now()) {
        return response;
    }
    tokio::time::sleep(REFUSAL_DELAY).await;
    let (detail, seconds) = (
        "these credentials are wrong, like too many others from your address",
        (FAILURE_WINDOW.0 / 1000) as u32,
    );
    Problem::try_later(StatusCode::TOO_MANY_REQUESTS, "too_many_failures", detail, seconds).into_response()
}
