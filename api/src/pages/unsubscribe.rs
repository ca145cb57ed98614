//! Unsubscribing from one category's mail, by a button or by a mail program's one click (RFC 8058).

use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::response::Response;
use noroshi_core::link::{PreferencePage, Unsubscribe};
use serde_json::json;

use super::{bad_link, render};
use crate::request::read_body;
use crate::{Api, Reply};

const MAX_BODY: usize = 16 * 1024;

pub(super) async fn ask(State(api): State<Api>, Path(token): Path<String>) -> Reply<Response> {
    page(&api, &token, StatusCode::OK, "unsubscribe").await
}

/// The body is a form, plain or multipart. A scanner that posts at random does not send its words.
pub(super) async fn confirm(
    State(api): State<Api>,
    Path(token): Path<String>,
    request: Request,
) -> Reply<Response> {
    let Some(link) = api.settings.links.read(&token) else { return Ok(bad_link()) };
    let body = read_body(request.into_body(), MAX_BODY).await?;
    if !["List-Unsubscribe", "One-Click"].iter().all(|word| String::from_utf8_lossy(&body).contains(word)) {
        return page(&api, &token, StatusCode::BAD_REQUEST, "unsubscribe").await;
    }
    api.store.unsubscribe(link).await?;
    page(&api, &token, StatusCode::OK, "unsubscribed").await
}

async fn page(api: &Api, token: &str, status: StatusCode, view: &str) -> Reply<Response> {
    let Some(Unsubscribe(app, user, _, category, _)) = api.settings.links.read(token) else {
        return Ok(bad_link());
    };
    let (title, profile) = (
        api.store.category(app, category.clone()).await?.and_then(|it| it.title),
        api.store.profile(user).await?,
    );
    let more = profile.as_ref().map(|_| api.settings.links.url(&PreferencePage(app, user)));
    let locale = profile.and_then(|it| it.locale.flatten());
    Ok(render(status, locale.as_deref(), view, json!({"category": title.unwrap_or(category), "more": more})))
}
