//! Email over SMTP: one recipient per transaction, on connections that are kept open.

mod config;
mod reply;
mod session;

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use lettre::address::Envelope;
use lettre::message::MultiPart;
use lettre::message::header::{HeaderName, HeaderValue};
use noroshi_core::attempt::{Class, Outcome};
use noroshi_core::cause::Causes;
use noroshi_core::input::Checked;
use noroshi_core::message::Message;
use noroshi_core::time::Span;
use parking_lot::Mutex;

use self::config::{Config, Relay};
use self::session::{Failure, Session, Stage};
use super::Surroundings;
use crate::adapter::{Adapter, Early, bad_message};
use crate::gate::Gate;
use crate::mail::{Mail, Sender, mailbox, relayed};

/// Servers drop a quiet connection after a minute or so.
const KEEP_IDLE: Duration = Duration::from_secs(30);

pub(super) struct Smtp {
    relay: Relay,
    sender: Sender,
    causes: Arc<Causes>,
    /// Most recently used last. The permits bound how many there are.
    idle: Mutex<Vec<(Session, Instant)>>,
}

impl Smtp {
    pub(super) fn new(config: Config, Surroundings { causes, .. }: Surroundings) -> Checked<Self> {
        let sender = Sender::new(&config.from)?
            .signing_with(config.dkim.as_ref())
            .map_err(|fault| fault.within("dkim"))?;
        Ok(Self { sender, causes, relay: config.into_relay()?, idle: Mutex::default() })
    }

    async fn deliver(&self, message: &Message, gate: &Gate) -> Early<Outcome> {
        let (envelope, bytes) = self.compose(message).map_err(bad_message)?;
        let mut kept = self.take_idle();
        loop {
            let reused = kept.is_some();
            let mut session = match kept.take() {
                Some(session) => session,
                None => self.open().await?,
            };
            let result = match gate.pass().await {
                Ok(()) => Ok(session.send(&self.relay, &envelope, &bytes).await),
                Err(outcome) => Err(outcome),
            };
            if session.is_reusable() {
                self.idle.lock().push((session, Instant::now()));
            }
            match result? {
                Ok(reply) => return Ok(Outcome::new(Class::Accepted, reply)),
                // The server had closed it, or takes only so many per connection. Nothing was sent.
                Err(Failure { stage: Stage::Sender, code: None | Some(400..500), .. }) if reused => {}
                Err(failure) => return Ok(reply::classify(&failure, &self.causes)),
            }
        }
    }

    async fn open(&self) -> Early<Session> {
        Ok(Box::pin(Session::open(&self.relay))
            .await
            .map_err(|failure| reply::classify(&failure, &self.causes))?)
    }

    fn take_idle(&self) -> Option<Session> {
        let mut idle = self.idle.lock();
        idle.retain(|(_, since)| since.elapsed() < KEEP_IDLE);
        idle.pop().map(|(session, _)| session)
    }

    fn compose(&self, message: &Message) -> Result<(Envelope, Vec<u8>), Box<dyn std::error::Error>> {
        if let Some((original, relayed)) = message.original.as_ref().zip(message.extras().relayed.as_ref()) {
            let sender = relayed.sender.as_ref().map(|address| mailbox("the sender", address)).transpose()?;
            let envelope =
                Envelope::new(sender.map(|it| it.email), vec![mailbox("email", &message.to.address)?.email])?;
            return Ok((envelope, self.sender.sign(relayed::whole(message, original))?));
        }
        let mail = Mail::new(message, &self.sender)?;
        let envelope = Envelope::new(Some(mail.from.email.clone()), vec![mail.to.email.clone()])?;
        let mut builder = lettre::Message::builder()
            .envelope(envelope.clone())
            .from(mail.from)
            .to(mail.to)
            .subject(mail.subject);
        for (name, value) in mail.headers {
            builder = builder.raw_header(HeaderValue::new(HeaderName::new_from_ascii_str(name), value));
        }
        if let Some(reply_to) = mail.reply_to {
            builder = builder.reply_to(reply_to);
        }
        let bytes = builder.multipart(MultiPart::alternative_plain_html(mail.text, mail.html))?.formatted();
        Ok((envelope, self.sender.sign(bytes)?))
    }
}

impl Adapter for Smtp {
    /// A stale connection, a new one, the envelope, the message and a reset.
    fn deadline(&self) -> Span {
        Span(4 * self.relay.timeout.0 + self.relay.data_timeout.0)
    }

    fn send<'a>(&'a self, message: &'a Message, gate: &'a Gate) -> BoxFuture<'a, Early<Outcome>> {
        Box::pin(self.deliver(message, gate))
    }

    fn check(&self) -> BoxFuture<'_, Early<Outcome>> {
        Box::pin(async { self.open().await.map(|_| Outcome::accepted(None)) })
    }

    fn sender(&self) -> Option<&Sender> {
        Some(&self.sender)
    }
}
