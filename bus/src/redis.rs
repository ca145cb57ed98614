//! The bus on Redis or Valkey.

mod cursor;
mod lease;
mod link;
mod locator;

use std::sync::Arc;

use noroshi_core::id::{NodeId, UserKey};
use parking_lot::Mutex;
use redis::InfoDict;
use redis::streams::StreamRangeReply;

pub(crate) use self::cursor::Cursor;
pub(crate) use self::lease::Lease;
use self::link::Link;
use self::locator::Locator;
use crate::backend::{Append, Depth, Key, Located};
use crate::{Error, Result};

/// Checks the room and appends in one step. Only readers create a stream, so a dead gateway's
/// stays gone.
const APPEND: &str = "
    local last = math.min(#ARGV, 1 + ARGV[1] - redis.call('XLEN', KEYS[1]))
    for i = 2, last do redis.call('XADD', KEYS[1], 'NOMKSTREAM', '*', 'd', ARGV[i]) end";

pub(crate) struct Redis {
    locator: Arc<Locator>,
    names: Names,
    shared: Link,
    /// The gateways as of the last lookup.
    gateways: Mutex<Vec<i64>>,
}

#[derive(Clone)]
struct Names(String);

impl Names {
    fn stream(&self, key: Key) -> String {
        match key {
            Key::Channel(stream) => format!("{}:{}:{}", self.0, stream.outlet, stream.lane),
            Key::Gateway(node) => format!("{}:gateway:{}", self.0, node.0),
        }
    }

    /// The set of users connected to a node. It always holds [`UserKey::NOBODY`], so that a set
    /// that was lost differs from one that is empty.
    fn present(&self, node: i64) -> String {
        format!("{}:present:{node}", self.0)
    }

    fn gateways(&self) -> String {
        format!("{}:gateways", self.0)
    }
}

impl Redis {
    pub(crate) fn new(url: &str, installation: &str) -> Result<Self> {
        let names = Names(format!("noroshi:{{{installation}}}"));
        let locator = Arc::new(Locator::new(url, &names.0)?);
        Ok(Self {
            shared: Link::new(locator.clone(), link::PROMPT),
            locator,
            names,
            gateways: Mutex::default(),
        })
    }

    /// A write, because a replica would answer a ping.
    pub(crate) async fn check(&self) -> Result<()> {
        self.shared.query(redis::pipe().set_ex(format!("{}:probe", self.names.0), 1, 5).ignore()).await
    }

    pub(crate) async fn advice(&self) -> Result<Option<String>> {
        let (memory,): (InfoDict,) = self.shared.query(redis::pipe().cmd("INFO").arg("memory")).await?;
        let policy = memory.get::<String>("maxmemory_policy").filter(|policy| policy != "noeviction");
        Ok(policy.map(|policy| {
            format!("maxmemory-policy is {policy}: each eviction delays deliveries; use noeviction")
        }))
    }

    pub(crate) async fn append(&self, appends: &[Append]) -> Result<()> {
        let mut pipe = redis::pipe();
        for (key, cap, entries) in appends {
            pipe.cmd("EVAL").arg(APPEND).arg(1).arg(self.names.stream(*key)).arg(cap).ignore();
            for entry in entries {
                pipe.arg(&entry[..]);
            }
        }
        self.shared.query(&pipe).await
    }

    /// Asks the known gateways' sets and, in the same round trip, whether those are still all.
    pub(crate) async fn locate(&self, users: &[UserKey]) -> Result<Located> {
        let asked: Vec<i64> = [UserKey::NOBODY].iter().chain(users).map(|user| user.0).collect();
        loop {
            let known = self.gateways.lock().clone();
            let mut pipe = redis::pipe();
            pipe.smembers(self.names.gateways());
            for &node in &known {
                pipe.smismember(self.names.present(node), &asked);
            }
            let mut replies = self.shared.query::<Vec<Vec<i64>>>(&pipe).await?.into_iter();
            let current = replies.next().unwrap_or_default();
            let complete = current.iter().all(|node| known.contains(node));
            *self.gateways.lock() = current;
            if !complete {
                continue;
            }
            let mut located = Vec::new();
            for (node, present) in known.into_iter().zip(replies) {
                match present.split_first() {
                    Some((1, users)) => {
                        located.push((NodeId(node), users.iter().map(|&found| found == 1).collect()))
                    }
                    _ => self.shared.query(redis::pipe().srem(self.names.gateways(), node).ignore()).await?,
                }
            }
            return Ok(located);
        }
    }

    pub(crate) async fn depth(&self, key: Key) -> Result<Depth> {
        let (stream, mut pipe) = (self.names.stream(key), redis::pipe());
        pipe.xlen(&stream).xrange_count(&stream, "-", "+", 1).cmd("TIME");
        let (entries, first, (seconds, micros)): (usize, StreamRangeReply, (u64, u64)) =
            self.shared.query(&pipe).await?;
        let added_at = first.ids.first().and_then(|entry| entry.id.split('-').next()?.parse().ok());
        let age = added_at.map_or(0, |millis| (seconds * 1000 + micros / 1000).saturating_sub(millis));
        Ok(Depth { entries, oldest: std::time::Duration::from_millis(age) })
    }

    pub(crate) async fn cursor(&self, key: Key) -> Cursor {
        Cursor::open(self.locator.clone(), self.names.stream(key)).await
    }

    pub(crate) fn lease(&self, node: NodeId) -> Lease {
        Lease::new(Link::new(self.locator.clone(), link::PROMPT), self.names.clone(), node)
    }
}

impl From<redis::RedisError> for Error {
    fn from(error: redis::RedisError) -> Self {
        Self(error.to_string())
    }
}
