//! What a device can do over HTTP: read its user's inbox, report on it, and sign out.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use noroshi_core::content::Content;
use noroshi_core::device::Platform;
use noroshi_core::id::{DeviceId, NotificationId};
use noroshi_core::input::Invalid;
use noroshi_core::push::PushSettings;
use noroshi_core::report::Report;
use noroshi_core::time::Moment;
use noroshi_protocol::{Ack, Event, EventKind, MAX_IDS};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::auth::Me;
use crate::login::WayIn;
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

#[derive(Serialize, ToSchema)]
pub(crate) struct ThisDevice {
    app: String,
    user: String,
    user_name: Option<String>,
    device: DeviceId,
    platform: Platform,
    /// For a browser, its endpoint.
    push_token: Option<String>,
    /// The `applicationServerKey` that browsers subscribe with, if Web Push is set up.
    web_push_key: Option<String>,
    /// Base URLs of the gateways that are running.
    gateways: Vec<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ReadAll {
    /// The newest id that the person has seen. Later ones stay unread.
    through: Option<NotificationId>,
}

/// Get the calling device
#[utoipa::path(
    get, path = "/v1/me", tag = "me", security(("device_token" = [])),
    responses((status = 200, description = "The device", body = ThisDevice)),
)]
pub(crate) async fn get_me(State(api): State<Api>, Me(me): Me) -> Reply<Json<ThisDevice>> {
    let identity =
        api.store.identity(me).await?.ok_or_else(|| Problem::not_signed_in("the token is not valid"))?;
    let app = app::name_of(&api, me.app).await?;
    Ok(Json(ThisDevice {
        user: identity.user,
        user_name: identity.user_name,
        device: me.device,
        platform: me.platform,
        push_token: identity.push_token,
        web_push_key: app::web_push(&api, &app).map(|account| account.public_key.clone()),
        gateways: WayIn::find(&api).await?.gateways,
        app,
    }))
}

/// Sign out
///
/// Revokes the calling device, and the browsers that its inbox links signed in.
#[utoipa::path(
    delete, path = "/v1/me", tag = "me", security(("device_token" = [])),
    responses((status = 204, description = "Revoked")),
)]
pub(crate) async fn sign_out(State(api): State<Api>, Me(me): Me) -> Reply<StatusCode> {
    api.store.sign_out(me).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Mark all read
///
/// The same as an `opened` event for each unread notification, up to 100,000 of them.
#[utoipa::path(
    post, path = "/v1/me/inbox/read", tag = "me", request_body = ReadAll, security(("device_token" = [])),
    responses((status = 204, description = "Recorded")),
)]
pub(crate) async fn read_all(
    State(api): State<Api>,
    Me(me): Me,
    JsonBody(ReadAll { through }): JsonBody<ReadAll>,
) -> Reply<StatusCode> {
    api.store.read_all(me, through.unwrap_or(NotificationId(i64::MAX))).await?;
    Ok(StatusCode::NO_CONTENT)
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
