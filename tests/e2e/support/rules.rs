//! Setting up what is sent and when, and checking the stats against the log.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{Api, Setup, eventually};

const COUNTS: [&str; 7] = ["sent", "delivered", "failed", "skipped", "canceled", "expired", "captured"];
const MOMENTS: [&str; 3] = ["opened", "clicked", "unsubscribed"];

pub(crate) fn in_seconds(seconds: i64) -> String {
    (Timestamp::now() + SignedDuration::from_secs(seconds)).to_string()
}

impl Setup {
    pub(crate) async fn close_digests(&self) {
        self.sql("UPDATE digests SET due_at = 1", "UPDATE digests SET due_at = 1").await;
    }
}

impl Api {
    pub(crate) async fn put(&self, path: &str, body: Value) -> Value {
        self.send("PUT", path, body).await.expect(200)
    }

    pub(crate) async fn subscribe(&self, topic: &str, users: &[&str]) {
        for user in users {
            super::Reply::to(self.request("PUT", &format!("/v1/topics/{topic}/members/{user}")))
                .await
                .expect(204);
        }
    }

    /// Quiet hours that began an hour ago, and end in that many seconds.
    pub(crate) async fn keep_quiet_in_tokyo(&self, user: &str, seconds: i64) {
        self.send("PATCH", &format!("/v1/users/{user}"), json!({"timezone": "Asia/Tokyo"})).await.expect(200);
        let now = Timestamp::now().in_tz("Asia/Tokyo").unwrap();
        let [start, end] =
            [-3600, seconds].map(|it| (&now + SignedDuration::from_secs(it)).strftime("%T").to_string());
        let hours = json!({"quiet_hours": {"start": start, "end": end}});
        self.send("PATCH", &format!("/v1/users/{user}/preferences"), hours).await.expect(200);
    }

    /// Counts the deliveries one by one, at a moment when nothing moves. Returns the stats' totals.
    pub(crate) async fn assert_stats_match_the_log(&self) -> Value {
        let stats = async || self.get("/v1/stats?group_by=channel").await.expect(200);
        let (mut stats, log) = eventually("a calm moment", async || {
            let (before, log) = (stats().await, self.list("/v1/deliveries", 1000).await);
            let moving = log.iter().any(|it| it["status"] == "queued" && it["channel"] != "desktop");
            (!moving && before == stats().await).then_some((before, log))
        })
        .await;
        let (mut logged, mut summed) = (BTreeMap::new(), BTreeMap::new());
        for it in &log {
            let status = COUNTS
                .into_iter()
                .filter(|&name| it["status"] == name || name == "sent" && it["status"] == "delivered");
            let moments = MOMENTS.into_iter().filter(|name| it[format!("{name}_at")].is_string());
            for name in status.chain(moments).chain(["accepted"]) {
                *logged.entry((it["channel"].to_string(), name)).or_default() += 1;
            }
        }
        for it in stats["items"].as_array().unwrap() {
            let counts = COUNTS
                .into_iter()
                .chain(MOMENTS)
                .chain(["accepted"])
                .map(|name| (name, it[name].as_i64().unwrap()));
            summed.extend(
                counts.filter(|it| it.1 != 0).map(|(name, count)| ((it["channel"].to_string(), name), count)),
            );
        }
        assert_eq!(summed, logged, "{log:#?}");
        stats["total"].take()
    }
}
