//! What operators are told, and when. Repeats are counted, so that trouble never becomes a storm.

use serde::Serialize;

use crate::time::{Moment, Span};

named_enum! {
    pub enum AlertKind {
        BadCredentials = "bad_credentials",
        BreakerOpen = "breaker_open",
        DeadLetters = "dead_letters",
        MassRejection = "mass_rejection",
        ProviderWarning = "provider_warning",
        BounceRate = "bounce_rate",
        ComplaintRate = "complaint_rate",
        WebhookDisabled = "webhook_disabled",
        Backlog = "backlog",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Alert {
    pub kind: AlertKind,
    /// The provider, or the app with its channel or domain.
    pub subject: String,
    pub count: i64,
    /// Of the latest.
    pub detail: String,
    pub since: Moment,
}

impl std::fmt::Display for Alert {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { kind, subject, count, detail, .. } = self;
        match kind {
            AlertKind::BadCredentials => write!(f, "{subject} refuses our credentials or set-up"),
            AlertKind::BreakerOpen => write!(f, "{subject} is failing, so its messages wait or fail over"),
            AlertKind::DeadLetters => write!(f, "dead letters for {subject}: {count}"),
            AlertKind::MassRejection => {
                write!(f, "{subject} rejected {count} push tokens, and all were kept")
            }
            AlertKind::ProviderWarning => write!(f, "{subject} takes messages but warns about the account"),
            AlertKind::BounceRate => write!(f, "mail from {subject} is bouncing"),
            AlertKind::ComplaintRate => write!(f, "mail from {subject} is being marked as spam"),
            AlertKind::WebhookDisabled => write!(f, "{subject} was turned off"),
            AlertKind::Backlog => write!(f, "the backlog of {subject} keeps growing"),
        }?;
        write!(f, " ({detail})")
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Schedule {
    /// The least time between two messages.
    pub interval: Span,
    /// How long an alert that was reported causes no further message.
    pub repeat: Span,
}

impl Schedule {
    /// Whether an alert that waits is reason to send. A message then takes all that wait.
    pub fn is_due(
        self,
        since: Moment,
        reported: Option<Moment>,
        last_message: Option<Moment>,
        now: Moment,
    ) -> bool {
        let passed = |time: Option<Moment>, span| time.is_none_or(|time| now - time >= span);
        // One fault raises several alerts within moments, and they should arrive together.
        passed(Some(since), Span(self.interval.0 / 12))
            && passed(reported, self.repeat)
            && passed(last_message, self.interval)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trouble_that_never_stops_is_reported_soon_and_then_hourly() {
        let schedule = Schedule { interval: Span::minutes(1), repeat: Span::minutes(60) };
        let mut sent: Vec<Moment> = Vec::new();
        for now in (0..3 * 3600).map(|second| Moment(second * 1000)) {
            let last = sent.last().copied();
            sent.extend(schedule.is_due(last.unwrap_or(Moment(0)), last, last, now).then_some(now));
        }
        assert_eq!(sent, [5, 3605, 7205].map(|second| Moment(second * 1000)));
        assert_eq!(
            [64, 65].map(|second| schedule.is_due(Moment(6000), None, Some(sent[0]), Moment(second * 1000))),
            [false, true]
        );
    }
}
