//! Firebase Cloud Messaging, and Google's token endpoint.

use aws_lc_rs::signature::KeyPair;
use jsonwebtoken::{Algorithm, DecodingKey};
use serde_json::{Value, json};

use super::Shared;
use super::accounts::{PROJECT, SECRET, SERVICE_ACCOUNT};
use super::exchange::{Answer, Request, Verdict, claims, field, form, random_id, require, seconds_until};
use super::http::Connection;

const FIELDS: [&str; 8] =
    ["token", "topic", "data", "notification", "android", "apns", "webpush", "fcmOptions"];

fn refuse(status: u16, code: Option<&str>, message: &str) -> Answer {
    let details = Vec::from_iter(code.map(
        |code| json!({"@type": "type.googleapis.com/google.firebase.fcm.v1.FcmError", "errorCode": code}),
    ));
    Answer::new(status, json!({"error": {"code": status, "message": message, "details": details}}))
}

pub(super) fn failure(status: u16) -> Answer {
    let code = match status {
        400 => Some("INVALID_ARGUMENT"),
        401 | 403 => None,
        404 => Some("UNREGISTERED"),
        429 => Some("QUOTA_EXCEEDED"),
        503 => Some("UNAVAILABLE"),
        _ => Some("INTERNAL"),
    };
    refuse(status, code, "simulated")
}

pub(super) fn read(request: &Request, shared: &Shared, _: &Connection) -> Verdict {
    if request.head.uri.path() == "/token" {
        return Err(grant(request, shared));
    }
    let lapses = request.bearer().strip_prefix(SECRET).and_then(|time| time.parse::<i64>().ok());
    require(seconds_until(&lapses.into()) > 0, || failure(401))?;
    require(request.head.uri.path() == format!("/v1/projects/{PROJECT}/messages:send"), || failure(403))?;
    let body = request.json();
    let (message, acceptance) = (
        &body["message"],
        Answer::new(200, json!({"name": format!("projects/{PROJECT}/messages/{}", random_id())})),
    );
    let entries = |value: &'_ Value| value.as_object().cloned().unwrap_or_default();
    let reserved = |key: &str| {
        key == "from" || key == "message_type" || key.starts_with("google") || key.starts_with("gcm")
    };
    let ttl =
        message["android"]["ttl"].as_str().map_or(Some(0), |ttl| ttl.strip_suffix('s')?.parse::<u32>().ok());
    for (holds, problem) in [
        (
            message.as_object().is_some_and(|it| it.keys().all(|key| FIELDS.contains(&&**key))),
            "unknown field in the message",
        ),
        (message["token"].is_string() != message["topic"].is_string(), "there must be one target"),
        (
            entries(&message["data"]).iter().all(|(key, value)| value.is_string() && !reserved(key)),
            "invalid data",
        ),
        (
            message["data"].to_string().len() + message["notification"].to_string().len() <= 4096,
            "the message is too big",
        ),
        (ttl.is_some_and(|ttl| ttl <= 28 * 24 * 3600), "invalid ttl"),
    ] {
        require(holds, || refuse(400, Some("INVALID_ARGUMENT"), problem))?;
    }
    if body["validateOnly"] == true {
        Err(acceptance)
    } else {
        Ok((request.message(message["token"].as_str().unwrap_or_default()), acceptance))
    }
}

fn grant(request: &Request, shared: &Shared) -> Answer {
    let (form, key) =
        (form(&request.body), DecodingKey::from_rsa_der(shared.accounts.rsa.public_key().as_ref()));
    let good = claims(field(&form, "assertion"), Algorithm::RS256, &key).is_some_and(|claims| {
        claims["iss"] == SERVICE_ACCOUNT
            && claims["aud"] == format!("{}/token", shared.url)
            && claims["scope"] == "https://www.googleapis.com/auth/firebase.messaging"
            && (1..=3600).contains(&seconds_until(&claims["exp"]))
    });
    if !good || field(&form, "grant_type") != "urn:ietf:params:oauth:grant-type:jwt-bearer" {
        return Answer::new(
            400,
            json!({"error": "invalid_grant", "error_description": "the assertion is not valid"}),
        );
    }
    let token = format!("{SECRET}{}", jsonwebtoken::get_current_timestamp() + 3600);
    Answer::new(200, json!({"access_token": token, "expires_in": 3599, "token_type": "Bearer"}))
}
