//! A request from an operator's browser.
//!
//! The cookie alone opens nothing. Each request also has a header with a value that only our own
//! pages can read, and another site cannot set a header at all.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, header};
use axum::middleware::Next;
use axum::response::Response;
use noroshi_core::credential::{Hash, Scope, Secret};
use noroshi_core::id::AppId;
use noroshi_core::input::Invalid;
use noroshi_core::operator::Operator;
use noroshi_store::Grant;

use super::audit;
use crate::auth::is_from_another_site;
use crate::{Api, Problem, Reply};

pub(super) const COOKIE: &str = "noroshi_session";
const CSRF_HEADER: &str = "x-noroshi-csrf";
const APP_HEADER: &str = "x-noroshi-app";

#[derive(Clone)]
pub(crate) struct Visit {
    pub(super) operator: Operator,
    pub(super) token: Secret,
    /// The one that they are looking at, with its name.
    pub(super) app: Option<(AppId, String)>,
}

/// A visit by an admin.
pub(super) struct Admin(pub(super) Visit);

pub(crate) fn is_from_console(request: &Request) -> bool {
    request.headers().contains_key(CSRF_HEADER)
}

/// Finds out who it is, and records what they ask for.
pub(crate) async fn attend(api: &Api, mut request: Request, next: Next) -> Reply<Response> {
    let headers = request.headers();
    require_own_page(headers)?;
    let (operator, token) = signed_in(api, headers).await?;
    // Another tab has signed in anew, or this is forged.
    if !Hash::of(csrf(&token).as_bytes()).matches(Hash::of(headers[CSRF_HEADER].as_bytes()).as_bytes()) {
        return Err(signed_out());
    }
    let mut visit = Visit { operator, token, app: None };
    if let Some(id) = headers.get(APP_HEADER) {
        let id = id.to_str().ok().and_then(|id| id.parse().ok()).ok_or_else(|| Problem::not_found("app"))?;
        visit.app = Some((AppId(id), crate::app::name_of(api, AppId(id)).await?));
    }
    let entry = audit::entry_for(api, &visit, &request);
    request.extensions_mut().insert(visit);
    let mut response = audit::around(api, entry, next.run(request)).await?;
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    Ok(response)
}

pub(super) fn require_own_page(headers: &HeaderMap) -> Reply<()> {
    let is_ours = headers.contains_key(CSRF_HEADER) && !is_from_another_site(headers);
    is_ours.then_some(()).ok_or_else(|| Problem::forbidden("only the console's own pages may call this"))
}

pub(super) async fn signed_in(api: &Api, headers: &HeaderMap) -> Reply<(Operator, Secret)> {
    // Other programs on this host may have set cookies that are not ASCII.
    let mut cookies =
        headers.get_all(header::COOKIE).iter().flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
    let token = cookies
        .find_map(|cookie| str::from_utf8(cookie).ok()?.trim().strip_prefix(COOKIE)?.strip_prefix('='));
    let token = Secret::from(token.ok_or_else(signed_out)?.to_owned());
    Ok((api.store.session(&token).await?.ok_or_else(signed_out)?, token))
}

pub(super) fn csrf(token: &Secret) -> String {
    Hash::of(format!("csrf {}", token.expose()).as_bytes()).to_hex()
}

/// With a Basic challenge, the browser would ask for a password itself.
pub(super) fn refuse(detail: &str) -> Problem {
    Problem::unauthorized("Cookie realm=\"noroshi\"", detail)
}

fn signed_out() -> Problem {
    refuse("sign in to the console")
}

impl Visit {
    /// What a key for the chosen app would allow. Operators are outside its rate limit.
    pub(crate) fn grant(&self, needed: Scope) -> Reply<Arc<Grant>> {
        self.require(needed)?;
        let &(app, _) = self.app.as_ref().ok_or_else(|| Invalid::new(APP_HEADER, "is required"))?;
        let (secret_hash, settings, limits) = Default::default();
        Ok(Arc::new(Grant { app, scope: self.operator.role.scope(), secret_hash, settings, limits }))
    }

    fn require(&self, needed: Scope) -> Reply<()> {
        self.operator
            .role
            .scope()
            .allows(needed)
            .then_some(())
            .ok_or_else(|| Problem::forbidden("this needs the admin role"))
    }
}

impl<S: Sync> FromRequestParts<S> for Visit {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Reply<Self> {
        parts.extensions.remove().ok_or_else(signed_out)
    }
}

impl<S: Sync> FromRequestParts<S> for Admin {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Reply<Self> {
        let visit = Visit::from_request_parts(parts, state).await?;
        visit.require(Scope::Admin).map(|()| Self(visit))
    }
}
