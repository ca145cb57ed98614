//! What an SMTP failure means. Only an enhanced status code can condemn an address.

use noroshi_core::attempt::{Class, Outcome};
use noroshi_core::time::Span;

use super::session::{Failure, Stage};

/// Greylisting and rate limits take minutes to lift.
const THROTTLED: Span = Span::minutes(1);

pub(super) fn classify(Failure { stage, code, text }: &Failure) -> Outcome {
    let Some(code) = *code else {
        let class = match stage {
            Stage::Message => Class::Unknown,
            _ => Class::Retry,
        };
        return Outcome::new(class, text);
    };
    let enhanced = text.split_whitespace().next().unwrap_or_default();
    let class = match (code, stage, enhanced) {
        (..500, Stage::Recipient | Stage::Message, _) if enhanced.starts_with("4.7.") => {
            Class::Wait(THROTTLED)
        }
        (..500, ..) => Class::Retry,
        (530 | 534 | 535, ..) | (_, Stage::Connect | Stage::Secure, _) => Class::BadCredentials,
        (.., "5.7.8" | "5.1.7" | "5.1.8" | "5.7.25" | "5.7.26" | "5.7.27" | "5.7.515") => {
            Class::BadCredentials
        }
        (
            _,
            Stage::Recipient | Stage::Message,
            "5.1.1" | "5.1.2" | "5.1.3" | "5.1.6" | "5.1.10" | "5.2.1",
        ) => Class::DeadAddress,
        _ => Class::BadMessage,
    };
    Outcome::new(class, format_args!("{code} {text}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replies_are_classed_by_code_and_stage() {
        for (stage, code, text, class) in [
            (Stage::Recipient, Some(550), "5.1.1 no such user", Class::DeadAddress),
            (Stage::Recipient, Some(550), "no such user", Class::BadMessage),
            (Stage::Sender, Some(550), "5.1.1 sender unknown", Class::BadMessage),
            (Stage::Recipient, Some(451), "4.7.1 greylisted", Class::Wait(THROTTLED)),
            (Stage::Message, Some(451), "4.3.0 try later", Class::Retry),
            (Stage::Sender, Some(530), "5.7.0 authenticate first", Class::BadCredentials),
            (Stage::Connect, Some(554), "go away", Class::BadCredentials),
            (Stage::Data, None, "reset", Class::Retry),
            (Stage::Message, None, "reset", Class::Unknown),
        ] {
            assert_eq!(classify(&Failure { stage, code, text: text.into() }).class, class, "{text}");
        }
    }
}
