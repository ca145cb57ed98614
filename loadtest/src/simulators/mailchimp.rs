//! Mailchimp Transactional's API and its signed webhook.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::accounts::{SECRET, WEBHOOK_SECRET};
use super::exchange::{Answer, Request, Verdict, form_signature, post_form, random_id, require};
use super::http::Connection;
use super::{Event, Received, Shared};

pub(super) fn failure(status: u16) -> Answer {
    let name = match status {
        400 => "ValidationError",
        401 => "Invalid_Key",
        402 => "PaymentRequired",
        429 => "RequestLimitExceeded",
        _ => "GeneralError",
    };
    Answer::new(
        if status == 400 { 500 } else { status },
        json!({"status": "error", "code": -1, "name": name, "message": "simulated"}),
    )
}

pub(super) fn read(request: &Request, _: &Shared, _: &Connection) -> Verdict {
    let body = request.json();
    require(body["key"] == SECRET, || failure(401))?;
    require(request.head.uri.path() != "/users/ping", || Answer::new(200, json!("PONG!")))?;
    let mail = &body["message"];
    let to = mail["to"][0]["email"].as_str().ok_or_else(|| failure(400))?;
    require(
        mail["from_email"].is_string()
            && mail["subject"].as_str().is_some_and(|it| it.chars().count() <= 998),
        || failure(400),
    )?;
    Ok((
        request.message(to),
        Answer::new(200, json!([{"email": to, "_id": random_id(), "status": "sent", "reject_reason": null}])),
    ))
}

pub(super) fn receipt(
    shared: &Shared,
    webhook: &str,
    message: &Received,
    event: Event,
) -> Result<reqwest::RequestBuilder> {
    let (name, diagnosis) = match event {
        Event::Delivered => ("delivered", None),
        Event::Bounced => ("hard_bounce", Some("smtp;550 5.1.1 no such user")),
        Event::Complained => ("spam", None),
        Event::Forgiven => bail!("only texts have replies"),
    };
    let metadata = &serde_json::from_slice::<Value>(&message.body)?["message"]["metadata"];
    let events = json!([{"event": name, "_id": "simulated", "msg": {"email": message.to, "metadata": metadata, "diag": diagnosis}}]);
    let fields = BTreeMap::from([("mandrill_events", events.to_string())]);
    Ok(post_form(&shared.client, webhook, &fields)
        .header("x-mandrill-signature", form_signature(WEBHOOK_SECRET, webhook, &fields)))
}
