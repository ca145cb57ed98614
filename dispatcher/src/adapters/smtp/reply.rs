//! What an SMTP failure means. Only an enhanced status code can condemn an address.

use noroshi_core::attempt::{Class, Extent, Outcome};
use noroshi_core::cause::{Cause, Causes, NO_MAILBOX, enhanced_code};
use noroshi_core::suppression::Ban;
use noroshi_core::time::Span;

use super::session::{Failure, Stage};

/// Greylisting and rate limits take minutes to lift.
const THROTTLED: Span = Span::minutes(1);

pub(super) fn classify(&Failure { stage, code, ref text }: &Failure, causes: &Causes) -> Outcome {
    let Some(code) = code else {
        return Outcome::new(if stage == Stage::Message { Class::Unknown } else { Class::Retry }, text);
    };
    let reply = format!("{code} {text}");
    let (cause, enhanced) = (causes.of(&reply), enhanced_code(&reply).unwrap_or_default());
    let outcome = |class| Outcome::new(class, &reply);
    let named_recipient = matches!(stage, Stage::Recipient | Stage::Data | Stage::Message);
    // Postfix refuses a sender only once it has been given the recipient.
    let about_sender = reply.to_lowercase().contains("sender address");
    let outcome = match (code, cause) {
        (..500, _) if !named_recipient => outcome(Class::Retry),
        (530 | 534 | 535, _) => outcome(Class::BadCredentials),
        (_, Some(Cause::Throttled)) if named_recipient => {
            outcome(Class::Wait).only(Extent::Destination).after(THROTTLED)
        }
        (..500, Some(Cause::MailboxFull | Cause::NoSuchUser)) => {
            outcome(Class::Retry).only(Extent::Recipient)
        }
        (..500, _) if cause.is_some() || enhanced.starts_with("4.7.") => {
            outcome(Class::Wait).only(Extent::Destination).after(THROTTLED)
        }
        (..500, _) if stage == Stage::Recipient && code != 421 => {
            outcome(Class::Retry).only(Extent::Destination)
        }
        (..500, _) => outcome(Class::Retry),
        _ if matches!(stage, Stage::Connect | Stage::Secure) => outcome(Class::BadCredentials),
        // A publish may name its own sender, so this need not hold for other mail.
        _ if stage == Stage::Sender || about_sender || cause == Some(Cause::Authentication) => {
            outcome(Class::BadCredentials).only(Extent::Recipient)
        }
        (_, Some(Cause::NoSuchUser)) if NO_MAILBOX.split('|').any(|it| it == enhanced) => {
            Outcome::banned(Ban::Bounce, &reply)
        }
        _ => outcome(Class::BadMessage),
    };
    Outcome { cause, ..outcome }
}

#[cfg(test)]
mod tests {
    use Class::*;
    use Extent::*;

    use super::*;

    #[test]
    fn replies_are_classed_by_code_stage_and_cause() {
        for (stage, code, text, expected) in [
            (Stage::Recipient, Some(550), "5.1.1 no such user", (DeadAddress, Recipient)),
            (Stage::Recipient, Some(550), "no such user", (BadMessage, Recipient)),
            (
                Stage::Recipient,
                Some(550),
                "5.1.1 Sender address rejected: User unknown",
                (BadCredentials, Recipient),
            ),
            (
                Stage::Recipient,
                Some(550),
                "5.2.1 receiving mail at a rate that is too high",
                (Wait, Destination),
            ),
            (Stage::Recipient, Some(452), "4.2.2 over quota", (Retry, Recipient)),
            (Stage::Recipient, Some(451), "4.7.1 greylisted", (Wait, Destination)),
            (Stage::Message, Some(550), "5.7.26 DMARC", (BadCredentials, Recipient)),
            (Stage::Message, Some(451), "4.3.0 try later", (Retry, Provider)),
            (Stage::Sender, Some(530), "5.7.0 authenticate first", (BadCredentials, Provider)),
            (Stage::Connect, Some(421), "too many connections", (Retry, Provider)),
            (Stage::Connect, Some(554), "go away", (BadCredentials, Provider)),
            (Stage::Data, None, "reset", (Retry, Provider)),
            (Stage::Message, None, "reset", (Unknown, Provider)),
        ] {
            let outcome = classify(&Failure { stage, code, text: text.into() }, &Causes::default());
            assert_eq!((outcome.class, outcome.extent), expected, "{text}");
        }
    }
}
