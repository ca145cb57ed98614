//! A gateway's set of connected users. One expiry covers all of them, so idle connections cost
//! Redis nothing, and a dead node's presence goes by itself.

use noroshi_core::id::{NodeId, UserKey};

use super::Names;
use super::link::Link;
use crate::Result;
use crate::backend::Key;

const LEASE_SECONDS: i64 = 10;

pub(crate) struct Lease {
    link: Link,
    names: Names,
    node: NodeId,
}

impl Lease {
    pub(super) fn new(link: Link, names: Names, node: NodeId) -> Self {
        Self { link, names, node }
    }

    /// Replaces the set.
    pub(crate) async fn start_over(&self, users: &[UserKey]) -> Result<()> {
        let set = self.names.present(self.node.0);
        let mut pipe = redis::pipe();
        pipe.atomic().del(&set).ignore().sadd(&set, UserKey::NOBODY.0).ignore();
        self.extend(&mut pipe, users, &[]);
        self.link.query(&pipe).await
    }

    /// Applies changes and extends the lease. False if Redis had lost the set.
    pub(crate) async fn renew(&self, joined: &[UserKey], left: &[UserKey]) -> Result<bool> {
        let mut pipe = redis::pipe();
        pipe.sismember(self.names.present(self.node.0), UserKey::NOBODY.0);
        self.extend(&mut pipe, joined, left);
        self.link.query(&pipe).await.map(|(intact,)| intact)
    }

    fn extend(&self, pipe: &mut redis::Pipeline, joined: &[UserKey], left: &[UserKey]) {
        let set = self.names.present(self.node.0);
        for (command, users) in [("SADD", joined), ("SREM", left)] {
            if !users.is_empty() {
                pipe.cmd(command).arg(&set).arg(users.iter().map(|user| user.0).collect::<Vec<_>>()).ignore();
            }
        }
        pipe.expire(&set, LEASE_SECONDS).ignore();
        pipe.expire(self.names.stream(Key::Gateway(self.node)), LEASE_SECONDS).ignore();
        pipe.sadd(self.names.gateways(), self.node.0).ignore();
    }
}
