//! What a device can do over HTTP: read its user's inbox, and report on it.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use noroshi_core::content::Content;
use noroshi_core::id::NotificationId;
use noroshi_core::input::Invalid;
use noroshi_core::push::PushSettings;
use noroshi_core::report::Report;
use noroshi_core::time::Moment;
use noroshi_protocol::{Ack, Event, EventKind, MAX_IDS};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::auth::Me;
use crate::page::{Page, Paging};
use crate::request::JsonBody;
use crate::{Api, Problem, Reply, app};

#[derive(Serialize, ToSchema)]
pub(crate) struct InboxItem {
    id: NotificationId,
    read: bool,
    created_at: Moment,
    expires_at: Moment,
    #[serde(flatten)]
    content: Content,
}

/// The `ack` or `event` frame of the device connection.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct DeviceReport {
    /// `ack` or `event`. The other fields tell them apart, so it may be left out.
    r#type: Option<String>,
    /// For an ack.
    ids: Option<Vec<String>>,
    #[serde(default)]
    idle: bool,
    /// For an event.
    id: Option<String>,
    /// `opened`, `clicked` or `dismissed`.
    #[schema(value_type = Option<String>)]
    event: Option<EventKind>,
    action: Option<String>,
}

/// List the inbox, newest first
#[utoipa::path(
    get, path = "/v1/me/inbox", tag = "me", params(Paging), security(("device_token" = [])),
    responses((status = 200, description = "A page", body = Page<InboxItem>)),
)]
pub(crate) async fn list_inbox(
    State(api): State<Api>,
    Me(me): Me,
    paging: Paging,
) -> Reply<Json<Page<InboxItem>>> {
    let items = api.store.inbox(me.user, paging.after(NotificationId(i64::MAX))?, paging.to_fetch()).await?;
    Ok(Json(paging.page(items.into_iter().map(
        |noroshi_store::InboxItem { id, read, created_at, expires_at, content }| {
            (id, InboxItem { id, read, created_at, expires_at, content })
        },
    ))))
}

/// Acknowledge notifications, or report an event
///
/// Ids that are not this user's are ignored.
#[utoipa::path(
    post, path = "/v1/me/events", tag = "me", request_body = DeviceReport, security(("device_token" = [])),
    responses((status = 204, description = "Recorded")),
)]
pub(crate) async fn report(
    State(api): State<Api>,
    Me(me): Me,
    JsonBody(it): JsonBody<DeviceReport>,
) -> Reply<StatusCode> {
    let refuse = |field, problem: &str| Err(Invalid::new(field, problem).into());
    let reports = match (it.r#type.as_deref(), it.ids, it.id, it.event) {
        (_, Some(ids), ..) if ids.len() > MAX_IDS => {
            return refuse("ids", &format!("has more than {MAX_IDS} entries"));
        }
        (.., Some(EventKind::Unknown)) => return refuse("event", "must be opened, clicked or dismissed"),
        (None | Some("ack"), Some(ids), None, None) => {
            Report::from_ack(me, None, &Ack { ids, idle: it.idle }).collect()
        }
        (None | Some("event"), None, Some(id), Some(event)) => {
            Report::from_event(me, None, &Event { id, event, action: it.action }).into_iter().collect()
        }
        _ => return refuse("type", "must be an ack with ids, or an event with id and event"),
    };
    api.store.report(reports).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Replace this device's push token or subscription
#[utoipa::path(
    put, path = "/v1/me/push", tag = "me", request_body = PushSettings, security(("device_token" = [])),
    responses((status = 204, description = "Replaced")),
)]
pub(crate) async fn put_push(
    State(api): State<Api>,
    Me(me): Me,
    JsonBody(settings): JsonBody<PushSettings>,
) -> Reply<StatusCode> {
    let address =
        settings.into_address(me.platform, app::allows_private(&api, me.app, me.platform).await?)?;
    api.store
        .set_push_address(me, address)
        .await?
        .then_some(StatusCode::NO_CONTENT)
        .ok_or_else(|| Problem::not_found("device"))
}
