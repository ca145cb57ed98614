//! One SMTP connection. It sends each command itself, because what a failure means depends on the
//! stage, and because lettre's own timeout covers only the connect.

use lettre::address::Envelope;
use lettre::transport::smtp::Error;
use lettre::transport::smtp::authentication::DEFAULT_MECHANISMS;
use lettre::transport::smtp::client::AsyncSmtpConnection;
use lettre::transport::smtp::commands::{Data, Mail, Rcpt, Rset};
use lettre::transport::smtp::extension::{Extension, MailBodyParameter, MailParameter};
use lettre::transport::smtp::response::Response;
use tokio::time::{Instant, timeout_at};

use super::config::{Relay, Security};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Stage {
    Connect,
    /// TLS and authentication.
    Secure,
    Sender,
    Recipient,
    Data,
    /// The message is on its way or has arrived.
    Message,
}

#[derive(Debug)]
pub(super) struct Failure {
    pub(super) stage: Stage,
    /// `None` if the server did not answer.
    pub(super) code: Option<u16>,
    pub(super) text: String,
}

pub(super) struct Session {
    connection: AsyncSmtpConnection,
    reusable: bool,
}

impl Session {
    pub(super) async fn open(relay: &Relay) -> Result<Self, Failure> {
        let deadline = Instant::now() + relay.timeout.duration();
        let tls = if let Security::Implicit(tls) = &relay.security { Some(tls.clone()) } else { None };
        let connect = AsyncSmtpConnection::connect_tokio1(
            (relay.host.as_str(), relay.port),
            None,
            &relay.hello,
            tls,
            None,
        );
        let mut connection = step(Stage::Connect, deadline, connect).await?;
        if let Security::Starttls(tls) = &relay.security {
            step(Stage::Secure, deadline, connection.starttls(tls.clone(), &relay.hello)).await?;
        }
        if let Some(credentials) = &relay.credentials {
            step(Stage::Secure, deadline, connection.auth(DEFAULT_MECHANISMS, credentials)).await?;
        }
        Ok(Self { connection, reusable: true })
    }

    pub(super) fn is_reusable(&self) -> bool {
        self.reusable
    }

    /// Gives the server's words of acceptance.
    pub(super) async fn send(
        &mut self,
        relay: &Relay,
        envelope: &Envelope,
        bytes: &[u8],
    ) -> Result<String, Failure> {
        let result = self.transact(relay, envelope, bytes).await;
        self.reusable = match &result {
            Ok(_) => true,
            // One unknown mailbox is no reason for a new connection.
            Err(Failure { stage: Stage::Recipient, code: Some(code), .. }) if *code != 421 => step(
                Stage::Recipient,
                Instant::now() + relay.timeout.duration(),
                self.connection.command(Rset),
            )
            .await
            .is_ok(),
            Err(_) => false,
        };
        result.map(|reply| format!("{} {}", reply.code(), reply.message().collect::<Vec<_>>().join(" ")))
    }

    async fn transact(
        &mut self,
        relay: &Relay,
        envelope: &Envelope,
        bytes: &[u8],
    ) -> Result<Response, Failure> {
        let mut parameters = Vec::new();
        if !envelope.to().iter().chain(envelope.from()).all(|address| address.user().is_ascii()) {
            if !self.connection.server_info().supports_feature(Extension::SmtpUtfEight) {
                return Err(Failure {
                    stage: Stage::Data,
                    code: Some(553),
                    text: "the server takes only ASCII addresses".into(),
                });
            }
            parameters
                .extend([MailParameter::SmtpUtfEight, MailParameter::Body(MailBodyParameter::EightBitMime)]);
        } else if !bytes.is_ascii() && self.connection.server_info().supports_feature(Extension::EightBitMime)
        {
            parameters.push(MailParameter::Body(MailBodyParameter::EightBitMime));
        }
        let deadline = Instant::now() + relay.timeout.duration();
        step(
            Stage::Sender,
            deadline,
            self.connection.command(Mail::new(envelope.from().cloned(), parameters)),
        )
        .await?;
        for recipient in envelope.to() {
            step(
                Stage::Recipient,
                deadline,
                self.connection.command(Rcpt::new(recipient.clone(), Vec::new())),
            )
            .await?;
        }
        step(Stage::Data, deadline, self.connection.command(Data)).await?;
        step(Stage::Message, Instant::now() + relay.data_timeout.duration(), self.connection.message(bytes))
            .await
    }
}

impl Failure {
    fn timeout(stage: Stage) -> Self {
        Self { stage, code: None, text: "the server did not answer in time".into() }
    }
}

async fn step<T>(
    stage: Stage,
    deadline: Instant,
    exchange: impl Future<Output = Result<T, Error>>,
) -> Result<T, Failure> {
    timeout_at(deadline, exchange).await.map_err(|_| Failure::timeout(stage))?.map_err(|error| {
        let code = error.status().map(u16::from);
        // With a code, the source is the server's own words.
        let words = std::error::Error::source(&error).filter(|_| code.is_some());
        Failure { stage, code, text: words.map_or_else(|| error.to_string(), ToString::to_string) }
    })
}
