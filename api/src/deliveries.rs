//! Searching deliveries, to answer why someone did or did not get a message.

use axum::Json;
use axum::extract::State;
use noroshi_core::channel::Channel;
use noroshi_core::delivery::Status;
use noroshi_core::input;
use noroshi_core::status::Delivery;
use noroshi_core::time::Moment;
use noroshi_store::{Found, Search, SearchCursor};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::auth::CanRead;
use crate::page::{Filtered, Page, Paging};
use crate::{Api, Reply};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct Wanted {
    user: Option<String>,
    channel: Option<Channel>,
    status: Option<Status>,
    category: Option<String>,
    /// Accepted at or after this time.
    since: Option<Moment>,
    /// Accepted before this time.
    until: Option<Moment>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct FoundDelivery {
    #[serde(flatten)]
    delivery: Delivery,
    accepted_at: Moment,
    /// The notification's title, or else how its body starts, or else its template's name. `null` if it is sensitive.
    summary: Option<String>,
}

/// Search deliveries, newest first
///
/// A page may be short or empty while `next` is not `null`.
#[utoipa::path(
    get, path = "/v1/deliveries", tag = "notifications", params(Wanted, Paging),
    responses((status = 200, description = "A page", body = Page<FoundDelivery>)),
)]
pub(crate) async fn search_deliveries(
    State(api): State<Api>,
    CanRead(app): CanRead,
    Filtered(wanted, paging): Filtered<Wanted>,
) -> Reply<Json<Page<FoundDelivery>>> {
    let Wanted { user, channel, status, category, since, until } = wanted;
    [("user", &user), ("category", &category)]
        .into_iter()
        .try_for_each(|(field, name)| name.iter().try_for_each(|name| input::name(field, name)))?;
    let found = api
        .store
        .search(
            app,
            Search { notification: None, user, channel, status, category, since, until },
            paging.after(SearchCursor::START)?,
            paging.to_fetch() - 1,
        )
        .await?;
    let Found { deliveries, next } = found.unwrap_or(Found { deliveries: Vec::new(), next: None });
    let summaries = api.store.summaries(deliveries.iter().map(|it| it.notification).collect()).await?;
    let found = |delivery: Delivery| FoundDelivery {
        accepted_at: delivery.notification.minted_at(),
        summary: summaries.get(&delivery.notification).cloned(),
        delivery,
    };
    Ok(Json(Page {
        items: deliveries.into_iter().map(found).collect(),
        next: next.map(|cursor| cursor.to_string()),
    }))
}
