//! The pages that links in mail lead to. They need no script, and a GET changes nothing, since
//! scanners open every link.

mod preferences;
mod unsubscribe;

use std::sync::LazyLock;

use axum::Router;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use minijinja::Environment;
use minijinja::value::Serde;
use noroshi_core::link::{PreferencePage, Purpose, Unsubscribe};
use serde_json::{Value, json};

use crate::Api;

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'";

static PAGES: LazyLock<Environment> = LazyLock::new(|| {
    let mut pages = Environment::new();
    pages.add_template("page.html", include_str!("pages/page.html")).expect("the page is valid");
    pages
});

/// By language.
static WORDS: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(include_str!("pages/words.json")).expect("the words are valid"));

pub(crate) fn router() -> Router<Api> {
    Router::new()
        .route(&format!("{}{{token}}", Unsubscribe::PATH), get(unsubscribe::ask).post(unsubscribe::confirm))
        .route(&format!("{}{{token}}", PreferencePage::PATH), get(preferences::show).post(preferences::save))
}

/// `view` says which part of the page to show.
fn render(status: StatusCode, locale: Option<&str>, view: &str, mut values: Value) -> Response {
    let language = locale
        .and_then(|locale| locale.split('-').next())
        .filter(|&language| WORDS.get(language).is_some())
        .unwrap_or("en");
    (values["view"], values["language"], values["t"]) =
        (json!(view), json!(language), WORDS[language].clone());
    let page = PAGES
        .get_template("page.html")
        .and_then(|page| page.render(Serde(values)))
        .unwrap_or_else(|error| error.to_string());
    let headers = [
        (header::CONTENT_TYPE, "text/html; charset=utf-8"),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::CACHE_CONTROL, "no-store"),
        // The address is the key to the page.
        (header::REFERRER_POLICY, "no-referrer"),
    ];
    (status, headers, page).into_response()
}

fn bad_link() -> Response {
    render(StatusCode::NOT_FOUND, None, "bad_link", json!({}))
}
