//! Recipient lists, which imports make.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use noroshi_core::id::JobId;
use noroshi_core::import::Column;
use noroshi_core::user::Profile;
use serde::Serialize;
use utoipa::ToSchema;

use crate::auth::{CanAdminister, CanRead};
use crate::page::{Page, Paging};
use crate::request::Names;
use crate::{Api, Problem, Reply};

#[derive(Serialize, ToSchema)]
pub(crate) struct List {
    name: String,
    rows: usize,
    columns: Vec<Column>,
    import: JobId,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct ListRow {
    line: u32,
    row: Profile,
}

impl From<noroshi_store::List> for List {
    fn from(noroshi_store::List { name, import, size, layout }: noroshi_store::List) -> Self {
        Self { name, rows: size, columns: layout.columns, import }
    }
}

fn missing() -> Problem {
    Problem::not_found("list")
}

/// List the recipient lists by name
#[utoipa::path(get, path = "/v1/lists", tag = "lists", params(Paging), responses((status = 200, description = "A page", body = Page<List>)))]
pub(crate) async fn list_lists(
    State(api): State<Api>,
    CanRead(app): CanRead,
    paging: Paging,
) -> Reply<Json<Page<List>>> {
    let lists = api.store.lists(app, paging.after(String::new())?, paging.to_fetch()).await?;
    Ok(Json(paging.page(lists.into_iter().map(|it| (it.name.clone(), it.into())))))
}

/// Get a list, once its import is done
#[utoipa::path(get, path = "/v1/lists/{name}", tag = "lists", params(("name" = String, Path)), responses((status = 200, description = "The list", body = List)))]
pub(crate) async fn get_list(
    State(api): State<Api>,
    CanRead(app): CanRead,
    Names([name]): Names<1>,
) -> Reply<Json<List>> {
    api.store.list(app, name).await?.map(|it| Json(it.into())).ok_or_else(missing)
}

/// List a list's rows, in the order of its file
#[utoipa::path(
    get, path = "/v1/lists/{name}/rows", tag = "lists", params(("name" = String, Path), Paging),
    responses((status = 200, description = "A page", body = Page<ListRow>)),
)]
pub(crate) async fn list_list_rows(
    State(api): State<Api>,
    CanRead(app): CanRead,
    Names([name]): Names<1>,
    paging: Paging,
) -> Reply<Json<Page<ListRow>>> {
    let rows =
        api.store.list_rows(app, name, paging.after(0)?, paging.to_fetch()).await?.ok_or_else(missing)?;
    Ok(Json(paging.page(rows.into_iter().map(|(line, row)| (line, ListRow { line, row })))))
}

/// Delete a list
///
/// Broadcasts to it go on, and its rows are erased after them.
#[utoipa::path(delete, path = "/v1/lists/{name}", tag = "lists", params(("name" = String, Path)), responses((status = 204, description = "Deleted")))]
pub(crate) async fn delete_list(
    State(api): State<Api>,
    CanAdminister(app): CanAdminister,
    Names([name]): Names<1>,
) -> Reply<StatusCode> {
    api.store.delete_list(app, name).await?.then_some(StatusCode::NO_CONTENT).ok_or_else(missing)
}
