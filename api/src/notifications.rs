//! A notification's status, and cancelling it.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use noroshi_core::broadcast::Broadcast;
use noroshi_core::channel::Channel;
use noroshi_core::content::Content;
use noroshi_core::id::{AppId, NotificationId};
use noroshi_core::publish::Draft;
use noroshi_core::route::Step;
use noroshi_core::status::{Counts, Delivery};
use noroshi_core::time::Moment;
use noroshi_store::{DeliveryCursor, NotificationStatus};
use serde::Serialize;
use utoipa::ToSchema;

use crate::auth::{CanPublish, CanRead};
use crate::page::{Page, Paging};
use crate::request::Names;
use crate::{Api, Problem, Reply};

#[derive(Serialize, ToSchema)]
pub(crate) struct Notification {
    /// `null` for a dry run.
    id: Option<NotificationId>,
    #[serde(flatten)]
    content: Content,
    /// The bare address, if it was sent to one.
    #[serde(skip_serializing_if = "Option::is_none")]
    to: Option<Address>,
    #[serde(skip_serializing_if = "Option::is_none")]
    topic: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    list: Option<String>,
    /// For a topic, a list or everyone: how far it has got.
    #[serde(skip_serializing_if = "Option::is_none")]
    broadcast: Option<Broadcast>,
    #[serde(skip_serializing_if = "Option::is_none")]
    template: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    template_version: Option<u32>,
    channels: Vec<Channel>,
    fallback: Vec<Step>,
    created_at: Moment,
    send_at: Moment,
    expires_at: Moment,
    canceled_at: Option<Moment>,
    counts: Counts,
    /// The first page.
    deliveries: Vec<Delivery>,
    /// The cursor for the rest of the deliveries.
    next: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Address {
    email: Option<String>,
    phone: Option<String>,
}

fn missing() -> Problem {
    Problem::not_found("notification")
}

pub(crate) fn id_in(Names([id]): Names<1>) -> Reply<NotificationId> {
    id.parse().map_err(|_| missing())
}

/// See what happened to a notification
#[utoipa::path(
    get, path = "/v1/notifications/{id}", tag = "notifications", params(("id" = NotificationId, Path)),
    responses((status = 200, description = "The notification", body = Notification)),
)]
pub(crate) async fn get_notification(
    State(api): State<Api>,
    CanRead(app): CanRead,
    path: Names<1>,
) -> Reply<Json<Notification>> {
    let (id, paging) = (id_in(path)?, Paging::default());
    let status = api.store.status(app, id, paging.to_fetch()).await?.ok_or_else(missing)?;
    Ok(Json(describe(Some(id), status, &paging)))
}

pub(crate) async fn rehearse(api: &Api, app: AppId, draft: Draft) -> Reply<Json<Notification>> {
    let paging = Paging::default();
    Ok(Json(Notification {
        next: None,
        ..describe(None, api.store.dry_run(app, draft, paging.to_fetch()).await??, &paging)
    }))
}

pub(crate) fn describe(
    id: Option<NotificationId>,
    status: NotificationStatus,
    paging: &Paging,
) -> Notification {
    let (Page { items, next }, (template, template_version)) =
        (paging.page(status.deliveries), status.template.unzip());
    Notification {
        id,
        topic: status.topic,
        list: status.list,
        broadcast: status.broadcast,
        template,
        template_version,
        content: status.content,
        to: Some(Address { email: status.bare.email, phone: status.bare.phone })
            .filter(|to| to.email.is_some() || to.phone.is_some()),
        channels: status.plan.route.channels(),
        fallback: status.plan.route.fallback(),
        created_at: status.created_at,
        send_at: status.plan.start,
        expires_at: status.plan.expires,
        canceled_at: status.canceled_at,
        counts: status.counts,
        deliveries: items,
        next,
    }
}

/// List a notification's deliveries
#[utoipa::path(
    get, path = "/v1/notifications/{id}/deliveries", tag = "notifications", params(("id" = NotificationId, Path), Paging),
    responses((status = 200, description = "A page", body = Page<Delivery>)),
)]
pub(crate) async fn list_notification_deliveries(
    State(api): State<Api>,
    CanRead(app): CanRead,
    path: Names<1>,
    paging: Paging,
) -> Reply<Json<Page<Delivery>>> {
    let found = api
        .store
        .deliveries(app, id_in(path)?, paging.after(DeliveryCursor::default())?, paging.to_fetch())
        .await?;
    Ok(Json(paging.page(found.ok_or_else(missing)?)))
}

/// Cancel what is unsent, and recall the notification from desktops
///
/// Needs the `publish` scope.
#[utoipa::path(
    delete, path = "/v1/notifications/{id}", tag = "notifications", params(("id" = NotificationId, Path)),
    responses((status = 204, description = "Canceled")),
)]
pub(crate) async fn cancel_notification(
    State(api): State<Api>,
    CanPublish(app): CanPublish,
    path: Names<1>,
) -> Reply<StatusCode> {
    api.store.cancel(app, id_in(path)?).await?.then_some(StatusCode::NO_CONTENT).ok_or_else(missing)
}
