//! Webhooks, signed as the Standard Webhooks specification says.

use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;
use utoipa::ToSchema;

use crate::credential::{Secret, random};
use crate::feed::{Start, Types};
use crate::input::{Checked, Invalid};
use crate::time::{Moment, Span};

const PREFIX: &str = "whsec_";
/// How far a signed time may be from ours.
const TOLERANCE: Span = Span::minutes(5);
/// How long the secret before a rotation still signs too.
pub const ROTATION_OVERLAP: Span = Span::days(1);
/// After this many failures in a row the endpoint is taken to be down, and gets one call at a time.
pub const DOWN_AFTER: u32 = 16;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Policy {
    /// Lets apps name endpoints on private networks, and without TLS.
    pub allow_private: bool,
    pub timeout: Span,
    /// The waits between an entry's attempts.
    pub retries: Vec<Span>,
}

impl Default for Policy {
    fn default() -> Self {
        let later = [1, 5, 30, 120, 300, 600, 840, 1200, 1440].map(Span::minutes);
        Self {
            allow_private: false,
            timeout: Span::seconds(15),
            retries: [Span::seconds(5)].into_iter().chain(later).collect(),
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = WebhookSettings)]
pub struct Settings {
    pub url: String,
    #[serde(default)]
    #[schema(value_type = Vec<String>)]
    pub types: Types,
    /// Keeps its place, and sends nothing.
    #[serde(default)]
    pub paused: bool,
    /// Moves it there. A new one starts at `now`, and another stays where it is.
    #[serde(skip_serializing)]
    pub start: Option<Start>,
}

named_enum! {
    pub enum MessageStatus {
        Pending = "pending",
        Delivered = "delivered",
        Failed = "failed",
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = WebhookAttempt)]
pub struct Attempt {
    pub at: Moment,
    /// Of the answer, if one came.
    pub status: Option<u16>,
    /// The start of a refusal's body, or why there was no answer.
    pub detail: Option<String>,
    pub milliseconds: i64,
}

impl Attempt {
    pub fn succeeded(&self) -> bool {
        matches!(self.status, Some(200..300))
    }
}

impl Policy {
    /// A name is checked when it is dialled.
    pub fn check_url(&self, url: &str) -> Checked<String> {
        let hint = "; the server's `webhooks.allow_private` lets it call private and http addresses";
        let refuse = |problem: &str| {
            Invalid::new("url", format!("{problem}{}", if self.allow_private { "" } else { hint }))
        };
        let url =
            crate::push::check_endpoint(url, self.allow_private).map_err(|fault| refuse(&fault.problem))?;
        match url.domain().is_some_and(|name| !name.contains('.') || name.ends_with(".localhost"))
            && !self.allow_private
        {
            true => Err(refuse("points at a private address")),
            false => Ok(url.into()),
        }
    }

    /// `None` once an entry has had all its attempts.
    pub fn next_attempt(&self, failures: usize, asked: Span, now: Moment) -> Option<Moment> {
        self.retries.get(failures - 1).map(|&wait| now + wait.max(asked))
    }

    /// Between calls to an endpoint that is down. It never gives up, so an outage costs no entry.
    pub fn probe_wait(&self, failures_in_a_row: u32) -> Span {
        let first = self.retries.first().map_or(1000, |wait| wait.0);
        Span(first << failures_in_a_row.saturating_sub(DOWN_AFTER).min(12)).min(Span(first * 12))
    }
}

pub fn new_secret() -> Secret {
    format!("{PREFIX}{}", BASE64_STANDARD.encode(random::<32>())).into()
}

/// One part of the `webhook-signature` header.
pub fn sign(secret: &Secret, id: &str, seconds: i64, body: &[u8]) -> String {
    let key = BASE64_STANDARD.decode(secret.expose().trim_start_matches(PREFIX)).unwrap_or_default();
    let mut context = hmac::Context::with_key(&hmac::Key::new(hmac::HMAC_SHA256, &key));
    context.update(format!("{id}.{seconds}.").as_bytes());
    context.update(body);
    format!("v1,{}", BASE64_STANDARD.encode(context.sign()))
}

/// Takes the headers `webhook-id`, `webhook-timestamp` and `webhook-signature`.
pub fn verify(secret: &Secret, [id, timestamp, signatures]: [&str; 3], body: &[u8], now: Moment) -> bool {
    let seconds = timestamp
        .parse::<u32>()
        .ok()
        .map(i64::from)
        .filter(|seconds| (seconds * 1000 - now.0).abs() <= TOLERANCE.0);
    seconds.map(|seconds| sign(secret, id, seconds, body)).is_some_and(|expected| {
        signatures.split(' ').any(|given| given.as_bytes().ct_eq(expected.as_bytes()).into())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_holds_only_for_its_own_message_and_time() {
        let (secret, now) = (new_secret(), Moment(1_800_000_000_000));
        let header = format!("v1,old {}", sign(&secret, "a", 1_800_000_000, b"{}"));
        assert!(verify(&secret, ["a", "1800000000", &header], b"{}", now));
        assert!(!verify(&secret, ["b", "1800000000", &header], b"{}", now));
        assert!(!verify(&secret, ["a", "1800000000", &header], b"[]", now));
        assert!(!verify(&new_secret(), ["a", "1800000000", &header], b"{}", now));
        assert!(!verify(&secret, ["a", "1800000000", &header], b"{}", now + Span::minutes(6)));
    }

    #[test]
    fn private_addresses_need_the_setting() {
        for url in [
            "https://127.0.0.1/",
            "https://localhost/",
            "https://[::1]/",
            "https://0x7f000001/",
            "http://example.com/",
        ] {
            assert!(Policy::default().check_url(url).unwrap_err().problem.contains("allow_private"), "{url}");
            assert!(Policy { allow_private: true, ..Policy::default() }.check_url(url).is_ok());
        }
    }
}
