//! Someone's webhook endpoint.

use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode};
use serde_json::Value;

pub(crate) struct Endpoint {
    pub(crate) url: String,
    status: Arc<AtomicU16>,
    calls: Arc<Mutex<Vec<Call>>>,
}

#[derive(Clone)]
pub(crate) struct Call {
    pub(crate) headers: HeaderMap,
    pub(crate) body: String,
    pub(crate) answer: u16,
}

impl Endpoint {
    pub(crate) async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let this = Self {
            url: format!("http://{}/hook", listener.local_addr().unwrap()),
            status: Arc::new(204.into()),
            calls: Arc::default(),
        };
        let (status, calls) = (this.status.clone(), this.calls.clone());
        let take = async move |headers: HeaderMap, body: String| {
            let answer = status.load(Ordering::Relaxed);
            calls.lock().unwrap().push(Call { headers, body, answer });
            if answer == 0 {
                std::future::pending::<()>().await;
            }
            (StatusCode::from_u16(answer).unwrap(), [("location", "/elsewhere")])
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(take)).into_future());
        this
    }

    /// With 0, it never answers.
    pub(crate) fn answer(&self, status: u16) {
        self.status.store(status, Ordering::Relaxed);
    }

    pub(crate) fn calls(&self) -> Vec<Call> {
        self.calls.lock().unwrap().clone()
    }

    /// The entries that it answered with success.
    pub(crate) fn taken(&self) -> Vec<Value> {
        self.calls().iter().filter(|call| call.answer == 204).map(|call| call.body.parse().unwrap()).collect()
    }
}
