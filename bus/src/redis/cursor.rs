//! Reading a stream through its consumer group, on a connection of its own.
//!
//! Entries are read with NOACK and then trimmed. The database already repairs whatever a dead
//! reader held, so Redis keeps no pending list, and there are no dead consumers to clean up.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use redis::Value;
use redis::streams::StreamInfoGroupsReply;

use super::link::{Link, PROMPT, RETRY_PAUSE};
use super::locator::Locator;
use crate::Result;

const GROUP: &str = "noroshi";
const BLOCK: Duration = Duration::from_secs(2);

pub(crate) struct Cursor {
    link: Link,
    stream: String,
    /// False after any error: Redis may have come back empty.
    joined: bool,
    /// Everything up to this id has gone to some reader.
    read_up_to: Option<String>,
}

impl Cursor {
    pub(super) async fn open(locator: Arc<Locator>, stream: String) -> Self {
        let mut cursor =
            Self { link: Link::new(locator, BLOCK + PROMPT), stream, joined: false, read_up_to: None };
        cursor.joined = cursor.join().await.is_ok();
        cursor
    }

    pub(crate) async fn read(&mut self, limit: usize) -> Result<Vec<Bytes>> {
        loop {
            match self.poll(limit).await {
                Ok(entries) if entries.is_empty() => {}
                Ok(entries) => return Ok(entries),
                Err(error) => {
                    (self.joined, self.read_up_to) = (false, None);
                    tokio::time::sleep(RETRY_PAUSE).await;
                    return Err(error);
                }
            }
        }
    }

    async fn join(&self) -> Result<()> {
        // The group may exist already. Any other failure shows in the read that follows.
        let mut create = redis::pipe();
        create.ignore_errors().xgroup_create_mkstream(&self.stream, GROUP, 0);
        self.link.query::<Value>(&create).await.map(drop)
    }

    async fn poll(&mut self, limit: usize) -> Result<Vec<Bytes>> {
        if !self.joined {
            self.join().await?;
            self.joined = true;
        }
        let mut pipe = redis::pipe();
        if let Some(first_unread) = self.read_up_to.take().as_deref().and_then(id_after) {
            pipe.cmd("XTRIM").arg(&self.stream).arg("MINID").arg(first_unread).ignore();
        }
        pipe.cmd("XREADGROUP").arg(("GROUP", GROUP, "reader", "NOACK")).arg(("COUNT", limit));
        pipe.arg(("BLOCK", BLOCK.as_millis() as u64)).arg(("STREAMS", &self.stream, ">"));
        let (reply,): (Option<redis::streams::StreamReadReply>,) = self.link.query(&pipe).await?;

        let mut entries = Vec::new();
        for mut entry in reply.into_iter().flat_map(|reply| reply.keys).flat_map(|stream| stream.ids) {
            if let Some(Value::BulkString(bytes)) = entry.map.remove("d") {
                entries.push(bytes.into());
            }
            self.read_up_to = Some(entry.id);
        }
        if self.read_up_to.is_none() {
            // Idle. A reader that died before trimming may have left the stream full.
            let (info,): (StreamInfoGroupsReply,) =
                self.link.query(redis::pipe().xinfo_groups(&self.stream)).await?;
            self.read_up_to = info
                .groups
                .into_iter()
                .find(|group| group.name == GROUP)
                .map(|group| group.last_delivered_id);
        }
        Ok(entries)
    }
}

fn id_after(id: &str) -> Option<String> {
    let (time, sequence) = id.split_once('-')?;
    Some(format!("{time}-{}", sequence.parse::<u64>().ok()?.checked_add(1)?))
}
