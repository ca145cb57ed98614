//! ntfy's calls that publish. They take the whole path, so they have a listener of their own.

use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Json, Router};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use noroshi_core::credential::Scope;
use noroshi_core::input::Invalid;
use noroshi_core::senders::ntfy::{Message, header_text};
use serde_json::{Value, json};

use crate::auth::{key_in, key_of_request, permit};
use crate::request::{MAX_BODY, Names, parse, read_body};
use crate::{Api, Problem, Reply, sign_ins};

/// Where a call has its topic and sequence id. With none, its body is JSON.
type Place = Option<(String, Option<String>)>;

pub(crate) fn router(api: &Api) -> Router {
    let to_root = async |State(api), request| publish(api, None, request).await;
    let to_topic =
        async |State(api), Names([topic]), request| publish(api, Some((topic, None)), request).await;
    let in_sequence =
        async |State(api), Names([topic, id]), request| publish(api, Some((topic, Some(id))), request).await;
    let unsupported = async || {
        Problem::new(StatusCode::NOT_FOUND, "not_found", "only ntfy's calls that publish are served here")
    };
    ["publish", "send", "trigger"]
        .into_iter()
        .fold(Router::new(), |router, word| {
            router.route(&format!("/{{topic}}/{word}"), get(to_topic).head(unsupported))
        })
        .route("/", post(to_root).put(to_root))
        .route("/{topic}", post(to_topic).put(to_topic))
        .route("/{topic}/{sequence_id}", post(in_sequence).put(in_sequence))
        .route_layer(from_fn_with_state(api.clone(), sign_ins::guard))
        .route("/v1/health", get(Json(json!({"healthy": true}))))
        .method_not_allowed_fallback(unsupported)
        .fallback(unsupported)
        .layer(map_response(async |response: Response| super::reword(response, error)))
        .with_state(api.clone())
}

async fn publish(api: Api, place: Place, request: Request) -> Reply<Json<Value>> {
    let (parts, body) = request.into_parts();
    let grant = key_of_request(&parts, &api, authorization(&parts).as_deref().and_then(key_in)).await?;
    let grant = permit(&api, grant, Scope::Publish).await?;
    api.limiter.charge(&api.store, &grant, 1).await?;

    let body = read_body(body, MAX_BODY).await?;
    let mut message = Message::default();
    match place {
        None => message = parse(&body)?,
        Some(place) => {
            let text = str::from_utf8(&body).map_err(|_| {
                Invalid::new("filename", "the body is not UTF-8 text, and files are not supported")
            })?;
            ((message.topic, message.sequence_id), message.message) = (place, Some(text.into()));
        }
    }
    message.add_options(|name| {
        parts
            .headers
            .get(name)
            .map(|value| header_text(value.as_bytes()))
            .or_else(|| super::parameter(&parts.uri, name))
    })?;
    let (id, [time, expires]) = super::accept(&api, &grant, message.publish(api.store.now())?).await?;

    let mut reply = json!(message);
    // Twelve letters and digits, as its clients expect.
    let digits = ('0'..='9').chain('A'..='Z').chain('a'..='z');
    let short: String = (0..12)
        .rev()
        .filter_map(|place| digits.clone().nth((id.0 as u128 / 62_u128.pow(place) % 62) as usize))
        .collect();
    (reply["id"], reply["notification"], reply["event"]) = (json!(short), json!(id), json!("message"));
    (reply["time"], reply["expires"]) = (json!(time.0 / 1000), json!(expires.0 / 1000));
    if message.markdown == Some(true) {
        reply["content_type"] = json!("text/markdown");
    }
    if let Some(url) = message.attach {
        reply["attachment"] =
            json!({"name": message.filename.as_deref().unwrap_or("attachment"), "url": url});
    }
    Ok(Json(reply))
}

fn authorization(parts: &Parts) -> Option<String> {
    match super::parameter(&parts.uri, "auth") {
        Some(encoded) => {
            String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(encoded.trim_end_matches('=')).ok()?).ok()
        }
        None => parts.headers.get(header::AUTHORIZATION)?.to_str().ok().map(String::from),
    }
}

fn error(status: StatusCode, problem: Problem) -> Value {
    let cause = match (status.as_u16(), problem.field.as_deref().unwrap_or(problem.code)) {
        (400, "email") | (401 | 403 | 404 | 429, _) => 1,
        (400, "delay" | "send_at") => 4,
        (400, "priority") => 7,
        (400, "topic") => 9,
        (400, "filename") => 14,
        (400, "bad_json") => 17,
        (400, "actions") => 18,
        (400, "call") => 32,
        (413, _) => 3,
        _ => 0,
    };
    json!({"code": u32::from(status.as_u16()) * 100 + cause, "http": status.as_u16(), "error": problem.detail})
}
