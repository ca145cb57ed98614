//! SendGrid's signed Event Webhook.

use serde_json::Value;

use super::{ID_FIELD, Receipt, Refused, Report, Request, signature};
use crate::cause::Causes;
use crate::delivery::Happening;
use crate::suppression::Ban;
use crate::time::Moment;

pub(super) fn read(
    public_key: &[u8],
    causes: &Causes,
    request: &Request,
    now: Moment,
) -> Result<Vec<Report>, Refused> {
    let header = |name| (request.header)(name).unwrap_or_default();
    let timestamp = header("x-twilio-email-event-webhook-timestamp");
    if !signature::of_sendgrid(
        public_key,
        timestamp,
        request.body,
        header("x-twilio-email-event-webhook-signature"),
    ) {
        return Err(Refused::Forged);
    }
    let events: Vec<Value> = serde_json::from_slice(request.body).map_err(|_| Refused::Malformed)?;
    Ok(events.iter().filter_map(|event| report(event, causes, now)).collect())
}

fn report(event: &Value, causes: &Causes, now: Moment) -> Option<Report> {
    let field = |name| event[name].as_str().unwrap_or_default();
    let detail = if field("event") == "deferred" { field("response") } else { field("reason") };
    let (happening, ban) = match (field("event"), detail) {
        ("delivered", _) => (Happening::Delivered, None),
        ("deferred", _) => (Happening::Deferred, None),
        ("bounce", _) if field("type") == "blocked" => (Happening::Failed, None),
        ("bounce", _) | ("dropped", "Bounced Address" | "Invalid") => (Happening::Failed, Some(Ban::Bounce)),
        ("dropped", "Spam Reporting Address") => (Happening::Failed, Some(Ban::Complaint)),
        ("dropped", "Unsubscribed Address") => (Happening::Failed, Some(Ban::Unsubscribe)),
        ("dropped", _) => (Happening::Failed, None),
        ("spamreport", _) => (Happening::Complained, Some(Ban::Complaint)),
        ("unsubscribe", _) => (Happening::Unsubscribed, Some(Ban::Unsubscribe)),
        _ => return None,
    };
    let mut receipt = Receipt::new(
        field(ID_FIELD).parse().ok()?,
        happening,
        field("email"),
        field("sg_message_id"),
        detail,
        now,
    );
    receipt.entry.cause = causes.of(detail);
    Some(Report::Receipt(Receipt { ban, ..receipt }))
}
