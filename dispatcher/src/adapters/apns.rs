//! Apple's push service, over HTTP/2 with a signed token.

mod token;

use apns_h2::{
    DefaultNotificationBuilder, ErrorBody, ErrorReason, NotificationBuilder, Priority as Urgency, PushType,
};
use futures_util::future::BoxFuture;
use noroshi_core::attempt::{Class, Extent, Outcome};
use noroshi_core::channel::Priority;
use noroshi_core::credential::Secret;
use noroshi_core::input::{Checked, Invalid};
use noroshi_core::message::Message;
use noroshi_core::push::{self, Environment, Parts, PushExtras};
use noroshi_core::time::{Moment, Span};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::{Value, json};

use self::token::Tokens;
use crate::adapter::{Adapter, Early, now, too_large};
use crate::gate::Gate;
use crate::http::{Http, JSON, Options, Reply, Style};
use crate::keys;

const MAX_PAYLOAD: usize = 4096;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Config {
    team_id: String,
    key_id: String,
    key: Secret,
    /// The app's bundle id.
    topic: String,
    environment: Option<Environment>,
    sandbox_url: Option<String>,
    sandbox_key_id: Option<String>,
    sandbox_key: Option<Secret>,
    server_error_wait: Option<Span>,
}

pub(super) struct Apns {
    topic: String,
    /// For devices that name none.
    environment: Environment,
    /// By environment.
    services: [(Http, Tokens); 2],
    server_error_wait: Span,
}

struct Push<'a> {
    token: &'a str,
    environment: Environment,
    headers: Vec<(&'static str, String)>,
    payload: String,
}

impl Apns {
    pub(super) fn new(config: Config, http: &Options) -> Checked<Self> {
        let Config { team_id, key_id, key, topic, .. } = &config;
        [("team_id", team_id), ("key_id", key_id), ("topic", topic)]
            .iter()
            .try_for_each(|(field, value)| keys::one_word(field, value))?;
        let production = Tokens::new(team_id, key_id, keys::p256("key", key)?);
        let sandbox = match (&config.sandbox_key_id, &config.sandbox_key) {
            (Some(id), Some(key)) => Tokens::new(team_id, id, keys::p256("sandbox_key", key)?),
            (None, None) => production.clone(),
            _ => return Err(Invalid::new("sandbox_key", "and sandbox_key_id go together")),
        };
        // Whoever replaces Apple's address does not want half of the pushes to go there anyway.
        let sandbox_url = config
            .sandbox_url
            .map(|url| noroshi_core::input::link("sandbox_url", &url))
            .transpose()?
            .or(http.url.clone());
        Ok(Self {
            services: [
                (Http::new(http, "https://api.push.apple.com", Style::Http2)?, production),
                (
                    Http::new(
                        &Options { url: sandbox_url, ..http.clone() },
                        "https://api.sandbox.push.apple.com",
                        Style::Http2,
                    )?,
                    sandbox,
                ),
            ],
            topic: config.topic,
            environment: config.environment.unwrap_or(Environment::Production),
            // What Apple asks for.
            server_error_wait: config.server_error_wait.unwrap_or(Span::minutes(15)),
        })
    }

    async fn push(
        &self,
        Push { token, environment, headers, payload }: Push<'_>,
        gate: &Gate,
    ) -> Early<Outcome> {
        let (http, tokens) = &self.services[environment as usize];
        let url = format!("{}/3/device/{}", http.base, utf8_percent_encode(token, NON_ALPHANUMERIC));
        let (payload, mut second_tries) = (bytes::Bytes::from(payload), 0..1);
        loop {
            let bearer = tokens.current(now());
            let head = |client: &reqwest::Client| {
                let request = client.post(&url).bearer_auth(&bearer).header("apns-topic", &self.topic);
                headers.iter().fold(request, |request, (name, value)| request.header(*name, value))
            };
            let reply = http.call(gate, (JSON, payload.clone()), head).await?;
            if reply.status.is_success() {
                return Ok(Outcome::accepted(reply.header("apns-id")));
            }
            let error: Option<ErrorBody> = serde_json::from_slice(&reply.body).ok();
            let curable = match error.as_ref().map(|error| &error.reason) {
                Some(ErrorReason::ExpiredProviderToken) => tokens.replace(&bearer, now()),
                Some(
                    ErrorReason::UnrelatedKeyIdInToken | ErrorReason::IdleTimeout | ErrorReason::Shutdown,
                ) => {
                    http.reconnect();
                    true
                }
                _ => false,
            };
            if !curable || second_tries.next().is_none() {
                return Ok(classify(&reply, error, self.server_error_wait));
            }
        }
    }
}

impl Adapter for Apns {
    fn deadline(&self) -> Span {
        Span(2 * self.services[0].0.timeout.0)
    }

    fn send<'a>(&'a self, message: &'a Message, gate: &'a Gate) -> BoxFuture<'a, Early<Outcome>> {
        Box::pin(async move {
            let silent = message.push_extras().silent;
            let relaxed = silent || message.content().priority == Priority::Low;
            let headers = vec![
                ("apns-push-type", if silent { PushType::Background } else { PushType::Alert }.to_string()),
                ("apns-priority", if relaxed { Urgency::Normal } else { Urgency::High }.to_string()),
                ("apns-expiration", (message.expires.0 / 1000).min(i32::MAX.into()).to_string()),
                ("apns-collapse-id", message.tag()),
            ];
            let environment = message.to.environment.unwrap_or(self.environment);
            let push = Push {
                token: &message.to.address,
                environment,
                headers,
                payload: payload(message).ok_or_else(too_large)?,
            };
            let outcome = self.push(push, gate).await.unwrap_or_else(|outcome| *outcome);
            // A few developers' phones must not open the breaker on everyone else.
            Ok(if environment == self.environment { outcome } else { outcome.only(Extent::Recipient) })
        })
    }

    /// Apple looks at the credentials before the device token.
    fn check(&self) -> BoxFuture<'_, Early<Outcome>> {
        Box::pin(async {
            let headers = vec![("apns-push-type", PushType::Alert.to_string())];
            let push = Push {
                token: "00",
                environment: self.environment,
                headers,
                payload: json!({"aps": {"alert": "check"}}).to_string(),
            };
            let outcome = self.push(push, &Gate::OPEN).await?;
            Ok(if outcome.class == Class::DeadAddress { Outcome::accepted(None) } else { outcome })
        })
    }
}

pub(crate) fn payload(message: &Message) -> Option<String> {
    let (content, extras) = (message.content(), message.push_extras());
    push::fit(message.notification, content, MAX_PAYLOAD, |parts| {
        let mut builder = DefaultNotificationBuilder::new();
        builder = match (extras.silent, content.priority) {
            (true, _) => builder.content_available(),
            (false, Priority::Low) => alert(builder, parts, extras).passive_interruption_level(),
            (false, Priority::Normal) => alert(builder, parts, extras),
            (false, Priority::High | Priority::Critical) => {
                alert(builder, parts, extras).time_sensitive_interruption_level()
            }
        };
        let mut aps = builder.build("", Default::default()).aps;
        aps.mutable_content = None;
        aps.thread_id = content.category.as_deref().filter(|_| !extras.silent).map(Into::into);
        let mut payload = json!({ "aps": aps });
        if let Some(own) = &extras.apns {
            json_patch::merge(&mut payload, &Value::Object(own.clone()));
        }
        payload["noroshi"] = json!(parts.context);
        payload.to_string()
    })
}

fn alert<'a>(
    builder: DefaultNotificationBuilder<'a>,
    parts: Parts<'a>,
    extras: &'a PushExtras,
) -> DefaultNotificationBuilder<'a> {
    let mut builder = builder.body(parts.body);
    if let Some(title) = parts.title {
        builder = builder.title(title);
    }
    if let Some(badge) = extras.badge {
        builder = builder.badge(badge);
    }
    if let Some(sound) = &extras.sound {
        builder = builder.sound(sound);
    }
    if let Some(key) = &extras.title_loc_key {
        builder = builder.title_loc_key(key).title_loc_args(&extras.title_loc_args);
    }
    if let Some(key) = &extras.body_loc_key {
        builder = builder.loc_key(key).loc_args(&extras.body_loc_args);
    }
    builder
}

fn classify(reply: &Reply, error: Option<ErrorBody>, server_error_wait: Span) -> Outcome {
    use ErrorReason::*;
    let detail = reply.detail(&[&reply.json()["reason"]]);
    let outcome = |class| Outcome::new(class, &detail);
    let wait = |usual| reply.retry_after().unwrap_or(usual);
    let Some(ErrorBody { reason, timestamp }) = error else { return reply.by_status(&detail) };
    match reason {
        Unregistered | ExpiredToken => {
            let since = timestamp.and_then(|millis| millis.try_into().ok()).map_or_else(now, Moment);
            Outcome { dead_since: Some(since), ..outcome(Class::DeadAddress) }
        }
        BadDeviceToken | DeviceTokenNotForTopic => outcome(Class::DeadAddress),
        BadTopic | MissingTopic | TopicDisallowed => outcome(Class::BadCredentials),
        TooManyRequests => outcome(Class::Wait).only(Extent::Recipient).after(wait(Span::seconds(10))),
        TooManyProviderTokenUpdates => outcome(Class::Wait).after(wait(Span::minutes(1))),
        IdleTimeout => outcome(Class::Retry),
        InternalServerError | ServiceUnavailable | Shutdown => {
            outcome(Class::Retry).after(wait(server_error_wait))
        }
        BadPath | MethodNotAllowed => outcome(Class::BadMessage),
        _ => reply.by_status(&detail),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_known_reason_condemns_a_token() {
        for (status, reason, class, certain) in [
            (410, "Unregistered", Class::DeadAddress, true),
            (400, "BadDeviceToken", Class::DeadAddress, false),
            (410, "SomethingNew", Class::BadMessage, false),
            (400, "TopicDisallowed", Class::BadCredentials, false),
            (403, "InvalidProviderToken", Class::BadCredentials, false),
            (413, "PayloadTooLarge", Class::BadMessage, false),
            (429, "TooManyRequests", Class::Wait, false),
            (503, "ServiceUnavailable", Class::Retry, false),
        ] {
            let reply = Reply::of(status, &json!({"reason": reason, "timestamp": 7}).to_string());
            let outcome = classify(&reply, serde_json::from_slice(&reply.body).ok(), Span::ZERO);
            assert_eq!(
                (outcome.class, outcome.dead_since),
                (class, certain.then_some(Moment(7))),
                "{reason}"
            );
        }
    }
}
