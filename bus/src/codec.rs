//! Packs many parcels or tickets into one stream entry, so that Redis works per batch.

use bytes::{Buf, BufMut, Bytes};
use noroshi_core::channel::Queue;
use noroshi_core::id::{ConnectionId, DeliveryId, DeviceId, UserKey};
use noroshi_core::parcel::{Among, Parcel, Payload, Ticket};

const PARCEL_ENTRY_BYTES: usize = 64 * 1024;
/// Small, so that one large publish is shared among the dispatchers.
const TICKET_ENTRY_BYTES: usize = 1024;

const FOR_ALL: u8 = 0;
const FOR_ALL_BUT: u8 = 1;
const FOR_ONLY: u8 = 2;
const REVOKE: u8 = 3;

#[derive(Default)]
pub(crate) struct Entries(Vec<Vec<u8>>);

impl Entries {
    pub(crate) fn add_parcel(&mut self, users: &[UserKey], payload: &Payload) {
        if users.is_empty() {
            return;
        }
        let (kind, subject, frame): (_, _, &[u8]) = match payload {
            Payload::Frame(frame, Among::All) => (FOR_ALL, 0, frame),
            Payload::Frame(frame, Among::AllBut(connection)) => (FOR_ALL_BUT, connection.0, frame),
            Payload::Frame(frame, Among::Only(connection)) => (FOR_ONLY, connection.0, frame),
            Payload::Revoke(device) => (REVOKE, device.0, &[]),
        };
        let entry = self.open(PARCEL_ENTRY_BYTES);
        entry.put_u8(kind);
        entry.put_i64(subject);
        entry.put_u32(frame.len() as u32);
        entry.put_slice(frame);
        entry.put_u32(users.len() as u32);
        users.iter().for_each(|user| entry.put_i64(user.0));
    }

    pub(crate) fn add_ticket(&mut self, ticket: Ticket) {
        let entry = self.open(TICKET_ENTRY_BYTES);
        entry.put_i64(ticket.queue.code());
        entry.put_i64(ticket.delivery.0);
        entry.put_u32(ticket.attempt);
    }

    pub(crate) fn finish(self) -> Vec<Bytes> {
        self.0.into_iter().map(Bytes::from).collect()
    }

    fn open(&mut self, full_at: usize) -> &mut Vec<u8> {
        if self.0.last().is_none_or(|entry| entry.len() >= full_at) {
            self.0.push(Vec::with_capacity(1024));
        }
        let last = self.0.len() - 1;
        &mut self.0[last]
    }
}

/// A damaged entry yields what comes before the damage. The timer makes up for the rest.
pub(crate) fn parcels(mut entry: Bytes) -> impl Iterator<Item = Parcel> {
    std::iter::from_fn(move || {
        let (kind, subject) = (entry.try_get_u8().ok()?, entry.try_get_i64().ok()?);
        let length = Some(entry.try_get_u32().ok()? as usize).filter(|&length| length <= entry.len())?;
        let frame = entry.split_to(length);
        let users = (0..entry.try_get_u32().ok()?)
            .map(|_| entry.try_get_i64().ok().map(UserKey))
            .collect::<Option<_>>()?;
        let payload = match kind {
            FOR_ALL => Payload::Frame(frame, Among::All),
            FOR_ALL_BUT => Payload::Frame(frame, Among::AllBut(ConnectionId(subject))),
            FOR_ONLY => Payload::Frame(frame, Among::Only(ConnectionId(subject))),
            REVOKE => Payload::Revoke(DeviceId(subject)),
            _ => return None,
        };
        Some(Parcel { users, payload })
    })
}

pub(crate) fn tickets(mut entry: Bytes) -> impl Iterator<Item = Ticket> {
    std::iter::from_fn(move || {
        let queue = Queue::from_code(entry.try_get_i64().ok()?)?;
        Some(Ticket {
            queue,
            delivery: DeliveryId(entry.try_get_i64().ok()?),
            attempt: entry.try_get_u32().ok()?,
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn samples() -> Vec<Parcel> {
        let frame =
            |among| Parcel::frame(vec![UserKey(1), UserKey(2)], Bytes::from(vec![b'x'; 40_000]), among);
        vec![
            Parcel::revoke(UserKey(3), DeviceId(4)),
            frame(Among::All),
            frame(Among::AllBut(ConnectionId(5))),
            frame(Among::Only(ConnectionId(6))),
        ]
    }

    fn packed() -> Vec<Bytes> {
        let mut entries = Entries::default();
        samples().iter().for_each(|parcel| entries.add_parcel(&parcel.users, &parcel.payload));
        entries.finish()
    }

    #[test]
    fn parcels_come_back_in_order_across_entries() {
        assert_eq!(packed().len(), 2);
        assert_eq!(packed().into_iter().flat_map(parcels).collect::<Vec<_>>(), samples());
    }

    #[test]
    fn a_cut_entry_gives_only_whole_parcels() {
        let entry = packed().remove(0);
        for length in (0..entry.len()).step_by(997) {
            assert!(samples().starts_with(&parcels(entry.slice(..length)).collect::<Vec<_>>()));
        }
    }
}
