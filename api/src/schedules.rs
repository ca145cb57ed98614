//! Notifications that recur.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use noroshi_core::id::NotificationId;
use noroshi_core::schedule::Schedule;
use noroshi_core::time::Moment;
use noroshi_store::SavedSchedule;
use serde::Serialize;
use utoipa::ToSchema;

use crate::auth::{CanAdminister, CanRead};
use crate::page::{Page, Paging};
use crate::request::{JsonBody, Names};
use crate::{Api, Problem, Reply};

#[derive(Serialize, ToSchema)]
pub(crate) struct NamedSchedule {
    name: String,
    #[serde(flatten)]
    schedule: Schedule,
    /// With `recipient`, the next time in any zone.
    next_run_at: Option<Moment>,
    last_run_at: Option<Moment>,
    last_notification: Option<NotificationId>,
    /// Why the last run published nothing.
    last_error: Option<String>,
}

impl From<SavedSchedule> for NamedSchedule {
    fn from(
        SavedSchedule { name, schedule, next_run_at, last_run_at, last_notification, last_error }: SavedSchedule,
    ) -> Self {
        Self { name, schedule, next_run_at, last_run_at, last_notification, last_error }
    }
}

fn missing() -> Problem {
    Problem::not_found("schedule")
}

/// List schedules by name
#[utoipa::path(
    get, path = "/v1/schedules", tag = "schedules", params(Paging),
    responses((status = 200, description = "A page", body = Page<NamedSchedule>)),
)]
pub(crate) async fn list_schedules(
    State(api): State<Api>,
    CanRead(app): CanRead,
    paging: Paging,
) -> Reply<Json<Page<NamedSchedule>>> {
    let all = api.store.schedules(app, paging.after(String::new())?, paging.to_fetch()).await?;
    Ok(Json(paging.page(all.into_iter().map(|it| (it.name.clone(), it.into())))))
}

/// Create or replace a schedule
///
/// Its notification is refused now if a publish of it would be.
#[utoipa::path(
    put, path = "/v1/schedules/{name}", tag = "schedules", params(("name" = String, Path)), request_body = Schedule,
    responses((status = 200, description = "The schedule", body = NamedSchedule)),
)]
pub(crate) async fn put_schedule(
    State(api): State<Api>,
    CanAdminister(app): CanAdminister,
    Names([name]): Names<1>,
    JsonBody(schedule): JsonBody<Schedule>,
) -> Reply<Json<NamedSchedule>> {
    let schedule = schedule.checked(api.store.now())?;
    api.store.put_schedule(app, name, schedule).await??.map(|it| Json(it.into())).ok_or_else(missing)
}

/// Get a schedule
#[utoipa::path(
    get, path = "/v1/schedules/{name}", tag = "schedules", params(("name" = String, Path)),
    responses((status = 200, description = "The schedule", body = NamedSchedule)),
)]
pub(crate) async fn get_schedule(
    State(api): State<Api>,
    CanRead(app): CanRead,
    Names([name]): Names<1>,
) -> Reply<Json<NamedSchedule>> {
    api.store.schedule(app, name).await?.map(|it| Json(it.into())).ok_or_else(missing)
}

/// Delete a schedule
#[utoipa::path(
    delete, path = "/v1/schedules/{name}", tag = "schedules", params(("name" = String, Path)),
    responses((status = 204, description = "Deleted")),
)]
pub(crate) async fn delete_schedule(
    State(api): State<Api>,
    CanAdminister(app): CanAdminister,
    Names([name]): Names<1>,
) -> Reply<StatusCode> {
    api.store.delete_schedule(app, name).await?.then_some(StatusCode::NO_CONTENT).ok_or_else(missing)
}
