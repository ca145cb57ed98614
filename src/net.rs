//! Listening, and the address at which this machine reaches a listener.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, UdpSocket};

use anyhow::{Context, Result};
use tokio::net::{TcpListener, TcpSocket};

/// Connections that wait to be accepted, for when every client returns at once.
const ACCEPT_BACKLOG: u32 = 8192;

pub(crate) fn bind(address: SocketAddr, quic: bool) -> Result<(TcpListener, Option<UdpSocket>)> {
    loop {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(cfg!(unix))?;
        let tcp = socket
            .bind(address)
            .and_then(|()| socket.listen(ACCEPT_BACKLOG))
            .with_context(|| format!("cannot listen on {address}"))?;
        match quic.then(|| UdpSocket::bind(tcp.local_addr()?)).transpose() {
            // The system chose a port that is free only for TCP.
            Err(error) if address.port() == 0 && error.kind() == std::io::ErrorKind::AddrInUse => {}
            udp => {
                return Ok((
                    tcp,
                    udp.with_context(|| {
                        format!("cannot listen on UDP {address}; `gateway.quic = false` goes without QUIC")
                    })?,
                ));
            }
        }
    }
}

pub(crate) fn local_url(mut address: SocketAddr, tls: bool) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() {
            IpAddr::from(Ipv4Addr::LOCALHOST)
        } else {
            std::net::Ipv6Addr::LOCALHOST.into()
        });
    }
    format!("{}://{address}", if tls { "https" } else { "http" })
}
