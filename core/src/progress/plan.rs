//! What a notification's recipients have in common.

use crate::channel::{Lane, Priority};
use crate::quiet::QuietHours;
use crate::route::Route;
use crate::time::Moment;

#[derive(Debug, Clone)]
pub struct Plan {
    pub route: Route,
    pub priority: Priority,
    /// Its push is for the app and not for the person, so it stays out of the inbox.
    pub silent: bool,
    pub marks: Marks,
    pub start: Moment,
    pub expires: Moment,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Marks {
    /// Preferences do not apply to it.
    pub required: bool,
    pub sensitive: bool,
    pub unsubscribe: bool,
    pub track_opens: bool,
    pub track_clicks: bool,
    /// It is a digest of others.
    pub digest: bool,
    /// It goes to a topic, a list or everyone.
    pub fans_out: bool,
    pub paused: bool,
}

impl Plan {
    pub fn lane(&self) -> Lane {
        match self.priority.lane() {
            Lane::Normal if self.marks.fans_out => Lane::Bulk,
            lane => lane,
        }
    }

    /// When a recipient's quiet hours end, if they hold it back now.
    pub fn quiet_until(&self, hours: Option<QuietHours>, zone: Option<&str>, now: Moment) -> Option<Moment> {
        hours
            .filter(|_| self.priority != Priority::Critical && !self.marks.required && !self.silent)?
            .until(zone, now)
    }
}

/// The stored form. Add new marks at the end.
impl Marks {
    pub fn bits(self) -> i64 {
        let Self { required, sensitive, unsubscribe, track_opens, track_clicks, digest, fans_out, paused } =
            self;
        (0..)
            .zip([required, sensitive, unsubscribe, track_opens, track_clicks, digest, fans_out, paused])
            .map(|(bit, on)| i64::from(on) << bit)
            .sum()
    }

    pub fn from_bits(bits: i64) -> Self {
        let [required, sensitive, unsubscribe, track_opens, track_clicks, digest, fans_out, paused] =
            std::array::from_fn(|bit| bits >> bit & 1 == 1);
        Self { required, sensitive, unsubscribe, track_opens, track_clicks, digest, fans_out, paused }
    }
}
