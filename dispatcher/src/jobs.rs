//! Runs imports and exports, one at a time, so that at most one bulk step waits for the writer.

use std::sync::Arc;
use std::time::Duration;

use noroshi_core::export::{Request, Subject};
use noroshi_core::import::{Chunk, HEAD, Layout, Options, Place};
use noroshi_core::job::{Job, Task};
use noroshi_store::{Error, Result, Search, SearchCursor, Step, Store, Turn};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

use crate::Shared;

/// Per transaction. An urgent message waits for two of those at most.
const ROWS: usize = 5000;
const BYTES: usize = 2 * HEAD;
const EXPORTED_ROWS: usize = 1000;
/// How long a job goes on while another app's is waiting.
const SLICE: Duration = Duration::from_millis(200);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(250);

pub(crate) async fn run(shared: Arc<Shared>) {
    loop {
        match take_turn(&shared.store).await {
            Ok(true) => {}
            Ok(false) => shared.jobs_due.notified().await,
            Err(_) => sleep(PAUSE_AFTER_FAILURE).await,
        }
    }
}

/// False if no job was waiting.
async fn take_turn(store: &Store) -> Result<bool> {
    let Some(turn) = store.take_job().await? else { return Ok(false) };
    let result = match &turn.job.task {
        Task::Import(options, layout) => import(store, turn.clone(), options, layout).await,
        Task::Export(request) => export(store, turn.clone(), request).await,
    };
    match result {
        // Trying again would not help, and the app's later jobs are waiting.
        Err(error @ Error::Fault(_)) => {
            tracing::error!(%error, job = %turn.job.id, "a job failed");
            store
                .fail_job(
                    turn.app,
                    turn.job.id,
                    "the database refused a step; the server's log has the cause".into(),
                )
                .await?;
        }
        other => other?,
    }
    Ok(true)
}

/// Whether to take another step.
fn go_on(turn: &mut Turn, step: Step, since: Instant) -> bool {
    let Step::Stored(headway, others_wait) = step else { return false };
    turn.job.headway = headway;
    !others_wait || since.elapsed() < SLICE
}

/// The next rows are read while the last are being stored.
async fn import(store: &Store, mut turn: Turn, options: &Options, layout: &Layout) -> Result<()> {
    let (since, layout) = (Instant::now(), Arc::new(layout.clone()));
    let mut reading = read_rows(store, &turn.job, &layout, turn.job.headway.place);
    loop {
        let chunk = reading.await.map_err(|error| Error::Unavailable(error.to_string()))??;
        reading = read_rows(store, &turn.job, &layout, chunk.next);
        let step = store.import_rows(&turn, options, Arc::new(chunk)).await?;
        if !go_on(&mut turn, step, since) {
            return Ok(());
        }
    }
}

fn read_rows(
    store: &Store,
    &Job { id, bytes, .. }: &Job,
    layout: &Arc<Layout>,
    from: Place,
) -> JoinHandle<Result<Chunk>> {
    let (store, layout) = (store.clone(), layout.clone());
    tokio::spawn(async move {
        let text = store.read_file(id, from.byte, BYTES).await?;
        let reaches_end = from.byte + text.len() >= bytes;
        if !reaches_end && text.len() < BYTES {
            return Err(Error::Fault("part of the upload is missing".into()));
        }
        let rows = tokio::task::spawn_blocking(move || layout.read(text, from, reaches_end, ROWS));
        rows.await.map_err(|error| Error::Unavailable(error.to_string()))
    })
}

async fn export(store: &Store, mut turn: Turn, request: &Request) -> Result<()> {
    let Request { of, format, notification, user, channel, status, category, since, until, .. } =
        request.clone();
    let (search, started) =
        (Search { notification, user, channel, status, category, since, until }, Instant::now());
    loop {
        let (cursor, begins_file) = (&turn.job.headway.cursor, turn.job.headway.place.byte == 0);
        let (text, rows, next) = match of {
            Subject::Users => {
                let users = store
                    .users(
                        turn.app,
                        noroshi_store::UserFilter::Prefix(String::new()),
                        cursor.clone(),
                        EXPORTED_ROWS,
                    )
                    .await?;
                (
                    format.write(&users, begins_file),
                    users.len(),
                    users.get(EXPORTED_ROWS - 1).map(|last| last.id.clone()),
                )
            }
            Subject::Deliveries => {
                let from = cursor.parse().unwrap_or(SearchCursor::START);
                let (deliveries, next) = store
                    .search(turn.app, search.clone(), from, 2 * EXPORTED_ROWS)
                    .await?
                    .map(|it| (it.deliveries, it.next))
                    .unwrap_or_default();
                (
                    format.write(&deliveries, begins_file),
                    deliveries.len(),
                    next.map(|cursor| cursor.to_string()),
                )
            }
        };
        let step = store.export_part(&turn, text, rows, next).await?;
        if !go_on(&mut turn, step, started) {
            return Ok(());
        }
    }
}
