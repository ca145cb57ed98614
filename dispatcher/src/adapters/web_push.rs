//! Pushes to browsers (RFC 8030), identified by a VAPID key (RFC 8292).

mod encryption;

use std::collections::HashMap;
use std::sync::Arc;

use aws_lc_rs::agreement::{ECDH_P256, PrivateKey};
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use futures_util::future::BoxFuture;
use noroshi_core::account::{Account, WebPushAccount};
use noroshi_core::attempt::{Class, Extent, Outcome};
use noroshi_core::channel::Priority;
use noroshi_core::credential::{Hash, Secret};
use noroshi_core::input::{Checked, Invalid};
use noroshi_core::message::Message;
use noroshi_core::push;
use noroshi_core::time::{Moment, Span};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;

use crate::adapter::{Adapter, Early, bad_message, now, too_large};
use crate::gate::Gate;
use crate::http::{Http, Options, Style};
use crate::keys;

const MAX_TTL: i64 = 28 * 24 * 3600;
/// A token may last a day at most, and Apple takes a new one at most hourly.
const TOKEN_LIFE: Span = Span::minutes(12 * 60);
const MAX_SERVICES: usize = 1000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Config {
    key: Secret,
    subject: String,
    #[serde(default)]
    allow_private: bool,
}

pub(super) struct WebPush {
    http: Http,
    key: EcdsaKeyPair,
    account: WebPushAccount,
    subject: String,
    /// The `Authorization` header for each push service, and when it was made.
    tokens: Mutex<HashMap<String, (Arc<str>, Moment)>>,
}

impl WebPush {
    pub(super) fn new(Config { key, subject, allow_private }: Config, options: &Options) -> Checked<Self> {
        if options.url.is_some() {
            return Err(Invalid::new("url", "cannot be set; each browser names its own endpoint"));
        }
        if !url::Url::parse(&subject).is_ok_and(|url| matches!(url.scheme(), "mailto" | "https")) {
            return Err(Invalid::new(
                "subject",
                "must be a mailto: or https: URL where push services can reach you",
            ));
        }
        let key = bare_key(key.expose()).map_or_else(|| keys::p256("key", &key), Ok)?;
        Ok(Self {
            http: Http::new(options, "", if allow_private { Style::Negotiated } else { Style::PublicOnly })?,
            account: WebPushAccount {
                public_key: BASE64_URL_SAFE_NO_PAD.encode(key.public_key()),
                allow_private,
            },
            key,
            subject,
            tokens: Mutex::default(),
        })
    }

    fn authorization(&self, origin: String) -> Arc<str> {
        let (mut tokens, now) = (self.tokens.lock(), now());
        if let Some((header, _)) =
            tokens.get(&origin).filter(|(_, made)| now - *made < Span(TOKEN_LIFE.0 / 2))
        {
            return header.clone();
        }
        if tokens.len() >= MAX_SERVICES {
            tokens.clear();
        }
        let token = keys::es256(
            &self.key,
            None,
            &json!({"aud": origin, "exp": (now + TOKEN_LIFE).0 / 1000, "sub": self.subject}),
        );
        let header: Arc<str> = format!("vapid t={token}, k={}", self.account.public_key).into();
        tokens.insert(origin, (header.clone(), now));
        header
    }

    async fn push(&self, message: &Message, gate: &Gate) -> Early<Outcome> {
        let endpoint =
            push::check_endpoint(&message.to.address, self.account.allow_private).map_err(bad_message)?;
        let (public, secret) = push::browser_keys(message.to.browser_keys.as_deref().unwrap_or_default())
            .map_err(bad_message)?;
        let sealed = encryption::seal(payload(message).ok_or_else(too_large)?.as_bytes(), &public, &secret);
        let sealed = sealed.map_err(|_| bad_message("the browser's keys cannot be used"))?;
        let (authorization, content) =
            (self.authorization(endpoint.origin().ascii_serialization()), message.content());
        let urgency = match content.priority {
            Priority::Low => "low",
            Priority::Normal => "normal",
            Priority::High | Priority::Critical => "high",
        };
        // The service sees the topic, and takes 32 characters of base64url.
        let topic = content
            .collapse_key
            .as_ref()
            .map(|key| BASE64_URL_SAFE_NO_PAD.encode(&Hash::of(key.as_bytes()).as_bytes()[..24]));
        let head = |client: &reqwest::Client| {
            let request = client
                .post(endpoint.clone())
                .header("authorization", &*authorization)
                .header("content-encoding", "aes128gcm");
            let request =
                request.header("ttl", message.seconds_left(now(), 0, MAX_TTL)).header("urgency", urgency);
            topic.iter().fold(request, |request, topic| request.header("topic", topic))
        };
        let reply = self.http.call(gate, ("application/octet-stream", sealed.into()), head).await?;
        let detail = format!("{} {}", reply.status.as_u16(), String::from_utf8_lossy(&reply.body));
        Ok(match reply.status.as_u16() {
            404 | 410 => Outcome { dead_since: Some(now()), ..Outcome::new(Class::DeadAddress, detail) },
            300..=399 => bad_message("the endpoint redirects"),
            // The browser may have subscribed with another key.
            401 | 403 => reply.by_status(&detail).only(Extent::Recipient),
            _ => reply.by_status(&detail),
        })
    }
}

impl Adapter for WebPush {
    fn deadline(&self) -> Span {
        self.http.timeout
    }

    /// Each browser maker runs its own service, so no failure speaks for the others.
    fn send<'a>(&'a self, message: &'a Message, gate: &'a Gate) -> BoxFuture<'a, Early<Outcome>> {
        Box::pin(async move {
            let outcome = self.push(message, gate).await.unwrap_or_else(|outcome| *outcome);
            Ok(if outcome.extent == Extent::Provider { outcome.only(Extent::Destination) } else { outcome })
        })
    }

    /// There is no account to ask: the key is all there is.
    fn check(&self) -> BoxFuture<'_, Early<Outcome>> {
        Box::pin(async {
            Ok(Outcome::new(Class::Accepted, format_args!("its public key is {}", self.account.public_key)))
        })
    }

    fn describe(&self, account: &mut Account) {
        account.web_push = Some(self.account.clone());
    }
}

pub(crate) fn payload(message: &Message) -> Option<String> {
    let silent = message.push_extras().silent;
    push::fit(message.notification, message.content(), encryption::MAX_PLAINTEXT, |parts| {
        let mut payload = if silent {
            json!({"silent": true})
        } else {
            json!({"title": parts.title, "body": parts.body, "tag": message.tag()})
        };
        payload["noroshi"] = json!(parts.context);
        payload.to_string()
    })
}

/// The form that Web Push libraries print: the private number in base64url.
fn bare_key(text: &str) -> Option<EcdsaKeyPair> {
    let private = BASE64_URL_SAFE_NO_PAD.decode(text.trim().trim_end_matches('=')).ok()?;
    let public = PrivateKey::from_private_key(&ECDH_P256, &private).ok()?.compute_public_key().ok()?;
    EcdsaKeyPair::from_private_key_and_public_key(&ECDSA_P256_SHA256_FIXED_SIGNING, &private, public.as_ref())
        .ok()
}
