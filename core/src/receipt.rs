//! What providers report after they took a message. Reports may come early, twice or out of order,
//! so a delivery's status depends only on which have come.

mod mailchimp;
mod sendgrid;
pub mod signature;
pub mod twilio;
pub mod vonage;

use std::sync::Arc;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::cause::Causes;
use crate::credential::Secret;
use crate::delivery::{Entry, Happening, Reason, Status};
use crate::id::DeliveryId;
use crate::suppression::{self, Ban};
use crate::text;
use crate::time::Moment;

pub const PATH: &str = "/v1/receipts/";
/// Where our id for a message goes in what we send, and is found in what comes back.
pub const ID_FIELD: &str = "noroshi_delivery";
const MAX_ENTRIES: usize = 40;

#[derive(Debug, Clone, PartialEq)]
pub enum Report {
    Receipt(Receipt),
    /// A person texted STOP, or START.
    Keyword {
        reference: String,
        phone: String,
        stop: bool,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Receipt {
    pub delivery: DeliveryId,
    pub entry: Entry,
    /// How many `delivered` receipts the whole message needs.
    pub parts: usize,
    /// As the suppression list would hold it.
    pub address: Option<String>,
    pub ban: Option<Ban>,
    /// The cause is our account, so the operator should know.
    pub our_fault: bool,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Refused {
    #[error("the signature is missing or wrong")]
    Forged,
    #[error("the body is not what this provider sends")]
    Malformed,
}

/// How one provider's reports are checked and read.
#[derive(Clone)]
pub enum Receiver {
    Twilio {
        url: String,
        auth_token: Secret,
    },
    Vonage(vonage::Proof),
    /// The key is a DER `SubjectPublicKeyInfo`.
    SendGrid {
        public_key: Vec<u8>,
        causes: Arc<Causes>,
    },
    Mailchimp {
        url: String,
        key: Secret,
        causes: Arc<Causes>,
    },
}

pub struct Request<'a> {
    pub query: Option<&'a str>,
    pub header: &'a dyn Fn(&str) -> Option<&'a str>,
    pub body: &'a [u8],
}

impl Receiver {
    /// Reports about other senders' messages, and kinds that we have no use for, are left out.
    pub fn read(&self, request: &Request, now: Moment) -> Result<Vec<Report>, Refused> {
        match self {
            Self::Twilio { url, auth_token } => {
                twilio::read(url, auth_token, request, now).map(Vec::from_iter)
            }
            Self::Vonage(proof) => vonage::read(proof, request, now).map(Vec::from_iter),
            Self::SendGrid { public_key, causes } => sendgrid::read(public_key, causes, request, now),
            Self::Mailchimp { url, key, causes } => mailchimp::read(url, key, causes, request, now),
        }
    }
}

/// Where a provider sends its reports.
pub fn url(public_url: &str, provider: &str) -> String {
    let unsafe_in_a_path = &const { NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.') };
    format!("{public_url}{PATH}{}", utf8_percent_encode(provider, unsafe_in_a_path))
}

impl Receipt {
    fn new(
        delivery: DeliveryId,
        event: Happening,
        address: &str,
        reference: &str,
        detail: &str,
        now: Moment,
    ) -> Self {
        let words = |words: &str| Some(text::detail(words)).filter(|words| !words.is_empty());
        Self {
            delivery,
            entry: Entry { reference: words(reference), detail: words(detail), ..Entry::new(now, event) },
            parts: 1,
            address: suppression::parse_key("address", address).ok(),
            ban: None,
            our_fault: false,
        }
    }

    /// Adds this to a delivery's receipts and gives its status, unless it is there already.
    pub fn apply(
        &self,
        receipts: &mut Vec<Entry>,
        before: (Status, Option<Reason>),
    ) -> Option<(Status, Option<Reason>)> {
        let Entry { event, reference, .. } = &self.entry;
        if receipts.len() >= MAX_ENTRIES
            || receipts.iter().any(|known| (&known.event, &known.reference) == (event, reference))
        {
            return None;
        }
        receipts.push(self.entry.clone());
        let parts_delivered = receipts.iter().filter(|entry| entry.event == Happening::Delivered).count();
        Some(match (event, before) {
            // Also when we gave up on it: a call that went unanswered did arrive.
            (Happening::Delivered, _) if parts_delivered >= self.parts => (Status::Delivered, None),
            (Happening::Failed, (Status::Queued | Status::Sent, _) | (_, Some(Reason::OutcomeUnknown))) => (
                Status::Failed,
                Some(if self.ban == Some(Ban::Bounce) { Reason::DeadAddress } else { Reason::Undelivered }),
            ),
            _ => before,
        })
    }
}

/// A form's or a query's names and values.
struct Fields(Vec<(String, String)>);

impl Fields {
    fn parse(form: &[u8]) -> Self {
        Self(form_urlencoded::parse(form).into_owned().collect())
    }

    /// Empty if it is absent.
    fn get(&self, name: &str) -> &str {
        self.0.iter().find(|(known, _)| known == name).map_or("", |(_, value)| value)
    }
}

/// The whole text must be the keyword: "don't stop" is no opt-out.
fn keyword(reference: &str, phone: &str, text: &str) -> Option<Report> {
    let word: String = text.chars().filter(|c| c.is_alphanumeric()).collect();
    let stop = match &*word.to_uppercase() {
        "STOP" | "STOPALL" | "UNSUBSCRIBE" | "CANCEL" | "END" | "QUIT" | "REVOKE" | "OPTOUT" => true,
        "START" | "UNSTOP" => false,
        _ => return None,
    };
    Some(Report::Keyword {
        reference: text::detail(reference),
        phone: crate::address::phone("phone", phone).ok()?,
        stop,
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_a_keyword_by_itself_counts() {
        let stop = |text| {
            keyword("m", "+819012345678", text)
                .map(|report| matches!(report, Report::Keyword { stop: true, .. }))
        };
        assert_eq!(
            [" Stop. ", "opt-out", "START", "don't stop", ""].map(stop),
            [Some(true), Some(true), Some(false), None, None]
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn the_status_depends_on_which_receipts_came_and_not_on_their_order(
            arrivals in prop::collection::vec((prop::sample::select(&[Happening::Delivered, Happening::Failed, Happening::Deferred][..]), 0..2_usize), 0..8),
            parts in 1..=2_usize,
        ) {
            let (mut receipts, mut state) = (Vec::new(), (Status::Sent, None));
            for &(event, part) in &arrivals {
                let receipt = Receipt { parts, ..Receipt::new(DeliveryId(1), event, "", &(part % parts).to_string(), "", Moment(0)) };
                state = receipt.apply(&mut receipts, state).unwrap_or(state);
            }
            let came = |wanted, part| arrivals.iter().any(|&(event, number)| (event, number % parts) == (wanted, part));
            let expected = match ((0..parts).all(|part| came(Happening::Delivered, part)), (0..parts).any(|part| came(Happening::Failed, part))) {
                (true, _) => Status::Delivered,
                (false, true) => Status::Failed,
                (false, false) => Status::Sent,
            };
            prop_assert_eq!(state.0, expected);
            prop_assert!(receipts.len() <= 3 * parts);
        }
    }
}
