//! A message on its way through a provider: its states, and the last check before a call.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::cause::Cause;
use crate::progress::Evidence;
use crate::route::Unless;
use crate::time::Moment;

named_enum! {
    pub enum Status {
        /// Its time has not come.
        Scheduled = "scheduled",
        Queued = "queued",
        /// A provider took it.
        Sent = "sent",
        /// A device or a receipt confirmed it.
        Delivered = "delivered",
        /// Kept for viewing by a server in sandbox mode.
        Captured = "captured",
        Skipped = "skipped",
        Canceled = "canceled",
        Expired = "expired",
        Failed = "failed",
    }
}

named_enum! {
    /// Why a delivery went no further. The feed stores places in this list, so add new ones at the end.
    pub enum Reason {
        OptedOut = "opted_out",
        /// The address is on the suppression list.
        Suppressed = "suppressed",
        /// The user has had as many as a cap allows.
        FrequencyCap = "frequency_cap",
        /// It went out as part of a digest.
        Digested = "digested",
        NoAddress = "no_address",
        NoProvider = "no_provider",
        ConfirmedElsewhere = "confirmed_elsewhere",
        UserDeleted = "user_deleted",
        Canceled = "canceled",
        /// A later notification had the same `collapse_key`.
        Replaced = "replaced",
        TtlElapsed = "ttl_elapsed",
        /// Its template could not be rendered for this recipient.
        TemplateError = "template_error",
        DeadAddress = "dead_address",
        /// The provider refused this message.
        Rejected = "rejected",
        /// The provider took it, and its receipt says that it did not arrive.
        Undelivered = "undelivered",
        AttemptsExhausted = "attempts_exhausted",
        /// Several calls went unanswered, and one of them may have delivered it.
        OutcomeUnknown = "outcome_unknown",
    }
}

impl Reason {
    pub fn status(self) -> Status {
        match self {
            Self::OptedOut
            | Self::Suppressed
            | Self::FrequencyCap
            | Self::Digested
            | Self::NoAddress
            | Self::NoProvider
            | Self::ConfirmedElsewhere
            | Self::UserDeleted => Status::Skipped,
            Self::Canceled | Self::Replaced => Status::Canceled,
            Self::TtlElapsed => Status::Expired,
            Self::TemplateError
            | Self::DeadAddress
            | Self::Rejected
            | Self::Undelivered
            | Self::AttemptsExhausted
            | Self::OutcomeUnknown => Status::Failed,
        }
    }
}

named_enum! {
    pub enum Happening {
        Queued = "queued",
        /// A call failed and will be made again.
        Deferred = "deferred",
        /// A call got no answer. The provider may have the message, so a retry may repeat it.
        OutcomeUnknown = "outcome_unknown",
        Sent = "sent",
        Delivered = "delivered",
        Captured = "captured",
        /// A failed delivery was queued again.
        Replayed = "replayed",
        Complained = "complained",
        Unsubscribed = "unsubscribed",
        Opened = "opened",
        Clicked = "clicked",
        Dismissed = "dismissed",
        Skipped = "skipped",
        Canceled = "canceled",
        Expired = "expired",
        Failed = "failed",
    }
}

/// One line of a delivery's timeline.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Entry {
    pub at: Moment,
    pub event: Happening,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    /// The provider's id for the message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
    /// How many parts an SMS has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub segments: Option<u32>,
}

impl Entry {
    pub fn new(at: Moment, event: Happening) -> Self {
        Self { at, event, provider: None, detail: None, cause: None, reference: None, segments: None }
    }

    pub fn saying(at: Moment, event: Happening, detail: &str) -> Self {
        Self { detail: Some(detail.into()), ..Self::new(at, event) }
    }
}

/// What is true of a delivery at the moment that a worker wants to send it.
#[derive(Debug, Clone, Copy)]
pub struct Clearance {
    pub ended: Option<Reason>,
    pub expires: Moment,
    pub unless: Option<Unless>,
    pub evidence: Evidence,
    pub user_deleted: bool,
    pub opted_out: bool,
    pub suppressed: bool,
    pub has_address: bool,
}

impl Clearance {
    /// Why the call must not be made, if it must not.
    pub fn objection(self, now: Moment) -> Option<Reason> {
        let confirmed = self.unless.is_some_and(|unless| self.evidence.meets(unless).is_some());
        let objections = [
            (self.user_deleted, Reason::UserDeleted),
            (self.opted_out, Reason::OptedOut),
            (self.suppressed, Reason::Suppressed),
            (confirmed, Reason::ConfirmedElsewhere),
            (now >= self.expires, Reason::TtlElapsed),
            (!self.has_address, Reason::NoAddress),
        ];
        self.ended.or_else(|| objections.into_iter().find(|(holds, _)| *holds).map(|(_, reason)| reason))
    }
}
