//! One connection to a gateway, over either transport.

mod quic;
mod websocket;

use std::time::Duration;

use noroshi_protocol::{ClientFrame, Close, Hello, ServerFrame, Welcome};
use tokio::time::{Instant, timeout, timeout_at};

pub(crate) use self::quic::{Quic, QuicSockets};
pub(crate) use self::websocket::WebSocket;

const WRITE_DEADLINE: Duration = Duration::from_secs(10);
/// On top of two missed heartbeats.
const HEARTBEAT_SLACK: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Transport {
    Quic,
    WebSocket,
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum LinkError {
    #[error("{}", .0.reason())]
    Closed(Close),
    #[error("the server stopped answering")]
    Silent,
    #[error("{0}")]
    Broken(String),
}

impl LinkError {
    pub fn close(&self) -> Option<Close> {
        if let Self::Closed(close) = self { Some(*close) } else { None }
    }

    /// Whether the token was refused, so that trying again cannot help.
    pub fn is_permanent(&self) -> bool {
        self.close().is_some_and(Close::is_permanent)
    }

    pub(crate) fn broken(cause: impl std::fmt::Display) -> Self {
        Self::Broken(cause.to_string())
    }

    fn from_code(code: u64) -> Self {
        let close = u16::try_from(code).ok().and_then(Close::from_code);
        close.map_or_else(
            || Self::Broken(format!("the server closed the connection with code {code}")),
            Self::Closed,
        )
    }
}

pub(crate) enum Wire {
    Quic(Quic),
    WebSocket(Box<WebSocket>),
}

/// A connection that the gateway has welcomed.
pub struct Link {
    wire: Wire,
    welcome: Welcome,
    heard_at: Instant,
}

impl Link {
    pub(crate) async fn greet(mut wire: Wire, hello: Hello) -> Result<Self, LinkError> {
        wire.send(&ClientFrame::Hello(hello)).await?;
        loop {
            if let Some(ServerFrame::Welcome(welcome)) = wire.receive().await? {
                return Ok(Self { wire, welcome, heard_at: Instant::now() });
            }
        }
    }

    pub fn welcome(&self) -> &Welcome {
        &self.welcome
    }

    pub fn transport(&self) -> Transport {
        match self.wire {
            Wire::Quic(_) => Transport::Quic,
            Wire::WebSocket(_) => Transport::WebSocket,
        }
    }

    pub async fn send(&mut self, frame: &ClientFrame) -> Result<(), LinkError> {
        timeout(WRITE_DEADLINE, self.wire.send(frame)).await.map_err(|_| LinkError::Silent)?
    }

    /// Safe to cancel. It also answers pings, so keep calling it.
    pub async fn receive(&mut self) -> Result<ServerFrame, LinkError> {
        loop {
            let frame = match self.transport() {
                // Its idle timeout does this.
                Transport::Quic => self.wire.receive().await?,
                Transport::WebSocket => {
                    let patience =
                        2 * Duration::from_millis(self.welcome.heartbeat_ms.min(3_600_000)) + HEARTBEAT_SLACK;
                    timeout_at(self.heard_at + patience, self.wire.receive())
                        .await
                        .map_err(|_| LinkError::Silent)??
                }
            };
            self.heard_at = Instant::now();
            if let Some(frame) = frame {
                return Ok(frame);
            }
        }
    }

    /// Lets the gateway know at once, so that it does not count the device as connected.
    pub async fn close(self) {
        let goodbye = async {
            match self.wire {
                Wire::Quic(quic) => quic.close().await,
                Wire::WebSocket(socket) => socket.close().await,
            }
        };
        let _ = timeout(Duration::from_secs(1), goodbye).await;
    }
}

impl Wire {
    async fn send(&mut self, frame: &ClientFrame) -> Result<(), LinkError> {
        match self {
            Self::Quic(quic) => quic.send(frame.encode()).await,
            Self::WebSocket(socket) => socket.send(frame.encode()).await,
        }
    }

    /// `None` is a ping, or a frame of a kind that we do not know.
    async fn receive(&mut self) -> Result<Option<ServerFrame>, LinkError> {
        let decode = |text: &str| {
            ServerFrame::decode(text)
                .map_err(|error| LinkError::Broken(format!("the server sent a bad frame: {error}")))
        };
        match self {
            Self::Quic(quic) => decode(&quic.receive().await?),
            Self::WebSocket(socket) => socket.receive().await?.map_or(Ok(None), |text| decode(&text)),
        }
    }
}
