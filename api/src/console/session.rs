//! Signing in, by a password or a one-time link, and out.

use std::sync::Arc;

use axum::extract::State;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use noroshi_core::credential::Secret;
use noroshi_core::input::Invalid;
use noroshi_core::operator::{self, AuditEntry, Operator, SESSION_LIFE};
use noroshi_core::peer::{Failures, Peer};
use noroshi_core::time::Span;
use noroshi_store::Joining;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::audit;
use super::visit::{self, COOKIE, Visit, refuse, require_own_page};
use crate::login::WayIn;
use crate::request::JsonBody;
use crate::{Api, Problem, Reply, sign_ins};

/// From one address in a minute. People choose passwords, so unlike keys they could be guessed.
const WRONG_PASSWORDS: u32 = 20;

pub(crate) struct Passwords {
    wrong: Failures,
    /// A hash takes 19 MB and a core.
    hashing: Arc<Semaphore>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SignIn {
    name: String,
    password: Secret,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Link {
    code: Secret,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Join {
    code: Secret,
    name: Option<String>,
    password: Secret,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NewPassword {
    current: Secret,
    new: Secret,
}

impl Default for Passwords {
    fn default() -> Self {
        Self { wrong: Failures::new(WRONG_PASSWORDS), hashing: Arc::new(Semaphore::new(1)) }
    }
}

pub(crate) fn entrances() -> Router<Api> {
    Router::new()
        .route("/console/api/session", get(get_session).post(sign_in))
        .route("/console/api/link", post(read_link))
        .route("/console/api/join", post(join))
}

async fn get_session(State(api): State<Api>, headers: HeaderMap) -> Reply<Response> {
    let (operator, token) = visit::signed_in(&api, &headers).await?;
    describe(&api, &operator, &token).await
}

async fn sign_in(
    State(api): State<Api>,
    Extension(peer): Extension<Peer>,
    parts: Parts,
    JsonBody(SignIn { name, password }): JsonBody<SignIn>,
) -> Reply<Response> {
    require_own_page(&parts.headers)?;
    let name = operator::name(&name)?;
    let hash = api.store.password_hash(name.clone()).await?;
    // A name that is nobody's may be a password in the wrong field, and stays out of the log.
    let entry = hash
        .as_ref()
        .map(|_| audit::entry(&api, &name, "Sign in", "POST /console/api/session", &parts.extensions));
    let matched = guess(&api, peer, password, hash).await?;
    let session = match matched {
        Some(hash) => api.store.start_session(name, hash).await?,
        None => None,
    };
    if let Some(entry) = entry {
        api.store
            .add_to_audit(AuditEntry { status: Some(if session.is_some() { 200 } else { 401 }), ..entry })
            .await?;
    }
    let Some((operator, token)) = session else {
        sign_ins::count_failure(&api, peer).await;
        return Err(refuse("the name or the password is wrong"));
    };
    welcome(&api, &operator, &token).await
}

async fn read_link(
    State(api): State<Api>,
    headers: HeaderMap,
    JsonBody(Link { code }): JsonBody<Link>,
) -> Reply<Json<Value>> {
    require_own_page(&headers)?;
    Ok(Json(json!({"name": api.store.invited(&code).await?.ok_or_else(dead_link)?})))
}

async fn join(
    State(api): State<Api>,
    parts: Parts,
    JsonBody(Join { code, name, password }): JsonBody<Join>,
) -> Reply<Response> {
    require_own_page(&parts.headers)?;
    let invited = api.store.invited(&code).await?.ok_or_else(dead_link)?;
    let name = operator::name(&invited.or(name).unwrap_or_default())?;
    let password_hash = hash_in_turn(&api, move || operator::hash_password("password", &password)).await??;
    let (operator, token) =
        api.store.join(Joining { code, name, password_hash }).await?.ok_or_else(dead_link)?;
    let entry = audit::entry(
        &api,
        &operator.name,
        "Set a password by a one-time link",
        "POST /console/api/join",
        &parts.extensions,
    );
    api.store.add_to_audit(AuditEntry { status: Some(200), ..entry }).await?;
    welcome(&api, &operator, &token).await
}

/// Sign out
#[utoipa::path(delete, path = "/console/api/session")]
pub(super) async fn sign_out(State(api): State<Api>, visit: Visit) -> Reply<Response> {
    api.store.end_session(&visit.token).await?;
    Ok((StatusCode::NO_CONTENT, cookie(&api, "", Span::ZERO)).into_response())
}

/// Change their own password
#[utoipa::path(put, path = "/console/api/password")]
pub(super) async fn change_password(
    State(api): State<Api>,
    Extension(peer): Extension<Peer>,
    Visit { operator, token, .. }: Visit,
    JsonBody(NewPassword { current, new }): JsonBody<NewPassword>,
) -> Reply<StatusCode> {
    let old = api.store.password_hash(operator.name.clone()).await?;
    guess(&api, peer, current, old).await?.ok_or_else(|| Invalid::new("current", "is not your password"))?;
    let new = hash_in_turn(&api, move || operator::hash_password("new", &new)).await??;
    api.store.set_password(operator.name, new, &token).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Gives the hash back if the password is right. The limit is looked at in turn, so guesses sent at once do not pass it.
async fn guess(api: &Api, peer: Peer, password: Secret, hash: Option<String>) -> Reply<Option<String>> {
    let shared = api.clone();
    let check = move || {
        let (wrong, now) = (&shared.passwords.wrong, shared.store.now());
        if wrong.are_too_many(peer, now) {
            return Err(sign_ins::too_many("too many wrong passwords came from your address; wait a minute"));
        }
        let is_right = operator::is_password(&password, hash.as_deref());
        if !is_right {
            wrong.add(peer, now);
        }
        Ok(hash.filter(|_| is_right))
    };
    hash_in_turn(api, check).await?
}

async fn hash_in_turn<T: Send + 'static>(api: &Api, work: impl FnOnce() -> T + Send + 'static) -> Reply<T> {
    let turn = api.passwords.hashing.clone().acquire_owned().await;
    // The turn goes with the work, which runs on if the client hangs up.
    let hashed = tokio::task::spawn_blocking(move || (work(), turn).0).await;
    hashed.map_err(|_| Problem::unavailable("the server is stopping"))
}

async fn welcome(api: &Api, operator: &Operator, token: &Secret) -> Reply<Response> {
    let session = describe(api, operator, token).await?;
    Ok((cookie(api, token.expose(), SESSION_LIFE), session).into_response())
}

async fn describe(api: &Api, operator: &Operator, token: &Secret) -> Reply<Response> {
    let settings = &api.settings;
    let providers: Vec<_> =
        settings.accounts.iter().map(|it| json!({"name": it.name, "channel": it.channel})).collect();
    let session = json!({
        "name": operator.name, "role": operator.role, "csrf": visit::csrf(token),
        "version": env!("CARGO_PKG_VERSION"), "public_url": settings.public_url, "sandbox": settings.sandbox,
        "gateways": WayIn::find(api).await?.gateways, "providers": providers,
    });
    Ok(([(header::CACHE_CONTROL, "no-store")], Json(session)).into_response())
}

fn cookie(api: &Api, value: &str, life: Span) -> [(header::HeaderName, String); 1] {
    // Other programs behind the same proxy must not get it.
    let prefix = api
        .settings
        .public_url
        .splitn(4, '/')
        .nth(3)
        .unwrap_or_default()
        .split(';')
        .next()
        .unwrap_or_default();
    let secure = if api.settings.public_url.starts_with("https:") { "; Secure" } else { "" };
    [(
        header::SET_COOKIE,
        format!(
            "{COOKIE}={value}; Path=/{prefix}; Max-Age={}; HttpOnly; SameSite=Strict{secure}",
            life.0 / 1000
        ),
    )]
}

fn dead_link() -> Problem {
    refuse("this link was used already, has expired or is not complete")
}
