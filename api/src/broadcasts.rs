//! Watching and steering notifications to a topic, a list or everyone.

use axum::Json;
use axum::extract::State;
use noroshi_core::id::{AppId, NotificationId};
use noroshi_core::rate_limit::RateLimit;
use noroshi_core::user::{Change, present};
use noroshi_store::Control;
use serde::Deserialize;
use utoipa::ToSchema;

use crate::auth::{CanPublish, CanRead};
use crate::notifications::{Notification, describe, id_in};
use crate::page::{Page, Paging};
use crate::request::{JsonBody, Names};
use crate::{Api, Problem, Reply};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct BroadcastChanges {
    /// `null` lifts it.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<RateLimit>)]
    rate: Change<RateLimit>,
}

/// The answer has no deliveries, which a key that only publishes may not read.
async fn steer(api: &Api, app: AppId, path: Names<1>, control: Control) -> Reply<Json<Notification>> {
    let (id, missing) = (id_in(path)?, || Problem::not_found("broadcast"));
    api.store.steer(app, id, control).await?.then_some(()).ok_or_else(missing)?;
    Ok(Json(describe(Some(id), api.store.status(app, id, 0).await?.ok_or_else(missing)?, &Paging::default())))
}

/// List notifications to topics, lists and everyone, newest first, without their deliveries
#[utoipa::path(get, path = "/v1/broadcasts", tag = "broadcasts", params(Paging), responses((status = 200, description = "A page", body = Page<Notification>)))]
pub(crate) async fn list_broadcasts(
    State(api): State<Api>,
    CanRead(app): CanRead,
    paging: Paging,
) -> Reply<Json<Page<Notification>>> {
    let all = api.store.broadcasts(app, paging.after(NotificationId(i64::MAX))?, paging.to_fetch()).await?;
    Ok(Json(paging.page(all.into_iter().map(|(id, status)| (id, describe(Some(id), status, &paging))))))
}

/// Change a broadcast's rate
///
/// Needs the `publish` scope.
#[utoipa::path(
    patch, path = "/v1/broadcasts/{id}", tag = "broadcasts", params(("id" = NotificationId, Path)), request_body = BroadcastChanges,
    responses((status = 200, description = "The broadcast", body = Notification)),
)]
pub(crate) async fn change_broadcast(
    State(api): State<Api>,
    CanPublish(app): CanPublish,
    path: Names<1>,
    JsonBody(BroadcastChanges { rate }): JsonBody<BroadcastChanges>,
) -> Reply<Json<Notification>> {
    steer(&api, app, path, Control { paused: None, rate }).await
}

/// Take up no more recipients, and hold what waits for a provider
///
/// Needs the `publish` scope.
#[utoipa::path(
    post, path = "/v1/broadcasts/{id}/pause", tag = "broadcasts", params(("id" = NotificationId, Path)),
    responses((status = 200, description = "The broadcast", body = Notification)),
)]
pub(crate) async fn pause_broadcast(
    State(api): State<Api>,
    CanPublish(app): CanPublish,
    path: Names<1>,
) -> Reply<Json<Notification>> {
    steer(&api, app, path, Control { paused: Some(true), rate: None }).await
}

/// Go on after a pause
///
/// Needs the `publish` scope.
#[utoipa::path(
    post, path = "/v1/broadcasts/{id}/resume", tag = "broadcasts", params(("id" = NotificationId, Path)),
    responses((status = 200, description = "The broadcast", body = Notification)),
)]
pub(crate) async fn resume_broadcast(
    State(api): State<Api>,
    CanPublish(app): CanPublish,
    path: Names<1>,
) -> Reply<Json<Notification>> {
    steer(&api, app, path, Control { paused: Some(false), rate: None }).await
}
