//! Consumer groups: the feed with a place that we keep, shared among a service's servers.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use noroshi_core::feed::{Cursor, Entry, GroupSettings};
use noroshi_core::input::Invalid;
use noroshi_core::time::Span;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::auth::{CanAdminister, CanRead};
use crate::feed::Poll;
use crate::page::{Page, Paging, Parameters};
use crate::request::{JsonBody, Names};
use crate::{Api, Problem, Reply};

#[derive(Serialize, ToSchema)]
pub(crate) struct Group {
    name: String,
    types: Vec<String>,
    ack_timeout: Span,
    /// Everything up to here has been handed out.
    cursor: Cursor,
    /// Entries past that, whatever their types.
    behind: i64,
    /// Batches that were handed out and not acknowledged.
    unacknowledged: usize,
    /// Part of its snapshot is still to be handed out.
    snapshot: bool,
    /// It has fallen behind retention, and must be given a `start`.
    expired: bool,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct Wanted {
    #[param(minimum = 1, maximum = 1000, default = 100)]
    limit: Option<usize>,
    /// How long to wait for an entry if there is none, up to `60s`.
    wait: Option<Span>,
}

#[derive(Default, Serialize, ToSchema)]
#[schema(as = FeedBatch)]
pub(crate) struct Batch {
    items: Vec<Entry>,
    /// To acknowledge them with. `null` if there are none.
    receipt: Option<String>,
    /// How often this batch has been handed out.
    attempt: u32,
    /// These are part of a snapshot.
    snapshot: bool,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Acknowledgement {
    receipt: String,
}

impl From<noroshi_store::Group> for Group {
    fn from(it: noroshi_store::Group) -> Self {
        let (position, (floor, head)) = (it.reached.position(), it.bounds);
        Self {
            name: it.name,
            types: it.settings.types.into(),
            ack_timeout: it.settings.ack_timeout,
            behind: head - position,
            unacknowledged: it.unacknowledged,
            snapshot: matches!(it.reached, Cursor::Snapshot(..)),
            expired: position < floor,
            cursor: it.reached,
        }
    }
}

fn missing() -> Problem {
    Problem::not_found("group")
}

/// List the consumer groups by name
#[utoipa::path(get, path = "/v1/feed/groups", tag = "feed", params(Paging), responses((status = 200, description = "A page", body = Page<Group>)))]
pub(crate) async fn list_groups(
    State(api): State<Api>,
    CanRead(app): CanRead,
    paging: Paging,
) -> Reply<Json<Page<Group>>> {
    let groups = api.store.groups(app, paging.after(String::new())?, paging.to_fetch()).await?;
    Ok(Json(paging.page(groups.into_iter().map(|it| (it.name.clone(), it.into())))))
}

/// Create, change or move a consumer group
#[utoipa::path(
    put, path = "/v1/feed/groups/{name}", tag = "feed", params(("name" = String, Path)), request_body = GroupSettings,
    responses((status = 200, description = "The group", body = Group)),
)]
pub(crate) async fn put_group(
    State(api): State<Api>,
    CanAdminister(app): CanAdminister,
    Names([name]): Names<1>,
    JsonBody(settings): JsonBody<GroupSettings>,
) -> Reply<Json<Group>> {
    settings.check()?;
    Ok(Json(
        api.store
            .put_group(app, name, settings)
            .await??
            .ok_or_else(|| Invalid::new("name", "would be this app's 101st group"))?
            .into(),
    ))
}

/// See where a consumer group stands
#[utoipa::path(get, path = "/v1/feed/groups/{name}", tag = "feed", params(("name" = String, Path)), responses((status = 200, description = "The group", body = Group)))]
pub(crate) async fn get_group(
    State(api): State<Api>,
    CanRead(app): CanRead,
    Names([name]): Names<1>,
) -> Reply<Json<Group>> {
    Poll::new(&api, app, None)?.head().await?;
    api.store.group(app, name).await?.map(|it| Json(it.into())).ok_or_else(missing)
}

/// Delete a consumer group
#[utoipa::path(delete, path = "/v1/feed/groups/{name}", tag = "feed", params(("name" = String, Path)), responses((status = 204, description = "Deleted")))]
pub(crate) async fn delete_group(
    State(api): State<Api>,
    CanAdminister(app): CanAdminister,
    Names([name]): Names<1>,
) -> Reply<StatusCode> {
    api.store.delete_group(app, name).await?.then_some(StatusCode::NO_CONTENT).ok_or_else(missing)
}

/// Take a group's next batch
///
/// It comes again unless it is acknowledged in time. Needs the `read` scope.
#[utoipa::path(
    post, path = "/v1/feed/groups/{name}/read", tag = "feed", params(("name" = String, Path), Wanted),
    responses((status = 200, description = "A batch, which may be empty", body = Batch)),
)]
pub(crate) async fn take_batch(
    State(api): State<Api>,
    CanRead(app): CanRead,
    Names([name]): Names<1>,
    Parameters(Wanted { limit, wait }): Parameters<Wanted>,
) -> Reply<Json<Batch>> {
    /// Only a batch that another reader lets lapse needs these looks; a new entry moves the head.
    const LOOKS_PER_RELOAD: usize = 20;
    let (limit, mut poll) = (Paging::size(limit)?, Poll::new(&api, app, wait)?);
    'reload: loop {
        let (head, group) =
            (poll.head().await?, api.store.group(app, name.clone()).await?.ok_or_else(missing)?);
        if api.store.has_work(&group) {
            let Some(it) = api.store.take_batch(app, group, limit).await?? else { continue };
            if it.entries.is_empty() {
                api.store.acknowledge_batch(app, name.clone(), it.receipt).await?;
                continue;
            }
            return Ok(Json(Batch {
                items: it.entries,
                receipt: Some(format!("{:x}", it.receipt)),
                attempt: it.attempt,
                snapshot: it.is_snapshot,
            }));
        }
        for _ in 0..LOOKS_PER_RELOAD {
            if !poll.pause().await {
                return Ok(Json(Batch::default()));
            }
            if poll.head().await? != head {
                continue 'reload;
            }
        }
    }
}

/// Say that a batch has been dealt with
///
/// Needs the `read` scope.
#[utoipa::path(
    post, path = "/v1/feed/groups/{name}/ack", tag = "feed", params(("name" = String, Path)), request_body = Acknowledgement,
    responses((status = 204, description = "It will not come again")),
)]
pub(crate) async fn acknowledge_batch(
    State(api): State<Api>,
    CanRead(app): CanRead,
    Names([name]): Names<1>,
    JsonBody(Acknowledgement { receipt }): JsonBody<Acknowledgement>,
) -> Reply<StatusCode> {
    let receipt = i64::from_str_radix(&receipt, 16)
        .map_err(|_| Invalid::new("receipt", "is not one that a read gave"))?;
    api.store
        .acknowledge_batch(app, name, receipt)
        .await?
        .then_some(StatusCode::NO_CONTENT)
        .ok_or_else(missing)
}
