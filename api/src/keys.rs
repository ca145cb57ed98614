//! An app's keys.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use noroshi_core::credential::{Scope, Secret};
use noroshi_core::input;
use noroshi_core::publish::To;
use noroshi_core::time::Moment;
use noroshi_store::{AppKey, KeySettings, NewKey};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::auth::CanAdminister;
use crate::page::{Page, Paging};
use crate::request::{JsonBody, Names};
use crate::{Api, Problem, Reply};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct KeyRequest {
    scope: Scope,
    /// A label, such as the service that will use it.
    name: Option<String>,
    /// A user id or a topic. Such a key works only as a Gotify token, and sends there.
    to: Option<To>,
    /// For what it sends through SMTP, ntfy, Gotify and the alert hooks.
    category: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Key {
    key: String,
    /// Shown only when the key is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    secret: Option<Secret>,
    /// The key and the secret in one, for clients that take only a token.
    #[serde(skip_serializing_if = "Option::is_none")]
    token: Option<Secret>,
    scope: Scope,
    name: Option<String>,
    to: Option<To>,
    category: Option<String>,
    created_at: Moment,
}

impl From<AppKey> for Key {
    fn from(AppKey { key, scope, settings: KeySettings { name, to, category }, created_at }: AppKey) -> Self {
        Self { key, secret: None, token: None, scope, name, to, category, created_at }
    }
}

impl From<NewKey> for Key {
    fn from(NewKey { key, secret, .. }: NewKey) -> Self {
        Self { token: Some(crate::auth::token(&key.key, &secret)), secret: Some(secret), ..key.into() }
    }
}

/// Make a key
#[utoipa::path(post, path = "/v1/keys", tag = "keys", request_body = KeyRequest, responses((status = 201, description = "The key", body = Key)))]
pub(crate) async fn create_key(
    State(api): State<Api>,
    CanAdminister(app): CanAdminister,
    JsonBody(request): JsonBody<KeyRequest>,
) -> Reply<(StatusCode, Json<Key>)> {
    let KeyRequest { scope, name, to, category } = request;
    name.iter().try_for_each(|name| input::name("name", name))?;
    category.iter().try_for_each(|name| input::name("category", name))?;
    match &to {
        None => {}
        Some(To::Id(name) | To::Topic { topic: name }) if scope == Scope::Publish => input::name("to", name)?,
        Some(_) => {
            return Err(
                input::Invalid::new("to", "must be a user id or a topic, with the publish scope").into()
            );
        }
    }
    let new = api.store.create_key(app, scope, KeySettings { name, to, category }).await?;
    Ok((StatusCode::CREATED, Json(new.into())))
}

/// Get an admin key for a sandbox: a separate app, whose messages are captured and never sent
#[utoipa::path(
    post, path = "/v1/app/sandboxes/{label}", tag = "keys", params(("label" = String, Path)),
    responses((status = 201, description = "The key", body = Key)),
)]
pub(crate) async fn create_sandbox_key(
    State(api): State<Api>,
    CanAdminister(app): CanAdminister,
    Names([label]): Names<1>,
) -> Reply<(StatusCode, Json<Key>)> {
    let new = api
        .store
        .sandbox_key(app, label)
        .await?
        .ok_or_else(|| input::Invalid::new("label", "would be this app's 17th sandbox"))?;
    Ok((StatusCode::CREATED, Json(new.into())))
}

/// List the app's keys
///
/// Needs the `admin` scope.
#[utoipa::path(get, path = "/v1/keys", tag = "keys", params(Paging), responses((status = 200, description = "A page", body = Page<Key>)))]
pub(crate) async fn list_keys(
    State(api): State<Api>,
    CanAdminister(app): CanAdminister,
    paging: Paging,
) -> Reply<Json<Page<Key>>> {
    let keys = api.store.keys(app, paging.after(String::new())?, paging.to_fetch()).await?;
    Ok(Json(paging.page(keys.into_iter().map(|key| (key.key.clone(), key.into())))))
}

/// Revoke a key
///
/// It stops working on every node within a second.
#[utoipa::path(delete, path = "/v1/keys/{key}", tag = "keys", params(("key" = String, Path)), responses((status = 204, description = "Revoked")))]
pub(crate) async fn revoke_key(
    State(api): State<Api>,
    CanAdminister(app): CanAdminister,
    Names([key]): Names<1>,
) -> Reply<StatusCode> {
    let revoked = api.store.revoke_key(app, key.clone()).await?;
    api.keys.forget(&key);
    revoked.then_some(StatusCode::NO_CONTENT).ok_or_else(|| Problem::not_found("key"))
}
