//! SMS through Twilio's Messages API.

use futures_util::future::BoxFuture;
use noroshi_core::account::Account;
use noroshi_core::attempt::Outcome;
use noroshi_core::credential::Secret;
use noroshi_core::input::{self, Checked, Invalid};
use noroshi_core::message::Message;
use noroshi_core::receipt::{ID_FIELD, Receiver, twilio};
use noroshi_core::sms::Sms;
use noroshi_core::time::Span;
use serde::Deserialize;

use super::Surroundings;
use crate::adapter::{Adapter, Early, now};
use crate::gate::Gate;
use crate::http::{self, Http, Options, Reply, Style};
use crate::keys;

const MAX_VALIDITY: i64 = 36_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Config {
    account_sid: String,
    /// Twilio signs its callbacks with this, whatever we call it with.
    auth_token: Secret,
    api_key: Option<String>,
    api_secret: Option<Secret>,
    from: Option<String>,
    messaging_service_sid: Option<String>,
    max_segments: Option<u32>,
}

pub(super) struct Twilio {
    http: Http,
    url: String,
    config: Config,
    max_segments: u32,
    receipt_url: String,
    wants_receipts: bool,
}

impl Twilio {
    pub(super) fn new(
        config: Config,
        options: &Options,
        Surroundings { receipt_url, .. }: Surroundings,
    ) -> Checked<Self> {
        keys::one_word("account_sid", &config.account_sid)?;
        keys::one_word("auth_token", config.auth_token.expose())?;
        let sender = config.from.as_ref().or(config.messaging_service_sid.as_ref());
        input::name(
            "from",
            sender.ok_or_else(|| Invalid::new("from", "or messaging_service_sid is required"))?,
        )?;
        if config.api_key.is_some() != config.api_secret.is_some() {
            return Err(Invalid::new("api_key", "and api_secret go together"));
        }
        let http = Http::new(options, "https://api.twilio.com", Style::Negotiated)?;
        Ok(Self {
            url: format!("{}/2010-04-01/Accounts/{}/Messages.json", http.base, config.account_sid),
            max_segments: super::max_segments(config.max_segments)?,
            wants_receipts: http.can_reach(&receipt_url),
            http,
            config,
            receipt_url,
        })
    }

    fn signed_in(&self, request: reqwest::RequestBuilder) -> reqwest::RequestBuilder {
        let Config { account_sid, auth_token, api_key, api_secret, .. } = &self.config;
        request.basic_auth(
            api_key.as_ref().unwrap_or(account_sid),
            Some(api_secret.as_ref().unwrap_or(auth_token).expose()),
        )
    }
}

impl Adapter for Twilio {
    fn deadline(&self) -> Span {
        self.http.timeout
    }

    fn send<'a>(&'a self, message: &'a Message, gate: &'a Gate) -> BoxFuture<'a, Early<Outcome>> {
        Box::pin(async move {
            let sms = Sms::new(message.content(), self.max_segments);
            let callback =
                self.wants_receipts.then(|| format!("{}?{ID_FIELD}={}", self.receipt_url, message.id));
            let form = http::form(&[
                ("To", Some(&message.to.address)),
                ("From", self.config.from.as_deref()),
                ("MessagingServiceSid", self.config.messaging_service_sid.as_deref()),
                ("Body", Some(&sms.text)),
                ("ValidityPeriod", Some(&message.seconds_left(now(), 6, MAX_VALIDITY).to_string())),
                ("StatusCallback", callback.as_deref()),
            ]);
            let reply = self.http.call(gate, form, |client| self.signed_in(client.post(&self.url))).await?;
            Ok(Outcome { segments: Some(sms.segments), ..classify(&reply) })
        })
    }

    fn check(&self) -> BoxFuture<'_, Early<Outcome>> {
        Box::pin(async {
            Ok(classify(
                &self
                    .http
                    .ask(|client| self.signed_in(client.get(&self.url).query(&[("PageSize", 1)])))
                    .await?,
            ))
        })
    }

    fn describe(&self, account: &mut Account) {
        account.receiver = Some(Receiver::Twilio {
            url: self.receipt_url.clone(),
            auth_token: self.config.auth_token.clone(),
        });
    }
}

fn classify(reply: &Reply) -> Outcome {
    let body = reply.json();
    if reply.status.is_success() {
        return Outcome::accepted(body["sid"].as_str());
    }
    let detail = reply.detail(&[&body["code"], &body["message"], &body["detail"]]);
    let outcome = body["code"]
        .as_u64()
        .and_then(|code| twilio::classify(code, &detail))
        .unwrap_or_else(|| reply.by_status(&detail));
    Outcome { wait: reply.retry_after().unwrap_or(outcome.wait), ..outcome }
}
