//! Getting a connection: QUIC first, and WebSocket when UDP does not work.
//!
//! The race runs all the way to `welcome`, since some networks pass a handshake and drop the rest.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use noroshi_protocol::Hello;
use tokio::time::{Instant, sleep, timeout};

use crate::link::{QuicSockets, WebSocket, Wire};
use crate::{Gateway, Link, LinkError, Transport, Trust};

const QUIC_HEAD_START: Duration = Duration::from_millis(300);
/// After QUIC lost a race or went silent.
const AVOID_QUIC_FOR: Duration = Duration::from_secs(600);
/// Long, because a gateway lets a crowd in gradually.
const DEADLINE: Duration = Duration::from_secs(15);

#[derive(Debug, Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Preference {
    #[default]
    Auto,
    Quic,
    #[value(name = "websocket")]
    WebSocket,
}

pub struct Dialer {
    preference: Preference,
    tls: Arc<rustls::ClientConfig>,
    quic: QuicSockets,
    avoid_quic_until: Mutex<Instant>,
}

impl Dialer {
    pub fn new(trust: &Trust, quic_pin: Option<&str>, preference: Preference) -> Self {
        Self {
            preference,
            tls: Arc::new(trust.client_config(None)),
            quic: QuicSockets::new(trust.client_config(quic_pin)),
            avoid_quic_until: Mutex::new(Instant::now()),
        }
    }

    pub async fn dial(&self, gateway: &Gateway, hello: Hello) -> Result<Link, LinkError> {
        let dial = async {
            match self.preference {
                Preference::Quic => self.over(Transport::Quic, gateway, &hello).await,
                Preference::Auto if Instant::now() >= *self.avoid_quic_until() => {
                    self.race(gateway, &hello).await
                }
                Preference::Auto | Preference::WebSocket => {
                    // If this fails too, UDP was not the trouble.
                    self.over(Transport::WebSocket, gateway, &hello)
                        .await
                        .inspect_err(|_| *self.avoid_quic_until() = Instant::now())
                }
            }
        };
        timeout(DEADLINE, Box::pin(dial)).await.map_err(|_| LinkError::Silent)?
    }

    /// Learns from how a connection ended.
    pub fn note(&self, transport: Transport, error: &LinkError) {
        if transport == Transport::Quic && *error == LinkError::Silent {
            *self.avoid_quic_until() = Instant::now() + AVOID_QUIC_FOR;
        }
    }

    async fn race(&self, gateway: &Gateway, hello: &Hello) -> Result<Link, LinkError> {
        let mut quic = std::pin::pin!(self.over(Transport::Quic, gateway, hello));
        let mut websocket = std::pin::pin!(async {
            sleep(QUIC_HEAD_START).await;
            self.over(Transport::WebSocket, gateway, hello).await
        });
        // A close code is the gateway's own answer, which the other transport would only repeat.
        let settled = |result: &Result<Link, LinkError>| {
            !matches!(result, Err(LinkError::Silent | LinkError::Broken(_)))
        };
        let result = tokio::select! {
            result = &mut quic => if settled(&result) { result } else { websocket.await },
            result = &mut websocket => if settled(&result) { result } else {
                // UDP gives no sign that nobody listens, so QUIC gets only a moment more.
                timeout(3 * QUIC_HEAD_START, quic).await.ok().filter(settled).unwrap_or(result)
            },
        };
        if result.as_ref().is_ok_and(|link| link.transport() == Transport::WebSocket) {
            *self.avoid_quic_until() = Instant::now() + AVOID_QUIC_FOR;
        }
        result
    }

    async fn over(&self, transport: Transport, gateway: &Gateway, hello: &Hello) -> Result<Link, LinkError> {
        let wire = match transport {
            Transport::Quic => Wire::Quic(self.quic.connect(gateway).await?),
            Transport::WebSocket => Wire::WebSocket(Box::new(WebSocket::connect(gateway, &self.tls).await?)),
        };
        Link::greet(wire, hello.clone()).await
    }

    fn avoid_quic_until(&self) -> std::sync::MutexGuard<'_, Instant> {
        self.avoid_quic_until.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
