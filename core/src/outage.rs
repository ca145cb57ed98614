//! Telling our own failures from a person's absence, so that an outage does not become email.

use crate::time::{Moment, Span};

/// How often a node tells the database that it lives.
pub const HEARTBEAT: Span = Span::seconds(1);
/// A node that has been silent for this long is taken for dead.
pub const LEASE: Span = Span::seconds(4);

/// One of a user's connections, and the gateway that holds it.
#[derive(Debug, Clone, Copy)]
pub struct Link {
    pub opened_at: Moment,
    /// Since when the gateway has worked without a break. `None` while it is dead or cut off.
    pub healthy_since: Option<Moment>,
}

#[derive(Debug, Clone, Copy)]
pub struct Outlook {
    pub now: Moment,
    /// Since when the node that asks has worked without a break.
    pub healthy_since: Moment,
    /// Longer than a client's longest wait between attempts to reconnect.
    pub grace: Span,
}

impl Outlook {
    /// Until when a desktop's silence about a notification sent from `start` may be our fault.
    pub fn excuses(self, start: Moment, links: &[Link]) -> Option<Moment> {
        let was_listening = |link: &Link| link.healthy_since.is_some() && link.opened_at <= start;
        if links.iter().any(|link| link.healthy_since.is_none()) && !links.iter().any(was_listening) {
            // A dead gateway's links are removed once its clients have had their grace elsewhere.
            return Some(self.now + self.grace.min(Span::seconds(10)));
        }
        let gateways = links.iter().filter_map(|link| link.healthy_since);
        let recovered = gateways.fold(self.healthy_since, Moment::max);
        Some(recovered + self.grace).filter(|&until| recovered > start && until > self.now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn excuses(own_recovery: i64, links: &[(i64, Option<i64>)]) -> Option<i64> {
        let at = |seconds| Moment(0) + Span::seconds(seconds);
        let link = |&(opened, healthy): &(i64, Option<i64>)| Link {
            opened_at: at(opened),
            healthy_since: healthy.map(at),
        };
        let outlook = Outlook { now: at(160), healthy_since: at(own_recovery), grace: Span::seconds(30) };
        outlook.excuses(at(100), &links.iter().map(link).collect::<Vec<_>>()).map(|until| until.0 / 1000)
    }

    #[test]
    fn a_healthy_system_excuses_nothing() {
        assert_eq!(excuses(0, &[(50, Some(0))]), None);
        assert_eq!(excuses(99, &[(99, Some(99))]), None, "a recovery before the publish is no excuse");
        assert_eq!(excuses(120, &[(50, Some(0))]), None, "the grace is over");
    }

    #[test]
    fn a_recovery_of_either_node_starts_the_grace() {
        assert_eq!(excuses(150, &[(50, Some(0))]), Some(180));
        assert_eq!(excuses(0, &[(50, Some(155))]), Some(185));
    }

    #[test]
    fn a_dead_gateway_excuses_unless_another_link_was_open_all_along() {
        assert_eq!(excuses(0, &[(50, None)]), Some(170));
        assert_eq!(excuses(0, &[(50, None), (159, Some(0))]), Some(170));
        assert_eq!(excuses(0, &[(50, None), (90, Some(0))]), None);
    }
}
