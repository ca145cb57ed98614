//! A mail's pixel and its redirect links. The reader gets their answer whether or not it is counted.

use axum::Router;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use noroshi_core::engagement::Fetch;
use noroshi_core::id::DeliveryId;
use noroshi_core::link::{Pixel, Purpose, Redirect};

use crate::{Api, Problem, Reply};

/// One transparent pixel.
const GIF: &[u8] = b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\0\0\0\x21\xf9\x04\x01\0\0\0\0\x2c\0\0\0\0\x01\0\x01\0\0\x02\x02\x44\x01\0\x3b";

pub(crate) fn router() -> Router<Api> {
    Router::new()
        .route(&format!("{}{{token}}", Pixel::PATH), get(pixel))
        .route(&format!("{}{{token}}", Redirect::PATH), get(redirect))
}

async fn pixel(
    State(api): State<Api>,
    Path(token): Path<String>,
    method: Method,
    headers: HeaderMap,
) -> Reply<impl IntoResponse> {
    let Pixel(delivery) = api.settings.links.read(&token).ok_or_else(|| Problem::not_found("image"))?;
    count(&api, delivery, false, &method, &headers);
    Ok(([(header::CONTENT_TYPE, "image/gif"), (header::CACHE_CONTROL, "no-store")], GIF))
}

async fn redirect(
    State(api): State<Api>,
    Path(token): Path<String>,
    method: Method,
    headers: HeaderMap,
) -> Reply<impl IntoResponse> {
    let Redirect(delivery, target) =
        api.settings.links.read(&token).ok_or_else(|| Problem::not_found("link"))?;
    count(&api, delivery, true, &method, &headers);
    Ok((
        StatusCode::FOUND,
        [
            (header::LOCATION, target),
            (header::CACHE_CONTROL, "no-store".into()),
            (header::REFERRER_POLICY, "no-referrer".into()),
        ],
    ))
}

fn count(api: &Api, delivery: DeliveryId, click: bool, method: &Method, headers: &HeaderMap) {
    let agent = headers.get(header::USER_AGENT).and_then(|agent| agent.to_str().ok()).unwrap_or_default();
    let _ = api.store.count_fetch(delivery, Fetch::new(click, method == Method::HEAD, agent));
}
