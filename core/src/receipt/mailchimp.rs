//! Mailchimp Transactional's signed webhook.

use serde_json::Value;

use super::{Fields, ID_FIELD, Receipt, Refused, Report, Request, signature};
use crate::cause::Causes;
use crate::credential::Secret;
use crate::delivery::Happening;
use crate::suppression::Ban;
use crate::time::Moment;

pub(super) fn read(
    url: &str,
    key: &Secret,
    causes: &Causes,
    request: &Request,
    now: Moment,
) -> Result<Vec<Report>, Refused> {
    let form = Fields::parse(request.body);
    let events = form.get("mandrill_events");
    // It tries a new webhook with an empty list, before there is a key to sign with.
    if events == "[]" {
        return Ok(Vec::new());
    }
    if !signature::of_url_and_form(
        key.expose(),
        url,
        &form.0,
        (request.header)("x-mandrill-signature").unwrap_or_default(),
    ) {
        return Err(Refused::Forged);
    }
    let events: Vec<Value> = serde_json::from_str(events).map_err(|_| Refused::Malformed)?;
    Ok(events.iter().filter_map(|event| report(event, causes, now)).collect())
}

fn report(event: &Value, causes: &Causes, now: Moment) -> Option<Report> {
    let field = |path: &str| event.pointer(path).and_then(Value::as_str).unwrap_or_default();
    let (happening, ban) = match field("/event") {
        "delivered" => (Happening::Delivered, None),
        "deferral" => (Happening::Deferred, None),
        "hard_bounce" => (Happening::Failed, Some(Ban::Bounce)),
        "soft_bounce" | "reject" => (Happening::Failed, None),
        "spam" => (Happening::Complained, Some(Ban::Complaint)),
        "unsub" => (Happening::Unsubscribed, Some(Ban::Unsubscribe)),
        _ => return None,
    };
    let (delivery, detail) = (event["msg"]["metadata"][ID_FIELD].as_str()?.parse().ok()?, field("/msg/diag"));
    let mut receipt = Receipt::new(delivery, happening, field("/msg/email"), field("/_id"), detail, now);
    receipt.entry.cause = causes.of(detail.trim_start_matches("smtp;"));
    Some(Report::Receipt(Receipt { ban, ..receipt }))
}
