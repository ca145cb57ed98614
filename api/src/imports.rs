//! Imports of users and of recipient lists.

use axum::Json;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::response::Response;
use futures_util::stream::try_unfold;
use noroshi_core::id::JobId;
use noroshi_core::import::{Column, Layout, Options, Rejection};
use noroshi_core::input::Invalid;
use noroshi_core::job::{Job, JobKind, JobStatus, Task, Times};
use serde::Serialize;
use utoipa::ToSchema;

use crate::auth::{CanAdminister, CanRead};
use crate::jobs::{cancel, find};
use crate::page::{Page, Paging, Parameters};
use crate::request::{Names, discard};
use crate::{Api, Problem, Reply, download, upload};

const ROWS_PER_READ: usize = 200;

#[derive(Serialize, ToSchema)]
pub(crate) struct Import {
    id: JobId,
    status: JobStatus,
    imported: u64,
    rejected: u64,
    /// The share of the file that has been read, from 0 to 1.
    progress: f64,
    list: Option<String>,
    topic: Option<String>,
    /// How the header was read.
    columns: Vec<Column>,
    #[serde(flatten)]
    times: Times,
    error: Option<String>,
    #[serde(skip)]
    layout: Layout,
}

fn describe(Job { id, status, task, bytes, headway, times, error }: Job) -> Reply<Import> {
    let Task::Import(Options { list, topic, .. }, layout) = task else {
        return Err(Problem::not_found("import"));
    };
    let progress = if status == JobStatus::Done {
        1.0
    } else {
        ((headway.place.byte - layout.start.byte) * 1000 / (bytes - layout.start.byte).max(1)) as f64 / 1000.0
    };
    let (imported, rejected, columns) = (headway.rows, headway.rejected, layout.columns.clone());
    Ok(Import { id, status, imported, rejected, progress, list, topic, columns, times, error, layout })
}

/// Import a CSV file
///
/// The reply comes once the file is stored.
#[utoipa::path(
    post, path = "/v1/imports", tag = "imports", params(Options), request_body(content = String, content_type = "text/csv"),
    responses((status = 202, description = "Queued", body = Import)),
)]
pub(crate) async fn start_import(
    State(api): State<Api>,
    CanAdminister(app): CanAdminister,
    Parameters(options): Parameters<Options>,
    request: Request,
) -> Reply<(StatusCode, Json<Import>)> {
    let is_form = request
        .headers()
        .get(header::CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(b"multipart/"));
    let mut body = request.into_body();
    let stored = match is_form {
        true => Err(Invalid::new(
            "file",
            "must be the body itself and not part of a form; with curl, use --data-binary @FILE",
        )
        .into()),
        false => upload::store(&api.store, app, options, &mut body).await,
    };
    Ok((StatusCode::ACCEPTED, Json(describe(stored.inspect_err(|_| discard(body))?)?)))
}

/// List imports, newest first
#[utoipa::path(get, path = "/v1/imports", tag = "imports", params(Paging), responses((status = 200, description = "A page", body = Page<Import>)))]
pub(crate) async fn list_imports(
    State(api): State<Api>,
    CanRead(app): CanRead,
    paging: Paging,
) -> Reply<Json<Page<Import>>> {
    let jobs =
        api.store.jobs(app, JobKind::Import, paging.after(JobId(i64::MAX))?, paging.to_fetch()).await?;
    Ok(Json(paging.page(jobs.into_iter().flat_map(describe).map(|it| (it.id, it)))))
}

/// See how far an import has got
#[utoipa::path(get, path = "/v1/imports/{id}", tag = "imports", params(("id" = JobId, Path)), responses((status = 200, description = "The import", body = Import)))]
pub(crate) async fn get_import(
    State(api): State<Api>,
    CanRead(app): CanRead,
    path: Names<1>,
) -> Reply<Json<Import>> {
    describe(find(&api, app, JobKind::Import, &path).await?).map(Json)
}

/// Stop an import
///
/// Users that it has merged stay. A list stays as it was before.
#[utoipa::path(delete, path = "/v1/imports/{id}", tag = "imports", params(("id" = JobId, Path)), responses((status = 200, description = "The import", body = Import)))]
pub(crate) async fn cancel_import(
    State(api): State<Api>,
    CanAdminister(app): CanAdminister,
    path: Names<1>,
) -> Reply<Json<Import>> {
    describe(cancel(&api, app, JobKind::Import, &path).await?).map(Json)
}

/// List an import's rejected rows
#[utoipa::path(
    get, path = "/v1/imports/{id}/errors", tag = "imports", params(("id" = JobId, Path), Paging),
    responses((status = 200, description = "A page", body = Page<Rejection>)),
)]
pub(crate) async fn list_import_errors(
    State(api): State<Api>,
    CanRead(app): CanRead,
    path: Names<1>,
    paging: Paging,
) -> Reply<Json<Page<Rejection>>> {
    let id = find(&api, app, JobKind::Import, &path).await?.id;
    let rejections = api.store.rejections(id, paging.after(0)?, paging.to_fetch()).await?;
    Ok(Json(paging.page(rejections.into_iter().map(|it| (it.line, it)))))
}

/// Download an import's rejected rows, to mend and import again
#[utoipa::path(
    get, path = "/v1/imports/{id}/errors.csv", tag = "imports", params(("id" = JobId, Path)),
    responses((status = 200, description = "Each row after its line and reason", body = String, content_type = "text/csv")),
)]
pub(crate) async fn download_import_errors(
    State(api): State<Api>,
    CanRead(app): CanRead,
    path: Names<1>,
) -> Reply<Response> {
    let Import { id, layout, .. } = describe(find(&api, app, JobKind::Import, &path).await?)?;
    let parts = try_unfold((api, layout, Some(0)), move |(api, layout, after)| async move {
        let Some(after) = after else { return Ok(None) };
        let (rejections, mut text) = (api.store.rejections(id, after, ROWS_PER_READ).await?, String::new());
        if after == 0 {
            layout.write_error_header(&mut text);
        }
        layout.write_rejections(&mut text, &rejections);
        Ok(Some((text, (api, layout, rejections.get(ROWS_PER_READ - 1).map(|last| last.line)))))
    });
    Ok(download::file(&format!("{id}-errors.csv"), parts))
}
