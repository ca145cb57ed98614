//! Which connections each user has on this node.

use std::sync::Arc;

use dashmap::DashMap;
use noroshi_core::id::{ConnectionId, DeviceId, UserKey};
use noroshi_core::parcel::{Among, Parcel, Payload};
use noroshi_protocol::Close;
use noroshi_store::Connection;

use crate::mailbox::Mailbox;

/// Room for browser tabs, and for dead sockets that the heartbeat has not found yet.
const MAX_PER_DEVICE: usize = 32;

#[derive(Default)]
pub(crate) struct Registry(DashMap<UserKey, Vec<Entry>>);

struct Entry {
    connection: ConnectionId,
    device: DeviceId,
    mailbox: Arc<Mailbox>,
}

impl Registry {
    pub(crate) fn add(&self, Connection { id, bearer }: Connection) -> Arc<Mailbox> {
        let mut entries = self.0.entry(bearer.user).or_default();
        let open = || {
            entries.iter().filter(|entry| entry.device == bearer.device && entry.mailbox.closing().is_none())
        };
        // The oldest goes, since it is the likeliest to be dead.
        if let Some(oldest) = open().next().filter(|_| open().count() >= MAX_PER_DEVICE) {
            oldest.mailbox.close(Close::TooManyConnections);
        }
        let mailbox = Arc::new(Mailbox::default());
        entries.reserve_exact(1);
        entries.push(Entry { connection: id, device: bearer.device, mailbox: mailbox.clone() });
        mailbox
    }

    pub(crate) fn remove(&self, Connection { id, bearer }: Connection) {
        self.0.remove_if_mut(&bearer.user, |_, entries| {
            entries.retain(|entry| entry.connection != id);
            entries.is_empty()
        });
    }

    pub(crate) fn deliver(&self, parcel: &Parcel) {
        for entries in parcel.users.iter().filter_map(|user| self.0.get(user)) {
            for entry in entries.iter() {
                match parcel.payload {
                    Payload::Frame(_, Among::AllBut(connection)) if connection == entry.connection => {}
                    Payload::Frame(_, Among::Only(connection)) if connection != entry.connection => {}
                    Payload::Frame(ref frame, _) => entry.mailbox.push(frame),
                    Payload::Revoke(device) if device == entry.device => entry.mailbox.close(Close::Revoked),
                    Payload::Revoke(_) => {}
                }
            }
        }
    }

    pub(crate) fn all(&self) -> Vec<Arc<Mailbox>> {
        self.0
            .iter()
            .flat_map(|entries| entries.iter().map(|entry| entry.mailbox.clone()).collect::<Vec<_>>())
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::session::tests::connection;

    #[test]
    fn an_old_connection_removes_only_itself() {
        let registry = Registry::default();
        registry.add(connection(1, 7));
        let newer = registry.add(connection(2, 7));
        registry.remove(connection(1, 7));
        registry.deliver(&Parcel::revoke(UserKey(1), DeviceId(7)));
        assert_eq!(newer.closing(), Some(Close::Revoked));
        registry.remove(connection(2, 7));
        assert!(registry.0.is_empty());
    }

    #[test]
    fn a_device_at_its_limit_loses_its_oldest_connection() {
        let registry = Registry::default();
        let other_device = registry.add(connection(0, 8));
        let mailboxes: Vec<_> =
            (1..=MAX_PER_DEVICE as i64 + 2).map(|id| registry.add(connection(id, 7))).collect();
        let closed: Vec<_> = mailboxes
            .iter()
            .enumerate()
            .filter(|(_, it)| it.closing().is_some())
            .map(|(index, _)| index)
            .collect();
        assert_eq!((closed, other_device.closing()), (vec![0, 1], None));
    }
}
