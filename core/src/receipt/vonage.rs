//! Vonage's delivery receipts and incoming messages. By account setting they come as a query, a
//! form or JSON.

use serde_json::{Map, Value};

use super::signature::{self, VonageMethod};
use super::{Fields, Receipt, Refused, Report, Request, keyword};
use crate::credential::{Hash, Secret};
use crate::delivery::Happening;
use crate::id::DeliveryId;
use crate::suppression::Ban;
use crate::time::Moment;

pub const SECRET_FIELD: &str = "secret";

/// Vonage signs only for accounts that ask it to. The others put a secret in the URL.
#[derive(Clone)]
pub enum Proof {
    Signature(Secret, VonageMethod),
    InUrl(Secret),
}

/// Each part gets its own receipt, so the reference says how many to expect.
pub fn client_ref(delivery: DeliveryId, parts: u32) -> String {
    format!("{delivery}-{parts}")
}

pub(super) fn read(proof: &Proof, request: &Request, now: Moment) -> Result<Option<Report>, Refused> {
    let query = request.query.unwrap_or_default().as_bytes();
    let fields = match serde_json::from_slice::<Map<String, Value>>(request.body) {
        Ok(object) => Fields(
            object
                .into_iter()
                .map(|(name, value)| (name, value.as_str().map_or_else(|| value.to_string(), String::from)))
                .collect(),
        ),
        Err(_) if request.body.is_empty() => Fields::parse(query),
        Err(_) => Fields::parse(request.body),
    };
    let genuine = match proof {
        Proof::Signature(secret, method) => {
            signature::of_vonage(secret.expose(), *method, &fields.0, fields.get("sig"))
        }
        Proof::InUrl(secret) => {
            secret.hash().matches(Hash::of(Fields::parse(query).get(SECRET_FIELD).as_bytes()).as_bytes())
        }
    };
    if genuine { Ok(report(&fields, now)) } else { Err(Refused::Forged) }
}

fn report(fields: &Fields, now: Moment) -> Option<Report> {
    let (reference, phone) = (fields.get("messageId"), format!("+{}", fields.get("msisdn")));
    let (status, code) = (fields.get("status"), fields.get("err-code"));
    let (event, detail) = match status {
        "" => return keyword(reference, &phone, fields.get("text")),
        "delivered" => (Happening::Delivered, String::new()),
        "expired" | "failed" | "rejected" => (Happening::Failed, format!("{status} {code}")),
        _ => return None,
    };
    let (delivery, parts) = fields.get("client-ref").split_once('-')?;
    let ban = match code {
        "3" | "4" => Some(Ban::Bounce),
        "9" => Some(Ban::Stop),
        _ => None,
    };
    Some(Report::Receipt(Receipt {
        parts: parts.parse().ok()?,
        ban,
        ..Receipt::new(delivery.parse().ok()?, event, &phone, reference, &detail, now)
    }))
}
