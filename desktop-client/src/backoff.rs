//! How long to wait before connecting again. A client never gives up.

use std::time::Duration;

use crate::LinkError;

const FIRST: Duration = Duration::from_millis(500);
/// A network that comes back gives no sign of it, and a try that reaches nobody costs little.
const BRISK: Duration = Duration::from_millis(1500);
/// Four minutes' worth or more.
const BRISK_TRIES: u32 = 250;
/// The server's grace after an outage must be longer than this.
const LONGEST: Duration = Duration::from_secs(10);

#[derive(Debug, Default)]
pub struct Backoff {
    failures: u32,
    /// The server itself said that it is in trouble, so all of its clients are trying too.
    sent_away: bool,
}

impl Backoff {
    /// `jitter`, from 0 to 1, keeps clients that were cut off together from returning together.
    pub fn wait_after(&mut self, error: &LinkError, jitter: f64) -> Duration {
        self.sent_away |= error.close().is_some();
        let cap = if self.sent_away || self.failures >= BRISK_TRIES { LONGEST } else { BRISK };
        let ceiling = match error {
            LinkError::Stale => Duration::ZERO,
            LinkError::Closed(close) if close.is_client_fault() => LONGEST,
            _ => cap.min(FIRST * (1 << self.failures.min(8))),
        };
        self.failures = self.failures.saturating_add(1);
        ceiling.mul_f64(0.25 + 0.75 * jitter)
    }

    /// Whether nothing has failed since the last reset.
    pub(crate) fn is_fresh(&self) -> bool {
        self.failures == 0
    }

    /// For when the client is in sync, and not merely connected, or is on another network.
    pub fn reset(&mut self) {
        *self = Self::default();
    }
}

#[cfg(test)]
mod tests {
    use noroshi_protocol::Close;

    use super::*;

    fn waits(backoff: &mut Backoff, count: usize) -> Vec<u128> {
        (0..count).map(|_| backoff.wait_after(&LinkError::Silent, 1.0).as_millis()).collect()
    }

    #[test]
    fn a_lost_network_is_tried_briskly_and_later_at_the_cap_for_ever() {
        let mut backoff = Backoff::default();
        let waits = waits(&mut backoff, 100_000);
        assert_eq!(waits[..4], [500, 1000, 1500, 1500]);
        assert_eq!([waits[249], waits[250], waits[99_999]], [1500, 10_000, 10_000]);
        assert_eq!(backoff.wait_after(&LinkError::Silent, 0.0).as_millis(), 2500);
        backoff.reset();
        assert_eq!(backoff.wait_after(&LinkError::Silent, 1.0), FIRST);
    }

    #[test]
    fn a_server_that_sent_its_clients_away_is_given_room() {
        let mut backoff = Backoff::default();
        assert_eq!(backoff.wait_after(&LinkError::Closed(Close::Restarting), 1.0), FIRST);
        assert_eq!(waits(&mut backoff, 6), [1000, 2000, 4000, 8000, 10_000, 10_000]);
    }
}
