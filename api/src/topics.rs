//! Topics and their members.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Serialize;
use utoipa::ToSchema;

use crate::auth::{CanAdminister, CanRead};
use crate::page::{Page, Paging};
use crate::request::Names;
use crate::{Api, Reply, users};

#[derive(Serialize, ToSchema)]
pub(crate) struct Topic {
    name: String,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Member {
    id: String,
}

fn page(paging: &Paging, names: Vec<String>) -> Json<Page<Topic>> {
    Json(paging.page(names.into_iter().map(|name| (name.clone(), Topic { name }))))
}

/// List the topics that have members
#[utoipa::path(get, path = "/v1/topics", tag = "topics", params(Paging), responses((status = 200, description = "A page", body = Page<Topic>)))]
pub(crate) async fn list_topics(
    State(api): State<Api>,
    CanRead(app): CanRead,
    paging: Paging,
) -> Reply<Json<Page<Topic>>> {
    Ok(page(&paging, api.store.topics(app, paging.after(String::new())?, paging.to_fetch()).await?))
}

/// List a user's topics
#[utoipa::path(
    get, path = "/v1/users/{id}/topics", tag = "topics", params(("id" = String, Path), Paging),
    responses((status = 200, description = "A page", body = Page<Topic>)),
)]
pub(crate) async fn list_users_topics(
    State(api): State<Api>,
    CanRead(app): CanRead,
    Names([id]): Names<1>,
    paging: Paging,
) -> Reply<Json<Page<Topic>>> {
    Ok(page(
        &paging,
        api.store
            .topics_of(app, id, paging.after(String::new())?, paging.to_fetch())
            .await?
            .ok_or_else(users::missing)?,
    ))
}

/// List a topic's members
#[utoipa::path(
    get, path = "/v1/topics/{topic}/members", tag = "topics", params(("topic" = String, Path), Paging),
    responses((status = 200, description = "A page", body = Page<Member>)),
)]
pub(crate) async fn list_members(
    State(api): State<Api>,
    CanRead(app): CanRead,
    Names([topic]): Names<1>,
    paging: Paging,
) -> Reply<Json<Page<Member>>> {
    let members = api.store.members(app, topic, paging.after(0)?, paging.to_fetch()).await?;
    Ok(Json(paging.page(members.into_iter().map(|(place, id)| (place, Member { id })))))
}

/// Subscribe a user
#[utoipa::path(
    put, path = "/v1/topics/{topic}/members/{user}", tag = "topics", params(("topic" = String, Path), ("user" = String, Path)),
    responses((status = 204, description = "A member")),
)]
pub(crate) async fn add_member(
    State(api): State<Api>,
    CanAdminister(app): CanAdminister,
    Names([topic, user]): Names<2>,
) -> Reply<StatusCode> {
    api.store
        .set_membership(app, topic, user, true)
        .await?
        .then_some(StatusCode::NO_CONTENT)
        .ok_or_else(users::missing)
}

/// Take a user out of a topic
#[utoipa::path(
    delete, path = "/v1/topics/{topic}/members/{user}", tag = "topics", params(("topic" = String, Path), ("user" = String, Path)),
    responses((status = 204, description = "Not a member")),
)]
pub(crate) async fn remove_member(
    State(api): State<Api>,
    CanAdminister(app): CanAdminister,
    Names([topic, user]): Names<2>,
) -> Reply<StatusCode> {
    api.store
        .set_membership(app, topic, user, false)
        .await?
        .then_some(StatusCode::NO_CONTENT)
        .ok_or_else(users::missing)
}
