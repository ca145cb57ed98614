//! Calls to the HTTP API.

use noroshi_desktop::Trust;
use reqwest::header::HeaderMap;
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};

use super::{PATIENCE, eventually};

#[derive(Clone)]
pub(crate) struct Api {
    pub(crate) client: Client,
    pub(crate) url: String,
    pub(crate) key: String,
    pub(crate) secret: String,
}

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Value,
}

impl Reply {
    pub(crate) async fn to(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        Self {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            body: response.json().await.unwrap_or_default(),
        }
    }

    #[track_caller]
    pub(crate) fn expect(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        self.body
    }

    #[track_caller]
    pub(crate) fn expect_problem(self, status: u16, code: &str) -> Value {
        assert_eq!((self.status, self.body["code"].as_str()), (status, Some(code)), "{}", self.body);
        assert_eq!(self.headers["content-type"], "application/problem+json");
        assert_eq!(self.headers.contains_key("retry-after"), matches!(status, 429 | 503));
        self.body
    }
}

/// The first of a notification's deliveries on that channel.
#[track_caller]
pub(crate) fn delivery<'a>(status: &'a Value, channel: &str) -> &'a Value {
    status["deliveries"].as_array().unwrap().iter().find(|it| it["channel"] == channel).unwrap()
}

impl Api {
    pub(super) fn new(url: String, trust: &Trust) -> Self {
        let client = Client::builder()
            .tls_backend_preconfigured(trust.client_config(None))
            .no_proxy()
            .timeout(PATIENCE);
        Self { client: client.build().unwrap(), url, key: String::new(), secret: String::new() }
    }

    /// Takes anything with a `key` and a `secret`.
    pub(crate) fn with_key(&self, key: &Value) -> Self {
        Self {
            key: key["key"].as_str().unwrap().into(),
            secret: key["secret"].as_str().unwrap().into(),
            ..self.clone()
        }
    }

    pub(crate) fn anonymous(&self, method: &str, path: &str) -> RequestBuilder {
        self.client.request(method.parse().unwrap(), format!("{}{path}", self.url))
    }

    pub(crate) fn request(&self, method: &str, path: &str) -> RequestBuilder {
        self.anonymous(method, path).basic_auth(&self.key, Some(&self.secret))
    }

    pub(crate) async fn send(&self, method: &str, path: &str, body: Value) -> Reply {
        Reply::to(self.request(method, path).json(&body)).await
    }

    pub(crate) async fn get(&self, path: &str) -> Reply {
        Reply::to(self.request("GET", path)).await
    }

    pub(crate) async fn delete(&self, path: &str) -> Reply {
        Reply::to(self.request("DELETE", path)).await
    }

    /// Every item of a list.
    pub(crate) async fn list(&self, path: &str, limit: usize) -> Vec<Value> {
        let (mut items, mut after) = (Vec::new(), Some(String::new()));
        let joiner = if path.contains('?') { '&' } else { '?' };
        while let Some(cursor) = after {
            let page = self.get(&format!("{path}{joiner}limit={limit}&after={cursor}")).await.expect(200);
            items.extend(page["items"].as_array().unwrap().iter().cloned());
            after = page["next"].as_str().map(String::from);
        }
        items
    }

    /// A user whose address is their id at example.com.
    pub(crate) async fn add_user(&self, id: &str) {
        self.send("PUT", &format!("/v1/users/{id}"), json!({ "email": format!("{id}@example.com") }))
            .await
            .expect(200);
    }

    /// Without their version.
    pub(crate) async fn preferences(&self, user: &str) -> Value {
        let mut preferences = self.get(&format!("/v1/users/{user}/preferences")).await.expect(200);
        preferences.as_object_mut().unwrap().remove("version").unwrap();
        preferences
    }

    pub(crate) async fn set_email(&self, user: &str, on: bool) {
        self.send("PATCH", &format!("/v1/users/{user}/preferences"), json!({"channels": {"email": on}}))
            .await
            .expect(200);
    }

    pub(crate) async fn publish(&self, notification: Value) -> String {
        self.send("POST", "/v1/notifications", notification).await.expect(202)["id"].as_str().unwrap().into()
    }

    pub(crate) async fn publish_all(&self, notifications: impl Iterator<Item = Value>) -> Vec<String> {
        let mut ids = Vec::new();
        for batch in notifications.collect::<Vec<_>>().chunks(500) {
            let reply = self
                .send("POST", "/v1/notifications/batch", json!({ "notifications": batch }))
                .await
                .expect(202);
            ids.extend(
                reply["items"].as_array().unwrap().iter().map(|item| item["id"].as_str().unwrap().to_owned()),
            );
        }
        ids
    }

    pub(crate) async fn cancel(&self, id: &str) {
        self.delete(&format!("/v1/notifications/{id}")).await.expect(204);
    }

    pub(crate) async fn status(&self, id: &str) -> Value {
        self.get(&format!("/v1/notifications/{id}")).await.expect(200)
    }

    pub(crate) async fn status_when(&self, id: &str, holds: impl Fn(&Value) -> bool) -> Value {
        eventually("the notification's status", async || Some(self.status(id).await).filter(&holds)).await
    }

    /// Waits for a delivery to be final, and checks how: `sent`, or `skipped opted_out`.
    pub(crate) async fn ends(&self, id: &str, channel: &str, expected: &str) -> Value {
        let is_final = |status: &Value| {
            !matches!(delivery(status, channel)["status"].as_str(), Some("scheduled" | "queued"))
        };
        let it = delivery(&self.status_when(id, is_final).await, channel).clone();
        let words: Vec<_> = [&it["status"], &it["reason"]].into_iter().filter_map(Value::as_str).collect();
        assert_eq!(words.join(" "), expected, "{it}");
        it
    }
}
