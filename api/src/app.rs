//! The calling app, and which providers serve it.

use axum::Json;
use axum::extract::State;
use noroshi_core::account::WebPushAccount;
use noroshi_core::device::Platform;
use noroshi_core::id::AppId;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::auth::{CanAdminister, CanRead};
use crate::request::JsonBody;
use crate::{Api, Problem, Reply};

#[derive(Serialize, ToSchema)]
pub(crate) struct App {
    name: String,
    /// The `applicationServerKey` that browsers subscribe with, if Web Push is set up.
    web_push_key: Option<String>,
    /// Whether users may sign a desktop in with a code sent to their email address.
    email_login: bool,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct AppChanges {
    email_login: Option<bool>,
}

/// Get the calling app
#[utoipa::path(get, path = "/v1/app", tag = "keys", responses((status = 200, description = "The app", body = App)))]
pub(crate) async fn get_app(State(api): State<Api>, CanRead(app): CanRead) -> Reply<Json<App>> {
    let name = name_of(&api, app).await?;
    Ok(Json(App {
        web_push_key: web_push(&api, &name).map(|account| account.public_key.clone()),
        email_login: api.store.app_with_email_login(name.clone()).await?.is_some(),
        name,
    }))
}

/// Change the calling app's settings
#[utoipa::path(
    patch, path = "/v1/app", tag = "keys", request_body = AppChanges,
    responses((status = 200, description = "The app", body = App)),
)]
pub(crate) async fn patch_app(
    State(api): State<Api>,
    CanAdminister(app): CanAdminister,
    JsonBody(changes): JsonBody<AppChanges>,
) -> Reply<Json<App>> {
    if let Some(on) = changes.email_login {
        api.store.set_email_login(app, on).await?;
    }
    get_app(State(api), CanRead(app)).await
}

pub(crate) async fn name_of(api: &Api, app: AppId) -> Reply<String> {
    api.store.app_name(app).await?.ok_or_else(|| Problem::not_found("app"))
}

pub(crate) fn web_push<'a>(api: &'a Api, app: &str) -> Option<&'a WebPushAccount> {
    api.settings
        .accounts
        .iter()
        .filter(|account| account.serves(app))
        .find_map(|account| account.web_push.as_ref())
}

/// Whether a device of this app may have its push endpoint on a private network.
pub(crate) async fn allows_private(api: &Api, app: AppId, platform: Platform) -> Reply<bool> {
    Ok(platform == Platform::Web
        && web_push(api, &name_of(api, app).await?).is_some_and(|account| account.allow_private))
}
