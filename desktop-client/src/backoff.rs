//! How long to wait before connecting again. A client never gives up.

use std::time::Duration;

use crate::LinkError;

const FIRST: Duration = Duration::from_millis(500);
/// The server's grace after an outage must be longer than this.
const LONGEST: Duration = Duration::from_secs(10);

#[derive(Debug, Default)]
pub struct Backoff {
    failures: u32,
}

impl Backoff {
    /// `jitter`, from 0 to 1, keeps clients that were cut off together from returning together.
    pub fn wait_after(&mut self, error: &LinkError, jitter: f64) -> Duration {
        let ceiling = match error.close() {
            Some(close) if close.is_client_fault() => LONGEST,
            _ => LONGEST.min(FIRST * (1 << self.failures.min(8))),
        };
        self.failures = self.failures.saturating_add(1);
        ceiling.mul_f64(0.25 + 0.75 * jitter)
    }

    /// For when the client is in sync, and not merely connected.
    pub fn reset(&mut self) {
        self.failures = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_grow_to_a_cap_and_start_over_after_success() {
        let (mut backoff, error) = (Backoff::default(), LinkError::Silent);
        let waits: Vec<_> = (0..1000).map(|_| backoff.wait_after(&error, 1.0).as_millis()).collect();
        assert_eq!((&waits[..6], waits[999]), (&[500, 1000, 2000, 4000, 8000, 10_000][..], 10_000));
        assert_eq!(backoff.wait_after(&error, 0.0).as_millis(), 2500);
        backoff.reset();
        assert_eq!(backoff.wait_after(&error, 1.0), FIRST);
    }
}
