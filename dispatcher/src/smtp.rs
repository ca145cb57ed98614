//! Email over SMTP: one recipient per transaction, on connections that are kept open.

mod config;
mod reply;
mod session;

use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use lettre::Message;
use lettre::message::header::{HeaderName, HeaderValue};
use lettre::message::{Mailbox, MultiPart};
use noroshi_core::attempt::{Class, Outcome};
use noroshi_core::channel::Outlet;
use noroshi_core::input::Checked;
use noroshi_core::time::Span;
use noroshi_store::Call;
use parking_lot::Mutex;

use self::config::{Config, Relay};
use self::session::{Failure, Session, Stage};
use crate::adapter::{Adapter, Gate, Sent};
use crate::mail::{self, Mail};

/// Servers drop a quiet connection after a minute or so.
const KEEP_IDLE: Duration = Duration::from_secs(30);

pub(crate) struct Smtp {
    relay: Relay,
    from: Mailbox,
    /// Most recently used last. The permits bound how many there are.
    idle: Mutex<Vec<(Session, Instant)>>,
}

impl Smtp {
    pub(crate) fn new(config: Config) -> Checked<Self> {
        Ok(Self {
            from: mail::mailbox("from", &config.from)?,
            relay: config.into_relay()?,
            idle: Mutex::default(),
        })
    }

    async fn deliver(&self, call: &Call, gate: &Gate<'_>) -> Sent {
        let message = match self.compose(call) {
            Ok(message) => message,
            Err(problem) => return Ok(Outcome::new(Class::BadMessage, problem)),
        };
        let mut kept = self.take_idle();
        loop {
            let reused = kept.is_some();
            let mut session = match kept.take() {
                Some(session) => session,
                None => match Session::open(&self.relay).await {
                    Ok(session) => session,
                    Err(failure) => return Ok(reply::classify(&failure)),
                },
            };
            if let Some(objection) = gate.objection().await {
                self.idle.lock().push((session, Instant::now()));
                return objection;
            }
            let result = session.send(&self.relay, &message).await;
            if session.is_reusable() {
                self.idle.lock().push((session, Instant::now()));
            }
            match result {
                Ok(reply) => return Ok(Outcome::new(Class::Accepted, reply)),
                // The server had closed it, or takes only so many per connection. Nothing was sent.
                Err(Failure { stage: Stage::Sender, code: None | Some(400..500), .. }) if reused => {}
                Err(failure) => return Ok(reply::classify(&failure)),
            }
        }
    }

    fn take_idle(&self) -> Option<Session> {
        let mut idle = self.idle.lock();
        idle.retain(|(_, since)| since.elapsed() < KEEP_IDLE);
        idle.pop().map(|(session, _)| session)
    }

    fn compose(&self, call: &Call) -> Result<Message, String> {
        let mail = Mail::new(call, &self.from).map_err(|fault| fault.to_string())?;
        // RFC 3834: keeps out-of-office replies from coming back.
        let automatic =
            HeaderValue::new(HeaderName::new_from_ascii_str("Auto-Submitted"), "auto-generated".into());
        let mut message = Message::builder()
            .from(mail.from)
            .to(mail.to)
            .subject(mail.subject)
            .message_id(Some(mail.message_id))
            .raw_header(automatic);
        if let Some(reply_to) = mail.reply_to {
            message = message.reply_to(reply_to);
        }
        message
            .multipart(MultiPart::alternative_plain_html(mail.text, mail.html))
            .map_err(|error| error.to_string())
    }
}

impl Adapter for Smtp {
    fn outlet(&self) -> Outlet {
        Outlet::Email
    }

    /// A stale connection, a new one, the envelope, the message and a reset.
    fn deadline(&self) -> Span {
        Span(4 * self.relay.timeout.0 + self.relay.data_timeout.0)
    }

    fn send<'a>(&'a self, call: &'a Call, gate: &'a Gate<'a>) -> BoxFuture<'a, Sent> {
        Box::pin(self.deliver(call, gate))
    }
}
