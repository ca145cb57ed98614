//! The addresses that nothing is sent to.

use axum::Json;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use noroshi_core::input;
use noroshi_core::suppression::{Suppression, parse_key};
use noroshi_store::Lifting;
use serde::Deserialize;
use utoipa::ToSchema;

use crate::auth::{CanAdminister, CanRead};
use crate::page::{Page, Paging};
use crate::request::{MAX_BODY, Names, parse, read_body};
use crate::{Api, Problem, Reply};

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SuppressionNote {
    detail: Option<String>,
}

fn missing() -> Problem {
    Problem::not_found("suppressed address")
}

/// List suppressed addresses
#[utoipa::path(
    get, path = "/v1/suppressions", tag = "suppressions", params(Paging),
    responses((status = 200, description = "A page", body = Page<Suppression>)),
)]
pub(crate) async fn list_suppressions(
    State(api): State<Api>,
    CanRead(app): CanRead,
    paging: Paging,
) -> Reply<Json<Page<Suppression>>> {
    let list = api.store.suppressions(app, paging.after(String::new())?, paging.to_fetch()).await?;
    Ok(Json(paging.page(list.into_iter().map(|it| (it.address.clone(), it)))))
}

/// See why an email address or phone number is suppressed
#[utoipa::path(
    get, path = "/v1/suppressions/{address}", tag = "suppressions", params(("address" = String, Path)),
    responses((status = 200, description = "The entry", body = Suppression)),
)]
pub(crate) async fn get_suppression(
    State(api): State<Api>,
    CanRead(app): CanRead,
    Names([address]): Names<1>,
) -> Reply<Json<Suppression>> {
    api.store.suppression(app, parse_key("address", &address)?).await?.map(Json).ok_or_else(missing)
}

/// Suppress an address
///
/// This also stops messages that are already queued. One that is listed already keeps its reason.
#[utoipa::path(
    put, path = "/v1/suppressions/{address}", tag = "suppressions", params(("address" = String, Path)),
    request_body = Option<SuppressionNote>, responses((status = 200, description = "The entry", body = Suppression)),
)]
pub(crate) async fn put_suppression(
    State(api): State<Api>,
    CanAdminister(app): CanAdminister,
    Names([address]): Names<1>,
    request: Request,
) -> Reply<Json<Suppression>> {
    let body = read_body(request.into_body(), MAX_BODY).await?;
    let SuppressionNote { detail } = if body.is_empty() { SuppressionNote::default() } else { parse(&body)? };
    detail.iter().try_for_each(|detail| input::name("detail", detail))?;
    api.store.suppress(app, parse_key("address", &address)?, detail).await?.map(Json).ok_or_else(missing)
}

/// Take an address off the list
#[utoipa::path(
    delete, path = "/v1/suppressions/{address}", tag = "suppressions", params(("address" = String, Path)),
    responses((status = 204, description = "Lifted")),
)]
pub(crate) async fn delete_suppression(
    State(api): State<Api>,
    CanAdminister(app): CanAdminister,
    Names([address]): Names<1>,
) -> Reply<StatusCode> {
    match api.store.lift_suppression(app, parse_key("address", &address)?).await? {
        Lifting::Lifted => Ok(StatusCode::NO_CONTENT),
        Lifting::NotListed => Err(missing()),
        Lifting::Refused => Err(Problem::new(
            StatusCode::CONFLICT,
            "stopped",
            "this person texted STOP to a sender that other apps share; only their START lifts it",
        )),
    }
}
