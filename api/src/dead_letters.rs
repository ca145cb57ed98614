//! Deliveries that failed, and sending them again.

use axum::Json;
use axum::extract::State;
use noroshi_core::dead_letter::{DeadLetter, Filter};
use noroshi_core::id::DeliveryId;
use serde::Serialize;
use utoipa::ToSchema;

use crate::auth::{CanAdminister, CanRead};
use crate::page::{Filtered, Page, Paging};
use crate::request::{JsonBody, Names};
use crate::{Api, Problem, Reply};

#[derive(Serialize, ToSchema)]
pub(crate) struct Replayed {
    replayed: usize,
}

/// List dead letters, oldest first
#[utoipa::path(
    get, path = "/v1/dead-letters", tag = "providers", params(Filter, Paging),
    responses((status = 200, description = "A page", body = Page<DeadLetter>)),
)]
pub(crate) async fn list_dead_letters(
    State(api): State<Api>,
    CanRead(app): CanRead,
    Filtered(filter, paging): Filtered<Filter>,
) -> Reply<Json<Page<DeadLetter>>> {
    let letters = api
        .store
        .dead_letters(app, filter.checked()?, paging.after(DeliveryId(0))?, paging.to_fetch())
        .await?;
    Ok(Json(paging.page(letters.into_iter().map(|letter| (letter.id, letter)))))
}

/// Queue the dead letters that match again
///
/// `{}` matches all of them. Consent and expiry are checked as for any other attempt.
#[utoipa::path(
    post, path = "/v1/dead-letters/replay", tag = "providers", request_body = Filter,
    responses((status = 200, description = "How many were queued", body = Replayed)),
)]
pub(crate) async fn replay_dead_letters(
    State(api): State<Api>,
    CanAdminister(app): CanAdminister,
    JsonBody(filter): JsonBody<Filter>,
) -> Reply<Json<Replayed>> {
    Ok(Json(Replayed { replayed: api.store.replay_dead_letters(app, filter.checked()?).await? }))
}

/// Queue one failed delivery again
#[utoipa::path(
    post, path = "/v1/dead-letters/{id}/replay", tag = "providers", params(("id" = DeliveryId, Path)),
    responses((status = 200, description = "Queued", body = Replayed)),
)]
pub(crate) async fn replay_dead_letter(
    State(api): State<Api>,
    CanAdminister(app): CanAdminister,
    Names([id]): Names<1>,
) -> Reply<Json<Replayed>> {
    let missing = || Problem::not_found("failed delivery");
    let replayed = api.store.replay_dead_letter(app, id.parse().map_err(|_| missing())?).await?;
    replayed.then_some(Json(Replayed { replayed: 1 })).ok_or_else(missing)
}
