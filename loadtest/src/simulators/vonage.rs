//! Vonage's SMS API and its signed webhooks.

use std::collections::BTreeMap;

use aws_lc_rs::hmac;
use serde_json::json;

use super::accounts::WEBHOOK_SECRET;
use super::exchange::{Answer, Form, Request, Verdict, field, form, post_form, random_id, require};
use super::http::Connection;
use super::{Event, Received, Shared};

fn refuse(status: &str) -> Answer {
    Answer::new(
        200,
        json!({"message-count": "1", "messages": [{"status": status, "error-text": "simulated"}]}),
    )
}

pub(super) fn failure(status: u16) -> Answer {
    match status {
        400 => refuse("3"),
        401 => refuse("4"),
        429 => refuse("1"),
        _ => Answer::new(status, ""),
    }
}

pub(super) fn read(request: &Request, _: &Shared, _: &Connection) -> Verdict {
    if request.head.uri.path() == "/account/get-balance" {
        return Err(if request.has_basic_login() {
            Answer::new(200, json!({"value": 10}))
        } else {
            Answer::new(401, "")
        });
    }
    let form = form(&request.body);
    let to = field(&form, "to");
    for (holds, status) in [
        (request.has_basic_login(), "4"),
        (["from", "text"].iter().all(|name| !field(&form, name).is_empty()), "2"),
        ((7..=15).contains(&to.len()) && to.bytes().all(|byte| byte.is_ascii_digit()), "3"),
        (
            form.get("ttl")
                .is_none_or(|ttl| ttl.parse().is_ok_and(|ttl| (20_000..=604_800_000).contains(&ttl))),
            "3",
        ),
        (field(&form, "client-ref").len() <= 40, "3"),
        (field(&form, "callback").len() <= 100, "23"),
        (field(&form, "text").len() <= 3200, "12"),
    ] {
        require(holds, || refuse(status))?;
    }
    let parts: Vec<_> = (0..parts(&form))
        .map(|_| json!({"status": "0", "message-id": random_id()[..16], "to": to}))
        .collect();
    Ok((
        request.message(&format!("+{to}")),
        Answer::new(200, json!({"message-count": parts.len().to_string(), "messages": parts})),
    ))
}

fn parts(form: &Form) -> usize {
    let (text, unicode) = (field(form, "text"), field(form, "type") == "unicode");
    let escapes = if unicode { 0 } else { text.matches(|c| "^{}\\[]~|€".contains(c)).count() };
    let (length, (alone, each)) =
        (text.encode_utf16().count() + escapes, if unicode { (70, 67) } else { (160, 153) });
    if length <= alone { 1 } else { length.div_ceil(each) }
}

/// A receipt comes for each part.
pub(super) fn receipts(
    shared: &Shared,
    webhook: &str,
    message: &Received,
    event: Event,
) -> Vec<reqwest::RequestBuilder> {
    let sent = form(&message.body);
    let reference = ("client-ref", field(&sent, "client-ref"));
    let (url, count, said) = match event {
        Event::Delivered => (
            field(&sent, "callback"),
            parts(&sent),
            vec![reference, ("status", "delivered"), ("err-code", "0")],
        ),
        Event::Bounced => {
            (field(&sent, "callback"), parts(&sent), vec![reference, ("status", "failed"), ("err-code", "3")])
        }
        Event::Complained => (webhook, 1, vec![("text", "STOP")]),
        Event::Forgiven => (webhook, 1, vec![("text", "START")]),
    };
    let receipt = |_| {
        let mut fields: BTreeMap<_, _> = said.iter().map(|&(name, value)| (name, value.to_owned())).collect();
        fields.extend([
            ("msisdn", field(&sent, "to").into()),
            ("to", field(&sent, "from").into()),
            ("messageId", random_id()),
        ]);
        let text: String = fields
            .iter()
            .map(|(name, value)| format!("&{name}={}", value.replace(['&', '='], "_")))
            .collect();
        fields.insert(
            "sig",
            hex::encode_upper(hmac::sign(
                &hmac::Key::new(hmac::HMAC_SHA256, WEBHOOK_SECRET.as_bytes()),
                text.as_bytes(),
            )),
        );
        post_form(&shared.client, url, &fields)
    };
    (0..count).map(receipt).collect()
}
