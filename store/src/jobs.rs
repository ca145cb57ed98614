//! The queue of imports and exports: in order within an app, and in turns between apps.
//!
//! A step is stored only if the job still stands where the step began. So a runner that crashed,
//! stalled or lost the job can repeat nothing.

pub(crate) mod files;
pub(crate) mod notice;

use noroshi_core::id::{AppId, JobId};
use noroshi_core::input::Invalid;
use noroshi_core::job::{Headway, Job, JobKind, JobStatus, MAX_UNFINISHED, Task, Times};
use noroshi_core::time::Span;
use noroshi_core::to_json;

use crate::commit::Tx;
use crate::sql::{Db, Json, Row, args};
use crate::{Result, Store, lists};

/// An upload that has had no new part for this long was cut off.
const UPLOAD_SILENCE: Span = Span::minutes(10);

/// Holds for the job `j` that is first in its app's queue.
macro_rules! is_next {
    () => {
        "j.place IS NOT NULL AND NOT EXISTS (SELECT 1 FROM jobs e WHERE e.app_id = j.app_id AND e.place < j.place)"
    };
}
pub(crate) use is_next;

macro_rules! columns {
    () => {
        "id, status, task, bytes, headway, created_at, started_at, ended_at, error"
    };
}

/// Why a job was not taken.
pub enum Unfit {
    Invalid(Invalid),
    TooMany,
}

/// A job that this node runs.
#[derive(Clone)]
pub struct Turn {
    pub app: AppId,
    pub job: Job,
}

pub enum Step {
    /// With whether another app's job waits for a turn.
    Stored(Headway, bool),
    /// It has ended, by this step or otherwise, or is no longer this node's.
    Over,
}

impl Store {
    /// An import then gets its file's parts. Nothing runs before [`Self::accept_job`].
    pub async fn open_job(&self, app: AppId, task: Task) -> Result<Result<JobId, Unfit>> {
        self.write_for(app, move |tx| {
            let unfinished = "SELECT (SELECT count(*) FROM jobs WHERE app_id = $1 AND place IS NOT NULL)
                                   + (SELECT count(*) FROM jobs WHERE app_id + 0 = $1 AND clear_at > $2)";
            if tx.db.scalar::<usize>(unfinished, &args![app, tx.now])? >= MAX_UNFINISHED {
                return Ok(Err(Unfit::TooMany));
            }
            if let Some(Err(fault)) = task.notify().map(|whom| notice::check(tx.db, app, whom)).transpose()? {
                return Ok(Err(Unfit::Invalid(fault)));
            }
            let (id, mut headway, mut adds_to) = (JobId(tx.mint()), Headway::default(), None);
            if let Task::Import(options, layout) = &task {
                (headway.place, adds_to) = (layout.start, options.list.is_none().then(|| options.topic.as_deref().unwrap_or_default()));
            }
            tx.db.execute(
                "INSERT INTO jobs (id, app_id, kind, status, turn_at, created_at, clear_at, adds_to, task, headway) VALUES ($1, $2, $3, $4, $5, $5, $6, $7, $8, $9)",
                &args![id, app, task.kind(), JobStatus::Uploading, tx.now, tx.now + UPLOAD_SILENCE, adds_to, &to_json(&task), &to_json(&headway)],
            )?;
            Ok(Ok(id))
        })
        .await
    }

    /// `None` if its upload had been given up.
    pub async fn accept_job(&self, app: AppId, id: JobId) -> Result<Option<Job>> {
        self.write_for(app, move |tx| {
            let sql = concat!(
                "UPDATE jobs SET status = 'queued', place = $2, turn_at = $3, clear_at = NULL
                 WHERE id = $1 AND status = 'uploading' AND clear_at > $3 RETURNING ",
                columns!()
            );
            let job = tx.db.first(sql, &args![id, tx.mint(), tx.now], read)?;
            if let Some(Task::Import(options, layout)) = job.as_ref().map(|job| &job.task) {
                options.list.iter().try_for_each(|name| lists::begin(tx, app, name, id, layout))?;
            }
            Ok(job)
        })
        .await
    }

    pub fn abandon_upload(&self, id: JobId) {
        let store = self.clone();
        tokio::spawn(async move {
            store
                .write(move |tx| {
                    tx.db.execute(
                        "UPDATE jobs SET clear_at = 0 WHERE id = $1 AND status = 'uploading'",
                        &args![id],
                    )
                })
                .await
        });
    }

    pub async fn job(&self, app: AppId, kind: JobKind, id: JobId) -> Result<Option<Job>> {
        Ok(self.jobs(app, kind, JobId(id.0.saturating_add(1)), 1).await?.pop().filter(|job| job.id == id))
    }

    /// Newest first.
    pub async fn jobs(&self, app: AppId, kind: JobKind, before: JobId, limit: usize) -> Result<Vec<Job>> {
        let sql = concat!(
            "SELECT ",
            columns!(),
            " FROM jobs WHERE app_id = $1 AND kind = $2 AND id < $3 AND status <> 'uploading' ORDER BY id DESC LIMIT $4"
        );
        self.0.queries.run(move |db| db.query(sql, &args![app, kind, before, limit], read)).await
    }

    /// One that has ended stays as it is, and so do the users that an import has merged so far.
    pub async fn cancel_job(&self, app: AppId, id: JobId) -> Result<()> {
        self.write(move |tx| end(tx, app, id, JobStatus::Canceled, None)).await
    }

    /// The job that has waited longest for a turn. A node runs one at a time, so it gives up any that it had.
    pub async fn take_job(&self) -> Result<Option<Turn>> {
        self.write(|tx| {
            tx.db.execute("UPDATE jobs SET runner = NULL, turn_at = $2 WHERE place IS NOT NULL AND runner = $1", &args![tx.node.id, tx.now])?;
            let sql = concat!(
                "UPDATE jobs SET runner = $1, status = 'running', started_at = coalesce(started_at, $2) WHERE id = (
                     SELECT id FROM jobs j WHERE runner IS NULL AND ", is_next!(), " ORDER BY turn_at LIMIT 1 {FOR UPDATE SKIP LOCKED})
                 RETURNING ", columns!(), ", app_id"
            );
            tx.db.first(sql, &args![tx.node.id, tx.now], |row| Ok(Turn { job: read(row)?, app: row.take()? }))
        })
        .await
    }

    pub async fn fail_job(&self, app: AppId, id: JobId, error: String) -> Result<()> {
        self.write(move |tx| end(tx, app, id, JobStatus::Failed, Some(&error))).await
    }

    /// `work` gives the headway that it has made.
    pub(crate) async fn step_job(
        &self,
        Turn { app, job }: &Turn,
        is_last: bool,
        work: impl Fn(&mut Tx, Headway) -> Result<Headway> + Send + 'static,
    ) -> Result<Step> {
        let (app, id, from) = (*app, job.id, job.headway.clone());
        self.write_for(app, move |tx| {
            let sql = "SELECT 1 FROM jobs WHERE id = $1 AND place IS NOT NULL AND runner = $2 AND headway = $3 {FOR UPDATE}";
            if tx.db.first(sql, &args![id, tx.node.id, &to_json(&from)], |_| Ok(()))?.is_none() {
                return Ok(Step::Over);
            }
            let headway = work(tx, from.clone())?;
            tx.db.execute("UPDATE jobs SET headway = $2 WHERE id = $1", &args![id, &to_json(&headway)])?;
            if is_last {
                return end(tx, app, id, JobStatus::Done, None).map(|()| Step::Over);
            }
            let others = concat!("SELECT EXISTS (SELECT 1 FROM jobs j WHERE runner IS NULL AND ", is_next!(), ")");
            Ok(Step::Stored(headway, tx.db.scalar(others, &[])?))
        })
        .await
    }
}

pub(crate) fn status_of(db: &mut Db, id: JobId) -> Result<Option<JobStatus>> {
    db.first("SELECT status FROM jobs WHERE id = $1", &args![id], |row| row.take())
}

/// Only a finished export's file is worth keeping.
fn end(tx: &mut Tx, app: AppId, id: JobId, status: JobStatus, error: Option<&str>) -> Result<()> {
    let sql = concat!(
        "UPDATE jobs SET status = $3, error = $4, ended_at = $5, place = NULL, runner = NULL,
             clear_at = CASE WHEN kind = 'import' OR $3 <> 'done' THEN $5 END
         WHERE id = $1 AND app_id = $2 AND place IS NOT NULL RETURNING ",
        columns!()
    );
    let Some(job) = tx.db.first(sql, &args![id, app, status, error, tx.now], read)? else { return Ok(()) };
    lists::end_filling(tx, id, (status == JobStatus::Done).then_some(job.headway.rows))?;
    job.task
        .notify()
        .filter(|_| status != JobStatus::Canceled)
        .map_or(Ok(()), |whom| notice::send(tx, app, whom, &job.notice()))
}

fn read(row: &mut Row) -> Result<Job> {
    Ok(Job {
        id: row.take()?,
        status: row.take()?,
        task: row.take::<Json<_>>()?.0,
        bytes: row.take()?,
        headway: row.take::<Json<_>>()?.0,
        times: Times { created_at: row.take()?, started_at: row.maybe()?, ended_at: row.maybe()? },
        error: row.maybe()?,
    })
}
