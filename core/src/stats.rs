//! Counts of deliveries. They follow from each one's present state, so a transition adds the tally
//! after it and takes away the one before, and the sums always match the log.

use std::ops::{AddAssign, Index, IndexMut, Sub};

use crate::delivery::Status;
use crate::engagement::Engagement;
use crate::time::Span;

pub const HOUR: Span = Span::minutes(60);
pub const DAY: Span = Span::days(1);
pub const METRICS: usize = Metric::ALL.len();

named_enum! {
    /// In the order of the stored columns.
    pub enum Metric {
        /// Each counts on the first channel of the route, so that a sum over channels counts it once.
        Recipients = "recipients",
        /// Recipients whose route has the channel.
        Accepted = "accepted",
        Sent = "sent",
        Delivered = "delivered",
        Opened = "opened",
        Clicked = "clicked",
        Failed = "failed",
        Skipped = "skipped",
        Canceled = "canceled",
        Expired = "expired",
        Captured = "captured",
        Unsubscribed = "unsubscribed",
        Opens = "opens",
        AutomaticOpens = "automatic_opens",
        Clicks = "clicks",
        AutomaticClicks = "automatic_clicks",
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Tally(pub [i64; METRICS]);

/// By channel.
pub type Tallies = [Tally; 4];

impl Metric {
    /// What counts the deliveries that end with this status.
    pub fn of(status: Status) -> Option<Self> {
        Some(match status {
            Status::Scheduled | Status::Queued => return None,
            Status::Sent => Self::Sent,
            Status::Delivered => Self::Delivered,
            Status::Captured => Self::Captured,
            Status::Skipped => Self::Skipped,
            Status::Canceled => Self::Canceled,
            Status::Expired => Self::Expired,
            Status::Failed => Self::Failed,
        })
    }
}

impl Tally {
    pub fn of(status: Status, engagement: &Engagement) -> Self {
        let mut tally = Self::default();
        Metric::of(status).into_iter().for_each(|metric| tally[metric] = 1);
        tally[Metric::Sent] |= tally[Metric::Delivered];
        tally[Metric::Opened] = engagement.opened_at.is_some().into();
        tally[Metric::Clicked] = engagement.clicked_at.is_some().into();
        tally[Metric::Unsubscribed] = engagement.unsubscribed_at.is_some().into();
        (tally[Metric::Opens], tally[Metric::AutomaticOpens]) =
            (engagement.opens.into(), engagement.automatic_opens.into());
        (tally[Metric::Clicks], tally[Metric::AutomaticClicks]) =
            (engagement.clicks.into(), engagement.automatic_clicks.into());
        tally
    }

    /// Its share of what was sent.
    pub fn rate(&self, metric: Metric) -> Option<f64> {
        (self[Metric::Sent] > 0).then(|| self[metric] as f64 / self[Metric::Sent] as f64)
    }
}

impl Index<Metric> for Tally {
    type Output = i64;

    fn index(&self, metric: Metric) -> &i64 {
        &self.0[metric as usize]
    }
}

impl IndexMut<Metric> for Tally {
    fn index_mut(&mut self, metric: Metric) -> &mut i64 {
        &mut self.0[metric as usize]
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, count)| *sum += count);
    }
}

impl Sub for Tally {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index] - other.0[index]))
    }
}
