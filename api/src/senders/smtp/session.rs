//! One client's conversation with the relay.

use std::borrow::Cow;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use noroshi_core::credential::Scope;
use noroshi_core::peer::Peer;
use noroshi_core::senders::smtp::{Incoming, Submission};
use noroshi_core::{address, text};
use noroshi_store::Grant;
use smtp_proto::{AUTH_LOGIN, AUTH_PLAIN, Error, MailFrom, Request};
use tokio::net::TcpStream;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use super::line::Line;
use super::{Relay, Space};
use crate::auth::{KeyPair, check_key, permit};
use crate::request::check_in_turn;
use crate::{Problem, Reply, publish, sign_ins};

/// A stranger keeps a seat for no longer.
const TO_SIGN_IN: Duration = Duration::from_secs(30);
/// These two are RFC 5321's.
const FOR_A_COMMAND: Duration = Duration::from_secs(5 * 60);
const FOR_A_MAIL: Duration = Duration::from_secs(10 * 60);
const FOR_MORE_OF_IT: Duration = Duration::from_secs(60);
const MAX_RECIPIENTS: usize = 1000;

/// A reply's code and text.
type Answer = (u16, Cow<'static, str>);

pub(super) struct Session<'a> {
    relay: &'a Relay,
    line: Line,
    peer: Peer,
    may_be_plain: bool,
    /// It is checked again for each mail, since it may be revoked.
    key: Option<(KeyPair, OwnedSemaphorePermit)>,
    envelope: Option<Envelope>,
}

struct Envelope {
    grant: Arc<Grant>,
    sender: Option<String>,
    recipients: Vec<String>,
}

fn say(code: u16, text: &'static str) -> Answer {
    (code, text.into())
}

/// What may pass is a 451, which has the client try again.
fn refusal(problem: Problem, code: u16, status: &str) -> Answer {
    let (code, status) =
        if problem.status == 429 || problem.status >= 500 { (451, "4.3.0") } else { (code, status) };
    (code, format!("{status} {}", text::detail(&problem.detail)).into())
}

impl<'a> Session<'a> {
    pub(super) async fn run(
        relay: &'a Relay,
        stream: TcpStream,
        peer: Peer,
        (begins_with_tls, may_be_plain): (bool, bool),
        stop: &CancellationToken,
    ) -> io::Result<()> {
        let (mut line, seat) = (Line::new(stream), relay.all.seats.try_acquire());
        if let Some(tls) = relay.tls.as_ref().filter(|_| begins_with_tls) {
            line = line.start_tls(tls).await?;
        }
        if seat.is_err() {
            line.say(421, "4.3.2 too many connections");
            return line.close().await;
        }
        line.say(220, &format!("{} ESMTP Noroshi", relay.host));
        let (mut session, sign_in_by) = (
            Self { relay, line, peer, may_be_plain, key: None, envelope: None },
            Instant::now() + TO_SIGN_IN,
        );
        let (code, farewell) = loop {
            let deadline = if session.key.is_some() { Instant::now() + FOR_A_COMMAND } else { sign_in_by };
            let command = match stop.run_until_cancelled(timeout_at(deadline, session.line.command())).await {
                None => break (421, "4.3.2 the server is stopping"),
                Some(Ok(command)) if Instant::now() < deadline => command?,
                Some(_) => break (421, "4.4.2 you took too long"),
            };
            let (code, text) = match (Request::parse(&mut command.iter()), &relay.tls) {
                (Ok(Request::Quit), _) => break (221, "2.0.0 goodbye"),
                (Ok(Request::StartTls), Some(tls)) if !session.line.has_tls() => {
                    session.line.say(220, "2.0.0 go ahead");
                    session = Self {
                        line: session.line.start_tls(tls).await?,
                        key: None,
                        envelope: None,
                        ..session
                    };
                    continue;
                }
                (request, _) => session.answer(request).await?,
            };
            session.line.say(code, &text);
        };
        session.line.say(code, farewell);
        session.line.close().await
    }

    async fn answer(&mut self, request: Result<Request<Cow<'_, str>>, Error>) -> io::Result<Answer> {
        if matches!(request, Ok(Request::Ehlo { .. } | Request::Helo { .. } | Request::Rset)) {
            self.envelope = None;
        }
        Ok(match request {
            Ok(Request::Ehlo { .. }) => (250, self.abilities().into()),
            Ok(Request::Helo { .. }) => (250, self.relay.host.clone().into()),
            Ok(Request::Rset | Request::Noop { .. }) => say(250, "2.0.0 ok"),
            Ok(Request::Auth { mechanism, initial_response }) => {
                timeout(TO_SIGN_IN, self.sign_in(mechanism, &initial_response)).await??
            }
            Ok(Request::Mail { from }) => self.begin(from).await,
            Ok(Request::Rcpt { to }) => self.add_recipient(&to.address),
            Ok(Request::Data) => self.take_mail().await?,
            Ok(Request::Vrfy { .. }) => say(252, "2.5.2 send the mail to find out"),
            Ok(_) => say(502, "5.5.1 that command is not supported"),
            Err(Error::UnknownCommand) => say(500, "5.5.1 that is no SMTP command"),
            Err(Error::InvalidSenderAddress | Error::InvalidRecipientAddress) => {
                say(501, "5.1.3 that is not an email address")
            }
            Err(Error::SyntaxError { syntax }) => (501, format!("5.5.2 the form is {syntax}").into()),
            Err(_) => say(501, "5.5.4 a parameter is wrong or not supported"),
        })
    }

    fn is_private(&self) -> bool {
        self.may_be_plain || self.line.has_tls()
    }

    fn abilities(&self) -> String {
        let tls = if self.relay.tls.is_some() && !self.line.has_tls() { "STARTTLS\n" } else { "" };
        let auth = if self.is_private() { "AUTH PLAIN LOGIN\n" } else { "" };
        format!(
            "{}\n{tls}{auth}SIZE {}\nPIPELINING\n8BITMIME\nSMTPUTF8\nENHANCEDSTATUSCODES",
            self.relay.host, self.relay.settings.max_size
        )
    }

    async fn sign_in(&mut self, mechanism: u64, at_once: &str) -> io::Result<Answer> {
        let pair = match mechanism {
            _ if !self.is_private() => return Ok(say(538, "5.7.11 use STARTTLS first")),
            _ if self.key.is_some() => return Ok(say(503, "5.5.1 you have signed in")),
            AUTH_PLAIN => self.ask("", at_once).await?.and_then(|all| {
                let (key, secret) = all.split_once('\0')?.1.split_once('\0')?;
                Some(KeyPair(key.into(), secret.to_owned().into()))
            }),
            AUTH_LOGIN => match self.ask("Username:", at_once).await? {
                Some(key) => self.ask("Password:", "").await?.map(|secret| KeyPair(key, secret.into())),
                None => None,
            },
            _ => return Ok(say(504, "5.5.4 use PLAIN or LOGIN")),
        };
        let Some(pair) = pair else { return Ok(say(501, "5.5.2 that is not a key and a secret in Base64")) };
        Ok(match self.grant(&pair).await {
            Ok(grant) => {
                self.key =
                    self.relay.share_of(grant.app).seats.try_acquire_owned().ok().map(|seat| (pair, seat));
                if self.key.is_some() {
                    say(235, "2.7.0 signed in")
                } else {
                    say(454, "4.7.0 this app has too many connections")
                }
            }
            Err(problem) => refusal(problem, 535, "5.7.8"),
        })
    }

    async fn ask(&mut self, prompt: &str, at_once: &str) -> io::Result<Option<String>> {
        let mut answer = at_once.as_bytes().to_vec();
        if answer.is_empty() {
            self.line.say(334, &BASE64_STANDARD.encode(prompt));
            answer = self.line.command().await?;
        }
        Ok(BASE64_STANDARD.decode(answer.trim_ascii()).ok().and_then(|bytes| String::from_utf8(bytes).ok()))
    }

    async fn grant(&self, pair: &KeyPair) -> Reply<Arc<Grant>> {
        let (api, peer) = (&self.relay.api, self.peer);
        match check_key(api, pair, Some(&peer)).await {
            Ok(grant) => permit(api, grant, Scope::Publish).await,
            Err(problem) => {
                if problem.status == 401 {
                    sign_ins::count_failure(api, peer).await;
                }
                Err(problem)
            }
        }
    }

    async fn begin(&mut self, MailFrom { address, size, .. }: MailFrom<Cow<'_, str>>) -> Answer {
        let Some((key, _)) = &self.key else {
            return say(530, "5.7.0 sign in with AUTH, with an app's key and secret");
        };
        if self.envelope.is_some() {
            return say(503, "5.5.1 a mail is under way");
        } else if size > self.relay.settings.max_size {
            return self.too_large();
        }
        match (
            self.grant(key).await,
            (!address.is_empty()).then(|| address::email("the sender", &address)).transpose(),
        ) {
            (Err(problem), _) => refusal(problem, 530, "5.7.8"),
            (_, Err(fault)) => refusal(fault.into(), 553, "5.1.7"),
            (Ok(grant), Ok(sender)) => {
                self.envelope = Some(Envelope { grant, sender, recipients: Vec::new() });
                say(250, "2.1.0 ok")
            }
        }
    }

    fn add_recipient(&mut self, given: &str) -> Answer {
        let Some(Envelope { recipients, .. }) = &mut self.envelope else {
            return say(503, "5.5.1 MAIL comes first");
        };
        match address::email("the recipient", given) {
            Err(fault) => return refusal(fault.into(), 553, "5.1.3"),
            Ok(address) if recipients.contains(&address) => {}
            Ok(_) if recipients.len() == MAX_RECIPIENTS => {
                return say(452, "4.5.3 too many recipients for one mail");
            }
            Ok(address) => recipients.push(address),
        }
        say(250, "2.1.5 ok")
    }

    async fn take_mail(&mut self) -> io::Result<Answer> {
        let Some(envelope) = self.envelope.take_if(|it| !it.recipients.is_empty()) else {
            return Ok(say(503, "5.5.1 RCPT comes first"));
        };
        // For the whole mail, since many clients do not notice that some recipients were refused.
        let (api, cost) = (&self.relay.api, envelope.recipients.len() as u32);
        if let Err(problem) = api.limiter.charge(&api.store, &envelope.grant, cost).await {
            return Ok(refusal(problem, 554, "5.7.1"));
        }
        self.line.say(354, "end it with a line that holds only a dot");
        Ok(match timeout(FOR_A_MAIL, self.read_mail(self.relay.share_of(envelope.grant.app))).await?? {
            Ok((mail, _room)) => {
                self.store(envelope, mail).await.unwrap_or_else(|problem| refusal(problem, 554, "5.6.0"))
            }
            Err(answer) => answer,
        })
    }

    /// A mail that is refused is still read to its end.
    async fn read_mail(
        &mut self,
        share: Space,
    ) -> io::Result<Result<(Vec<u8>, Vec<[OwnedSemaphorePermit; 2]>), Answer>> {
        let (mut incoming, mut room, mut held) = (Incoming::default(), Ok(Vec::new()), 0);
        loop {
            let arrived = timeout(FOR_MORE_OF_IT, self.line.arrived()).await??;
            let (all, end) = (arrived.len(), incoming.take(arrived));
            self.line.consume(end.unwrap_or(all));
            if incoming.bytes.len() > self.relay.settings.max_size
                || incoming.size() > self.relay.settings.max_size + 3
            {
                room = Err(self.too_large());
            }
            if let Some(permits) = room.as_mut().ok().filter(|_| incoming.size() > held) {
                let more = (incoming.size() - held).next_multiple_of(64 * 1024);
                held += more;
                match [&share, &self.relay.all]
                    .map(|space| space.bytes.clone().try_acquire_many_owned(more as u32))
                {
                    [Ok(own), Ok(any)] => permits.push([own, any]),
                    _ => room = Err(say(452, "4.3.1 too much mail is arriving at once")),
                }
            }
            if end.is_some() {
                return Ok(room.map(|permits| (incoming.bytes, permits)));
            } else if room.is_err() {
                incoming.discard();
            }
        }
    }

    async fn store(&self, Envelope { grant, sender, recipients }: Envelope, mail: Vec<u8>) -> Reply<Answer> {
        let (store, size) = (&self.relay.api.store, mail.len());
        let (id, now, host, category) =
            (store.new_mail_id(), store.now(), self.relay.host.clone(), grant.settings.category.clone());
        let submission = Submission { id, sender, recipients, mail, host, category };
        let drafts = check_in_turn(size, move || Ok(submission.into_drafts(now)?)).await?;
        // They share a queue, so all are refused or none.
        let ids = store.accept(grant.app, drafts, None).await??.into_iter().collect::<Result<Vec<_>, _>>()?;
        publish::note(&ids);
        Ok((250, format!("2.0.0 stored as {}", ids[0]).into()))
    }

    fn too_large(&self) -> Answer {
        (552, format!("5.3.4 the mail is over the limit of {} bytes", self.relay.settings.max_size).into())
    }
}
