//! The few operations that Redis and the in-process bus both offer.

use std::sync::Arc;

use bytes::Bytes;
use noroshi_core::channel::Stream;
use noroshi_core::id::{NodeId, UserKey};

use crate::{Result, memory, redis};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Key {
    Channel(Stream),
    Gateway(NodeId),
}

/// A stream, its cap, and the entries to add while there is room.
pub(crate) type Append = (Key, usize, Vec<Bytes>);
/// For each gateway, whether each of the users asked about is there.
pub(crate) type Located = Vec<(NodeId, Vec<bool>)>;

/// What waits in a stream.
#[derive(Debug, Clone, Copy)]
pub struct Depth {
    pub entries: usize,
    pub oldest: std::time::Duration,
}

pub(crate) enum Backend {
    Memory(memory::Memory),
    Redis(Box<redis::Redis>),
}

pub(crate) enum Cursor {
    Memory(Arc<memory::Stream>),
    Redis(Box<redis::Cursor>),
}

impl Backend {
    pub(crate) async fn check(&self) -> Result<()> {
        match self {
            Self::Memory(_) => Ok(()),
            Self::Redis(redis) => redis.check().await,
        }
    }

    pub(crate) async fn advice(&self) -> Result<Option<String>> {
        match self {
            Self::Memory(_) => Ok(None),
            Self::Redis(redis) => redis.advice().await,
        }
    }

    pub(crate) async fn append(&self, mut appends: Vec<Append>) -> Result<()> {
        appends.retain(|(.., entries)| !entries.is_empty());
        match self {
            Self::Memory(memory) => appends.into_iter().for_each(|append| memory.append(append)),
            Self::Redis(_) if appends.is_empty() => {}
            Self::Redis(redis) => redis.append(&appends).await?,
        }
        Ok(())
    }

    pub(crate) async fn locate(&self, users: &[UserKey]) -> Result<Located> {
        match self {
            Self::Memory(memory) => Ok(memory.locate(users)),
            Self::Redis(_) if users.is_empty() => Ok(Vec::new()),
            Self::Redis(redis) => redis.locate(users).await,
        }
    }

    pub(crate) async fn depth(&self, key: Key) -> Result<Depth> {
        match self {
            Self::Memory(memory) => Ok(memory.stream(key).depth()),
            Self::Redis(redis) => redis.depth(key).await,
        }
    }

    pub(crate) async fn cursor(&self, key: Key) -> Cursor {
        match self {
            Self::Memory(memory) => Cursor::Memory(memory.stream(key)),
            Self::Redis(redis) => Cursor::Redis(Box::new(redis.cursor(key).await)),
        }
    }
}

impl Cursor {
    pub(crate) async fn read(&mut self, limit: usize) -> Result<Vec<Bytes>> {
        match self {
            Self::Memory(stream) => Ok(stream.read(limit).await),
            Self::Redis(cursor) => cursor.read(limit).await,
        }
    }
}
