//! The calling app, and which providers serve it.

use axum::Json;
use axum::extract::State;
use noroshi_core::account::WebPushAccount;
use noroshi_core::device::Platform;
use noroshi_core::id::AppId;
use serde::Serialize;
use utoipa::ToSchema;

use crate::auth::CanRead;
use crate::{Api, Problem, Reply};

#[derive(Serialize, ToSchema)]
pub(crate) struct App {
    name: String,
    /// The `applicationServerKey` that browsers subscribe with, if Web Push is set up.
    web_push_key: Option<String>,
}

/// Get the calling app
#[utoipa::path(get, path = "/v1/app", tag = "keys", responses((status = 200, description = "The app", body = App)))]
pub(crate) async fn get_app(State(api): State<Api>, CanRead(app): CanRead) -> Reply<Json<App>> {
    let name = name_of(&api, app).await?;
    Ok(Json(App { web_push_key: web_push(&api, &name).map(|account| account.public_key.clone()), name }))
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
