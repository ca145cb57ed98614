//! A request and its answer, as the simulated HTTP providers see them.

use std::collections::BTreeMap;

use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use hyper::http::request::Parts;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde_json::Value;

use super::Received;
use super::accounts::{ACCOUNT, SECRET};

pub(super) type Form = BTreeMap<String, String>;

pub(super) struct Request {
    pub(super) head: Parts,
    pub(super) body: Bytes,
    pub(super) arrived: std::time::Instant,
}

pub(super) struct Answer {
    pub(super) status: u16,
    pub(super) header: Option<(&'static str, String)>,
    pub(super) body: String,
}

/// A message that passed every check, with the answer to give if it is taken. `Err` answers a
/// request that is refused or carries no message.
pub(super) type Verdict = Result<(Received, Answer), Answer>;

impl Request {
    /// Empty if it is absent.
    pub(super) fn header(&self, name: &str) -> &str {
        self.head.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    pub(super) fn bearer(&self) -> &str {
        self.header("authorization")
            .split_once(' ')
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .unwrap_or_default()
            .1
    }

    pub(super) fn has_basic_login(&self) -> bool {
        self.header("authorization").strip_prefix("Basic ")
            == Some(&BASE64_STANDARD.encode(format!("{ACCOUNT}:{SECRET}")))
    }

    pub(super) fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub(super) fn message(&self, to: &str) -> Received {
        let headers = self.head.headers.iter().filter(|(name, _)| *name != "authorization");
        let headers = headers
            .map(|(name, value)| (name.to_string(), value.to_str().unwrap_or_default().into()))
            .collect();
        Received { to: to.into(), body: self.body.to_vec(), headers, arrived: self.arrived }
    }
}

impl Answer {
    pub(super) fn new(status: u16, body: impl ToString) -> Self {
        Self { status, header: None, body: body.to_string() }
    }

    pub(super) fn with(self, name: &'static str, value: impl ToString) -> Self {
        Self { header: Some((name, value.to_string())), ..self }
    }
}

pub(super) fn require(holds: bool, otherwise: impl FnOnce() -> Answer) -> Result<(), Answer> {
    holds.then_some(()).ok_or_else(otherwise)
}

pub(super) fn form(bytes: &[u8]) -> Form {
    form_urlencoded::parse(bytes).into_owned().collect()
}

/// Empty if it is absent.
pub(super) fn field<'a>(form: &'a Form, name: &str) -> &'a str {
    form.get(name).map_or("", String::as_str)
}

pub(super) fn random_id() -> String {
    format!("{:032x}", fastrand::u128(..))
}

/// The token's claims, if the key signed it. The caller judges them.
pub(super) fn claims(token: &str, algorithm: Algorithm, key: &DecodingKey) -> Option<Value> {
    let mut validation = Validation::new(algorithm);
    (validation.validate_exp, validation.validate_aud) = (false, false);
    validation.required_spec_claims.clear();
    jsonwebtoken::decode(token, key, &validation).ok().map(|token| token.claims)
}

/// Seconds from now until a claim's time.
pub(super) fn seconds_until(claim: &Value) -> i64 {
    claim.as_i64().unwrap_or(0) - jsonwebtoken::get_current_timestamp() as i64
}

pub(super) fn post_form(
    client: &reqwest::Client,
    url: &str,
    fields: &BTreeMap<&str, String>,
) -> reqwest::RequestBuilder {
    let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
    client.post(url).header("content-type", "application/x-www-form-urlencoded").body(body)
}

/// Twilio's and Mailchimp's.
pub(super) fn form_signature(key: &str, url: &str, fields: &BTreeMap<&str, String>) -> String {
    let text: String = fields.iter().flat_map(|(name, value)| [name, &**value]).collect();
    BASE64_STANDARD.encode(hmac::sign(
        &hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key.as_bytes()),
        format!("{url}{text}").as_bytes(),
    ))
}
