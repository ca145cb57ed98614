//! One connection to a gateway, over either transport.

mod net;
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
/// For an answer to [`Link::check`]. Giving up too early only costs a new connection.
const CHECK_DEADLINE: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Transport {
    Quic,
    WebSocket,
}

impl std::fmt::Display for Transport {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if *self == Self::Quic { "QUIC" } else { "WebSocket" })
    }
}

/// A part of getting a connection.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Resolve,
    Connect,
    Tunnel,
    Tls,
    Upgrade,
    Handshake,
    SignIn,
}

pub(crate) type Trace<'a> = &'a (dyn Fn(Step) + Sync);

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum LinkError {
    #[error("{}", .0.reason())]
    Closed(Close),
    #[error("the server stopped answering")]
    Silent,
    #[error("the connection did not outlast sleep or a change of network")]
    Stale,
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
    /// When the answer to a check is due.
    answer_due: Option<Instant>,
}

impl Link {
    pub(crate) async fn greet(mut wire: Wire, hello: Hello) -> Result<Self, LinkError> {
        wire.send(&ClientFrame::Hello(hello)).await?;
        loop {
            if let Some(ServerFrame::Welcome(welcome)) = wire.receive().await? {
                return Ok(Self { wire, welcome, heard_at: Instant::now(), answer_due: None });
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

    /// Asks the gateway for a sign of life. Without one, [`Self::receive`] fails a second later.
    pub async fn check(&mut self) -> Result<(), LinkError> {
        let due = *self.answer_due.insert(Instant::now() + CHECK_DEADLINE);
        let ping = async {
            match &mut self.wire {
                Wire::Quic(quic) => quic.ping().await,
                Wire::WebSocket(socket) => socket.ping().await,
            }
        };
        timeout_at(due, ping).await.ok().and_then(Result::ok).ok_or(LinkError::Stale)
    }

    /// Safe to cancel. It also answers pings, so keep calling it.
    pub async fn receive(&mut self) -> Result<ServerFrame, LinkError> {
        loop {
            let received = match self.answer_due.or(self.heartbeat_due()) {
                Some(due) => timeout_at(due, self.wire.receive()).await,
                None => Ok(self.wire.receive().await),
            };
            let frame = match (received, self.answer_due.take(), &self.wire) {
                (Ok(frame), ..) => frame?,
                (Err(_), Some(_), Wire::Quic(quic)) if quic.was_answered() => None,
                (Err(_), Some(_), _) => return Err(LinkError::Stale),
                (Err(_), None, _) => return Err(LinkError::Silent),
            };
            self.heard_at = Instant::now();
            if let Some(frame) = frame {
                return Ok(frame);
            }
        }
    }

    /// QUIC's idle timeout does this by itself.
    fn heartbeat_due(&self) -> Option<Instant> {
        let heartbeat = Duration::from_millis(self.welcome.heartbeat_ms.min(3_600_000));
        (self.transport() == Transport::WebSocket).then(|| self.heard_at + 2 * heartbeat + HEARTBEAT_SLACK)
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
