//! The bus of a single process.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use noroshi_core::id::UserKey;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::backend::{Append, Depth, Key, Located};

#[derive(Default)]
pub(crate) struct Memory {
    streams: Mutex<HashMap<Key, Arc<Stream>>>,
}

#[derive(Default)]
pub(crate) struct Stream {
    entries: Mutex<VecDeque<(Instant, Bytes)>>,
    grew: Notify,
}

impl Memory {
    pub(crate) fn stream(&self, key: Key) -> Arc<Stream> {
        self.streams.lock().entry(key).or_default().clone()
    }

    pub(crate) fn append(&self, (key, cap, new): Append) {
        let stream = self.stream(key);
        let mut entries = stream.entries.lock();
        let room = cap.saturating_sub(entries.len());
        entries.extend(std::iter::repeat_n(Instant::now(), room).zip(new));
        stream.grew.notify_one();
    }

    /// The one gateway gets everything, and its registry knows who is connected.
    pub(crate) fn locate(&self, users: &[UserKey]) -> Located {
        let gateway = |key: &Key| match key {
            Key::Gateway(node) => Some((*node, vec![true; users.len()])),
            Key::Channel(_) => None,
        };
        self.streams.lock().keys().filter_map(gateway).collect()
    }
}

impl Stream {
    pub(crate) fn depth(&self) -> Depth {
        let entries = self.entries.lock();
        Depth {
            entries: entries.len(),
            oldest: entries.front().map(|(added_at, _)| added_at.elapsed()).unwrap_or_default(),
        }
    }

    pub(crate) async fn read(&self, limit: usize) -> Vec<Bytes> {
        loop {
            {
                let mut entries = self.entries.lock();
                let count = entries.len().min(limit);
                if count > 0 {
                    return entries.drain(..count).map(|(_, entry)| entry).collect();
                }
            }
            self.grew.notified().await;
        }
    }
}
