//! The database's clock, carried between heartbeats by this machine's monotonic one.

use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Instant;

use noroshi_core::time::Moment;

pub(crate) struct Clock {
    started: Instant,
    time_at_start: AtomicI64,
}

impl Clock {
    pub(crate) fn new(now: Moment) -> Self {
        Self { started: Instant::now(), time_at_start: AtomicI64::new(now.0) }
    }

    pub(crate) fn now(&self) -> Moment {
        Moment(self.time_at_start.load(Ordering::Relaxed) + self.elapsed())
    }

    pub(crate) fn set(&self, now: Moment) {
        self.time_at_start.store(now.0 - self.elapsed(), Ordering::Relaxed);
    }

    fn elapsed(&self) -> i64 {
        self.started.elapsed().as_millis() as i64
    }
}
