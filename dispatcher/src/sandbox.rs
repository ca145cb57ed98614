//! What a message would have been, for a server that calls no provider.

use noroshi_core::attempt::Next;
use noroshi_core::channel::Outlet;
use noroshi_core::delivery::{Entry, Happening, Reason};
use noroshi_core::input::Checked;
use noroshi_core::message::Message;
use noroshi_core::sms::Sms;
use noroshi_store::{Call, CallResult};
use serde_json::json;
use tokio::sync::Semaphore;

use crate::adapters::{USUAL_SEGMENTS, apns, fcm, web_push};
use crate::mail::{Mail, Sender, relayed};
use crate::worker::Worker;

pub(crate) async fn capture(mut call: Call, Worker { shared, queue, chain, .. }: &Worker) -> CallResult {
    if let Err(fault) = call.personal.apply(&mut call.message, *queue, &shared.settings.links) {
        return crate::call::unrendered(call, &fault);
    }
    static ROOM: Semaphore = Semaphore::const_new(relayed::ROOM);
    let _room = match relayed::fetch(&shared.store, &mut call.message, &ROOM).await {
        Ok(room) => room,
        Err(next) => return CallResult::without_call(call, next),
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
    call.message.original = None;
    CallResult { call, next, outcome: None, capture }
}

fn mail(message: &Message, sender: Option<&Sender>) -> Checked<String> {
    let stand_in = Sender::new("Noroshi <sandbox@noroshi.invalid>")?;
    let Mail { from, to, reply_to, subject, text, html, headers, attachments } =
        Mail::new(message, sender.unwrap_or(&stand_in))?;
    let (from, to, reply_to) = (from.to_string(), to.to_string(), reply_to.map(|to| to.to_string()));
    let attachments: Vec<_> =
        attachments.iter().map(|it| json!({"name": it.name, "type": it.kind, "size": it.size})).collect();
    Ok(json!({"from": from, "to": to, "reply_to": reply_to, "subject": subject, "text": text, "html": html, "headers": headers, "attachments": attachments}).to_string())
}
