//! Debezium's change events, and the mappings that turn them into users.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::{FromRequestParts, Request, State};
use axum::http::StatusCode;
use noroshi_core::address::Region;
use noroshi_core::credential::Secret;
use noroshi_core::debezium::Mapping;

use noroshi_core::import::Field;
use noroshi_core::input::{Checked, Invalid};
use noroshi_core::time::Moment;
use noroshi_core::webhook;
use noroshi_store::Applied;
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use crate::auth::{CanAdminister, CanRead};
use crate::page::{Page, Paging};
use crate::request::{JsonBody, Names, read_body};
use crate::{Api, Problem, Reply};

/// With its schema, an event is some kilobytes.
const MAX_BODY: usize = 16 << 20;
const MAX_EVENTS: usize = 2048;

#[derive(Serialize, ToSchema)]
#[schema(as = ChangeSource)]
pub(crate) struct Source {
    name: String,
    /// For Debezium's HTTP sink.
    url: String,
    /// What the sink signs with. It is given when the source is saved.
    #[serde(skip_serializing_if = "Option::is_none")]
    secret: Option<Secret>,
    table: String,
    columns: BTreeMap<String, Field>,
    region: Option<Region>,
    applied: i64,
    /// Events that were repeated, stale or about something else.
    ignored: i64,
    last_event_at: Option<Moment>,
    last_problem: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct ChangesTaken {
    applied: usize,
    ignored: usize,
    /// Values that could not be used.
    problems: Vec<String>,
}

fn describe(api: &Api, it: noroshi_store::Source, with_secret: bool) -> Source {
    let noroshi_store::Source {
        id,
        name,
        mapping: Mapping { table, columns, region },
        applied,
        ignored,
        last_event_at,
        last_problem,
        secret,
        ..
    } = it;
    let (url, secret) =
        (format!("{}/v1/hooks/debezium/{id}", api.settings.public_url), with_secret.then_some(secret));
    Source { name, url, secret, table, columns, region, applied, ignored, last_event_at, last_problem }
}

fn missing() -> Problem {
    Problem::not_found("source")
}

/// List the sources by name
#[utoipa::path(get, path = "/v1/sources", tag = "sources", params(Paging), responses((status = 200, description = "A page", body = Page<Source>)))]
pub(crate) async fn list_sources(
    State(api): State<Api>,
    CanRead(app): CanRead,
    paging: Paging,
) -> Reply<Json<Page<Source>>> {
    let all = api.store.sources(app, paging.after(String::new())?, paging.to_fetch()).await?;
    Ok(Json(paging.page(all.into_iter().map(|it| (it.name.clone(), describe(&api, it, false))))))
}

/// Say how a table's rows become users
#[utoipa::path(
    put, path = "/v1/sources/{name}", tag = "sources", params(("name" = String, Path)), request_body = Mapping,
    responses((status = 200, description = "The source, with its secret", body = Source)),
)]
pub(crate) async fn put_source(
    State(api): State<Api>,
    CanAdminister(app): CanAdminister,
    Names([name]): Names<1>,
    JsonBody(mapping): JsonBody<Mapping>,
) -> Reply<Json<Source>> {
    mapping.check()?;
    api.store
        .put_source(app, name, mapping)
        .await?
        .map(|it| Json(describe(&api, it, true)))
        .ok_or_else(missing)
}

/// See what a source has sent
#[utoipa::path(get, path = "/v1/sources/{name}", tag = "sources", params(("name" = String, Path)), responses((status = 200, description = "The source", body = Source)))]
pub(crate) async fn get_source(
    State(api): State<Api>,
    CanRead(app): CanRead,
    Names([name]): Names<1>,
) -> Reply<Json<Source>> {
    api.store.source(app, name).await?.map(|it| Json(describe(&api, it, false))).ok_or_else(missing)
}

/// Delete a source, and keep its users
#[utoipa::path(delete, path = "/v1/sources/{name}", tag = "sources", params(("name" = String, Path)), responses((status = 204, description = "Deleted")))]
pub(crate) async fn delete_source(
    State(api): State<Api>,
    CanAdminister(app): CanAdminister,
    Names([name]): Names<1>,
) -> Reply<StatusCode> {
    api.store.delete_source(app, name).await?.then_some(StatusCode::NO_CONTENT).ok_or_else(missing)
}

/// Take a change event, or an array of them
///
/// It is signed with the source's secret as a Standard Webhook, or comes with an `admin` key.
#[utoipa::path(
    post, path = "/v1/hooks/debezium/{id}", tag = "sources", params(("id" = String, Path)), request_body = Object,
    responses((status = 200, description = "Stored", body = ChangesTaken)),
)]
pub(crate) async fn take_change_events(
    State(api): State<Api>,
    Names([id]): Names<1>,
    request: Request,
) -> Reply<Json<ChangesTaken>> {
    let (mut parts, body) = request.into_parts();
    let app = match parts.headers.contains_key("webhook-signature") {
        true => None,
        false => Some(CanAdminister::from_request_parts(&mut parts, &api).await?.0),
    };
    let source = api.store.source_by_id(id.parse().map_err(|_| missing())?).await?;
    let (source, body) = (
        source.filter(|it| app.is_none_or(|app| app == it.app)).ok_or_else(missing)?,
        read_body(body, MAX_BODY).await?,
    );
    let signed = ["webhook-id", "webhook-timestamp", "webhook-signature"]
        .map(|name| parts.headers.get(name).and_then(|it| it.to_str().ok()).unwrap_or_default());
    if app.is_none() && !webhook::verify(&source.secret, signed, &body, api.store.now()) {
        return Err(crate::auth::refuse("the signature is wrong, or its time is over 5 minutes from ours"));
    }
    let bad_json =
        |error| Problem::new(StatusCode::BAD_REQUEST, "bad_json", format!("the body is not JSON: {error}"));
    let events =
        match serde_json::from_slice(if body.is_empty() { b"null" } else { &body }).map_err(bad_json)? {
            Value::Array(events) if events.len() > MAX_EVENTS => {
                return Err(Invalid::new("events", format!("are more than {MAX_EVENTS}")).into());
            }
            Value::Array(events) => events,
            event => vec![event],
        };
    let changes = match events.iter().map(|event| source.mapping.read(event)).collect::<Checked<Vec<_>>>() {
        Ok(changes) => changes,
        Err(fault) => {
            return Err(api
                .store
                .note_source_problem(&source, fault.to_string())
                .await
                .map(|()| fault)?
                .into());
        }
    };
    let ignored = changes.iter().filter(|it| it.is_empty()).count();
    let Applied { applied, ignored, problems } =
        api.store.apply_changes(&source, changes.concat(), ignored).await?;
    Ok(Json(ChangesTaken { applied, ignored, problems }))
}
