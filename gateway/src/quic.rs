//! QUIC: one frame per line, on one stream that the client opens.

use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;

use aws_lc_rs::hmac;
use futures_util::StreamExt;
use noroshi_core::peer::Peer;
use noroshi_protocol::{ALPN, Close, MAX_CLIENT_FRAME};
use quinn::crypto::rustls::QuicServerConfig;
use quinn::{Endpoint, EndpointConfig, Incoming, RecvStream, SendStream, TokioRuntime, TransportConfig};
use quinn_proto::RandomConnectionIdGenerator;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::codec::{FramedRead, LinesCodec, LinesCodecError};

use crate::connection::{self, End, Transport};
use crate::seats::Seat;
use crate::{Gateway, Shared};

/// Past half of this, a client must prove its address first. Past all of it, it is refused.
const MAX_HANDSHAKES: usize = 4096;
/// All connections share the socket, so the usual 200 KiB overflows in a burst.
const SOCKET_BUFFER: usize = 4 * 1024 * 1024;

pub type QuicError = Box<dyn std::error::Error + Send + Sync>;

/// A self-signed certificate and its key, as PEM. Clients trust it by its pin, not by its name.
pub fn generate_identity() -> Result<String, QuicError> {
    let identity = rcgen::generate_simple_self_signed(["noroshi.invalid".into()])?;
    Ok(identity.cert.pem() + &identity.signing_key.serialize_pem())
}

impl Gateway {
    /// `secret` is the same after a restart.
    pub fn listen_quic(
        &self,
        socket: UdpSocket,
        mut tls: rustls::ServerConfig,
        secret: &str,
    ) -> Result<(), QuicError> {
        // The system may grant less, which only costs retransmissions.
        let _ = socket2::SockRef::from(&socket).set_recv_buffer_size(SOCKET_BUFFER);
        let heartbeat = self.0.settings.heartbeat.duration();
        let mut transport = TransportConfig::default();
        transport
            .max_concurrent_bidi_streams(1_u8.into())
            .max_concurrent_uni_streams(0_u8.into())
            .datagram_receive_buffer_size(None)
            .stream_receive_window((2 * MAX_CLIENT_FRAME as u32).into())
            .send_window(256 * 1024)
            .mtu_discovery_config(None)
            // With it, each connection would keep a buffer for ten datagrams.
            .enable_segmentation_offload(false)
            .keep_alive_interval(Some(heartbeat))
            .max_idle_timeout(Some((heartbeat * 2).try_into()?));
        tls.alpn_protocols = vec![ALPN.into()];
        // The cache of sessions holds only the last few, so a ticket would be work for nothing.
        tls.send_tls13_tickets = 0;
        let mut config = quinn::ServerConfig::with_crypto(Arc::new(QuicServerConfig::try_from(tls)?));
        config.transport_config(Arc::new(transport));
        let endpoint = Endpoint::new(
            resetting(secret, socket.local_addr()?),
            Some(config),
            socket,
            Arc::new(TokioRuntime),
        )?;
        self.0.connections.spawn(accept(self.0.clone(), endpoint));
        Ok(())
    }
}

/// Lets a gateway that was killed and started again reset its old connections at their next
/// packet. With random keys their clients would wait for the idle timeout.
fn resetting(secret: &str, address: SocketAddr) -> EndpointConfig {
    let key = hmac::Key::new(hmac::HMAC_SHA256, format!("{address} {secret}").as_bytes());
    let mut config = EndpointConfig::new(Arc::new(key));
    config.cid_generator(|| Box::new(RandomConnectionIdGenerator::new(8)));
    config
}

async fn accept(gateway: Arc<Shared>, endpoint: Endpoint) {
    let handshakes = Arc::new(Semaphore::new(MAX_HANDSHAKES));
    while let Some(Some(incoming)) = gateway.stopping.run_until_cancelled(endpoint.accept()).await {
        if handshakes.available_permits() < MAX_HANDSHAKES / 2 && incoming.may_retry() {
            let _ = incoming.retry();
        } else if let Ok(permit) = handshakes.clone().try_acquire_owned() {
            tokio::spawn(open(gateway.clone(), incoming, permit));
        } else {
            incoming.refuse();
        }
    }
    // Until the close frames are out.
    endpoint.wait_idle().await;
}

async fn open(gateway: Arc<Shared>, incoming: Incoming, _handshake: OwnedSemaphorePermit) {
    let Ok(seat) = Seat::take(&gateway, Peer::direct(incoming.remote_address().ip()), true) else {
        return incoming.refuse();
    };
    let deadline = tokio::time::Instant::now() + gateway.settings.hello_timeout.duration();
    let Ok(Ok(connection)) = tokio::time::timeout_at(deadline, incoming).await else { return };
    match tokio::time::timeout_at(deadline, connection.accept_bi()).await {
        Ok(Ok((send, receive))) => {
            let lines =
                FramedRead::with_capacity(receive, LinesCodec::new_with_max_length(MAX_CLIENT_FRAME), 256);
            gateway.connections.spawn(connection::serve(seat, Quic { connection, send, lines }));
        }
        Ok(Err(_)) => {}
        Err(_) => close(&connection, Some(Close::NoHello)),
    }
}

fn close(connection: &quinn::Connection, end: End) {
    let (code, reason) = end.map_or((0, ""), |close| (close.code(), close.reason()));
    connection.close(code.into(), reason.as_bytes());
}

struct Quic {
    connection: quinn::Connection,
    send: SendStream,
    lines: FramedRead<RecvStream, LinesCodec>,
}

impl Transport for Quic {
    type Text = String;

    async fn receive(&mut self) -> Result<Option<String>, End> {
        match self.lines.next().await {
            Some(Ok(line)) => Ok(Some(line).filter(|line| !line.is_empty())),
            Some(Err(LinesCodecError::MaxLineLengthExceeded)) => Err(Some(Close::FrameTooLarge)),
            Some(Err(LinesCodecError::Io(error))) if error.kind() == std::io::ErrorKind::InvalidData => {
                Err(Some(Close::BadFrame))
            }
            Some(Err(LinesCodecError::Io(_))) | None => Err(None),
        }
    }

    fn frame(text: &[u8], wire: &mut Vec<u8>) {
        wire.extend_from_slice(text);
        wire.push(b'\n');
    }

    async fn write(&mut self, wire: &[u8]) -> Result<(), End> {
        self.send.write_all(wire).await.map_err(|_| None)
    }

    fn ping() -> Option<&'static [u8]> {
        None
    }

    async fn close(&mut self, end: End) {
        close(&self.connection, end);
    }
}
