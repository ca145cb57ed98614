//! Shares a provider's concurrency among the lanes. Waiting workers are served in turn, which is
//! what makes apps fair to each other.

use std::sync::Arc;

use noroshi_core::channel::Lane;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// From the bulk lane's limit to everyone's. A lane needs its own and all that follow.
pub(crate) struct Permits([Arc<Semaphore>; 3]);

pub(crate) struct Permit {
    _held: Vec<OwnedSemaphorePermit>,
}

impl Permits {
    pub(crate) fn new(concurrency: usize) -> Self {
        // Each lane leaves a fifth to those above it.
        let below = |limit: usize| (limit - limit.div_ceil(5)).max(1);
        Self(
            [below(below(concurrency)), below(concurrency), concurrency]
                .map(|limit| Arc::new(Semaphore::new(limit))),
        )
    }

    fn limits(&self, lane: Lane) -> &[Arc<Semaphore>] {
        &self.0[Lane::Bulk as usize - lane as usize..]
    }

    pub(crate) fn try_take(&self, lane: Lane) -> Option<Permit> {
        let held = self.limits(lane).iter().map(|limit| limit.clone().try_acquire_owned().ok());
        Some(Permit { _held: held.collect::<Option<_>>()? })
    }

    pub(crate) fn are_out(&self, lane: Lane) -> bool {
        self.limits(lane).iter().any(|limit| limit.available_permits() == 0)
    }

    /// Waits for one permit, and takes up to `wanted` of those that nobody else waits for.
    pub(crate) async fn take(&self, lane: Lane, wanted: usize) -> Vec<Permit> {
        let mut first = Vec::with_capacity(3);
        for limit in self.limits(lane) {
            first.extend(limit.clone().acquire_owned().await);
        }
        std::iter::once(Permit { _held: first })
            .chain(std::iter::from_fn(|| self.try_take(lane)))
            .take(wanted)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn each_lane_leaves_room_for_those_above() {
        let (permits, mut held) = (Permits::new(20), Vec::new());
        for lane in [Lane::Bulk, Lane::Normal, Lane::Urgent] {
            held.push(permits.take(lane, 100).await);
        }
        assert_eq!(held.iter().map(Vec::len).collect::<Vec<_>>(), [12, 4, 4]);
    }
}
