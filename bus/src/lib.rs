//! Streams and presence, on Redis or in process.
//!
//! The bus only makes delivery fast. Whatever it drops or loses is still due in the database, so
//! every stream has a small cap and no send here can fail a publish.

mod backend;
mod codec;
mod memory;
mod presence;
mod redis;

use std::collections::BTreeMap;
use std::sync::Arc;

use noroshi_core::channel::{Outlet, Stream};
use noroshi_core::credential::Secret;
use noroshi_core::id::NodeId;
use noroshi_core::parcel::{Outbox, Parcel, Ticket};
use tokio::sync::mpsc;

pub use self::backend::Depth;
use self::backend::{Backend, Cursor, Key};
pub use self::presence::Presence;

/// Entries that one stream holds. Readers take them as they come, so this matters only while none runs.
const STREAM_CAP: usize = 4096;
/// An entry of parcels is up to 64 KiB, plus one parcel.
const PARCEL_STREAM_CAP: usize = 1024;

#[derive(Debug, thiserror::Error)]
#[error("Redis: {0}")]
pub struct Error(String);

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone)]
pub struct Bus(Arc<Backend>);

impl Bus {
    pub fn in_process() -> Self {
        Self(Arc::new(Backend::Memory(memory::Memory::default())))
    }

    /// Connects when first used. Keys carry `installation`, so that a Redis can be shared.
    pub fn redis(url: &Secret, installation: &str) -> Result<Self> {
        Ok(Self(Arc::new(Backend::Redis(Box::new(redis::Redis::new(url.expose(), installation)?)))))
    }

    /// Whether the bus takes writes right now.
    pub async fn check(&self) -> Result<()> {
        self.0.check().await
    }

    /// A setting of the server that will cause needless delays, if there is one.
    pub async fn advice(&self) -> Result<Option<String>> {
        self.0.advice().await
    }

    /// Puts committed work on its streams until the store closes.
    pub async fn carry(self, mut outboxes: mpsc::Receiver<Outbox>) {
        let mut ready = Vec::new();
        while outboxes.recv_many(&mut ready, 64).await > 0 {
            let mut streams: BTreeMap<Stream, codec::Entries> = BTreeMap::new();
            for outbox in ready.drain(..) {
                for (lane, parcel) in outbox.parcels {
                    streams
                        .entry(Stream { lane, outlet: Outlet::Desktop })
                        .or_default()
                        .add_parcel(&parcel.users, &parcel.payload);
                }
                for ticket in outbox.tickets {
                    streams.entry(ticket.queue.stream).or_default().add_ticket(ticket);
                }
            }
            let cap = |stream: Stream| {
                if stream.outlet == Outlet::Desktop { PARCEL_STREAM_CAP } else { STREAM_CAP }
            };
            let appends = streams
                .into_iter()
                .map(|(stream, entries)| (Key::Channel(stream), cap(stream), entries.finish()));
            if let Err(error) = self.0.append(appends.collect()).await {
                tracing::debug!(%error, "work was left for the timer");
            }
        }
    }

    /// Passes each parcel to the gateways where its users are connected.
    pub async fn route(&self, parcels: &[Parcel]) -> Result<()> {
        let users: Vec<_> = parcels.iter().flat_map(|parcel| &parcel.users).copied().collect();
        let mut appends = Vec::new();
        for (node, present) in self.0.locate(&users).await? {
            let (mut entries, mut present, mut here) =
                (codec::Entries::default(), present.into_iter(), Vec::new());
            for parcel in parcels {
                here.clear();
                here.extend(
                    parcel
                        .users
                        .iter()
                        .zip(&mut present)
                        .filter(|&(_, present)| present)
                        .map(|(&user, _)| user),
                );
                entries.add_parcel(&here, &parcel.payload);
            }
            appends.push((Key::Gateway(node), PARCEL_STREAM_CAP, entries.finish()));
        }
        self.0.append(appends).await
    }

    pub async fn depth(&self, stream: Stream) -> Result<Depth> {
        self.0.depth(Key::Channel(stream)).await
    }

    pub async fn gateway_depth(&self, node: NodeId) -> Result<Depth> {
        self.0.depth(Key::Gateway(node)).await
    }

    /// A share of a channel's stream. Each entry goes to one of its readers.
    pub async fn reader(&self, stream: Stream) -> Reader {
        Reader(self.0.cursor(Key::Channel(stream)).await)
    }

    /// Makes this node a gateway: the presence says who is here, and the reader brings their parcels.
    pub async fn gateway(&self, node: NodeId) -> (Presence, Reader) {
        let reader = Reader(self.0.cursor(Key::Gateway(node)).await);
        (Presence::start(self.0.clone(), node).await, reader)
    }
}

/// Its reads wait for entries. After an error, it pauses before it returns.
pub struct Reader(Cursor);

impl Reader {
    pub async fn parcels(&mut self) -> Result<Vec<Parcel>> {
        Ok(self.0.read(64).await?.into_iter().flat_map(codec::parcels).collect())
    }

    pub async fn tickets(&mut self) -> Result<Vec<Ticket>> {
        Ok(self.0.read(64).await?.into_iter().flat_map(codec::tickets).collect())
    }
}
