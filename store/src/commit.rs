//! Group commit: whatever is waiting shares the next transaction, with no delay added for anything
//! that has a caller waiting.
//!
//! Jobs of one kind run as one bulk statement. If a transaction fails over something in it, it is
//! halved until the job at fault stands alone, so that its neighbours still commit.

mod waiting;

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use noroshi_core::id::AppId;
use noroshi_core::parcel::Outbox;
use noroshi_core::time::Moment;
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::task::AbortHandle;
use tokio::time::Instant;

use self::waiting::{Group, Waiting};
use crate::journal::{self, Journal};
use crate::pool::{Line, Pool};
use crate::sql::Db;
use crate::{Error, Node, Result, Store};

/// How long jobs that nobody waits for may gather, so that they do not each cost a commit.
const LINGER: Duration = Duration::from_millis(40);
const CONFLICT_TRIES: usize = 3;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);

/// The transaction in progress.
pub(crate) struct Tx<'a> {
    pub(crate) db: &'a mut Db,
    pub(crate) now: Moment,
    pub(crate) node: &'a Node,
    pub(crate) outbox: &'a mut Outbox,
    pub(crate) journal: Journal,
}

impl Tx<'_> {
    /// Each node adds to its own rows of a busy counter, so that nodes do not wait for each other.
    pub(crate) fn shard(&self) -> i64 {
        self.node.id.0 % 16
    }

    pub(crate) fn mint(&self) -> i64 {
        self.node.mint.next(self.now)
    }
}

/// The order of kinds within a transaction. It is the same on every node, which avoids deadlocks,
/// and puts reports first, so that a timer sees the acks that arrived with it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rank {
    Reports,
    Connections,
    Users,
    Accepts,
    Results,
    Other,
}

/// Whose turn a job takes. Urgent shares go first, and apps take turns.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Share {
    pub(crate) can_wait: bool,
    pub(crate) app: AppId,
}

impl Share {
    const OURS: Self = Self { can_wait: false, app: AppId(0) };
}

/// A kind of write. It may run more than once, and only the last run is committed.
pub(crate) trait Job: Sized + Send + 'static {
    type Output: Send;

    const RANK: Rank;
    /// The weight of this kind that one transaction takes.
    const BATCH: usize;
    /// The weight that one share may have waiting. All shares together may have four times that.
    const LIMIT: usize;
    /// Whether to keep it through a database outage. Such a job must be safe to commit twice.
    const PERSISTS: bool = false;

    /// Gives one output per job, in order.
    fn run(tx: &mut Tx, jobs: &[Self]) -> Result<Vec<Self::Output>>;

    fn share(&self) -> Share {
        Share::OURS
    }

    fn may_linger(&self) -> bool {
        false
    }

    /// Roughly, its rows.
    fn weight(&self) -> usize {
        1
    }
}

pub(crate) struct Committer {
    waiting: Arc<(Mutex<Waiting>, Notify)>,
    task: AbortHandle,
}

impl Committer {
    pub(crate) fn start(writer: Pool, node: Arc<Node>, outbox: mpsc::Sender<Outbox>) -> Self {
        let waiting = Arc::<(Mutex<Waiting>, Notify)>::default();
        let task = tokio::spawn(commit_forever(waiting.clone(), writer, node, outbox)).abort_handle();
        Self { waiting, task }
    }

    fn enqueue<J: Job>(&self, job: J, reply: Option<oneshot::Sender<Result<J::Output>>>) -> Result<()> {
        if self.waiting.0.lock().push(job, reply)? {
            self.waiting.1.notify_one();
        }
        Ok(())
    }
}

impl Drop for Committer {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Store {
    pub(crate) async fn commit<J: Job>(&self, job: J) -> Result<J::Output> {
        let (reply, answer) = oneshot::channel();
        self.0.committer.enqueue(job, Some(reply))?;
        answer.await.map_err(|_| Error::Unavailable("the server is stopping".into()))?
    }

    pub(crate) fn commit_later<J: Job>(&self, job: J) -> Result<()> {
        self.0.committer.enqueue(job, None)
    }

    /// For writes too rare to need a bulk form.
    pub(crate) async fn write<T: Send + 'static>(
        &self,
        work: impl Fn(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.commit(OneOff(work, Share::OURS)).await
    }

    /// For one that an app's users can ask for as often as they like. It takes that app's turn.
    pub(crate) async fn write_for<T: Send + 'static>(
        &self,
        app: AppId,
        work: impl Fn(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.commit(OneOff(work, Share { can_wait: true, app })).await
    }
}

struct OneOff<F>(F, Share);

impl<T: Send, F: Fn(&mut Tx) -> Result<T> + Send + 'static> Job for OneOff<F> {
    type Output = T;

    const RANK: Rank = Rank::Other;
    const BATCH: usize = 32;
    const LIMIT: usize = 4096;

    fn run(tx: &mut Tx, jobs: &[Self]) -> Result<Vec<T>> {
        jobs.iter().map(|job| job.0(tx)).collect()
    }

    fn share(&self) -> Share {
        self.1
    }
}

/// Groups that shared a transaction, and how it ended.
type Ending = (Vec<Box<dyn Group>>, Result<Outbox>);

// A task, not the writer thread, gathers and answers: that is one wake-up across threads per
// transaction instead of one per job.
async fn commit_forever(
    shared: Arc<(Mutex<Waiting>, Notify)>,
    writer: Pool,
    node: Arc<Node>,
    outbox: mpsc::Sender<Outbox>,
) {
    let (waiting, arrived) = &*shared;
    loop {
        // Requests that have already arrived get to join this transaction.
        tokio::task::yield_now().await;
        let (groups, deadline) = {
            let mut waiting = waiting.lock();
            (waiting.take(Instant::now()), waiting.linger_until)
        };
        if groups.is_empty() {
            match deadline {
                Some(deadline) => drop(tokio::time::timeout_at(deadline, arrived.notified()).await),
                None => arrived.notified().await,
            }
            continue;
        }
        let node = node.clone();
        let work = move |line: &mut Line| {
            let mut endings = Vec::new();
            commit_or_halve(line, &node, groups, &mut endings);
            endings
        };
        let (mut failed, started) = (false, Instant::now());
        for (groups, result) in writer.on_line(work).await.unwrap_or_default() {
            let result = result.map(|work| {
                if !(work.parcels.is_empty() && work.tickets.is_empty()) {
                    let _ = outbox.try_send(work);
                }
            });
            failed |= matches!(result, Err(Error::Unavailable(_)));
            groups.into_iter().for_each(|group| group.finish(&result, waiting));
        }
        metrics::histogram!("noroshi_commit_seconds").record(started.elapsed());
        if failed {
            metrics::counter!("noroshi_commit_failures_total").increment(1);
            tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
        }
    }
}

fn commit_or_halve(line: &mut Line, node: &Node, mut groups: Vec<Box<dyn Group>>, endings: &mut Vec<Ending>) {
    let mut result = try_commit(line, node, &mut groups);
    for _ in 1..CONFLICT_TRIES {
        if matches!(result, Err(Error::Conflict(_))) {
            result = try_commit(line, node, &mut groups);
        }
    }
    if let Err(error @ (Error::Conflict(_) | Error::Fault(_))) = &result {
        let rest = match &mut groups[..] {
            [only] => only.halve().map(|half| vec![half]),
            _ => Some(groups.split_off(groups.len() / 2)),
        };
        if let Some(rest) = rest {
            commit_or_halve(line, node, groups, endings);
            return commit_or_halve(line, node, rest, endings);
        }
        tracing::error!(%error, "a write failed");
    }
    endings.push((groups, result));
}

fn try_commit(line: &mut Line, node: &Node, groups: &mut [Box<dyn Group>]) -> Result<Outbox> {
    // Once the transaction has begun, a lost connection may hide a commit.
    let begun = Cell::new(false);
    line.with(
        || !begun.get(),
        |db| {
            db.transaction(|db| {
                begun.set(true);
                let mut outbox = Outbox::default();
                let mut tx =
                    Tx { db, now: node.clock.now(), node, outbox: &mut outbox, journal: Journal::default() };
                groups.iter_mut().try_for_each(|group| group.run(&mut tx))?;
                journal::save(&mut tx)?;
                Ok(outbox)
            })
        },
    )
}
