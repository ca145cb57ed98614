//! Email through SendGrid's v3 API.

use futures_util::future::BoxFuture;
use lettre::message::Mailbox;
use noroshi_core::account::Account;
use noroshi_core::attempt::Outcome;
use noroshi_core::credential::Secret;
use noroshi_core::input::{Checked, Invalid};
use noroshi_core::message::Message;
use noroshi_core::receipt::{ID_FIELD, Receiver, signature};
use noroshi_core::time::Span;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Surroundings;
use crate::adapter::{Adapter, Early, bad_message};
use crate::gate::Gate;
use crate::http::{self, Http, Options, Reply, Style};
use crate::keys;
use crate::mail::relayed::Attachment;
use crate::mail::{Mail, Sender};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Config {
    api_key: Secret,
    from: String,
    /// The Event Webhook's verification key.
    webhook_key: Option<String>,
}

pub(super) struct SendGrid {
    http: Http,
    api_key: Secret,
    sender: Sender,
    receiver: Option<Receiver>,
}

impl SendGrid {
    pub(super) fn new(
        config: Config,
        options: &Options,
        Surroundings { causes, .. }: Surroundings,
    ) -> Checked<Self> {
        keys::one_word("api_key", config.api_key.expose())?;
        let key = |text: String| {
            signature::sendgrid_key(&text)
                .ok_or_else(|| Invalid::new("webhook_key", "is not the verification key that SendGrid shows"))
        };
        Ok(Self {
            http: Http::new(options, "https://api.sendgrid.com", Style::Negotiated)?,
            sender: Sender::new(&config.from)?,
            receiver: config
                .webhook_key
                .map(key)
                .transpose()?
                .map(|public_key| Receiver::SendGrid { public_key, causes }),
            api_key: config.api_key,
        })
    }

    async fn post(&self, mail: Value, gate: &Gate) -> Early<Outcome> {
        let url = format!("{}/v3/mail/send", self.http.base);
        let reply = self
            .http
            .call(gate, http::json(&mail), |client| client.post(&url).bearer_auth(self.api_key.expose()))
            .await?;
        if reply.status.is_success() {
            return Ok(Outcome::accepted(reply.header("x-message-id")));
        }
        let error = &reply.json()["errors"][0];
        let outcome = reply.by_status(&reply.detail(&[&error["field"], &error["message"]]));
        let reset = reply
            .header("x-ratelimit-reset")
            .filter(|_| reply.status == 429)
            .and_then(|time| time.parse().ok());
        Ok(Outcome { wait: outcome.wait.max(reset.map_or(Span::ZERO, Reply::until)), ..outcome })
    }
}

impl Adapter for SendGrid {
    fn deadline(&self) -> Span {
        self.http.timeout
    }

    fn send<'a>(&'a self, message: &'a Message, gate: &'a Gate) -> BoxFuture<'a, Early<Outcome>> {
        Box::pin(async move {
            let mail = Mail::new(message, &self.sender).map_err(bad_message)?;
            let parts = [("text/plain", &mail.text), ("text/html", &mail.html)]
                .into_iter()
                .filter(|(_, text)| !text.is_empty());
            let content: Value = parts.map(|(kind, text)| json!({"type": kind, "value": text})).collect();
            let mut request = json!({
                "personalizations": [{"to": [person(&mail.to)], "custom_args": {ID_FIELD: message.id}}],
                "from": person(&mail.from),
                "subject": mail.subject,
                "content": content,
                "headers": mail.headers,
            });
            // It refuses an empty list, and an empty file.
            let files: Vec<_> =
                mail.attachments.into_iter().filter(|file| file.size > 0).map(attachment).collect();
            if !files.is_empty() {
                request["attachments"] = files.into();
            }
            if let Some(reply_to) = &mail.reply_to {
                request["reply_to"] = person(reply_to);
            }
            if message.content().sensitive {
                request["tracking_settings"] = json!({"click_tracking": {"enable": false, "enable_text": false}, "open_tracking": {"enable": false}});
            }
            self.post(request, gate).await
        })
    }

    fn check(&self) -> BoxFuture<'_, Early<Outcome>> {
        let ourselves = person(&self.sender.from);
        let rehearsal = json!({
            "personalizations": [{"to": [ourselves]}],
            "from": ourselves,
            "subject": "check",
            "content": [{"type": "text/plain", "value": "check"}],
            "mail_settings": {"sandbox_mode": {"enable": true}},
        });
        Box::pin(self.post(rehearsal, &Gate::OPEN))
    }

    fn describe(&self, account: &mut Account) {
        account.receiver.clone_from(&self.receiver);
    }

    fn sender(&self) -> Option<&Sender> {
        Some(&self.sender)
    }
}

fn attachment(Attachment { name, kind, content_id, base64, .. }: Attachment) -> Value {
    let mut file = json!({"filename": name.replace([';', ',', '\r', '\n'], "_"), "type": kind});
    file["content"] = base64.into();
    if let Some(id) = content_id {
        (file["disposition"], file["content_id"]) = (json!("inline"), json!(id));
    }
    file
}

fn person(Mailbox { name, email }: &Mailbox) -> Value {
    let email: &str = email.as_ref();
    name.as_ref().map_or_else(|| json!({ "email": email }), |name| json!({"email": email, "name": name}))
}
