//! Who is calling: a service with an app key, or a device with its token.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use dashmap::DashMap;
use noroshi_core::credential::{Scope, Secret};
use noroshi_core::device::Bearer;
use noroshi_core::id::AppId;
use noroshi_core::input;
use noroshi_core::peer::Peer;
use noroshi_store::Grant;

use crate::console::Visit;
use crate::{Api, Problem, Reply, sign_ins};

/// How long a key that was revoked elsewhere can still work here.
const KEY_TTL: Duration = Duration::from_secs(1);
const MAX_CACHED_KEYS: usize = 10_000;

macro_rules! scoped {
    ($($name:ident: $scope:expr,)+) => {$(
        /// The calling app, if its key has the scope.
        pub(crate) struct $name(pub(crate) AppId);

        impl FromRequestParts<Api> for $name {
            type Rejection = Problem;

            async fn from_request_parts(parts: &mut Parts, api: &Api) -> Reply<Self> {
                let grant = calling_key(parts, api, $scope).await?;
                api.limiter.charge(&api.store, &grant, 1).await.map(|()| Self(grant.app))
            }
        }
    )+};
}

scoped! {
    CanPublish: Scope::Publish,
    CanRead: Scope::Read,
    CanAdminister: Scope::Admin,
}

/// A key that may publish, and has not been charged for this call yet.
pub(crate) struct Uncharged(pub(crate) Arc<Grant>);

impl FromRequestParts<Api> for Uncharged {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Reply<Self> {
        calling_key(parts, api, Scope::Publish).await.map(Self)
    }
}

pub(crate) async fn calling_key(parts: &Parts, api: &Api, needed: Scope) -> Reply<Arc<Grant>> {
    let grant = match parts.extensions.get::<Visit>() {
        Some(visit) => visit.grant(needed)?,
        None => {
            let pair =
                parts.headers.get(header::AUTHORIZATION).and_then(|value| key_in(value.to_str().ok()?));
            key_of_request(parts, api, pair).await?
        }
    };
    permit(api, grant, needed).await
}

/// The key and its secret in one word.
pub(crate) fn token(key: &str, secret: &Secret) -> Secret {
    format!("{key}.{}", secret.expose()).into()
}

/// As a client sent them.
pub(crate) struct KeyPair(pub(crate) String, pub(crate) Secret);

impl KeyPair {
    pub(crate) fn from_token(token: &str) -> Option<Self> {
        token.split_once('.').map(|(key, secret)| Self(key.into(), secret.to_owned().into()))
    }
}

/// Reads an `Authorization` header's value: Basic, Basic with a token as the password, or Bearer.
pub(crate) fn key_in(authorization: &str) -> Option<KeyPair> {
    let (scheme, credentials) = authorization.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("bearer") {
        return KeyPair::from_token(credentials.trim());
    }
    let pair =
        BASE64_STANDARD.decode(credentials.trim()).ok().filter(|_| scheme.eq_ignore_ascii_case("basic"))?;
    match str::from_utf8(&pair).ok()?.split_once(':')? {
        ("", token) => KeyPair::from_token(token),
        (key, secret) => Some(KeyPair(key.into(), secret.to_owned().into())),
    }
}

pub(crate) async fn key_of_request(parts: &Parts, api: &Api, pair: Option<KeyPair>) -> Reply<Arc<Grant>> {
    let pair =
        pair.ok_or_else(|| refuse("send the app's key and secret with HTTP Basic, or the key's token"))?;
    let grant = check_key(api, &pair, parts.extensions.get()).await?;
    // A browser that was once given the key would attach it to another site's form.
    if is_from_another_site(&parts.headers) {
        return Err(Problem::forbidden("app keys are not accepted from other sites' pages"));
    }
    Ok(grant)
}

pub(crate) async fn check_key(
    api: &Api,
    KeyPair(key, secret): &KeyPair,
    peer: Option<&Peer>,
) -> Reply<Arc<Grant>> {
    let grant = api.keys.get(api, key, peer).await?.filter(|grant| secret.hash().matches(&grant.secret_hash));
    grant.ok_or_else(|| refuse("the key or the secret is wrong"))
}

pub(crate) async fn permit(api: &Api, grant: Arc<Grant>, needed: Scope) -> Reply<Arc<Grant>> {
    let problem = match (grant.scope.allows(needed), &grant.settings.to) {
        (true, None) => return Ok(grant),
        (true, Some(_)) => "this key is for one recipient, and works only as a Gotify token".into(),
        (false, _) => format!("this needs a key with the {needed} scope; yours has {}", grant.scope),
    };
    api.limiter.charge(&api.store, &grant, 1).await?;
    Err(Problem::forbidden(problem))
}

pub(crate) fn is_from_another_site(headers: &HeaderMap) -> bool {
    headers.get("sec-fetch-site").is_some_and(|site| site == "cross-site" || site == "same-site")
}

pub(crate) fn refuse(detail: &str) -> Problem {
    Problem::unauthorized("Basic realm=\"noroshi\"", detail)
}

/// The device whose token came with the request.
pub(crate) struct Me(pub(crate) Bearer);

impl FromRequestParts<Api> for Me {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Reply<Self> {
        let refuse = Problem::not_signed_in;
        let token = credentials(&parts.headers, "bearer")
            .ok_or_else(|| refuse("send the device's token as a Bearer token"))?;
        let _turn = sign_ins::turn(api, parts.extensions.get()).await;
        let found = api.store.bearer(&token.to_owned().into()).await?;
        found.map(|(bearer, _)| Self(bearer)).ok_or_else(|| refuse("the token is not valid"))
    }
}

pub(crate) fn credentials<'a>(headers: &'a HeaderMap, scheme: &str) -> Option<&'a str> {
    let (given, credentials) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    given.eq_ignore_ascii_case(scheme).then_some(credentials.trim())
}

/// Keys that exist. A miss is not kept, so a new key works at once on every node.
#[derive(Default)]
pub(crate) struct KeyCache(DashMap<String, Cached>);

struct Cached {
    grant: Arc<Grant>,
    read_at: Instant,
    refreshing: bool,
}

impl KeyCache {
    pub(crate) fn forget(&self, key: &str) {
        self.0.remove(key);
    }

    async fn get(&self, api: &Api, key: &str, peer: Option<&Peer>) -> Reply<Option<Arc<Grant>>> {
        if let Some(mut cached) = self.0.get_mut(key) {
            // One request reads a busy key again before it lapses, so that the others need not.
            let age = cached.read_at.elapsed();
            if age < KEY_TTL / 2 || age < KEY_TTL && std::mem::replace(&mut cached.refreshing, true) {
                return Ok(Some(cached.grant.clone()));
            }
        }
        if input::name("key", key).is_err() {
            return Ok(None);
        }
        let _turn = if self.0.contains_key(key) { None } else { sign_ins::turn(api, peer).await };
        let read_at = Instant::now();
        let Some(grant) = api.store.grant(key.into()).await?.map(Arc::new) else {
            self.forget(key);
            return Ok(None);
        };
        if self.0.len() >= MAX_CACHED_KEYS {
            self.0.clear();
        }
        self.0.insert(key.into(), Cached { grant: grant.clone(), read_at, refreshing: false });
        Ok(Some(grant))
    }
}
