//! One-time links to the web inbox.

use axum::Json;
use axum::extract::State;
use noroshi_store::InboxLink;
use serde::Serialize;
use utoipa::ToSchema;

use crate::auth::{CanAdminister, Me};
use crate::request::Names;
use crate::{Api, Problem, Reply, devices, users};

#[derive(Serialize, ToSchema)]
pub(crate) struct Link {
    /// It works once, within five minutes.
    url: String,
}

/// Get a link to this user's web inbox
///
/// The browser that opens it stays signed in until this device is revoked.
#[utoipa::path(
    post, path = "/v1/me/inbox-link", tag = "me", security(("device_token" = [])),
    responses((status = 200, description = "The link", body = Link)),
)]
pub(crate) async fn link_for_me(State(api): State<Api>, Me(me): Me) -> Reply<Json<Link>> {
    reply(&api, api.store.inbox_link_for_device(me).await?, || {
        Problem::not_signed_in("the token is not valid")
    })
}

/// Get a link to a user's web inbox
#[utoipa::path(
    post, path = "/v1/users/{id}/inbox-link", tag = "devices", params(("id" = String, Path)),
    responses((status = 200, description = "The link", body = Link)),
)]
pub(crate) async fn link_for_user(
    State(api): State<Api>,
    CanAdminister(app): CanAdminister,
    Names([user]): Names<1>,
) -> Reply<Json<Link>> {
    reply(&api, api.store.inbox_link_for_user(app, user).await?, users::missing)
}

fn reply(api: &Api, link: InboxLink, gone: fn() -> Problem) -> Reply<Json<Link>> {
    match link {
        // Browsers keep a fragment to themselves, so the code reaches no proxy's log.
        InboxLink::Code(code) => {
            Ok(Json(Link { url: format!("{}/inbox#{}", api.settings.public_url, code.expose()) }))
        }
        InboxLink::Gone => Err(gone()),
        InboxLink::FromChild => Err(Problem::forbidden("a web inbox cannot sign other browsers in")),
        InboxLink::TooManyDevices => Err(devices::too_many()),
    }
}
