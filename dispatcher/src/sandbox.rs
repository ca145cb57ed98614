//! What a message would have been, for a server that calls no provider.

use noroshi_core::attempt::Next;
use noroshi_core::channel::Outlet;
use noroshi_core::delivery::{Entry, Happening, Reason};
use noroshi_core::input::Checked;
use noroshi_core::message::Message;
use noroshi_core::sms::Sms;
use noroshi_store::{Call, CallResult};
use serde_json::json;

use crate::adapters::{USUAL_SEGMENTS, apns, fcm, web_push};
use crate::mail::{Mail, Sender};
use crate::worker::Worker;

/// A relayed mail may be far larger, and is captured for each recipient.
const MAX_RELAYED_PART: usize = 256 * 1024;

pub(crate) async fn capture(call: Call, worker @ Worker { chain, .. }: &Worker) -> CallResult {
    let mut call = match crate::call::prepare(worker, call).await {
        Ok(call) => call,
        Err(result) => return *result,
    };
    let message = &call.message;
    let capture = match call.ticket.queue.stream.outlet {
        Outlet::Ios => apns::payload(message),
        Outlet::Android => fcm::payload(message),
        Outlet::Web => web_push::payload(message),
        Outlet::Sms => {
            let Sms { text, unicode, segments } = Sms::new(message.content(), USUAL_SEGMENTS);
            Some(json!({"text": text, "encoding": if unicode { "UCS-2" } else { "GSM-7" }, "segments": segments}).to_string())
        }
        Outlet::Email => mail(message, chain.first().and_then(|provider| provider.adapter.sender())).ok(),
        Outlet::Desktop => None,
    };
    let next = capture.as_ref().map_or(Next::Stop(Reason::Rejected), |_| Next::Captured);
    call.calls.extend(capture.as_ref().map(|_| Entry::new(call.claimed_at, Happening::Captured)));

    CallResult { call, next, outcome: None, capture }
}

fn mail(message: &Message, sender: Option<&Sender>) -> Checked<String> {
    let stand_in = Sender::new("Noroshi <sandbox@noroshi.invalid>")?;
    let Mail { from, to, reply_to, subject, mut text, mut html, headers, attachments } =
        Mail::new(message, sender.unwrap_or(&stand_in))?;
    if message.original.is_some() {
        [&mut text, &mut html]
            .into_iter()
            .for_each(|part| part.truncate(part.floor_char_boundary(MAX_RELAYED_PART)));
    }
    let (from, to, reply_to) = (from.to_string(), to.to_string(), reply_to.map(|to| to.to_string()));
    let attachments: Vec<_> =
        attachments.iter().map(|it| json!({"name": it.name, "type": it.kind, "size": it.size})).collect();
    Ok(json!({"from": from, "to": to, "reply_to": reply_to, "subject": subject, "text": text, "html": html, "headers": headers, "attachments": attachments}).to_string())
}
