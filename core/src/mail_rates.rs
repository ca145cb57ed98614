//! How mail fares at each recipient domain.

use serde::Serialize;
use utoipa::ToSchema;

use crate::time::{Moment, Span};

pub const DAYS_KEPT: i64 = 90;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, ToSchema)]
pub struct MailCounts {
    /// Taken or refused for good.
    pub messages: i64,
    pub bounced: i64,
    pub complained: i64,
    pub deferred: i64,
}

impl MailCounts {
    pub fn bounce_rate(self) -> f64 {
        self.share(self.bounced)
    }

    pub fn complaint_rate(self) -> f64 {
        self.share(self.complained)
    }

    /// A receipt may be for mail from before the days that are counted.
    fn share(self, count: i64) -> f64 {
        count as f64 / self.messages.max(count).max(1) as f64
    }
}

/// The UTC day that counts are kept by.
pub fn day(time: Moment) -> i64 {
    time.0 / Span::days(1).0
}
