//! A browser's push service, and the browser that decrypts what it brings.

use aws_lc_rs::aead::{AES_128_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use aws_lc_rs::agreement::{ECDH_P256, PrivateKey, UnparsedPublicKey, agree};
use aws_lc_rs::hmac::{HMAC_SHA256, Key, sign};
use aws_lc_rs::signature::KeyPair;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use jsonwebtoken::{Algorithm, DecodingKey};
use serde_json::{Value, json};

use super::exchange::{Answer, Request, Verdict, claims, random_id, require, seconds_until};
use super::http::Connection;
use super::{Received, Shared};

/// All simulated browsers have the same keys.
const PRIVATE_KEY: [u8; 32] = [7; 32];
const AUTH_SECRET: [u8; 16] = [9; 16];

static BROWSER: std::sync::LazyLock<(PrivateKey, Vec<u8>)> = std::sync::LazyLock::new(|| {
    let private = PrivateKey::from_private_key(&ECDH_P256, &PRIVATE_KEY)
        .expect("the number is below the curve's order");
    let public = private.compute_public_key().expect("a valid key has a point").as_ref().into();
    (private, public)
});

pub(super) fn subscription(shared: &Shared, name: &str) -> Value {
    let keys = json!({"p256dh": BASE64_URL_SAFE_NO_PAD.encode(&BROWSER.1), "auth": BASE64_URL_SAFE_NO_PAD.encode(AUTH_SECRET)});
    json!({"endpoint": format!("{}/push/{name}", shared.url), "expirationTime": null, "keys": keys})
}

pub(super) fn read(request: &Request, shared: &Shared, connection: &Connection) -> Verdict {
    let (authorization, mut known) = (request.header("authorization"), connection.token.lock());
    if known.as_ref().is_none_or(|(known, _)| known != authorization) {
        *known = expiry(authorization, shared).map(|expires| (authorization.into(), expires));
    }
    require(
        known.as_ref().is_some_and(|(_, expires)| (1..=86_400).contains(&seconds_until(expires))),
        || Answer::new(403, "bad VAPID token"),
    )?;
    let topic = request.header("topic");
    for (holds, status, problem) in [
        (request.header("ttl").parse::<u32>().is_ok(), 400, "TTL is required"),
        (request.header("content-encoding") == "aes128gcm", 400, "unknown encoding"),
        (topic.len() <= 32 && BASE64_URL_SAFE_NO_PAD.decode(topic).is_ok(), 400, "bad Topic"),
        (request.body.len() <= 4096, 413, "too large"),
    ] {
        require(holds, || Answer::new(status, problem))?;
    }
    let body = decrypt(&request.body).ok_or_else(|| Answer::new(400, "the browser cannot decrypt it"))?;
    let message = Received { body, ..request.message(request.head.uri.path().trim_start_matches("/push/")) };
    Ok((message, Answer::new(201, "").with("location", format!("{}/message/{}", shared.url, random_id()))))
}

fn expiry(authorization: &str, shared: &Shared) -> Option<Value> {
    let public_key = shared.accounts.p256.public_key().as_ref();
    let token = authorization
        .strip_prefix("vapid t=")?
        .strip_suffix(&format!(", k={}", BASE64_URL_SAFE_NO_PAD.encode(public_key)))?;
    let claims = claims(token, Algorithm::ES256, &DecodingKey::from_ec_der(public_key))?;
    (claims["aud"] == shared.url && claims["sub"].is_string()).then(|| claims["exp"].clone())
}

fn decrypt(body: &[u8]) -> Option<Vec<u8>> {
    let (salt, sender, mut record) = (body.get(..16)?, body.get(21..86)?, body.get(86..)?.to_vec());
    // HKDF, for outputs of one block.
    let derive = |salt: &[u8], secret: &[u8], info: &[u8]| {
        sign(
            &Key::new(HMAC_SHA256, sign(&Key::new(HMAC_SHA256, salt), secret).as_ref()),
            &[info, &[1]].concat(),
        )
    };
    let shared =
        agree(&BROWSER.0, UnparsedPublicKey::new(&ECDH_P256, sender), (), |shared| Ok(shared.to_vec()))
            .ok()?;
    let material = derive(&AUTH_SECRET, &shared, &[b"WebPush: info\0", &BROWSER.1[..], sender].concat());
    let [key, nonce] = ["aes128gcm", "nonce"]
        .map(|name| derive(salt, material.as_ref(), format!("Content-Encoding: {name}\0").as_bytes()));
    let key = LessSafeKey::new(UnboundKey::new(&AES_128_GCM, &key.as_ref()[..16]).ok()?);
    let padded = key
        .open_in_place(
            Nonce::try_assume_unique_for_key(&nonce.as_ref()[..12]).ok()?,
            Aad::empty(),
            &mut record,
        )
        .ok()?;
    padded.strip_suffix(&[2]).map(Vec::from)
}
