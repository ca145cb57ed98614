use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::select_ok;
use noroshi_protocol::{ALPN, MAX_SERVER_FRAME};
use parking_lot::Mutex;
use quinn::crypto::rustls::QuicClientConfig;
use quinn::{ClientConfig, Connection, ConnectionError, Endpoint, RecvStream, SendStream, TransportConfig};
use tokio_util::codec::{FramedRead, LinesCodec};

use super::{LinkError, Step, Trace, net};
use crate::Gateway;

/// The gateway asks for less, two of its heartbeats, and the lower limit wins.
const IDLE_LIMIT: Duration = Duration::from_secs(600);

/// The UDP sockets that all of a dialer's connections share: one for each IP version.
pub(crate) struct QuicSockets {
    config: ClientConfig,
    endpoints: Mutex<[Option<Endpoint>; 2]>,
}

impl QuicSockets {
    pub(crate) fn new(mut tls: rustls::ClientConfig) -> Self {
        tls.alpn_protocols = vec![ALPN.into()];
        let mut transport = TransportConfig::default();
        transport
            .max_concurrent_bidi_streams(0_u8.into())
            .max_concurrent_uni_streams(0_u8.into())
            .datagram_receive_buffer_size(None)
            .stream_receive_window((2 * MAX_SERVER_FRAME as u32).into())
            // Messages are small, and some networks drop larger datagrams without a word.
            .mtu_discovery_config(None)
            .enable_segmentation_offload(false)
            .max_idle_timeout(IDLE_LIMIT.try_into().ok());
        let mut config = ClientConfig::new(Arc::new(
            QuicClientConfig::try_from(tls).expect("the provider has QUIC's initial cipher"),
        ));
        config.transport_config(Arc::new(transport));
        Self { config, endpoints: Mutex::default() }
    }

    pub(crate) async fn connect(&self, gateway: &Gateway, trace: Trace<'_>) -> Result<Quic, LinkError> {
        trace(Step::Resolve);
        let addresses = net::resolve(gateway.host(), gateway.port()).await?;
        trace(Step::Handshake);
        let attempts =
            addresses.into_iter().map(|address| Box::pin(self.connect_to(address, gateway.host())));
        select_ok(attempts).await.map(|(quic, _)| quic)
    }

    pub(crate) fn rebind(&self) {
        for endpoint in self.endpoints.lock().iter().flatten() {
            // On failure the old socket stays, and may well still work.
            let _ = endpoint.local_addr().and_then(|old| endpoint.rebind(UdpSocket::bind((old.ip(), 0))?));
        }
    }

    async fn connect_to(&self, address: SocketAddr, name: &str) -> Result<Quic, LinkError> {
        let endpoint = self.endpoint_for(address).map_err(LinkError::broken)?;
        let connection =
            endpoint.connect_with(self.config.clone(), address, name).map_err(LinkError::broken)?.await?;
        let (send, receive) = connection.open_bi().await?;
        let lines =
            FramedRead::with_capacity(receive, LinesCodec::new_with_max_length(MAX_SERVER_FRAME), 2048);
        Ok(Quic { connection, send, lines, acks_before_ping: 0 })
    }

    fn endpoint_for(&self, address: SocketAddr) -> std::io::Result<Endpoint> {
        let mut endpoints = self.endpoints.lock();
        let any: IpAddr =
            if address.is_ipv6() { Ipv6Addr::UNSPECIFIED.into() } else { Ipv4Addr::UNSPECIFIED.into() };
        match &mut endpoints[usize::from(address.is_ipv6())] {
            Some(endpoint) => Ok(endpoint.clone()),
            none => Ok(none.insert(Endpoint::client((any, 0).into())?).clone()),
        }
    }
}

pub(crate) struct Quic {
    connection: Connection,
    send: SendStream,
    lines: FramedRead<RecvStream, LinesCodec>,
    acks_before_ping: u64,
}

impl Quic {
    pub(super) async fn send(&mut self, mut text: String) -> Result<(), LinkError> {
        text.push('\n');
        self.send.write_all(text.as_bytes()).await.map_err(|error| self.explain(error))
    }

    /// The gateway ignores an empty line, but its transport acknowledges it.
    pub(super) async fn ping(&mut self) -> Result<(), LinkError> {
        self.acks_before_ping = self.connection.stats().frame_rx.acks;
        self.send(String::new()).await
    }

    pub(super) fn was_answered(&self) -> bool {
        self.connection.stats().frame_rx.acks > self.acks_before_ping
    }

    pub(super) async fn receive(&mut self) -> Result<String, LinkError> {
        match self.lines.next().await {
            Some(line) => line.map_err(|error| self.explain(error)),
            None => Err(self.explain("the server ended the stream")),
        }
    }

    /// Closing outright would drop what is not sent yet, so the gateway is asked to.
    pub(super) async fn close(mut self) {
        let _ = self.send.finish();
        self.connection.closed().await;
    }

    fn explain(&self, symptom: impl std::fmt::Display) -> LinkError {
        self.connection.close_reason().map_or_else(|| LinkError::broken(symptom), LinkError::from)
    }
}

impl From<ConnectionError> for LinkError {
    fn from(error: ConnectionError) -> Self {
        match error {
            ConnectionError::ApplicationClosed(close) => Self::from_code(close.error_code.into()),
            ConnectionError::TimedOut => Self::Silent,
            other => Self::broken(other),
        }
    }
}
