//! One adapter for each kind of provider.

pub(crate) mod apns;
pub(crate) mod fcm;
mod mailchimp;
mod sendgrid;
mod smtp;
mod twilio;
mod vonage;
pub(crate) mod web_push;

use std::sync::Arc;

use noroshi_core::cause::Causes;
use noroshi_core::channel::Outlet;
use noroshi_core::input::{Checked, Invalid};
use noroshi_core::sms::MAX_SEGMENTS;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::adapter::Adapter;
use crate::http::Options;

/// Carriers deliver longer texts less reliably, and each part is billed.
pub(crate) const USUAL_SEGMENTS: u32 = 6;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    Apns,
    Fcm,
    WebPush,
    Twilio,
    Vonage,
    SendGrid,
    Mailchimp,
    Smtp,
}

/// What an adapter is given besides its own settings.
pub(crate) struct Surroundings {
    pub(crate) receipt_url: String,
    pub(crate) causes: Arc<Causes>,
}

impl Kind {
    pub(crate) fn outlet(self) -> Outlet {
        match self {
            Self::Apns => Outlet::Ios,
            Self::Fcm => Outlet::Android,
            Self::WebPush => Outlet::Web,
            Self::Twilio | Self::Vonage => Outlet::Sms,
            Self::SendGrid | Self::Mailchimp | Self::Smtp => Outlet::Email,
        }
    }

    /// Calls at once and calls a second that an ordinary account can count on.
    pub(crate) fn usual_limits(self) -> (usize, Option<f64>) {
        match self {
            Self::Apns => (1000, None),
            // A project's quota is 600,000 a minute.
            Self::Fcm => (1000, Some(10_000.0)),
            Self::WebPush => (200, None),
            Self::Vonage => (32, Some(30.0)),
            Self::Twilio | Self::SendGrid | Self::Mailchimp => (64, None),
            // Relays commonly refuse more than 20 to 50 connections from one address.
            Self::Smtp => (16, None),
        }
    }

    pub(crate) fn adapter(
        self,
        mut table: Map<String, Value>,
        around: Surroundings,
    ) -> Checked<Box<dyn Adapter>> {
        let shared = if self == Self::Smtp { &[][..] } else { &Options::FIELDS };
        let http: Options = read(shared.iter().filter_map(|field| table.remove_entry(*field)).collect())?;
        Ok(match self {
            Self::Apns => Box::new(apns::Apns::new(read(table)?, &http)?),
            Self::Fcm => Box::new(fcm::Fcm::new(read(table)?, &http)?),
            Self::WebPush => Box::new(web_push::WebPush::new(read(table)?, &http)?),
            Self::Twilio => Box::new(twilio::Twilio::new(read(table)?, &http, around)?),
            Self::Vonage => Box::new(vonage::Vonage::new(read(table)?, &http, around)?),
            Self::SendGrid => Box::new(sendgrid::SendGrid::new(read(table)?, &http, around)?),
            Self::Mailchimp => Box::new(mailchimp::Mailchimp::new(read(table)?, &http, around)?),
            Self::Smtp => Box::new(smtp::Smtp::new(read(table)?, around)?),
        })
    }
}

fn read<T: DeserializeOwned>(table: Map<String, Value>) -> Checked<T> {
    serde_path_to_error::deserialize(Value::Object(table)).map_err(|error| {
        let (path, message) = (error.path().to_string(), error.inner().to_string());
        match message.strip_prefix("missing field `").and_then(|rest| rest.strip_suffix('`')) {
            Some(field) if path == "." => Invalid::new(field, "is required"),
            Some(field) => Invalid::new(field, "is required").within(&path),
            // The value that it would quote may be a secret.
            None if message.starts_with("invalid type") => {
                Invalid::new(path, message.rsplit(", ").next().unwrap_or_default())
            }
            None => Invalid::new(path, message),
        }
    })
}

fn max_segments(given: Option<u32>) -> Checked<u32> {
    Some(given.unwrap_or(USUAL_SEGMENTS))
        .filter(|most| (1..=MAX_SEGMENTS).contains(most))
        .ok_or_else(|| Invalid::new("max_segments", format!("must be from 1 to {MAX_SEGMENTS}")))
}
