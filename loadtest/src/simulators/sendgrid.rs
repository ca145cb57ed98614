//! SendGrid's mail API and its signed Event Webhook.

use anyhow::{Result, bail};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::accounts::SECRET;
use super::exchange::{Answer, Request, Verdict, random_id, require};
use super::http::Connection;
use super::{Event, Received, Shared};

const RESERVED_HEADERS: [&str; 8] =
    ["to", "from", "subject", "reply-to", "cc", "bcc", "content-type", "dkim-signature"];

fn refuse(status: u16, field: Option<&str>) -> Answer {
    Answer::new(status, json!({"errors": [{"field": field, "message": "simulated"}]}))
}

pub(super) fn failure(status: u16) -> Answer {
    refuse(status, None)
}

pub(super) fn read(request: &Request, _: &Shared, _: &Connection) -> Verdict {
    require(request.bearer() == SECRET, || failure(401))?;
    let mail = request.json();
    let (personalization, content) =
        (&mail["personalizations"][0], mail["content"].as_array().map_or(&[][..], Vec::as_slice));
    let filled = |value: &Value| value.as_str().is_some_and(|text| !text.is_empty());
    let mut headers = mail["headers"].as_object().into_iter().flatten();
    for (holds, field) in [
        (filled(&personalization["to"][0]["email"]), "personalizations.0.to"),
        (
            personalization["custom_args"]
                .as_object()
                .into_iter()
                .flatten()
                .all(|(_, value)| value.is_string()),
            "custom_args",
        ),
        (filled(&mail["from"]["email"]), "from.email"),
        (filled(&mail["subject"]), "subject"),
        (!content.is_empty() && content.iter().all(|part| filled(&part["value"])), "content"),
        (content.iter().skip(1).all(|part| part["type"] != "text/plain"), "content"),
        (headers.all(|(name, _)| !RESERVED_HEADERS.contains(&&*name.to_lowercase())), "headers"),
    ] {
        require(holds, || refuse(400, Some(field)))?;
    }
    require(mail["mail_settings"]["sandbox_mode"]["enable"] != true, || Answer::new(200, ""))?;
    Ok((
        request.message(personalization["to"][0]["email"].as_str().unwrap_or_default()),
        Answer::new(202, "").with("x-message-id", random_id()),
    ))
}

pub(super) fn receipt(
    shared: &Shared,
    webhook: &str,
    message: &Received,
    event: Event,
) -> Result<reqwest::RequestBuilder> {
    let mut report = match event {
        Event::Delivered => json!({"event": "delivered"}),
        Event::Bounced => json!({"event": "bounce", "type": "bounce", "reason": "550 5.1.1 no such user"}),
        Event::Complained => json!({"event": "spamreport"}),
        Event::Forgiven => bail!("only texts have replies"),
    };
    (report["email"], report["sg_message_id"], report["sg_event_id"]) =
        (json!(message.to), json!("simulated"), json!(random_id()));
    for (name, value) in serde_json::from_slice::<Value>(&message.body)?["personalizations"][0]["custom_args"]
        .as_object()
        .into_iter()
        .flatten()
    {
        report[name] = value.clone();
    }
    let (time, body) = (jsonwebtoken::get_current_timestamp(), format!("[{report}]\r\n"));
    let signature = shared
        .accounts
        .p256
        .sign(&aws_lc_rs::rand::SystemRandom::new(), format!("{time}{body}").as_bytes())?;
    let request = shared.client.post(webhook).header("x-twilio-email-event-webhook-timestamp", time);
    Ok(request.header("x-twilio-email-event-webhook-signature", BASE64_STANDARD.encode(signature)).body(body))
}
