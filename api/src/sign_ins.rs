//! The limit on failed sign-ins. Right credentials are never refused, since one address may be a
//! whole office. An address past the limit waits its turn at the database, and gets its refusals late.

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use noroshi_core::peer::{FAILURE_WINDOW, Failures, Peer, REFUSAL_DELAY};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::{Api, Problem, console};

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

/// What surrounds every call that takes credentials. It is one layer, since each has a cost.
pub(crate) async fn guard(State(api): State<Api>, request: Request, next: Next) -> Response {
    let peer = request.extensions().get::<Peer>().copied();
    let response = match console::is_from_console(&request) {
        true => Box::pin(console::attend(&api, request, next)).await.into_response(),
        false => crate::rate_limit::add_headers(request, next).await,
    };
    match peer.filter(|_| response.status() == StatusCode::UNAUTHORIZED) {
        Some(peer) if count_failure(&api, peer).await => {
            too_many("these credentials are wrong, like too many others from your address").into_response()
        }
        _ => response,
    }
}

/// True, after a delay, if the address has failed too often.
pub(crate) async fn count_failure(api: &Api, peer: Peer) -> bool {
    metrics::counter!("noroshi_failed_sign_ins_total").increment(1);
    let too_often = api.sign_ins.failures.add(peer, api.store.now());
    if too_often {
        tokio::time::sleep(REFUSAL_DELAY).await;
    }
    too_often
}

pub(crate) fn too_many(detail: &str) -> Problem {
    Problem::try_later(
        StatusCode::TOO_MANY_REQUESTS,
        "too_many_failures",
        detail,
        (FAILURE_WINDOW.0 / 1000) as u32,
    )
}
