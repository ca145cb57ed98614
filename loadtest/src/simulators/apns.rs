//! Apple's push service.

use aws_lc_rs::signature::KeyPair;
use jsonwebtoken::{Algorithm, DecodingKey};
use serde_json::json;

use super::Shared;
use super::accounts::{KEY_ID, TEAM, TOPIC};
use super::exchange::{Answer, Request, Verdict, claims, random_id, require, seconds_until};
use super::http::Connection;

fn refuse(status: u16, reason: &str) -> Answer {
    Answer::new(status, json!({ "reason": reason }))
}

pub(super) fn failure(status: u16) -> Answer {
    match status {
        400 => refuse(status, "BadDeviceToken"),
        403 => refuse(status, "InvalidProviderToken"),
        410 => Answer::new(
            status,
            json!({"reason": "Unregistered", "timestamp": (jsonwebtoken::get_current_timestamp() + 1) * 1000}),
        ),
        429 => refuse(status, "TooManyRequests"),
        503 => refuse(status, "ServiceUnavailable"),
        _ => refuse(status, "InternalServerError"),
    }
}

pub(super) fn read(request: &Request, shared: &Shared, connection: &Connection) -> Verdict {
    require(request.head.version == hyper::Version::HTTP_2, || Answer::new(505, ""))?;
    require(request.head.method == "POST", || refuse(405, "MethodNotAllowed"))?;
    let token = request.head.uri.path().strip_prefix("/3/device/").ok_or_else(|| refuse(404, "BadPath"))?;
    authenticate(request.bearer(), shared, connection)?;
    let (aps, push_type, priority) =
        (&request.json()["aps"], request.header("apns-push-type"), request.header("apns-priority"));
    let expiration = request.header("apns-expiration");
    for (holds, status, reason) in [
        (request.header("apns-topic") == TOPIC, 400, "TopicDisallowed"),
        (token.len() >= 64 && token.bytes().all(|byte| byte.is_ascii_hexdigit()), 400, "BadDeviceToken"),
        (request.body.len() <= 4096, 413, "PayloadTooLarge"),
        (aps.is_object(), 400, "PayloadEmpty"),
        (push_type == "alert" || push_type == "background" && aps["alert"].is_null(), 400, "InvalidPushType"),
        (priority == "5" || matches!(priority, "" | "1" | "10") && push_type == "alert", 400, "BadPriority"),
        (expiration.is_empty() || expiration.parse::<u32>().is_ok(), 400, "BadExpirationDate"),
        (request.header("apns-collapse-id").len() <= 64, 400, "BadCollapseId"),
    ] {
        require(holds, || refuse(status, reason))?;
    }
    Ok((request.message(token), Answer::new(200, "").with("apns-id", random_id())))
}

fn authenticate(token: &str, shared: &Shared, connection: &Connection) -> Result<(), Answer> {
    let mut known = connection.token.lock();
    if known.as_ref().is_none_or(|(known, _)| known != token) {
        let key = DecodingKey::from_ec_der(shared.accounts.p256.public_key().as_ref());
        let names_key =
            jsonwebtoken::decode_header(token).is_ok_and(|header| header.kid.as_deref() == Some(KEY_ID));
        let claims = claims(token, Algorithm::ES256, &key)
            .filter(|claims| names_key && claims["iss"] == TEAM)
            .ok_or_else(|| failure(403))?;
        require(known.as_ref().is_none_or(|(_, issued)| seconds_until(issued) <= -1200), || {
            refuse(429, "TooManyProviderTokenUpdates")
        })?;
        *known = Some((token.into(), claims["iat"].clone()));
    }
    require(known.as_ref().is_some_and(|(_, issued)| seconds_until(issued) > -3600), || {
        refuse(403, "ExpiredProviderToken")
    })
}
