//! All apps, which no key can see.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use noroshi_core::input::{self, Invalid};
use noroshi_store::AppEntry;
use serde::Deserialize;
use serde_json::{Value, json};

use super::visit::{Admin, Visit};
use crate::page::Page;
use crate::request::JsonBody;
use crate::{Api, Reply};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NewApp {
    name: String,
}

#[utoipa::path(get, path = "/console/api/apps")]
pub(super) async fn list_apps(State(api): State<Api>, _: Visit) -> Reply<Json<Page<AppEntry>>> {
    Ok(Json(Page { items: api.store.apps().await?, next: None }))
}

/// Create an app
#[utoipa::path(post, path = "/console/api/apps")]
pub(super) async fn create_app(
    State(api): State<Api>,
    _: Admin,
    JsonBody(NewApp { name }): JsonBody<NewApp>,
) -> Reply<(StatusCode, Json<Value>)> {
    input::name("name", &name)?;
    let new = api.store.create_app(name).await?.ok_or_else(|| Invalid::new("name", "is taken"))?;
    Ok((StatusCode::CREATED, Json(json!({"id": new.app, "key": new.key.key, "secret": new.secret}))))
}
