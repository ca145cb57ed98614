//! An app's categories.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use noroshi_core::category::{Category, MAX_CATEGORIES};
use noroshi_store::Refusal;
use serde::Serialize;
use utoipa::ToSchema;

use crate::auth::{CanAdminister, CanRead};
use crate::page::{Page, Paging};
use crate::request::{JsonBody, Names};
use crate::{Api, Problem, Reply};

#[derive(Serialize, ToSchema)]
pub(crate) struct NamedCategory {
    name: String,
    #[serde(flatten)]
    category: Category,
}

fn missing() -> Problem {
    Problem::not_found("category")
}

/// List categories by name
#[utoipa::path(
    get, path = "/v1/categories", tag = "categories", params(Paging),
    responses((status = 200, description = "A page", body = Page<NamedCategory>)),
)]
pub(crate) async fn list_categories(
    State(api): State<Api>,
    CanRead(app): CanRead,
    paging: Paging,
) -> Reply<Json<Page<NamedCategory>>> {
    let all = api.store.categories(app, paging.after(String::new())?, paging.to_fetch()).await?;
    Ok(Json(
        paging.page(all.into_iter().map(|(name, category)| (name.clone(), NamedCategory { name, category }))),
    ))
}

/// Create or replace a category
#[utoipa::path(
    put, path = "/v1/categories/{name}", tag = "categories", params(("name" = String, Path)), request_body = Category,
    responses((status = 200, description = "The category", body = NamedCategory)),
)]
pub(crate) async fn put_category(
    State(api): State<Api>,
    CanAdminister(app): CanAdminister,
    Names([name]): Names<1>,
    JsonBody(category): JsonBody<Category>,
) -> Reply<Json<NamedCategory>> {
    let category = category.checked()?;
    for template in category.digest.iter().filter_map(|rule| rule.template.clone()) {
        api.store
            .template(app, template.clone())
            .await?
            .ok_or_else(|| Problem::from(Refusal::UnknownTemplate(template)).at("digest.template"))?;
    }
    match api.store.put_category(app, name.clone(), category.clone()).await? {
        true => Ok(Json(NamedCategory { name, category })),
        false => Err(Problem::new(
            StatusCode::CONFLICT,
            "too_many_categories",
            format!("an app may declare {MAX_CATEGORIES} categories"),
        )),
    }
}

/// Get a category
#[utoipa::path(
    get, path = "/v1/categories/{name}", tag = "categories", params(("name" = String, Path)),
    responses((status = 200, description = "The category", body = NamedCategory)),
)]
pub(crate) async fn get_category(
    State(api): State<Api>,
    CanRead(app): CanRead,
    Names([name]): Names<1>,
) -> Reply<Json<NamedCategory>> {
    Ok(Json(NamedCategory {
        category: api.store.category(app, name.clone()).await?.ok_or_else(missing)?,
        name,
    }))
}

/// Delete a category's settings
///
/// Users' opt-outs from it stay.
#[utoipa::path(
    delete, path = "/v1/categories/{name}", tag = "categories", params(("name" = String, Path)),
    responses((status = 204, description = "Deleted")),
)]
pub(crate) async fn delete_category(
    State(api): State<Api>,
    CanAdminister(app): CanAdminister,
    Names([name]): Names<1>,
) -> Reply<StatusCode> {
    api.store.delete_category(app, name).await?.then_some(StatusCode::NO_CONTENT).ok_or_else(missing)
}
