//! Login links, which sign a desktop in without anyone handling its token.

use axum::extract::State;
use axum::routing::get;
use axum::{Json, Router};
use noroshi_core::credential::Secret;
use noroshi_protocol::{Credentials, LOGIN_LINK_PATH, Login};

use crate::request::JsonBody;
use crate::{Api, Problem, Reply};

const HOW_TO_USE: &str = "This link signs a computer in to Noroshi. On that computer, run:

    noroshi-desktop login THIS-LINK

It works once, within a day.
";

pub(crate) fn link(api: &Api, code: &Secret) -> String {
    format!("{}{LOGIN_LINK_PATH}{}", api.settings.public_url, code.expose())
}

/// Opening a link does not use it up, since mail scanners open every link.
pub(crate) fn link_page() -> Router<Api> {
    Router::new().route(&format!("{LOGIN_LINK_PATH}{{code}}"), get(HOW_TO_USE))
}

/// Trade a login link's code for a device token
///
/// Takes `code`, the last part of the link. Gives `user`, `device`, `token`, `gateways` and `quic_pin`.
#[utoipa::path(
    post, path = "/v1/login", tag = "me", request_body = Object, security(()),
    responses((status = 200, description = "What the client needs to connect", body = Object)),
)]
pub(crate) async fn log_in(
    State(api): State<Api>,
    JsonBody(login): JsonBody<Login>,
) -> Reply<Json<Credentials>> {
    // First, because nothing may fail once the code is spent.
    let mut gateways = api.store.gateway_urls().await?;
    if gateways.is_empty() {
        gateways.push(api.settings.public_url.clone());
    }
    let redeemed = api.store.redeem_login_code(&login.code.into()).await?;
    let (user, device, token) = redeemed.ok_or_else(|| {
        Problem::unauthorized(
            "Bearer realm=\"noroshi\"",
            "this login link was used already, has expired or is not complete",
        )
    })?;
    let quic_pin = Some(api.settings.quic_pin.clone());
    Ok(Json(Credentials {
        user,
        device: device.to_string(),
        token: token.expose().into(),
        gateways,
        quic_pin,
    }))
}
