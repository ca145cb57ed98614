//! Firebase Cloud Messaging, over its HTTP v1 API.

mod oauth;

use futures_util::future::BoxFuture;
use noroshi_core::attempt::{Class, Extent, Outcome};
use noroshi_core::channel::Priority;
use noroshi_core::credential::Secret;
use noroshi_core::input::Checked;
use noroshi_core::message::Message;
use noroshi_core::push;
use noroshi_core::time::Span;
use noroshi_core::to_json;
use serde::Deserialize;
use serde_json::{Value, json};

use self::oauth::OAuth;
use crate::adapter::{Adapter, Early, now, too_large};
use crate::gate::Gate;
use crate::http::{Http, JSON, Options, Reply, Style};

const MAX_PAYLOAD: usize = 4096;
const MAX_TTL: i64 = 28 * 24 * 3600;
/// Google asks for this much before any retry.
const LEAST_WAIT: Span = Span::seconds(10);
const FCM_ERROR: &str = "type.googleapis.com/google.firebase.fcm.v1.FcmError";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Config {
    service_account: Secret,
    project_id: Option<String>,
}

pub(super) struct Fcm {
    http: Http,
    url: String,
    oauth: OAuth,
}

impl Fcm {
    pub(super) fn new(config: Config, options: &Options) -> Checked<Self> {
        let (oauth, own_project) = OAuth::new(&config.service_account, options)?;
        let project = config.project_id.unwrap_or(own_project);
        crate::keys::one_word("project_id", &project)?;
        let http = Http::new(options, "https://fcm.googleapis.com", Style::Multiplexed)?;
        Ok(Self { url: format!("{}/v1/projects/{project}/messages:send", http.base), http, oauth })
    }

    async fn post(&self, payload: String, gate: &Gate) -> Early<Outcome> {
        let (payload, mut refused) = (bytes::Bytes::from(payload), None);
        loop {
            let bearer = self.oauth.token(refused.as_deref()).await?;
            let reply = self
                .http
                .call(gate, (JSON, payload.clone()), |client| client.post(&self.url).bearer_auth(&bearer))
                .await?;
            let body = reply.json();
            if reply.status != 401 || !error_code(&body).is_null() || refused.replace(bearer).is_some() {
                return Ok(classify(&reply, &body));
            }
        }
    }
}

impl Adapter for Fcm {
    /// A token and a send, twice over.
    fn deadline(&self) -> Span {
        Span(4 * self.http.timeout.0)
    }

    fn send<'a>(&'a self, message: &'a Message, gate: &'a Gate) -> BoxFuture<'a, Early<Outcome>> {
        Box::pin(async move { self.post(payload(message).ok_or_else(too_large)?, gate).await })
    }

    fn check(&self) -> BoxFuture<'_, Early<Outcome>> {
        Box::pin(self.post(
            json!({"validateOnly": true, "message": {"topic": "noroshi-check"}}).to_string(),
            &Gate::OPEN,
        ))
    }
}

pub(crate) fn payload(message: &Message) -> Option<String> {
    let (content, extras) = (message.content(), message.push_extras());
    let relaxed = extras.silent || content.priority == Priority::Low;
    let arguments = |list: &Vec<String>| json!((!list.is_empty()).then_some(list));
    push::fit(message.notification, content, MAX_PAYLOAD, |parts| {
        // Merging leaves the nulls out.
        let mut it = json!({"token": message.to.address, "data": {"noroshi": to_json(&parts.context)}});
        let android = json!({
            "priority": if relaxed { "NORMAL" } else { "HIGH" },
            "ttl": format!("{}s", message.seconds_left(now(), 0, MAX_TTL)),
            "collapseKey": content.collapse_key,
            "notification": (!extras.silent).then(|| json!({
                "tag": message.tag(), "sound": extras.sound, "notificationCount": extras.badge,
                "titleLocKey": extras.title_loc_key, "titleLocArgs": arguments(&extras.title_loc_args),
                "bodyLocKey": extras.body_loc_key, "bodyLocArgs": arguments(&extras.body_loc_args),
            })),
        });
        let shown = (!extras.silent).then(|| json!({"title": parts.title, "body": parts.body}));
        json_patch::merge(&mut it, &json!({"notification": shown, "android": android}));
        if let Some(own) = &extras.fcm {
            json_patch::merge(&mut it, &Value::Object(own.clone()));
        }
        format!(r#"{{"message":{it}}}"#)
    })
}

fn error_code(body: &Value) -> &Value {
    let mut details = body["error"]["details"].as_array().into_iter().flatten();
    details.find(|detail| detail["@type"] == FCM_ERROR).map_or(&Value::Null, |detail| &detail["errorCode"])
}

fn classify(reply: &Reply, body: &Value) -> Outcome {
    if reply.status.is_success() {
        return Outcome::accepted(body["name"].as_str());
    }
    let detail = reply.detail(&[error_code(body), &body["error"]["message"]]);
    let outcome = |class| Outcome::new(class, &detail);
    let mentions = |words| detail.to_lowercase().contains(words);
    let quota_wait = reply.retry_after().unwrap_or(Span::minutes(1));
    match (error_code(body).as_str().unwrap_or_default(), reply.status.as_u16()) {
        ("UNREGISTERED", _) => Outcome { dead_since: Some(now()), ..outcome(Class::DeadAddress) },
        ("INVALID_ARGUMENT", _) if mentions("registration token") => outcome(Class::DeadAddress),
        // These come with some tokens only.
        ("SENDER_ID_MISMATCH" | "THIRD_PARTY_AUTH_ERROR" | "APNS_AUTH_ERROR", _) => {
            outcome(Class::BadCredentials).only(Extent::Recipient)
        }
        (_, 429) if mentions("device") => outcome(Class::Wait).only(Extent::Recipient).after(quota_wait),
        // One code serves for a device's quota and the project's. The breaker tells them apart.
        (_, 429) => outcome(Class::Retry).after(quota_wait),
        _ => reply.by_status(&detail).after(reply.retry_after().unwrap_or(LEAST_WAIT)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replies_are_classed_by_their_structured_code() {
        for (status, code, message, class) in [
            (404, "UNREGISTERED", "", Class::DeadAddress),
            (404, "", "Requested entity was not found", Class::BadCredentials),
            (400, "INVALID_ARGUMENT", "Message is too big", Class::BadMessage),
            (400, "INVALID_ARGUMENT", "Not a valid FCM registration token", Class::DeadAddress),
            (400, "SOMETHING_NEW", "unregistered", Class::BadMessage),
            (403, "SENDER_ID_MISMATCH", "", Class::BadCredentials),
            (429, "QUOTA_EXCEEDED", "Device message rate exceeded", Class::Wait),
            (503, "UNAVAILABLE", "", Class::Retry),
        ] {
            let body =
                json!({"error": {"message": message, "details": [{"@type": FCM_ERROR, "errorCode": code}]}});
            let outcome = classify(&Reply::of(status, ""), &body);
            assert_eq!(outcome.class, class, "{code} {message}");
            assert!(class.is_final() || class == Class::BadCredentials || outcome.wait >= LEAST_WAIT);
        }
    }
}
