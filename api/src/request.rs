//! Reading a request's path and body, with errors that name the cause.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use noroshi_core::input::{self, Invalid};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::{Problem, Reply};

pub(crate) const MAX_BODY: usize = 1024 * 1024;
const CHECKED_INLINE: usize = 64 * 1024;
pub(crate) const BODY_DEADLINE: Duration = Duration::from_secs(30);
/// A client that is still sending sees a reset, not our answer, unless we read on.
const MAX_DISCARDED: usize = 64 * 1024 * 1024;

/// A JSON body, whatever its `Content-Type`: `curl -d` calls everything a form.
pub(crate) struct JsonBody<T>(pub(crate) T);

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for JsonBody<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Reply<Self> {
        parse(&read_body(request.into_body(), MAX_BODY).await?).map(Self)
    }
}

pub(crate) async fn read_body(mut body: Body, limit: usize) -> Reply<Bytes> {
    if body.size_hint().lower() <= limit as u64 {
        match tokio::time::timeout(BODY_DEADLINE, Limited::new(&mut body, limit).collect()).await {
            Ok(Ok(collected)) => return Ok(collected.to_bytes()),
            Ok(Err(error)) if error.is::<LengthLimitError>() => {}
            Ok(Err(error)) => {
                return Err(Problem::new(StatusCode::BAD_REQUEST, "bad_body", error.to_string()));
            }
            Err(_) => {
                return Err(Problem::new(
                    StatusCode::REQUEST_TIMEOUT,
                    "body_timeout",
                    "the body took over 30 s to arrive",
                ));
            }
        }
    }
    discard(body);
    Err(Problem::new(
        StatusCode::PAYLOAD_TOO_LARGE,
        "too_large",
        format!("the body is over the limit of {limit} bytes"),
    ))
}

/// Checking a large body could keep other requests waiting, so it gets a thread.
pub(crate) async fn check_in_turn<T: Send + 'static>(
    size: usize,
    rules: impl FnOnce() -> Reply<T> + Send + 'static,
) -> Reply<T> {
    if size <= CHECKED_INLINE {
        return rules();
    }
    tokio::task::spawn_blocking(rules).await.map_err(|_| Problem::unavailable("the server is stopping"))?
}

pub(crate) fn discard(body: Body) {
    tokio::spawn(tokio::time::timeout(Duration::from_secs(2), async {
        let mut rest = Limited::new(body, MAX_DISCARDED);
        while let Some(Ok(_)) = rest.frame().await {}
    }));
}

pub(crate) fn parse<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Reply<T> {
    // Serde would also fill a struct from a list, by position.
    let is_object = json.trim_ascii_start().starts_with(b"{");
    if is_object && let Ok(value) = serde_json::from_slice(json) {
        return Ok(value);
    }
    // Only a failure pays for tracking the path.
    if let Err(error) = serde_json::from_slice::<serde::de::IgnoredAny>(json) {
        return Err(Problem::new(
            StatusCode::BAD_REQUEST,
            "bad_json",
            format!("the body is not JSON: {error}"),
        ));
    }
    match serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_slice(json)) {
        Err(error) if is_object => Err(at_fault(error.path().to_string(), error.inner())),
        _ => Err(Problem::new(StatusCode::UNPROCESSABLE_ENTITY, "invalid_field", "expected a JSON object")),
    }
}

fn at_fault(path: String, error: &serde_json::Error) -> Problem {
    let message = error.to_string();
    let message = message.rsplit_once(" at line ").map_or(&*message, |(message, _)| message);
    if message.starts_with("unknown field") {
        return Problem::new(StatusCode::UNPROCESSABLE_ENTITY, "unknown_field", message).at(path);
    }
    match message.strip_prefix("missing field `").and_then(|rest| rest.strip_suffix('`')) {
        Some(name) if path == "." => Invalid::new(name, "is required"),
        Some(name) => Invalid::new(name, "is required").within(&path),
        None => Invalid::new(path, message),
    }
    .into()
}

/// The path's parameters, each checked as a name.
pub(crate) struct Names<const N: usize>(pub(crate) [String; N]);

impl<S: Send + Sync, const N: usize> FromRequestParts<S> for Names<N> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Reply<Self> {
        let bad_path = |detail: String| Problem::new(StatusCode::BAD_REQUEST, "bad_path", detail);
        let parameters = axum::extract::RawPathParams::from_request_parts(parts, state)
            .await
            .map_err(|it| bad_path(it.body_text()))?;
        let names =
            parameters.iter().map(|(field, value)| input::name(field, value).map(|()| value.to_owned()));
        let names = names.collect::<Result<Vec<_>, _>>()?;
        names.try_into().map(Self).map_err(|_| bad_path("the path has the wrong number of parts".into()))
    }
}
