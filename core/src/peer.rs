//! Who is at the other end of a connection, and how often they have failed to sign in.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};

use ipnet::IpNet;
use parking_lot::Mutex;
use serde::Deserialize;

use crate::address::is_public;
use crate::time::{Moment, Span};

pub const FAILURE_WINDOW: Span = Span::minutes(1);
/// For an address that has failed too often.
pub const REFUSAL_DELAY: std::time::Duration = std::time::Duration::from_secs(1);
const MAX_ADDRESSES: usize = 100_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Peer {
    /// For IPv6 its /64, which one customer has to themselves.
    address: IpAddr,
    was_forwarded: bool,
}

/// Those whose `X-Forwarded-For` is believed.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Proxies(Vec<IpNet>);

/// Failed sign-ins by address, in the current minute.
pub struct Failures {
    limit: u32,
    counts: Mutex<(Moment, HashMap<Peer, u32>)>,
}

impl Peer {
    pub fn direct(address: IpAddr) -> Self {
        let address = match address.to_canonical() {
            IpAddr::V6(v6) => Ipv6Addr::from_bits(v6.to_bits() >> 64 << 64).into(),
            v4 => v4,
        };
        Self { address, was_forwarded: false }
    }

    /// A private address that no trusted proxy vouches for may be a load balancer, with everyone behind it.
    pub fn is_one_client(self) -> bool {
        self.was_forwarded || is_public(self.address)
    }
}

impl std::fmt::Display for Peer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}", self.address, if self.address.is_ipv6() { "/64" } else { "" })
    }
}

impl Proxies {
    /// Each proxy adds to the right, so the client is the last entry that is not a proxy. Anyone can write the rest.
    pub fn peer<'a>(&self, socket: IpAddr, forwarded_for: impl DoubleEndedIterator<Item = &'a str>) -> Peer {
        let (mut address, mut was_forwarded) = (socket, false);
        for entry in forwarded_for.flat_map(|header| header.split(',')).map(str::trim).rev() {
            let named =
                entry.parse().or_else(|_| entry.parse().map(|socket: std::net::SocketAddr| socket.ip()));
            match named.ok().filter(|_| self.0.iter().any(|range| range.contains(&address.to_canonical()))) {
                Some(named) => (address, was_forwarded) = (named, true),
                None => break,
            }
        }
        Peer { was_forwarded, ..Peer::direct(address) }
    }
}

impl Default for Proxies {
    fn default() -> Self {
        Self(["127.0.0.0/8", "::1/128"].into_iter().flat_map(str::parse).collect())
    }
}

impl TryFrom<Vec<String>> for Proxies {
    type Error = String;

    fn try_from(ranges: Vec<String>) -> Result<Self, String> {
        let parse = |range: &String| {
            range
                .parse()
                .or_else(|_| range.parse::<IpAddr>().map(IpNet::from))
                .map_err(|_| format!("`{range}` is not an address or a range such as 10.0.0.0/8"))
        };
        ranges.iter().map(parse).collect::<Result<_, _>>().map(Self)
    }
}

impl Failures {
    pub fn new(limit: u32) -> Self {
        Self { limit, counts: Mutex::new((Moment(0), HashMap::new())) }
    }

    pub fn are_too_many(&self, peer: Peer, now: Moment) -> bool {
        let (since, counts) = &*self.counts.lock();
        now - *since < FAILURE_WINDOW && counts.get(&peer).is_some_and(|&count| count >= self.limit)
    }

    /// Says whether it is one too many.
    pub fn add(&self, peer: Peer, now: Moment) -> bool {
        let (since, counts) = &mut *self.counts.lock();
        if now - *since >= FAILURE_WINDOW || counts.len() >= MAX_ADDRESSES {
            (*since, *counts) = (now, HashMap::new());
        }
        let count = counts.entry(peer).or_default();
        *count = count.saturating_add(1);
        *count > self.limit
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_trusted_proxies_may_say_who_the_client_is() {
        let proxies = Proxies::try_from(vec!["10.0.0.0/8".to_owned()]).unwrap();
        for (socket, headers, expected) in [
            ("192.0.2.1", &["198.51.100.7"][..], "192.0.2.1"),
            ("10.0.0.1", &["198.51.100.7, 192.0.2.1"], "192.0.2.1"),
            ("::ffff:10.0.0.1", &["198.51.100.7, 192.0.2.1:443", "10.0.0.2"], "192.0.2.1"),
            ("10.0.0.1", &["2001:db8::1:2"], "2001:db8::"),
            ("10.0.0.1", &["192.0.2.1, unknown"], "10.0.0.1"),
        ] {
            assert_eq!(
                proxies.peer(socket.parse().unwrap(), headers.iter().copied()).address.to_string(),
                expected
            );
        }
    }

    #[test]
    fn failures_count_by_address_and_lapse() {
        let (failures, [one, other], now) = (
            Failures::new(2),
            ["192.0.2.1", "192.0.2.2"].map(|it| Peer::direct(it.parse().unwrap())),
            Moment(1 << 40),
        );
        assert_eq!([(); 3].map(|()| failures.add(one, now)), [false, false, true]);
        assert!(
            failures.are_too_many(one, now)
                && !failures.are_too_many(other, now)
                && !failures.are_too_many(one, now + FAILURE_WINDOW)
        );
    }
}
