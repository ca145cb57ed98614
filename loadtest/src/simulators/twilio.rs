//! Twilio's Messages API and its callbacks.

use std::collections::BTreeMap;

use serde_json::json;

use super::accounts::{ACCOUNT, SECRET};
use super::exchange::{Answer, Request, Verdict, field, form, form_signature, post_form, random_id, require};
use super::http::Connection;
use super::{Event, Received, Shared};

fn refuse(status: u16, code: u32) -> Answer {
    Answer::new(status, json!({"code": code, "message": "simulated", "status": status}))
}

pub(super) fn failure(status: u16) -> Answer {
    refuse(status, if status == 401 { 20003 } else { 20_000 + u32::from(status) })
}

pub(super) fn read(request: &Request, _: &Shared, _: &Connection) -> Verdict {
    require(request.has_basic_login(), || failure(401))?;
    require(request.head.uri.path() == format!("/2010-04-01/Accounts/{ACCOUNT}/Messages.json"), || {
        failure(404)
    })?;
    require(request.head.method == "POST", || Answer::new(200, json!({"messages": []})))?;
    let form = form(&request.body);
    let (to, body) = (field(&form, "To"), field(&form, "Body"));
    for (holds, code) in [
        (to.strip_prefix('+').is_some_and(|digits| digits.parse::<u64>().is_ok()), 21211),
        (form.contains_key("From") || form.contains_key("MessagingServiceSid"), 21603),
        (!body.is_empty(), 21602),
        (body.chars().count() <= 1600, 21617),
        (
            form.get("ValidityPeriod")
                .is_none_or(|seconds| seconds.parse().is_ok_and(|seconds| (1..=36_000).contains(&seconds))),
            20001,
        ),
    ] {
        require(holds, || refuse(400, code))?;
    }
    Ok((
        request.message(to),
        Answer::new(
            201,
            json!({"sid": format!("SM{}", random_id()), "status": "queued", "error_code": null}),
        ),
    ))
}

pub(super) fn receipt(
    shared: &Shared,
    webhook: &str,
    message: &Received,
    event: Event,
) -> reqwest::RequestBuilder {
    let sent = form(&message.body);
    let (url, said) = match event {
        Event::Delivered => (
            field(&sent, "StatusCallback"),
            [("To", &*message.to), ("MessageStatus", "delivered"), ("ErrorCode", "")],
        ),
        Event::Bounced => (
            field(&sent, "StatusCallback"),
            [("To", &*message.to), ("MessageStatus", "undelivered"), ("ErrorCode", "30006")],
        ),
        Event::Complained => (webhook, [("From", &*message.to), ("SmsStatus", "received"), ("Body", "Stop")]),
        Event::Forgiven => (webhook, [("From", &*message.to), ("SmsStatus", "received"), ("Body", "start")]),
    };
    let mut fields = BTreeMap::from(said.map(|(name, value)| (name, value.to_owned())));
    fields.insert("MessageSid", format!("SM{}", random_id()));
    post_form(&shared.client, url, &fields).header("x-twilio-signature", form_signature(SECRET, url, &fields))
}
