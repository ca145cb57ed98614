//! Managing operators. Nobody can change or remove themselves, so an admin remains.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use noroshi_core::credential::Secret;
use noroshi_core::input::Invalid;
use noroshi_core::operator::{self, Operator, Role};
use serde::Deserialize;
use serde_json::{Value, json};

use super::visit::Admin;
use crate::page::Page;
use crate::request::{JsonBody, Names};
use crate::{Api, Problem, Reply};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NewOperator {
    name: String,
    role: Role,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Changes {
    role: Role,
}

#[utoipa::path(get, path = "/console/api/operators")]
pub(super) async fn list_operators(State(api): State<Api>, _: Admin) -> Reply<Json<Page<Operator>>> {
    Ok(Json(Page { items: api.store.operators().await?, next: None }))
}

/// Invite an operator
#[utoipa::path(post, path = "/console/api/operators")]
pub(super) async fn add_operator(
    State(api): State<Api>,
    _: Admin,
    JsonBody(new): JsonBody<NewOperator>,
) -> Reply<(StatusCode, Json<Value>)> {
    let code = api.store.add_operator(operator::name(&new.name)?, new.role).await?;
    Ok(link(&api, &code.ok_or_else(|| Invalid::new("name", "is taken"))?))
}

/// Make a link that sets an operator's password
#[utoipa::path(post, path = "/console/api/operators/{name}/link")]
pub(super) async fn link_for_operator(
    State(api): State<Api>,
    _: Admin,
    Names([name]): Names<1>,
) -> Reply<(StatusCode, Json<Value>)> {
    Ok(link(&api, &api.store.link_for_operator(operator::name(&name)?).await?.ok_or_else(missing)?))
}

/// Change an operator's role
#[utoipa::path(patch, path = "/console/api/operators/{name}")]
pub(super) async fn change_operator(
    State(api): State<Api>,
    admin: Admin,
    path: Names<1>,
    JsonBody(Changes { role }): JsonBody<Changes>,
) -> Reply<StatusCode> {
    api.store
        .set_role(another(admin, path)?, role)
        .await?
        .then_some(StatusCode::NO_CONTENT)
        .ok_or_else(missing)
}

/// Remove an operator
#[utoipa::path(delete, path = "/console/api/operators/{name}")]
pub(super) async fn remove_operator(
    State(api): State<Api>,
    admin: Admin,
    path: Names<1>,
) -> Reply<StatusCode> {
    api.store
        .remove_operator(another(admin, path)?)
        .await?
        .then_some(StatusCode::NO_CONTENT)
        .ok_or_else(missing)
}

fn another(Admin(visit): Admin, Names([name]): Names<1>) -> Reply<String> {
    let name = Some(operator::name(&name)?).filter(|name| *name != visit.operator.name);
    Ok(name.ok_or_else(|| Invalid::new("name", "is your own; another admin must do this"))?)
}

fn link(api: &Api, code: &Secret) -> (StatusCode, Json<Value>) {
    (StatusCode::CREATED, Json(json!({"link": operator::link(&api.settings.public_url, code)})))
}

fn missing() -> Problem {
    Problem::not_found("operator")
}
