//! Telling a backlog that keeps growing from a burst that is being worked off.

use crate::time::Span;

/// Looks within the time that a backlog must grow for.
pub const LOOKS: i64 = 4;

/// Follows how long the oldest work has waited.
#[derive(Default)]
pub struct Trend {
    last: Option<Span>,
    rises: i64,
}

impl Trend {
    /// Says whether it has risen at each of the last looks, by a tenth of the time between them or more.
    pub fn look(&mut self, oldest: Span, between_looks: Span) -> bool {
        let has_risen =
            self.last.replace(oldest).is_some_and(|last| (oldest - last).0 * 10 >= between_looks.0);
        self.rises = if has_risen { self.rises + 1 } else { 0 };
        self.rises >= LOOKS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_steady_growth_counts() {
        let alerts = |ages: [i64; 6]| {
            let mut trend = Trend::default();
            ages.map(|age| trend.look(Span::seconds(age), Span::seconds(30))).contains(&true)
        };
        assert!(alerts([0, 10, 20, 30, 40, 50]));
        assert!(!alerts([0, 30, 60, 90, 0, 30]) && !alerts([60, 61, 62, 63, 64, 65]));
    }
}
