//! What travels on the streams. All of it can be made again from the database.

use bytes::Bytes;

use crate::channel::{Lane, Queue};
use crate::id::{ConnectionId, DeliveryId, DeviceId, UserKey};
use crate::time::Span;

/// Something for the connected devices of some users.
#[derive(Debug, Clone, PartialEq)]
pub struct Parcel {
    pub users: Vec<UserKey>,
    pub payload: Payload,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Payload {
    Frame(Bytes, Among),
    /// Close this device's connections.
    Revoke(DeviceId),
}

/// Which of a user's connections get a frame.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Among {
    All,
    AllBut(ConnectionId),
    Only(ConnectionId),
}

impl Parcel {
    pub fn frame(users: Vec<UserKey>, frame: Bytes, among: Among) -> Self {
        Self { users, payload: Payload::Frame(frame, among) }
    }

    pub fn revoke(user: UserKey, device: DeviceId) -> Self {
        Self { users: vec![user], payload: Payload::Revoke(device) }
    }
}

/// An invitation to claim a delivery. It is void once the delivery has moved past `attempt`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Ticket {
    pub queue: Queue,
    pub delivery: DeliveryId,
    pub attempt: u32,
}

impl Ticket {
    /// How long a new delivery is left to its ticket. After that it is due, like any other row.
    pub const LIFE: Span = Span(250);
}

/// What a committed transaction leaves for the streams to carry.
#[derive(Debug, Default)]
pub struct Outbox {
    pub parcels: Vec<(Lane, Parcel)>,
    pub tickets: Vec<Ticket>,
}
