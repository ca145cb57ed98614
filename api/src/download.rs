//! Files that are read from the database as the client takes them.

use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use futures_util::Stream;

/// An error on the way breaks the connection off, so a file that was cut short does not pass for whole.
pub(crate) fn file(
    name: &str,
    parts: impl Stream<Item = noroshi_store::Result<String>> + Send + 'static,
) -> Response {
    let kind = if name.ends_with(".csv") { "text/csv; charset=utf-8" } else { "application/jsonl" };
    let headers = [
        (header::CONTENT_TYPE, kind),
        (header::CONTENT_DISPOSITION, &format!("attachment; filename=\"{name}\"")),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (headers, Body::from_stream(parts)).into_response()
}
