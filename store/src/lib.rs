//! The log and the directory, on SQLite or PostgreSQL.
//!
//! Each method is a whole transition. One that writes returns once its commit is on disk, and
//! leaves what the streams should carry in the [`Outbox`].

mod accept;
mod alerts;
mod apps;
mod backlog;
mod cancel;
mod captures;
mod claim;
mod clock;
mod commit;
mod connections;
mod consent;
mod dead_letters;
mod devices;
mod email_login;
mod erase;
mod error;
mod idempotency;
mod inbox;
mod inbox_links;
mod log;
mod mail_counts;
mod migrate;
mod nodes;
mod pool;
mod reach;
mod receipts;
mod reports;
mod settings;
mod settle;
mod sql;
mod status;
mod suppressions;
mod sweep;
mod timer;
mod users;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use noroshi_core::channel::Queue;
use noroshi_core::credential::Secret;
use noroshi_core::id::{Mint, NodeId};
use noroshi_core::parcel::Outbox;
use noroshi_core::time::Moment;
use parking_lot::{Mutex, RwLock};
use tokio::sync::mpsc;

pub use self::accept::{Accepted, Refusal};
pub use self::apps::{AppKey, Grant, NewKey};

pub use self::claim::{Call, Claim, Claimed, Objection, Postpone, Wanted};
use self::clock::Clock;
use self::commit::Committer;
pub use self::connections::Connection;
pub use self::devices::{DeadToken, Identity, Registered, Registration};
pub use self::email_login::Verified;
pub use self::error::{Error, Result};
pub use self::inbox::{InboxItem, ReplayPage};
pub use self::inbox_links::InboxLink;
use self::pool::Pool;
pub use self::settle::CallResult;
pub use self::status::{DeliveryCursor, NotificationStatus};
pub use self::suppressions::Lifting;

/// Transactions whose outbox may wait for the bus. Past that, the timer sends their work later.
const OUTBOX_DEPTH: usize = 256;

#[derive(Debug, Clone)]
pub enum Location {
    Sqlite(PathBuf),
    Postgres(Secret),
}

#[derive(Clone)]
pub struct Store(Arc<Inner>);

struct Inner {
    node: Arc<Node>,
    committer: Committer,
    // Each kind of read has its own connections, so that a flood of one cannot hold up another.
    queries: Pool,
    key_checks: Pool,
    replays: Pool,
    timers: Pool,
}

/// What this process's transactions share.
struct Node {
    id: NodeId,
    clock: Clock,
    mint: Mint,
    full_queues: RwLock<HashSet<Queue>>,
    health: Mutex<nodes::Health>,
}

impl Store {
    /// Connects, brings the schema up to date, and takes an identity for this process.
    pub async fn open(location: &Location) -> Result<(Self, mpsc::Receiver<Outbox>)> {
        let writer = Pool::new("write", 1, location);
        let (id, now) = writer
            .run(|db| {
                migrate::apply(db)?;
                Ok((nodes::take_id(db)?, db.now()?))
            })
            .await?;
        let node = Arc::new(Node {
            id,
            clock: Clock::new(now),
            mint: Mint::new(id),
            full_queues: RwLock::default(),
            health: Mutex::default(),
        });
        let (outbox, carried) = mpsc::channel(OUTBOX_DEPTH);
        let inner = Inner {
            committer: Committer::start(writer, node.clone(), outbox),
            node,
            queries: Pool::new("query", 3, location),
            key_checks: Pool::new("keys", 1, location),
            replays: Pool::new("replay", 2, location),
            timers: Pool::new("timer", 1, location),
        };
        Ok((Self(Arc::new(inner)), carried))
    }

    pub fn node(&self) -> NodeId {
        self.0.node.id
    }

    /// The time by the database's clock, which all nodes share.
    pub fn now(&self) -> Moment {
        self.0.node.clock.now()
    }

    /// Waits for the writes that were handed in so far.
    pub async fn flush(&self) -> Result<()> {
        self.write(|_| Ok(())).await
    }
}
