//! Login links, which sign a desktop in without anyone handling its token.

use axum::extract::State;
use axum::http::HeaderMap;
use axum::routing::get;
use axum::{Json, Router};
use noroshi_core::credential::Secret;
use noroshi_core::id::DeviceId;
use noroshi_protocol::{Credentials, LOGIN_LINK_PATH, Login};

use crate::request::JsonBody;
use crate::{Api, Problem, Reply, auth};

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
/// A browser that sends its own token with an inbox link for the same user keeps that token.
#[utoipa::path(
    post, path = "/v1/login", tag = "me", request_body = Object, security(()),
    responses((status = 200, description = "What the client needs to connect", body = Object)),
)]
pub(crate) async fn log_in(
    State(api): State<Api>,
    headers: HeaderMap,
    JsonBody(login): JsonBody<Login>,
) -> Reply<Json<Credentials>> {
    let (way_in, code) = (WayIn::find(&api).await?, Secret::from(login.code));
    if let Some(token) = auth::credentials(&headers, "bearer").map(|token| Secret::from(token.to_owned()))
        && let Some((browser, user)) = api.store.bearer(&token).await?
        && api.store.absorb_inbox_link(browser, &code).await?
    {
        return Ok(way_in.credentials(user, browser.device, &token));
    }
    let (user, device, token) = api.store.redeem_login_code(&code).await?.ok_or_else(|| {
        Problem::not_signed_in("this login link was used already, has expired or is not complete")
    })?;
    Ok(way_in.credentials(user, device, &token))
}

/// Where devices connect. Find it before a code is spent, because nothing may fail after that.
pub(crate) struct WayIn {
    pub(crate) gateways: Vec<String>,
    quic_pin: String,
}

impl WayIn {
    pub(crate) async fn find(api: &Api) -> Reply<Self> {
        let mut gateways = api.store.gateway_urls().await?;
        if gateways.is_empty() {
            gateways.push(api.settings.public_url.clone());
        }
        Ok(Self { gateways, quic_pin: api.settings.quic_pin.clone() })
    }

    pub(crate) fn credentials(self, user: String, device: DeviceId, token: &Secret) -> Json<Credentials> {
        Json(Credentials {
            user,
            device: device.to_string(),
            token: token.expose().into(),
            gateways: self.gateways,
            quic_pin: Some(self.quic_pin),
        })
    }
}
