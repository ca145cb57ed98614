//! Other systems' calls, so that programs which already send notifications need only another URL.

pub(crate) mod alerts;
pub(crate) mod gotify;
pub(crate) mod ntfy;
pub(crate) mod smtp;

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use noroshi_core::id::NotificationId;
use noroshi_core::publish::Publish;
use noroshi_core::time::Moment;
use noroshi_store::Grant;
use serde_json::Value;

use crate::{Api, Problem, Reply};

/// Gives the id, and when sending starts and expires.
async fn accept(api: &Api, grant: &Grant, publish: Publish) -> Reply<(NotificationId, [Moment; 2])> {
    let draft =
        Publish { category: grant.settings.category.clone(), ..publish }.into_draft(api.store.now())?;
    let times = [draft.plan.start, draft.plan.expires];
    Ok((crate::publish::accept_one(api, grant.app, draft).await?, times))
}

/// Puts a problem document into another system's words. None of them has 422.
fn reword(mut response: Response, words: fn(StatusCode, Problem) -> Value) -> Response {
    let Some(problem) = response.extensions_mut().remove::<Problem>() else { return response };
    let mut parts = response.into_parts().0;
    if parts.status == StatusCode::UNPROCESSABLE_ENTITY {
        parts.status = StatusCode::BAD_REQUEST;
    }
    parts.headers.remove(header::CONTENT_TYPE);
    parts.headers.remove(header::CONTENT_LENGTH);
    let body = Json(words(parts.status, problem));
    (parts, body).into_response()
}

fn parameter(uri: &axum::http::Uri, name: &str) -> Option<String> {
    form_urlencoded::parse(uri.query()?.as_bytes())
        .find(|(key, _)| key == name)
        .map(|(_, value)| value.into())
}
