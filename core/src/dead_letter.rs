//! Deliveries that failed, and may be sent again.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::channel::Channel;
use crate::delivery::{Entry, Reason, Status};
use crate::id::{DeliveryId, NotificationId};
use crate::input::{self, Checked, Invalid};
use crate::time::Moment;

/// The failures that are ours or a provider's, and not the message's or the address's.
pub const OUT_OF_ATTEMPTS: [Reason; 2] = [Reason::AttemptsExhausted, Reason::OutcomeUnknown];

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct DeadLetter {
    pub id: DeliveryId,
    pub notification: NotificationId,
    /// `null` for a bare address or a deleted user.
    pub user: Option<String>,
    pub channel: Channel,
    pub reason: Reason,
    /// The one that was called last.
    pub provider: Option<String>,
    pub failed_at: Moment,
    pub timeline: Vec<Entry>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Filter {
    pub channel: Option<Channel>,
    /// Any reason for `failed`. The default is `attempts_exhausted` and `outcome_unknown`.
    pub reason: Option<Reason>,
    pub provider: Option<String>,
    pub user: Option<String>,
    pub notification: Option<NotificationId>,
    /// Failed at or after this time.
    pub since: Option<Moment>,
    /// Failed before this time.
    pub until: Option<Moment>,
}

impl Filter {
    pub fn checked(self) -> Checked<Self> {
        self.provider.iter().try_for_each(|name| input::name("provider", name))?;
        self.user.iter().try_for_each(|id| input::name("user", id))?;
        match self.reason {
            Some(reason) if reason.status() != Status::Failed => {
                Err(Invalid::new("reason", format!("`{reason}` is not a failure")))
            }
            _ => Ok(self),
        }
    }

    pub fn reasons(&self) -> &[Reason] {
        if self.reason.is_some() { self.reason.as_slice() } else { &OUT_OF_ATTEMPTS }
    }
}
