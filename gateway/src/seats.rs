//! The limits on connections. A seat is taken before sign-in, so silent strangers count too.

use std::collections::HashMap;
use std::sync::Arc;

use noroshi_core::peer::Peer;
use parking_lot::Mutex;

use crate::Shared;

#[derive(Default)]
pub(crate) struct Seats(Mutex<Taken>);

#[derive(Default)]
struct Taken {
    /// WebSockets, then QUIC connections.
    by_transport: [usize; 2],
    by_peer: HashMap<Peer, usize>,
}

pub(crate) struct Seat {
    pub(crate) gateway: Arc<Shared>,
    pub(crate) peer: Peer,
    is_quic: bool,
}

pub(crate) enum Full {
    Node,
    Address,
}

impl Seats {
    pub(crate) fn counts(&self) -> [usize; 2] {
        self.0.lock().by_transport
    }
}

impl Seat {
    pub(crate) fn take(gateway: &Arc<Shared>, peer: Peer, is_quic: bool) -> Result<Self, Full> {
        let (settings, taken) = (&gateway.settings, &mut *gateway.seats.0.lock());
        let [sockets, quic] = taken.by_transport;
        let refusal = if gateway.draining.is_cancelled()
            || sockets + quic >= settings.max_connections
            || !is_quic && sockets >= gateway.max_sockets
        {
            Some(Full::Node)
        } else {
            taken
                .by_peer
                .get(&peer)
                .filter(|&&count| count >= settings.max_per_address)
                .map(|_| Full::Address)
        };
        if let Some(full) = refusal {
            metrics::counter!("noroshi_connections_refused_total").increment(1);
            return Err(full);
        }
        taken.by_transport[usize::from(is_quic)] += 1;
        if peer.is_one_client() {
            *taken.by_peer.entry(peer).or_default() += 1;
        }
        Ok(Self { gateway: gateway.clone(), peer, is_quic })
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let taken = &mut *self.gateway.seats.0.lock();
        taken.by_transport[usize::from(self.is_quic)] -= 1;
        match taken.by_peer.get_mut(&self.peer) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(taken.by_peer.remove(&self.peer)),
        }
    }
}
