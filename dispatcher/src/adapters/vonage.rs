//! SMS through Vonage's SMS API, which answers 200 to failures too.

use futures_util::future::BoxFuture;
use noroshi_core::account::Account;
use noroshi_core::attempt::{Class, Extent, Outcome};
use noroshi_core::credential::{Hash, Secret};
use noroshi_core::input::{self, Checked};
use noroshi_core::message::Message;
use noroshi_core::receipt::Receiver;
use noroshi_core::receipt::signature::VonageMethod;
use noroshi_core::receipt::vonage::{Proof, SECRET_FIELD, client_ref};
use noroshi_core::sms::Sms;
use noroshi_core::suppression::Ban;
use noroshi_core::time::Span;
use serde::Deserialize;

use super::Surroundings;
use crate::adapter::{Adapter, Early, now};
use crate::gate::Gate;
use crate::http::{self, Http, Options, Reply, Style};
use crate::keys;

const TTL_SECONDS: (i64, i64) = (20, 604_800);
const MAX_CALLBACK: usize = 100;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Config {
    api_key: String,
    api_secret: Secret,
    from: String,
    signature_secret: Option<Secret>,
    #[serde(default)]
    signature_method: VonageMethod,
    max_segments: Option<u32>,
}

pub(super) struct Vonage {
    http: Http,
    config: Config,
    max_segments: u32,
    proof: Proof,
    receipt_url: String,
    wants_receipts: bool,
}

impl Vonage {
    pub(super) fn new(
        config: Config,
        options: &Options,
        Surroundings { mut receipt_url, .. }: Surroundings,
    ) -> Checked<Self> {
        keys::one_word("api_key", &config.api_key)?;
        keys::one_word("api_secret", config.api_secret.expose())?;
        input::name("from", &config.from)?;
        let proof = match &config.signature_secret {
            Some(secret) => keys::one_word("signature_secret", secret.expose())
                .map(|()| Proof::Signature(secret.clone(), config.signature_method))?,
            None => {
                let derived = Hash::of(
                    format!("receipts {} {}", config.api_key, config.api_secret.expose()).as_bytes(),
                )
                .to_hex();
                receipt_url += &format!("?{SECRET_FIELD}={}", &derived[..24]);
                Proof::InUrl(derived[..24].to_owned().into())
            }
        };
        let http = Http::new(options, "https://rest.nexmo.com", Style::Negotiated)?;
        let wants_receipts = http.can_reach(&receipt_url) && receipt_url.len() <= MAX_CALLBACK;
        Ok(Self {
            max_segments: super::max_segments(config.max_segments)?,
            http,
            config,
            proof,
            receipt_url,
            wants_receipts,
        })
    }

    fn signed_in(&self, request: reqwest::RequestBuilder) -> reqwest::RequestBuilder {
        request.basic_auth(&self.config.api_key, Some(self.config.api_secret.expose()))
    }
}

impl Adapter for Vonage {
    fn deadline(&self) -> Span {
        self.http.timeout
    }

    fn send<'a>(&'a self, message: &'a Message, gate: &'a Gate) -> BoxFuture<'a, Early<Outcome>> {
        Box::pin(async move {
            let sms = Sms::new(message.content(), self.max_segments);
            let form = http::form(&[
                ("from", Some(self.config.from.trim_start_matches('+'))),
                ("to", Some(message.to.address.trim_start_matches('+'))),
                ("text", Some(&sms.text)),
                ("type", Some(if sms.unicode { "unicode" } else { "text" })),
                (
                    "ttl",
                    Some(&(message.seconds_left(now(), TTL_SECONDS.0, TTL_SECONDS.1) * 1000).to_string()),
                ),
                ("client-ref", Some(&client_ref(message.id, sms.segments))),
                ("callback", self.wants_receipts.then_some(&self.receipt_url)),
            ]);
            let url = format!("{}/sms/json", self.http.base);
            let reply = self.http.call(gate, form, |client| self.signed_in(client.post(&url))).await?;
            Ok(Outcome { segments: Some(sms.segments), ..classify(&reply) })
        })
    }

    fn check(&self) -> BoxFuture<'_, Early<Outcome>> {
        Box::pin(async {
            let reply = self
                .http
                .ask(|client| self.signed_in(client.get(format!("{}/account/get-balance", self.http.base))))
                .await?;
            Ok(reply.by_status(&reply.detail(&[])))
        })
    }

    fn describe(&self, account: &mut Account) {
        account.receiver = Some(Receiver::Vonage(self.proof.clone()));
        account.receipt_url.clone_from(&self.receipt_url);
    }
}

fn classify(reply: &Reply) -> Outcome {
    if !reply.status.is_success() {
        return reply.by_status(&reply.detail(&[]));
    }
    let body = reply.json();
    let Some(parts) = body["messages"].as_array().filter(|parts| !parts.is_empty()) else {
        return Outcome::new(Class::Unknown, "the answer is not Vonage's");
    };
    let (taken, refused): (Vec<_>, Vec<_>) = parts.iter().partition(|part| part["status"] == "0");
    let ids: Vec<_> = taken.iter().filter_map(|part| part["message-id"].as_str()).collect();
    let accepted = Outcome::accepted(Some(&ids.join(" ")));
    let Some(part) = refused.first() else { return accepted };
    let (status, words) =
        (part["status"].as_str().unwrap_or_default(), part["error-text"].as_str().unwrap_or_default());
    let detail = format!("status {status}: {words}");
    let outcome = |class| Outcome::new(class, &detail);
    match status {
        // Sending it again would repeat the parts that went.
        _ if !taken.is_empty() => {
            let partly = Outcome::new(
                Class::BadMessage,
                format_args!("only {} of {} parts were taken; {detail}", taken.len(), parts.len()),
            );
            Outcome { reference: accepted.reference, ..partly }
        }
        "1" | "10" => outcome(Class::Wait).after(Span::seconds(1)),
        "5" => outcome(Class::Retry),
        "7" | "33" => Outcome::banned(Ban::Bounce, &detail),
        "4" | "8" | "9" | "11" | "14" | "23" | "32" => outcome(Class::BadCredentials),
        // These hold for some countries or numbers only.
        "15" | "29" => outcome(Class::BadCredentials).only(Extent::Recipient),
        _ => outcome(Class::BadMessage),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_200_is_read_part_by_part() {
        let class = |statuses: &[&str]| {
            let parts: Vec<_> =
                statuses.iter().map(|status| json!({"status": status, "message-id": "m"})).collect();
            classify(&Reply::of(200, &json!({ "messages": parts }).to_string())).class
        };
        assert_eq!(
            [&["0", "0"][..], &["1", "1"], &["0", "1"], &[]].map(class),
            [Class::Accepted, Class::Wait, Class::BadMessage, Class::Unknown]
        );
        assert_eq!(
            [&["33"][..], &["9"], &["99"]].map(class),
            [Class::DeadAddress, Class::BadCredentials, Class::BadMessage]
        );
    }
}
