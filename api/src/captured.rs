//! What a server in sandbox mode would have sent.

use axum::Json;
use axum::extract::State;
use noroshi_core::id::DeliveryId;
use noroshi_core::message::Capture;

use crate::auth::CanRead;
use crate::page::{Page, Paging};
use crate::{Api, Reply};

/// List captured messages, newest first
#[utoipa::path(
    get, path = "/v1/captured", tag = "providers", params(Paging),
    responses((status = 200, description = "A page", body = Page<Capture>)),
)]
pub(crate) async fn list_captured(
    State(api): State<Api>,
    CanRead(app): CanRead,
    paging: Paging,
) -> Reply<Json<Page<Capture>>> {
    let captures = api.store.captures(app, paging.after(DeliveryId(i64::MAX))?, paging.to_fetch()).await?;
    Ok(Json(paging.page(captures.into_iter().map(|capture| (capture.id, capture)))))
}
