//! The audit log. An entry is on disk before the change that it is about begins.

use std::collections::HashMap;

use axum::Json;
use axum::extract::{MatchedPath, Request, State};
use axum::http::{Extensions, Method};
use axum::response::Response;
use noroshi_core::operator::AuditEntry;
use noroshi_core::peer::Peer;
use noroshi_core::text;
use utoipa::openapi::OpenApi;

use super::visit::{Admin, Visit};
use crate::page::{Page, Paging};
use crate::{Api, Reply};

/// It is a POST, but changes nothing, and comes with every keystroke.
const PREVIEW: &str = "/v1/templates/{name}/preview";

/// What each call that changes something does, in words.
pub(crate) struct Actions(HashMap<(Method, String), String>);

impl Actions {
    pub(crate) fn new<'a>(documents: impl IntoIterator<Item = &'a OpenApi>) -> Self {
        let paths = documents
            .into_iter()
            .flat_map(|document| &document.paths.paths)
            .filter(|(path, _)| *path != PREVIEW);
        let actions = paths.flat_map(|(path, item)| {
            [
                (Method::POST, &item.post),
                (Method::PUT, &item.put),
                (Method::PATCH, &item.patch),
                (Method::DELETE, &item.delete),
            ]
            .into_iter()
            .filter_map(|(method, operation)| {
                Some(((method, path.clone()), operation.as_ref()?.summary.clone().unwrap_or_default()))
            })
        });
        Self(actions.collect())
    }
}

pub(super) fn entry_for(api: &Api, visit: &Visit, request: &Request) -> Option<AuditEntry> {
    let route = request.extensions().get::<MatchedPath>()?.as_str().to_owned();
    let action = api.actions.0.get(&(request.method().clone(), route))?;
    let line = format!("{} {}", request.method(), request.uri().path());
    let app = visit.app.as_ref().map(|(_, name)| name.clone());
    Some(AuditEntry { app, ..entry(api, &visit.operator.name, action, &line, request.extensions()) })
}

pub(super) fn entry(
    api: &Api,
    operator: &str,
    action: &str,
    request: &str,
    extensions: &Extensions,
) -> AuditEntry {
    AuditEntry {
        at: api.store.now(),
        operator: operator.into(),
        app: None,
        action: action.into(),
        request: text::detail(request),
        status: None,
        address: extensions.get::<Peer>().map(Peer::to_string).unwrap_or_default(),
    }
}

pub(super) async fn around(
    api: &Api,
    entry: Option<AuditEntry>,
    respond: impl Future<Output = Response>,
) -> Reply<Response> {
    let Some(entry) = entry else { return Ok(respond.await) };
    let id = api.store.add_to_audit(entry).await?;
    let response = respond.await;
    // The change is made, so its answer must go out either way.
    let _ = api.store.set_audit_status(id, response.status().as_u16().into()).await;
    Ok(response)
}

#[utoipa::path(get, path = "/console/api/audit")]
pub(super) async fn list_audit(
    State(api): State<Api>,
    _: Admin,
    paging: Paging,
) -> Reply<Json<Page<AuditEntry>>> {
    Ok(Json(paging.page(api.store.audit(paging.after(i64::MAX)?, paging.to_fetch()).await?)))
}
