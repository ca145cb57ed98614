//! The rules of a connection, for both transports. It takes frames and the time, and does no I/O.

use std::collections::HashSet;
use std::time::Duration;

use noroshi_core::credential::Secret;
use noroshi_core::id::NotificationId;
use noroshi_core::report::Report;
use noroshi_protocol::{ClientFrame, Close, MAX_IDS};
use noroshi_store::Connection;
use tokio::time::Instant;

/// What a client may send before it has been sent anything: enough for a long time offline.
const FREE_CREDIT: u64 = 5000;
const CREDIT_PER_SECOND: u64 = 100;
/// An idle ack, an ack, an open and a click.
const CREDIT_PER_FRAME_SENT: u64 = 4;

/// What a client's hello says.
pub(crate) struct Greeting {
    pub(crate) token: Secret,
    pub(crate) known: HashSet<NotificationId>,
}

/// Reads a frame before sign-in. `None` means to keep waiting.
pub(crate) fn greeting(text: &str) -> Result<Option<Greeting>, Close> {
    match ClientFrame::decode(text).map_err(|_| Close::BadFrame)? {
        Some(ClientFrame::Hello(hello)) if hello.known.len() > MAX_IDS => Err(Close::FrameTooLarge),
        Some(ClientFrame::Hello(hello)) => Ok(Some(Greeting {
            token: hello.token.into(),
            known: hello.known.iter().filter_map(|id| id.parse().ok()).collect(),
        })),
        Some(ClientFrame::Ack(_) | ClientFrame::Event(_)) => Err(Close::BadFrame),
        None => Ok(None),
    }
}

/// A signed-in connection.
pub(crate) struct Session {
    pub(crate) connection: Connection,
    heartbeat: Duration,
    next_beat: Instant,
    awaiting_pong: bool,
    /// Keeps one client from filling the database's queue with reports.
    credit: u64,
    credited_at: Instant,
}

impl Session {
    /// `jitter`, from 0 to 1, spreads the pings of clients that connected together.
    pub(crate) fn new(connection: Connection, heartbeat: Duration, now: Instant, jitter: f64) -> Self {
        let next_beat = now + heartbeat.mul_f64(1.0 - jitter / 2.0);
        Self { connection, heartbeat, next_beat, awaiting_pong: false, credit: FREE_CREDIT, credited_at: now }
    }

    pub(crate) fn next_beat(&self) -> Instant {
        self.next_beat
    }

    /// `Ok` means to ping.
    pub(crate) fn on_beat(&mut self, now: Instant) -> Result<(), Close> {
        self.next_beat = now + self.heartbeat;
        if std::mem::replace(&mut self.awaiting_pong, true) { Err(Close::NoPong) } else { Ok(()) }
    }

    pub(crate) fn on_sent(&mut self, frames: usize) {
        self.credit += frames as u64 * CREDIT_PER_FRAME_SENT;
    }

    /// `None` is a ping or a pong. Anything from the client shows that it is there.
    pub(crate) fn on_frame(&mut self, text: Option<&str>, now: Instant) -> Result<Vec<Report>, Close> {
        self.awaiting_pong = false;
        let frame = text.map(ClientFrame::decode).transpose().map_err(|_| Close::BadFrame)?;
        let Connection { id, bearer } = self.connection;
        let reports: Vec<_> = match frame.flatten() {
            Some(ClientFrame::Hello(_)) => return Err(Close::BadFrame),
            Some(ClientFrame::Ack(ack)) if ack.ids.len() > MAX_IDS => return Err(Close::FrameTooLarge),
            Some(ClientFrame::Ack(ack)) => Report::from_ack(bearer, Some(id), &ack).collect(),
            Some(ClientFrame::Event(event)) => {
                Report::from_event(bearer, Some(id), &event).into_iter().collect()
            }
            None => Vec::new(),
        };
        self.spend(reports.len().max(1) as u64, now)?;
        Ok(reports)
    }

    fn spend(&mut self, cost: u64, now: Instant) -> Result<(), Close> {
        let seconds = now.duration_since(self.credited_at).as_secs();
        self.credited_at += Duration::from_secs(seconds);
        let topped_up = (self.credit + seconds * CREDIT_PER_SECOND).min(FREE_CREDIT);
        self.credit = self.credit.max(topped_up).checked_sub(cost).ok_or(Close::TooManyFrames)?;
        Ok(())
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use noroshi_core::device::{Bearer, Platform};
    use noroshi_core::id::{AppId, ConnectionId, DeviceId, UserKey};

    use super::*;

    const HEARTBEAT: Duration = Duration::from_secs(25);
    const ACK: &str = r#"{"type":"ack","ids":["ntf_0000000000000001"]}"#;

    pub(crate) fn connection(id: i64, device: i64) -> Connection {
        let bearer =
            Bearer { app: AppId(1), user: UserKey(1), device: DeviceId(device), platform: Platform::Desktop };
        Connection { id: ConnectionId(id), bearer }
    }

    fn session(start: Instant) -> Session {
        Session::new(connection(1, 1), HEARTBEAT, start, 0.0)
    }

    #[test]
    fn hello_comes_first_and_once() {
        let hello = r#"{"type":"hello","token":"t"}"#;
        assert!(matches!(greeting(hello), Ok(Some(_))));
        assert!(matches!(greeting(r#"{"type":"new"}"#), Ok(None)));
        assert!(matches!(greeting(ACK), Err(Close::BadFrame)));
        assert_eq!(session(Instant::now()).on_frame(Some(hello), Instant::now()), Err(Close::BadFrame));
    }

    #[test]
    fn a_client_is_closed_when_a_whole_heartbeat_passes_after_a_ping() {
        let start = Instant::now();
        let mut session = session(start);
        assert_eq!(session.next_beat(), start + HEARTBEAT);
        assert_eq!(session.on_beat(session.next_beat()), Ok(()));
        session.on_frame(None, start).unwrap();
        assert_eq!(session.on_beat(session.next_beat()), Ok(()));
        assert_eq!(session.next_beat(), start + 3 * HEARTBEAT);
        assert_eq!(session.on_beat(session.next_beat()), Err(Close::NoPong));
    }

    #[test]
    fn reports_are_limited_by_what_was_sent_and_by_time() {
        let start = Instant::now();
        let accepted = |session: &mut Session, now| {
            (0..).take_while(|_| session.on_frame(Some(ACK), now).is_ok()).count() as u64
        };
        let mut session = session(start);
        session.on_sent(10);
        assert_eq!(accepted(&mut session, start), FREE_CREDIT + 10 * CREDIT_PER_FRAME_SENT);
        assert_eq!(accepted(&mut session, start + Duration::from_secs(2)), 2 * CREDIT_PER_SECOND);
        assert_eq!(accepted(&mut session, start + Duration::from_secs(9999)), FREE_CREDIT);
    }
}
