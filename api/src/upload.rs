//! Storing a file as it arrives, in constant memory.

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use http_body_util::BodyExt;
use noroshi_core::id::{AppId, JobId};
use noroshi_core::import::{Decoder, HEAD, Layout, MAX_FILE, Options};
use noroshi_core::job::{Job, Task};
use noroshi_store::Store;

use crate::request::BODY_DEADLINE;
use crate::{Problem, Reply};

/// Has its parts cleared away unless it was accepted, also when the client hangs up.
struct Unaccepted<'a>(&'a Store, Option<JobId>);

impl Drop for Unaccepted<'_> {
    fn drop(&mut self) {
        self.1.into_iter().for_each(|id| self.0.abandon_upload(id));
    }
}

pub(crate) async fn store(store: &Store, app: AppId, options: Options, body: &mut Body) -> Reply<Job> {
    options.check()?;
    if body.size_hint().lower() > MAX_FILE as u64 {
        return Err(Problem::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            "too_large",
            "the file is over 1 GiB; split it",
        ));
    }
    let mut decoder = Decoder::new(options.encoding.as_deref())?;
    let (mut text, mut is_last) = next_part(body, &mut decoder).await?;
    let layout = Layout::find(&text, &options)?;
    let id = store.open_job(app, Task::Import(options, layout)).await??;
    let mut unaccepted = Unaccepted(store, Some(id));
    while !is_last {
        let (stored, next) = tokio::join!(store.upload_part(app, id, text), next_part(body, &mut decoder));
        (text, is_last) = stored.map(|()| next)??;
    }
    store.upload_part(app, id, text).await?;
    let job = store.accept_job(app, id).await?.ok_or_else(too_slow)?;
    unaccepted.1 = None;
    Ok(job)
}

/// With whether it is the last.
async fn next_part(body: &mut Body, decoder: &mut Decoder) -> Reply<(String, bool)> {
    let (mut bytes, mut is_last) = (Vec::with_capacity(2 * HEAD), false);
    while bytes.len() < HEAD && !is_last {
        match tokio::time::timeout(BODY_DEADLINE, body.frame()).await.map_err(|_| too_slow())? {
            Some(Ok(frame)) => bytes.extend_from_slice(&frame.into_data().unwrap_or_default()),
            Some(Err(error)) => {
                return Err(Problem::new(StatusCode::BAD_REQUEST, "bad_body", error.to_string()));
            }
            None => is_last = true,
        }
    }
    Ok((decoder.decode(&bytes, is_last)?, is_last))
}

fn too_slow() -> Problem {
    Problem::new(StatusCode::REQUEST_TIMEOUT, "body_timeout", "the file stopped arriving")
}
