//! Exports of users and of deliveries.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use futures_util::stream::try_unfold;
use noroshi_core::export::{Format, Request, Subject};
use noroshi_core::id::JobId;
use noroshi_core::job::{Job, JobKind, JobStatus, Task, Times};
use serde::Serialize;
use utoipa::ToSchema;

use crate::auth::{CanAdminister, CanRead};
use crate::jobs::{cancel, find};
use crate::page::{Page, Paging};
use crate::request::{JsonBody, Names};
use crate::{Api, Problem, Reply, download};

#[derive(Serialize, ToSchema)]
pub(crate) struct Export {
    id: JobId,
    status: JobStatus,
    of: Subject,
    format: Format,
    /// So far.
    rows: u64,
    bytes: usize,
    #[serde(flatten)]
    times: Times,
    error: Option<String>,
}

fn missing() -> Problem {
    Problem::not_found("export")
}

fn describe(Job { id, status, task, headway, times, error, .. }: Job) -> Reply<Export> {
    let Task::Export(Request { of, format, .. }) = task else { return Err(missing()) };
    Ok(Export { id, status, of, format, rows: headway.rows, bytes: headway.place.byte, times, error })
}

/// Write users or deliveries to a file
#[utoipa::path(post, path = "/v1/exports", tag = "exports", request_body = Request, responses((status = 202, description = "Queued", body = Export)))]
pub(crate) async fn start_export(
    State(api): State<Api>,
    CanAdminister(app): CanAdminister,
    JsonBody(request): JsonBody<Request>,
) -> Reply<(StatusCode, Json<Export>)> {
    request.check()?;
    let id = api.store.open_job(app, Task::Export(request)).await??;
    Ok((StatusCode::ACCEPTED, Json(describe(api.store.accept_job(app, id).await?.ok_or_else(missing)?)?)))
}

/// List exports, newest first
#[utoipa::path(get, path = "/v1/exports", tag = "exports", params(Paging), responses((status = 200, description = "A page", body = Page<Export>)))]
pub(crate) async fn list_exports(
    State(api): State<Api>,
    CanRead(app): CanRead,
    paging: Paging,
) -> Reply<Json<Page<Export>>> {
    let jobs =
        api.store.jobs(app, JobKind::Export, paging.after(JobId(i64::MAX))?, paging.to_fetch()).await?;
    Ok(Json(paging.page(jobs.into_iter().flat_map(describe).map(|it| (it.id, it)))))
}

/// See how far an export has got
#[utoipa::path(get, path = "/v1/exports/{id}", tag = "exports", params(("id" = JobId, Path)), responses((status = 200, description = "The export", body = Export)))]
pub(crate) async fn get_export(
    State(api): State<Api>,
    CanRead(app): CanRead,
    path: Names<1>,
) -> Reply<Json<Export>> {
    describe(find(&api, app, JobKind::Export, &path).await?).map(Json)
}

/// Stop an export
#[utoipa::path(delete, path = "/v1/exports/{id}", tag = "exports", params(("id" = JobId, Path)), responses((status = 200, description = "The export", body = Export)))]
pub(crate) async fn cancel_export(
    State(api): State<Api>,
    CanAdminister(app): CanAdminister,
    path: Names<1>,
) -> Reply<Json<Export>> {
    describe(cancel(&api, app, JobKind::Export, &path).await?).map(Json)
}

/// Download an export that is done
#[utoipa::path(
    get, path = "/v1/exports/{id}/file", tag = "exports", params(("id" = JobId, Path)),
    responses((status = 200, description = "The file", content((String = "text/csv"), (String = "application/jsonl")))),
)]
pub(crate) async fn download_export(
    State(api): State<Api>,
    CanRead(app): CanRead,
    path: Names<1>,
) -> Reply<Response> {
    let Export { id, status, of, format, bytes, .. } =
        describe(find(&api, app, JobKind::Export, &path).await?)?;
    if status != JobStatus::Done {
        return Err(Problem::new(
            StatusCode::CONFLICT,
            "not_done",
            format!("this export is {status}, so it has no file"),
        ));
    }
    let parts = try_unfold((api, 0), move |(api, from)| async move {
        match api.store.read_file(id, from, 1).await? {
            text if !text.is_empty() => {
                Ok(Some((text.len(), text)).map(|(length, text)| (text, (api, from + length))))
            }
            _ if from < bytes => {
                Err(noroshi_store::Error::Unavailable("the file is past its retention".into()))
            }
            _ => Ok(None),
        }
    });
    Ok(download::file(&format!("{of}-{id}.{format}"), parts))
}
