//! Prometheus metrics, on an address of their own or behind a token.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use metrics::{counter, gauge};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use noroshi_api::Readiness;
use noroshi_bus::Bus;
use noroshi_core::channel::Stream;
use noroshi_core::credential::{Hash, Secret};
use noroshi_gateway::Gateway;
use noroshi_store::Store;
use serde::Deserialize;

const SECONDS: [f64; 14] =
    [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0];
/// A scrape must be answered also while the database or Redis hangs.
const LOOK_WITHIN: Duration = Duration::from_secs(3);

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Settings {
    pub(crate) listen: Option<SocketAddr>,
    /// Also serves them on the main address, to whoever sends this as a Bearer token.
    pub(crate) token: Option<Secret>,
}

#[derive(Clone)]
pub(crate) struct Sources {
    pub(crate) recorder: PrometheusHandle,
    pub(crate) store: Store,
    pub(crate) bus: Bus,
    pub(crate) gateway: Option<Gateway>,
    pub(crate) readiness: Readiness,
}

/// Unless they are asked for, nothing is recorded.
pub(crate) fn record(settings: &Settings, roles: &[String]) -> Result<Option<PrometheusHandle>> {
    if settings.listen.is_none() && settings.token.is_none() {
        return Ok(None);
    }
    let recorder = PrometheusBuilder::new().set_buckets(&SECONDS)?.install_recorder()?;
    roles.iter().for_each(|role| gauge!("noroshi_role", "role" => role.clone()).set(1));
    // From zero, or Prometheus would not see their first step.
    for name in [
        "noroshi_commit_failures_total",
        "noroshi_connections_refused_total",
        "noroshi_failed_sign_ins_total",
    ] {
        counter!(name).increment(0);
    }
    // Samples pile up until they are put into buckets, whether or not anyone scrapes.
    let samples = recorder.clone();
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(Duration::from_secs(5)).await;
            samples.run_upkeep();
        }
    });
    Ok(Some(recorder))
}

impl Sources {
    pub(crate) fn router(self, token: Option<&Secret>) -> Router {
        let expected = token.map(|token| Hash::of(format!("Bearer {}", token.expose()).as_bytes()));
        let scrape = async move |headers: HeaderMap| {
            let given = Hash::of(
                headers.get(header::AUTHORIZATION).map(|value| value.as_bytes()).unwrap_or_default(),
            );
            if expected.is_some_and(|expected| !expected.matches(given.as_bytes())) {
                return (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")]).into_response();
            }
            self.measure().await;
            ([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], self.recorder.render()).into_response()
        };
        Router::new().route("/metrics", get(scrape))
    }

    async fn measure(&self) {
        gauge!("noroshi_ready").set(u8::from(self.readiness.borrow().is_ok()));
        for (transport, count) in
            ["websocket", "quic"].into_iter().zip(self.gateway.iter().flat_map(Gateway::connections))
        {
            gauge!("noroshi_connections", "transport" => transport).set(count as f64);
        }
        let (database, bus) = tokio::join!(
            tokio::time::timeout(LOOK_WITHIN, self.measure_backlog()),
            tokio::time::timeout(LOOK_WITHIN, self.measure_streams())
        );
        for (name, result) in [("database", database), ("bus", bus)] {
            gauge!("noroshi_storage_up", "storage" => name).set(u8::from(matches!(result, Ok(Ok(())))));
        }
    }

    async fn measure_backlog(&self) -> Result<()> {
        let (backlog, now) = (self.store.backlog().await?, self.store.now());
        gauge!("noroshi_paused").set(u8::from(self.store.is_paused().await?));
        for stream in Stream::all() {
            let (rows, since) = backlog.get(&stream).copied().unwrap_or((0, now));
            gauge!("noroshi_backlog_rows", &labels(stream)).set(rows as f64);
            gauge!("noroshi_backlog_oldest_seconds", &labels(stream)).set((now - since).duration());
        }
        Ok(())
    }

    async fn measure_streams(&self) -> Result<()> {
        let own = [("outlet", "gateway"), ("lane", "all")];
        for stream in Stream::all().map(Some).chain(self.gateway.iter().map(|_| None)) {
            let (depth, labels) = match stream {
                Some(stream) => (self.bus.depth(stream).await?, labels(stream)),
                None => (self.bus.gateway_depth(self.store.node()).await?, own),
            };
            gauge!("noroshi_stream_entries", &labels).set(depth.entries as f64);
            gauge!("noroshi_stream_oldest_seconds", &labels).set(depth.oldest);
        }
        Ok(())
    }
}

fn labels(Stream { outlet, lane }: Stream) -> [(&'static str, &'static str); 2] {
    [("outlet", outlet.as_str()), ("lane", lane.as_str())]
}
