//! Gotify's `POST /message`. The token says whom it is for.

use axum::extract::{Request, State};
use axum::http::header;
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::Response;
use axum::routing::post;
use axum::{Json, Router};
use bytes::Bytes;
use noroshi_core::input::Invalid;
use noroshi_core::senders::gotify::GotifyMessage;
use serde_json::{Value, json};

use crate::auth::{KeyPair, key_in, key_of_request};
use crate::request::{MAX_BODY, parse, read_body};
use crate::{Api, Problem, Reply, sign_ins};

pub(crate) fn router(api: &Api) -> Router<Api> {
    let reword = async |response: Response| {
        super::reword(
            response,
            |status, problem| json!({"error": status.canonical_reason(), "errorCode": status.as_u16(), "errorDescription": problem.detail}),
        )
    };
    Router::new()
        .route("/message", post(publish))
        .route_layer(from_fn_with_state(api.clone(), sign_ins::guard))
        .route_layer(map_response(reword))
}

async fn publish(State(api): State<Api>, request: Request) -> Reply<Json<Value>> {
    let (parts, body) = request.into_parts();
    let header = |name: &str| parts.headers.get(name).and_then(|value| value.to_str().ok());
    let pair = match super::parameter(&parts.uri, "token").as_deref().or(header("x-gotify-key")) {
        Some(token) => KeyPair::from_token(token),
        None => header(header::AUTHORIZATION.as_str()).and_then(key_in),
    };
    let grant = key_of_request(&parts, &api, pair).await?;
    api.limiter.charge(&api.store, &grant, 1).await?;
    let to = grant
        .settings
        .to
        .clone()
        .ok_or_else(|| Problem::forbidden("this key names no recipient; make one with `to`"))?;
    let mut message =
        read(header("content-type").unwrap_or_default(), read_body(body, MAX_BODY).await?).await?;
    let (id, [date, _]) =
        super::accept(&api, &grant, message.publish(to, grant.settings.name.as_deref())?).await?;
    let mut reply = json!(message);
    (reply["id"], reply["appid"], reply["date"], reply["notification"]) =
        (json!(id.0), json!(grant.app), json!(date), json!(id));
    Ok(Json(reply))
}

async fn read(kind: &str, body: Bytes) -> Reply<GotifyMessage> {
    let mut message = GotifyMessage::default();
    if let Ok(boundary) = multer::parse_boundary(kind) {
        let unreadable = |error: multer::Error| Invalid::new("the form", error.to_string());
        let mut form =
            multer::Multipart::new(futures_util::stream::iter([Ok::<_, multer::Error>(body)]), boundary);
        while let Some(field) = form.next_field().await.map_err(unreadable)? {
            let name = field.name().unwrap_or_default().to_owned();
            message.set(&name, field.text().await.map_err(unreadable)?)?;
        }
    } else if kind.contains("json") || body.trim_ascii_start().starts_with(b"{") {
        message = parse(&body)?;
    } else {
        form_urlencoded::parse(&body).try_for_each(|(name, value)| message.set(&name, value.into()))?;
    }
    Ok(message)
}
