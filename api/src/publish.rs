//! Publishing, one at a time or in a batch.

use axum::Json;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use noroshi_core::id::{AppId, NotificationId};
use noroshi_core::input::Invalid;
use noroshi_core::publish::{Draft, Idempotency, MAX_RECIPIENTS, Publish};
use noroshi_core::time::Moment;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::auth::{CanPublish, Uncharged};
use crate::notifications::{self, Notification};
use crate::request::{MAX_BODY, check_in_turn, parse, read_body};
use crate::{Api, Problem, Reply};

const MAX_BATCH: usize = 1000;
pub(crate) const MAX_BATCH_BODY: usize = 16 * 1024 * 1024;

#[derive(Serialize, ToSchema)]
pub(crate) struct Published {
    pub(crate) id: NotificationId,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Batch<'a> {
    #[serde(borrow)]
    #[schema(value_type = Vec<Publish>, max_items = 1000)]
    notifications: Vec<&'a RawValue>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct BatchReply {
    /// In the order of the request.
    items: Vec<BatchItem>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum BatchItem {
    Id(NotificationId),
    Error(Problem),
}

/// Publish a notification
///
/// The reply comes once the notification is on disk. Needs the `publish` scope.
#[utoipa::path(
    post, path = "/v1/notifications", tag = "notifications", request_body = Publish,
    params(("Idempotency-Key" = Option<String>, Header, description = "Makes a retry safe for 24 hours")),
    responses(
        (status = 202, description = "Stored", body = Published),
        (status = 200, description = "What a dry run would have done", body = Notification),
    ),
)]
pub(crate) async fn publish(
    State(api): State<Api>,
    CanPublish(app): CanPublish,
    request: Request,
) -> Reply<Response> {
    let draft = check(&api, request, MAX_BODY, |body, key, now| {
        let mut publish: Publish = parse(body)?;
        publish.idempotency_key = key.or(publish.idempotency_key);
        Ok((publish.dry_run, publish.into_draft(now)?))
    });
    let (dry_run, draft) = draft.await?;
    if dry_run {
        return Ok(Box::pin(notifications::rehearse(&api, app, draft)).await?.into_response());
    }
    Ok((StatusCode::ACCEPTED, Json(Published { id: accept_one(&api, app, draft).await? })).into_response())
}

pub(crate) async fn accept_one(api: &Api, app: AppId, draft: Draft) -> Reply<NotificationId> {
    let mut answers = api.store.accept(app, vec![draft], None).await??;
    note(answers.iter().flatten());
    Ok(answers.remove(0)?)
}

/// Publish up to 1,000 notifications
///
/// Each is accepted or refused on its own. Needs the `publish` scope.
#[utoipa::path(
    post, path = "/v1/notifications/batch", tag = "notifications", request_body = Batch,
    params(("Idempotency-Key" = Option<String>, Header, description = "Makes a retry of the whole batch safe")),
    responses((status = 202, description = "Those with an id are stored", body = BatchReply)),
)]
pub(crate) async fn publish_batch(
    State(api): State<Api>,
    Uncharged(grant): Uncharged,
    request: Request,
) -> Reply<(StatusCode, Json<BatchReply>)> {
    let checked = check(&api, request, MAX_BATCH_BODY, check_batch).await;
    api.limiter
        .charge(&api.store, &grant, checked.as_ref().map_or(1, |(items, _)| items.len().max(1) as u32))
        .await?;
    let (app, (checked, key)) = (grant.app, checked?);
    let mut drafts = Vec::with_capacity(checked.len());
    let faults: Vec<_> = checked.into_iter().map(|item| item.map(|draft| drafts.push(draft)).err()).collect();
    let mut answers = api
        .store
        .accept(app, drafts, key)
        .await?
        .inspect(|answers| note(answers.iter().flatten()))?
        .into_iter();
    let items = faults.into_iter().filter_map(|fault| match fault {
        Some(problem) => Some(BatchItem::Error(problem)),
        None => answers
            .next()
            .map(|answer| answer.map_or_else(|refusal| BatchItem::Error(refusal.into()), BatchItem::Id)),
    });
    Ok((StatusCode::ACCEPTED, Json(BatchReply { items: items.collect() })))
}

pub(crate) fn note<'a>(accepted: impl IntoIterator<Item = &'a NotificationId>) {
    let accepted =
        accepted.into_iter().inspect(|notification| tracing::debug!(%notification, "accepted")).count();
    metrics::counter!("noroshi_accepted_total").increment(accepted as u64);
}

fn check_batch(
    body: &Bytes,
    key: Option<String>,
    now: Moment,
) -> Reply<(Vec<Reply<Draft>>, Option<Idempotency>)> {
    let Batch { notifications } = parse(body)?;
    if notifications.len() > MAX_BATCH {
        return Err(Invalid::new(
            "notifications",
            format!("has {} entries; the limit is {MAX_BATCH}", notifications.len()),
        )
        .into());
    }
    let key = key.map(|key| Idempotency::new(key, body)).transpose()?;
    let check_item = |(index, item): (usize, &RawValue)| {
        let publish: Publish = parse(item.get().as_bytes())?;
        if publish.dry_run {
            return Err(Invalid::new("dry_run", "cannot be part of a batch").into());
        }
        let mut draft = publish.into_draft(now)?;
        draft.idempotency = draft.idempotency.or_else(|| key.as_ref().map(|key| key.for_item(index)));
        Ok(draft)
    };
    let checked: Vec<Reply<Draft>> = notifications.into_iter().enumerate().map(check_item).collect();
    let recipients: usize = checked.iter().flatten().map(|draft| draft.audience.recipients()).sum();
    if recipients > MAX_RECIPIENTS {
        return Err(Invalid::new(
            "notifications",
            format!("name {recipients} recipients in all; the limit is {MAX_RECIPIENTS}"),
        )
        .into());
    }
    Ok((checked, key))
}

/// Reads the body and the idempotency key, and applies `rules` to them.
async fn check<T: Send + 'static>(
    api: &Api,
    request: Request,
    limit: usize,
    rules: fn(&Bytes, Option<String>, Moment) -> Reply<T>,
) -> Reply<T> {
    let key = request
        .headers()
        .get("idempotency-key")
        .map(|value| str::from_utf8(value.as_bytes()).map(String::from));
    let key = key.transpose().map_err(|_| Invalid::new("idempotency_key", "is not UTF-8"))?;
    let body = read_body(request.into_body(), limit).await?;
    let now = api.store.now();
    check_in_turn(body.len(), move || rules(&body, key, now)).await
}
