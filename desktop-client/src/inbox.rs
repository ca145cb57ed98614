//! What a device holds, shared between its [`Client`](crate::Client) and the program that shows it.

mod journal;
mod memory;

use std::io;
use std::path::Path;
use std::sync::Arc;

use noroshi_protocol::{Event, Notification};
use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use self::memory::Memory;

/// How far a notification has got with the person. It only moves forward.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// The program has not decided yet, so it is not acknowledged.
    Arrived,
    /// To be shown later. Acknowledged as idle, so the fallback keeps running.
    Held,
    /// On a screen that nobody is at. Acknowledged as idle.
    Shown,
    /// Shown to somebody. Acknowledged, which stops the fallback.
    Seen,
    Read,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Item {
    /// Without `data`, and with a long body cut short.
    pub notification: Arc<Notification>,
    pub stage: Stage,
}

impl Item {
    pub fn id(&self) -> &str {
        &self.notification.id
    }

    pub fn is_unread(&self) -> bool {
        self.stage < Stage::Read
    }
}

/// Clones are the same inbox. The default is kept only while the program runs.
#[derive(Clone, Default)]
pub struct Inbox(Arc<Shared>);

#[derive(Default)]
struct Shared {
    memory: Mutex<Memory>,
    something_to_send: Notify,
}

impl Inbox {
    /// A damaged file is copied aside with the extension `damaged`, and its sound lines are kept.
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self(Arc::new(Shared { memory: Memory::open(path)?.into(), something_to_send: Notify::new() })))
    }

    /// Oldest first: the newest 1,000 that are unread, and a few that were read.
    pub fn items(&self) -> Vec<Item> {
        self.memory().items().cloned().collect()
    }

    /// The client acknowledges them once that is on disk.
    pub fn advance<'a>(&self, ids: impl IntoIterator<Item = &'a str>, stage: Stage) {
        let mut memory = self.memory();
        ids.into_iter().for_each(|id| memory.advance(id, stage));
        self.0.something_to_send.notify_one();
    }

    /// Keeps the events until the server has them. After an error they are kept in memory.
    pub fn report(&self, events: impl IntoIterator<Item = Event>) -> io::Result<()> {
        let mut memory = self.memory();
        events.into_iter().for_each(|event| memory.queue(event));
        self.0.something_to_send.notify_one();
        memory.sync()
    }

    pub(crate) fn memory(&self) -> MutexGuard<'_, Memory> {
        self.0.memory.lock()
    }

    pub(crate) async fn something_to_send(&self) {
        self.0.something_to_send.notified().await;
    }
}
