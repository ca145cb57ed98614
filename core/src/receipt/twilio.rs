//! Twilio's status callbacks and incoming messages, and its error codes.

use url::Url;

use super::{Fields, ID_FIELD, Receipt, Refused, Report, Request, keyword, signature};
use crate::attempt::{Class, Extent, Outcome};
use crate::credential::Secret;
use crate::delivery::Happening;
use crate::suppression::Ban;
use crate::time::{Moment, Span};

/// What a code means, in the reply to a send or in a callback. `None` if we do not know it.
pub fn classify(code: u64, detail: &str) -> Option<Outcome> {
    let outcome = |class| Outcome::new(class, detail);
    Some(match code {
        20429 | 21611 | 30001 => outcome(Class::Wait).after(Span::seconds(1)),
        30003 | 30008 => outcome(Class::Retry).only(Extent::Recipient),
        21610 => Outcome::banned(Ban::Stop, detail),
        21211 | 21614 | 30006 => Outcome::banned(Ban::Bounce, detail),
        20003 | 20404 | 21212 | 21606 | 21609 | 21659 | 21660 | 30002 => outcome(Class::BadCredentials),
        // These hold for some countries or numbers only.
        21408 | 21608 | 30032 | 30034 => outcome(Class::BadCredentials).only(Extent::Recipient),
        21602 | 21612 | 21617 | 30004 | 30005 | 30007 => outcome(Class::BadMessage),
        _ => return None,
    })
}

pub(super) fn read(
    url: &str,
    auth_token: &Secret,
    request: &Request,
    now: Moment,
) -> Result<Option<Report>, Refused> {
    let query = Fields::parse(request.query.unwrap_or_default().as_bytes());
    let form = Fields::parse(request.body);
    let called = request.query.map_or(url.into(), |query| format!("{url}?{query}"));
    let given = (request.header)("x-twilio-signature").unwrap_or_default();
    if !with_and_without_port(&called)
        .any(|url| signature::of_url_and_form(auth_token.expose(), &url, &form.0, given))
    {
        return Err(Refused::Forged);
    }

    let reference = form.get("MessageSid");
    let event = match form.get("MessageStatus") {
        "" | "received" => {
            let text =
                Some(form.get("OptOutType")).filter(|kind| !kind.is_empty()).unwrap_or(form.get("Body"));
            return Ok(keyword(reference, form.get("From"), text));
        }
        "delivered" | "read" => Happening::Delivered,
        "undelivered" | "failed" | "canceled" => Happening::Failed,
        _ => return Ok(None),
    };
    let Ok(delivery) = query.get(ID_FIELD).parse() else { return Ok(None) };
    let detail = if event == Happening::Failed {
        format!("{} {}", form.get("MessageStatus"), form.get("ErrorCode"))
    } else {
        String::new()
    };
    let meaning = form.get("ErrorCode").parse().ok().and_then(|code| classify(code, ""));
    Ok(Some(Report::Receipt(Receipt {
        ban: meaning.as_ref().and_then(|it| it.ban),
        our_fault: meaning.is_some_and(|it| it.class == Class::BadCredentials),
        ..Receipt::new(delivery, event, form.get("To"), reference, &detail, now)
    })))
}

/// Twilio signs one or the other.
fn with_and_without_port(url: &str) -> impl Iterator<Item = String> {
    let forms = |url: Url| {
        let (host, rest) = (&url[..url::Position::AfterHost], &url[url::Position::BeforePath..]);
        [format!("{host}:{}{rest}", url.port_or_known_default().unwrap_or_default()), format!("{host}{rest}")]
    };
    Url::parse(url).into_iter().flat_map(forms)
}
