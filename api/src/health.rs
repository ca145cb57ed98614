//! Probes for load balancers and supervisors.

use axum::Router;
use axum::extract::State;
use axum::routing::get;
use tokio::sync::watch;

use crate::{Problem, Reply};

/// Whether the node can do its roles' work, and if not, why.
pub type Readiness = watch::Receiver<Result<(), &'static str>>;

pub(crate) fn router(readiness: Readiness) -> Router {
    Router::new().route("/healthz", get("ok\n")).route("/readyz", get(ready)).with_state(readiness)
}

async fn ready(State(readiness): State<Readiness>) -> Reply<&'static str> {
    readiness.borrow().map(|()| "ready\n").map_err(Problem::unavailable)
}
