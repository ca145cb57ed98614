//! The log and the directory, on SQLite or PostgreSQL.
//!
//! Each method is a whole transition. One that writes returns once its commit is on disk, and
//! leaves what the streams should carry in the [`Outbox`].

mod accept;
mod alert_groups;
mod alerts;
mod apps;
mod audit;
mod backlog;
mod broadcasts;
mod cancel;
mod caps;
mod captures;
mod categories;
mod claim;
mod client_sends;
mod clock;
mod commit;
mod connections;
mod consent;
mod dead_letters;
mod deliveries;
mod devices;
mod digests;
mod dry_run;
mod email_login;
mod enrol;
mod erase;
mod error;
mod feed;
mod forget;
mod idempotency;
mod imports;
mod inbox;
mod inbox_links;
mod jobs;
mod journal;
mod lists;
mod log;
mod mail_counts;
mod mails;
mod migrate;
mod mover;
mod nodes;
mod operators;
mod pool;
mod rate_limits;
mod reach;
mod receipts;
mod recipients;
mod records;
mod reports;
mod retention;
mod samples;
mod sandboxes;
mod schedules;
mod search;
mod settings;
mod settle;
mod sources;
mod sql;
mod stats;
mod status;
mod suppressions;
mod sweep;
mod templates;
mod timer;
mod topics;
mod tracking;
pub mod transfer;
mod users;
mod webhooks;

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
pub use self::apps::{AppEntry, AppKey, Grant, KeySettings, NewKey};

pub use self::broadcasts::Control;
pub use self::claim::{Call, Claim, Claimed, Objection, Postpone, Wanted};
pub use self::client_sends::{ClientRefusal, ClientSend};
use self::clock::Clock;
use self::commit::Committer;
pub use self::connections::Connection;
pub use self::consent::Owner;
pub use self::devices::{DeadToken, Identity, Registered, Registration};
pub use self::email_login::Verified;
pub use self::error::{Error, Result};
pub use self::feed::{Batch, FeedPage, Group, Lost};
pub use self::inbox::{InboxItem, ReplayPage};
pub use self::inbox_links::InboxLink;
pub use self::jobs::{Step, Turn, Unfit};
pub use self::lists::List;
pub use self::operators::Joining;
use self::pool::Pool;
pub use self::retention::{Retention, RetentionPass};
pub use self::schedules::SavedSchedule;
pub use self::search::{Found, Search, SearchCursor};
pub use self::settle::CallResult;
pub use self::sources::{Applied, Source};
pub use self::stats::{StatsQuery, StatsRow};
pub use self::status::{DeliveryCursor, NotificationStatus};
pub use self::suppressions::Lifting;
pub use self::templates::TemplateVersion;
pub use self::timer::Chore;
pub use self::users::UserFilter;
pub use self::webhooks::{Outgoing, Round, Webhook, WebhookMessage};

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
    /// For the feed and jobs' files.
    bulk: Pool,
    heads: feed::Heads,
    new_broadcast: tokio::sync::Notify,
}

/// What this process's transactions share.
struct Node {
    id: NodeId,
    clock: Clock,
    mint: Mint,
    full_queues: RwLock<HashSet<Queue>>,
    health: Mutex<nodes::Health>,
    templates: templates::Cache,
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
            templates: Default::default(),
        });
        let (outbox, carried) = mpsc::channel(OUTBOX_DEPTH);
        let inner = Inner {
            committer: Committer::start(writer, node.clone(), outbox),
            node,
            queries: Pool::new("query", 3, location),
            key_checks: Pool::new("keys", 1, location),
            replays: Pool::new("replay", 2, location),
            timers: Pool::new("timer", 1, location),
            bulk: Pool::new("bulk", 2, location),
            heads: Default::default(),
            new_broadcast: Default::default(),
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

    /// Leaves SQLite's data in its one file, which is what people copy.
    pub async fn close(&self) -> Result<()> {
        self.flush().await?;
        self.0
            .bulk
            .run(|db| match db {
                sql::Db::Sqlite(_) => db.script("PRAGMA wal_checkpoint(TRUNCATE)"),
                sql::Db::Postgres(_) => Ok(()),
            })
            .await
    }
}
