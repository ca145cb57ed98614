//! Email through Mailchimp Transactional, which answers 200 to a rejected mail too.

use futures_util::future::BoxFuture;
use noroshi_core::account::Account;
use noroshi_core::attempt::{Class, Outcome};
use noroshi_core::channel::Lane;
use noroshi_core::credential::Secret;
use noroshi_core::input::Checked;
use noroshi_core::message::Message;
use noroshi_core::receipt::{ID_FIELD, Receiver};
use noroshi_core::suppression::Ban;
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

const MAX_SUBJECT_CHARS: usize = 998;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Config {
    api_key: Secret,
    from: String,
    webhook_key: Option<Secret>,
    subaccount: Option<String>,
}

pub(super) struct Mailchimp {
    http: Http,
    config: Config,
    sender: Sender,
    around: Surroundings,
}

impl Mailchimp {
    pub(super) fn new(config: Config, options: &Options, around: Surroundings) -> Checked<Self> {
        keys::one_word("api_key", config.api_key.expose())?;
        config.webhook_key.iter().try_for_each(|key| keys::one_word("webhook_key", key.expose()))?;
        let http = Http::new(options, "https://mandrillapp.com/api/1.4", Style::Negotiated)?;
        Ok(Self { http, sender: Sender::new(&config.from)?, config, around })
    }

    async fn post(&self, path: &str, request: &Value, gate: &Gate) -> Early<Reply> {
        // Merging leaves the nulls out.
        let mut body = json!({"key": self.config.api_key});
        json_patch::merge(&mut body, request);
        self.http
            .call(gate, http::json(&body), |client| client.post(format!("{}{path}", self.http.base)))
            .await
    }
}

impl Adapter for Mailchimp {
    fn deadline(&self) -> Span {
        self.http.timeout
    }

    fn send<'a>(&'a self, message: &'a Message, gate: &'a Gate) -> BoxFuture<'a, Early<Outcome>> {
        Box::pin(async move {
            let mut mail = Mail::new(message, &self.sender).map_err(bad_message)?;
            mail.headers.extend(mail.reply_to.map(|mailbox| ("Reply-To", mailbox.to_string())));
            let mut to = json!({"email": mail.to.email.to_string(), "type": "to"});
            json_patch::merge(&mut to, &json!({"name": mail.to.name}));
            let files = |shown: bool| {
                let wanted = mail.attachments.iter().filter(|it| it.content_id.is_some() == shown);
                let file = |it: &Attachment| json!({"type": it.kind, "name": it.content_id.as_ref().unwrap_or(&it.name), "content": it.base64});
                Some(Vec::from_iter(wanted.map(file))).filter(|files| !files.is_empty())
            };
            let untracked = message.content().sensitive.then_some(false);
            let request = json!({"async": false, "message": {
                "from_email": mail.from.email.to_string(),
                "from_name": mail.from.name,
                "to": [to],
                "subject": String::from_iter(mail.subject.chars().take(MAX_SUBJECT_CHARS)),
                "text": mail.text,
                "html": Some(mail.html).filter(|html| !html.is_empty()),
                "attachments": files(false),
                "images": files(true),
                "headers": mail.headers,
                "important": message.content().priority.lane() == Lane::Urgent,
                // Or it would fill in whatever looks like a merge tag in users' text.
                "merge": false,
                "track_opens": untracked,
                "track_clicks": untracked,
                "view_content_link": untracked,
                "metadata": {ID_FIELD: message.id},
                "subaccount": self.config.subaccount,
            }});
            Ok(classify(&self.post("/messages/send", &request, gate).await?))
        })
    }

    fn check(&self) -> BoxFuture<'_, Early<Outcome>> {
        Box::pin(async {
            Ok(failure(&self.post("/users/ping", &json!({}), &Gate::OPEN).await?)
                .unwrap_or(Outcome::accepted(None)))
        })
    }

    fn describe(&self, account: &mut Account) {
        let Surroundings { receipt_url, causes } = &self.around;
        account.receiver = self.config.webhook_key.clone().map(|key| Receiver::Mailchimp {
            url: receipt_url.clone(),
            key,
            causes: causes.clone(),
        });
    }

    fn sender(&self) -> Option<&Sender> {
        Some(&self.sender)
    }
}

/// The name counts before the status, which is 500 for every error in the API's first version.
fn failure(reply: &Reply) -> Option<Outcome> {
    let body = (!reply.status.is_success()).then(|| reply.json())?;
    let detail = reply.detail(&[&body["name"], &body["message"]]);
    Some(match body["name"].as_str() {
        Some("Invalid_Key" | "PaymentRequired" | "Unknown_Subaccount") => {
            Outcome::new(Class::BadCredentials, detail)
        }
        Some("ValidationError") => bad_message(detail),
        Some("RequestLimitExceeded") => {
            Outcome::new(Class::Wait, detail).after(reply.retry_after().unwrap_or(Span::seconds(10)))
        }
        _ => reply.by_status(&detail),
    })
}

fn classify(reply: &Reply) -> Outcome {
    if let Some(outcome) = failure(reply) {
        return outcome;
    }
    let body = reply.json();
    let field = |name| body[0][name].as_str().unwrap_or_default();
    let (accepted, detail) =
        (Outcome::accepted(Some(field("_id"))), format!("{} {}", field("status"), field("reject_reason")));
    let held = ["exhausted", "limit", "paused", "suspended"]
        .iter()
        .any(|word| field("queued_reason").contains(word));
    match (field("status"), field("reject_reason")) {
        ("queued", _) if held => Outcome {
            warning: true,
            reference: accepted.reference,
            ..Outcome::new(Class::Accepted, field("queued_reason"))
        },
        ("sent" | "queued" | "scheduled", _) => accepted,
        ("invalid", _) | ("rejected", "hard-bounce" | "invalid") => Outcome::banned(Ban::Bounce, detail),
        ("rejected", "spam") => Outcome::banned(Ban::Complaint, detail),
        ("rejected", "unsub") => Outcome::banned(Ban::Unsubscribe, detail),
        ("rejected", "custom") => Outcome::banned(Ban::Manual, detail),
        ("rejected", "unsigned" | "invalid-sender" | "test-mode-limit") => {
            Outcome::new(Class::BadCredentials, detail)
        }
        ("rejected", _) => bad_message(detail),
        _ => Outcome::new(Class::Unknown, "the answer is not Mailchimp's"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_200_nor_500_is_taken_at_its_word() {
        for (status, body, class, warning) in [
            (200, json!([{"status": "sent", "reject_reason": "hard-bounce"}]), Class::Accepted, false),
            (
                200,
                json!([{"status": "queued", "queued_reason": "hourly-quota-exhausted"}]),
                Class::Accepted,
                true,
            ),
            (200, json!([{"status": "rejected", "reject_reason": "hard-bounce"}]), Class::DeadAddress, false),
            (200, json!([{"status": "rejected", "reject_reason": "unsigned"}]), Class::BadCredentials, false),
            (200, json!([{"status": "rejected", "reject_reason": "soft-bounce"}]), Class::BadMessage, false),
            (200, json!("<html>"), Class::Unknown, false),
            (500, json!({"name": "Invalid_Key"}), Class::BadCredentials, false),
            (500, json!({"name": "ValidationError"}), Class::BadMessage, false),
            (500, json!({"name": "GeneralError"}), Class::Retry, false),
        ] {
            let outcome = classify(&Reply::of(status, &body.to_string()));
            assert_eq!((outcome.class, outcome.warning), (class, warning), "{body}");
        }
    }
}
