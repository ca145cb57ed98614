//! What a user has turned off, for their app and for their own devices.

use axum::Json;
use axum::extract::State;
use noroshi_core::consent::{ConsentChange, Preferences, Source};
use noroshi_core::id::AppId;
use noroshi_core::link::PreferencePage;
use noroshi_store::Owner;
use serde::Serialize;
use utoipa::ToSchema;

use crate::auth::{CanAdminister, CanRead, Me};
use crate::page::{Page, Paging};
use crate::request::{JsonBody, Names};
use crate::{Api, Reply, users};

#[derive(Serialize, ToSchema)]
pub(crate) struct PreferencesLink {
    /// It works for as long as the user exists.
    url: String,
}

/// Get a user's preferences
#[utoipa::path(
    get, path = "/v1/users/{id}/preferences", tag = "preferences", params(("id" = String, Path)),
    responses((status = 200, description = "All preferences", body = Preferences)),
)]
pub(crate) async fn get_preferences(
    State(api): State<Api>,
    CanRead(app): CanRead,
    Names([id]): Names<1>,
) -> Reply<Json<Preferences>> {
    api.store.preferences(app, Owner::Id(id)).await?.map(Json).ok_or_else(users::missing)
}

/// Turn channels on or off, or set quiet hours
///
/// This also holds for messages that are already queued.
#[utoipa::path(
    patch, path = "/v1/users/{id}/preferences", tag = "preferences", params(("id" = String, Path)), request_body = Preferences,
    responses((status = 200, description = "All preferences", body = Preferences)),
)]
pub(crate) async fn patch_preferences(
    State(api): State<Api>,
    CanAdminister(app): CanAdminister,
    Names([id]): Names<1>,
    JsonBody(patch): JsonBody<Preferences>,
) -> Reply<Json<Preferences>> {
    change(&api, app, Owner::Id(id), patch, Source::Api).await
}

/// Get this user's preferences
#[utoipa::path(
    get, path = "/v1/me/preferences", tag = "me", security(("device_token" = [])),
    responses((status = 200, description = "All preferences", body = Preferences)),
)]
pub(crate) async fn get_own_preferences(State(api): State<Api>, Me(me): Me) -> Reply<Json<Preferences>> {
    api.store.preferences(me.app, Owner::Key(me.user)).await?.map(Json).ok_or_else(users::missing)
}

/// Change this user's preferences
#[utoipa::path(
    patch, path = "/v1/me/preferences", tag = "me", request_body = Preferences, security(("device_token" = [])),
    responses((status = 200, description = "All preferences", body = Preferences)),
)]
pub(crate) async fn patch_own_preferences(
    State(api): State<Api>,
    Me(me): Me,
    JsonBody(patch): JsonBody<Preferences>,
) -> Reply<Json<Preferences>> {
    change(&api, me.app, Owner::Key(me.user), patch, Source::Device).await
}

/// List the changes to a user's consent, newest first
#[utoipa::path(
    get, path = "/v1/users/{id}/preferences/history", tag = "preferences", params(("id" = String, Path), Paging),
    responses((status = 200, description = "A page", body = Page<ConsentChange>)),
)]
pub(crate) async fn list_consent_history(
    State(api): State<Api>,
    CanRead(app): CanRead,
    Names([id]): Names<1>,
    paging: Paging,
) -> Reply<Json<Page<ConsentChange>>> {
    Ok(Json(
        paging.page(api.store.consent_history(app, id, paging.after(i64::MAX)?, paging.to_fetch()).await?),
    ))
}

/// Get the link to a user's preference page
#[utoipa::path(
    post, path = "/v1/users/{id}/preferences-link", tag = "preferences", params(("id" = String, Path)),
    responses((status = 200, description = "The link", body = PreferencesLink)),
)]
pub(crate) async fn link_to_preferences(
    State(api): State<Api>,
    CanAdminister(app): CanAdminister,
    Names([id]): Names<1>,
) -> Reply<Json<PreferencesLink>> {
    let user = api.store.user_key(app, id).await?.ok_or_else(users::missing)?;
    Ok(Json(PreferencesLink { url: api.settings.links.url(&PreferencePage(app, user)) }))
}

pub(crate) async fn change(
    api: &Api,
    app: AppId,
    owner: Owner,
    patch: Preferences,
    source: Source,
) -> Reply<Json<Preferences>> {
    let quiet_hours = patch.quiet_hours;
    api.store
        .set_preferences(app, owner, patch.into_switches()?, quiet_hours, source)
        .await?
        .ok_or_else(users::missing)?
        .map(Json)
        .map_err(Into::into)
}
