//! Getting a connection: QUIC first, and WebSocket when UDP does not work.
//!
//! The race runs all the way to `welcome`, since some networks pass a handshake and drop the rest.

use std::sync::Arc;
use std::time::Duration;

use noroshi_protocol::Hello;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};

use crate::link::{QuicSockets, Trace, WebSocket, Wire};
use crate::{Gateway, Link, LinkError, Proxies, Step, Transport, Trust};

const QUIC_HEAD_START: Duration = Duration::from_millis(300);
/// After QUIC lost a race or went silent.
const AVOID_QUIC_FOR: Duration = Duration::from_secs(600);
/// Long, because a gateway lets a crowd in gradually.
const DEADLINE: Duration = Duration::from_secs(15);

#[derive(Debug, Clone, Copy, Default, PartialEq, clap::ValueEnum, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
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
    proxies: Proxies,
    avoid_quic_until: Mutex<Instant>,
}

impl Dialer {
    pub fn new(trust: &Trust, quic_pin: Option<&str>, preference: Preference) -> Self {
        Self {
            preference,
            tls: Arc::new(trust.client_config(None)),
            quic: QuicSockets::new(trust.client_config(quic_pin)),
            proxies: Proxies::system(),
            avoid_quic_until: Mutex::new(Instant::now()),
        }
    }

    /// In place of the system's.
    pub fn through(self, proxies: Proxies) -> Self {
        Self { proxies, ..self }
    }

    pub async fn dial(&self, gateway: &Gateway, hello: Hello) -> Result<Link, LinkError> {
        let dial = async {
            match self.preference {
                Preference::Quic => self.over(Transport::Quic, gateway, &hello).await,
                Preference::Auto
                    if self.is_direct(gateway) && Instant::now() >= *self.avoid_quic_until.lock() =>
                {
                    self.race(gateway, &hello).await
                }
                Preference::Auto | Preference::WebSocket => {
                    // If this fails too, UDP was not the trouble.
                    self.over(Transport::WebSocket, gateway, &hello)
                        .await
                        .inspect_err(|_| *self.avoid_quic_until.lock() = Instant::now())
                }
            }
        };
        timeout(DEADLINE, Box::pin(dial)).await.map_err(|_| LinkError::Silent)?
    }

    /// Tries one transport, and says which step it is starting as it goes.
    pub async fn trace(
        &self,
        transport: Transport,
        gateway: &Gateway,
        hello: &Hello,
        trace: Trace<'_>,
    ) -> Result<Link, LinkError> {
        let wire = match transport {
            Transport::Quic => Wire::Quic(self.quic.connect(gateway, trace).await?),
            Transport::WebSocket => {
                let proxy = self.proxies.for_gateway(gateway).map_err(LinkError::broken)?;
                Wire::WebSocket(Box::new(WebSocket::connect(gateway, proxy, &self.tls, trace).await?))
            }
        };
        trace(Step::SignIn);
        Link::greet(wire, hello.clone()).await
    }

    /// Whether no proxy is in the way, which QUIC could not pass.
    pub fn is_direct(&self, gateway: &Gateway) -> bool {
        matches!(self.proxies.for_gateway(gateway), Ok(None))
    }

    /// Moves open QUIC connections to a new socket, and gives UDP another chance.
    pub fn network_changed(&self) {
        *self.avoid_quic_until.lock() = Instant::now();
        self.quic.rebind();
    }

    /// Learns from how a connection ended.
    pub fn note(&self, transport: Transport, error: &LinkError) {
        if transport == Transport::Quic && *error == LinkError::Silent {
            *self.avoid_quic_until.lock() = Instant::now() + AVOID_QUIC_FOR;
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
            *self.avoid_quic_until.lock() = Instant::now() + AVOID_QUIC_FOR;
        }
        result
    }

    async fn over(&self, transport: Transport, gateway: &Gateway, hello: &Hello) -> Result<Link, LinkError> {
        self.trace(transport, gateway, hello, &|_| {}).await
    }
}
