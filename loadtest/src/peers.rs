//! Other push servers, so that the same scenarios can be run on them. A user is a channel there,
//! with no sign-in and no acknowledgements.

mod server;
mod wire;

pub(crate) use self::server::PeerServer;
pub(crate) use self::wire::{Publisher, Subscription};

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Peer {
    NchanRedis,
    NchanMemory,
    Ntfy,
    Nats,
}

impl Peer {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::NchanRedis => "Nchan with Redis",
            Self::NchanMemory => "Nchan in memory",
            Self::Ntfy => "ntfy",
            Self::Nats => "NATS JetStream",
        }
    }
}
