//! People who opt out while mail to them is queued or scheduled.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use hyper::Method;
use parking_lot::Mutex;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::audience::Audience;
use crate::simulators::Received;

/// The promise is a second. The rest is for the way to the simulator on a busy machine.
const ALLOWED: Duration = Duration::from_millis(1500);

/// By address: when its opt-out was answered, and when its last mail came.
#[derive(Default)]
pub(super) struct Quitters(Arc<Mutex<HashMap<String, [Option<Instant>; 2]>>>);

impl Quitters {
    /// Says whether a message was for one of them.
    pub(super) fn watcher(&self) -> impl Fn(&Received) -> bool + Send + use<> {
        let all = self.0.clone();
        move |message| {
            all.lock()
                .get_mut(&message.to)
                .map(|[_, last]| *last = Some(message.arrived).max(*last))
                .is_some()
        }
    }

    pub(super) async fn run(
        &self,
        audience: &Audience,
        stop: &CancellationToken,
        only_pretend: bool,
    ) -> Result<()> {
        let (mut api, patience) = (audience.api.clone(), audience.site.target.patience);
        for user in (0..).map(|number| format!("quitter{number}")).take_while(|_| !stop.is_cancelled()) {
            let email = format!("{user}@example.com");
            self.0.lock().insert(email.clone(), [None; 2]);
            let mails = [0, 2, 4].map(|seconds| {
                let send_at = humantime::format_rfc3339_millis(SystemTime::now() + Duration::from_secs(seconds)).to_string();
                json!({"to": {"id": user, "email": email}, "body": "x", "channels": ["email"], "send_at": send_at, "idempotency_key": format!("{user}-{seconds}")})
            });
            api.insist(Method::POST, "/v1/notifications/batch", json!({ "notifications": mails }), patience)
                .await?;
            api.insist(
                Method::PATCH,
                &format!("/v1/users/{user}/preferences"),
                json!({"channels": {"email": only_pretend}}),
                patience,
            )
            .await?;
            self.0.lock().entry(email).or_default()[0] = Some(Instant::now());
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Ok(())
    }

    /// How many opted out, and how many of them got mail too late.
    pub(super) fn verdict(&self) -> (usize, usize) {
        let all = self.0.lock();
        (
            all.len(),
            all.values()
                .filter(|[opted_out, last]| opted_out.is_some_and(|at| *last > Some(at + ALLOWED)))
                .count(),
        )
    }
}
