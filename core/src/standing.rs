//! Where one recipient stands with a notification, and what that makes of each leg.
//!
//! Only work for a provider has a row of its own. The desktop delivery, and the legs that were
//! skipped or have not come yet, follow from the recipient's progress, which saves most writes.

use crate::channel::Channel;
use crate::delivery::{Reason, Status};
use crate::engagement::Engagement;
use crate::progress::{Inbox, Plan, Progress, Turn};
use crate::report::ReportKind;
use crate::route::Leg;
use crate::stats::{Metric, Tallies, Tally};
use crate::time::Moment;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Standing {
    pub progress: Progress,
    /// When a desktop first acknowledged it.
    pub acked_at: Option<Moment>,
    /// On a desktop.
    pub opened_at: Option<Moment>,
    /// On a desktop.
    pub clicked_at: Option<Moment>,
    pub dismissed_at: Option<Moment>,
    /// The first button that was clicked anywhere.
    pub action: Option<String>,
}

/// A leg's status, with its reason and when it came to that, as far as those are known.
pub type LegState = (Status, Option<Reason>, Option<Moment>);

impl Standing {
    /// Takes in what a device said. It cannot know of a notification that has not begun.
    pub fn hear(&mut self, plan: &Plan, kind: &ReportKind, on_desktop: bool, now: Moment) {
        let progress = &mut self.progress;
        if progress.turns.is_empty() {
            return;
        }
        let first = |time: &mut Option<Moment>, happened: bool| *time = time.or(happened.then_some(now));
        first(&mut self.acked_at, on_desktop && progress.inbox != Inbox::Absent);
        first(&mut self.opened_at, on_desktop && kind.is_read());
        first(&mut self.clicked_at, on_desktop && matches!(kind, ReportKind::Clicked(_)));
        first(&mut self.dismissed_at, on_desktop && *kind == ReportKind::Dismissed);
        first(&mut progress.evidence.confirmed_at, *kind != ReportKind::IdleAck);
        first(&mut progress.evidence.read_at, kind.is_read());
        if let ReportKind::Clicked(action) = kind {
            self.action = self.action.take().or_else(|| action.clone());
        }
        progress.inbox = match progress.inbox {
            Inbox::Absent => Inbox::Absent,
            _ if kind.is_read() => Inbox::Read,
            Inbox::Waiting => Inbox::Unread,
            other => other,
        };
        if *kind != ReportKind::IdleAck && !progress.outlives_ack(plan) {
            progress.due = None;
        }
    }

    /// `None` if the leg has rows, which speak for it.
    pub fn leg(&self, index: usize, leg: &Leg) -> Option<LegState> {
        let Progress { ref turns, inbox, ended, evidence, .. } = self.progress;
        let stopped = |reason: Reason, at| (reason.status(), Some(reason), at);
        Some(match turns.get(index) {
            None | Some(Turn::Confirmed | Turn::Gathered) => {
                let confirmed = leg
                    .unless
                    .and_then(|unless| evidence.meets(unless))
                    .map(|at| (Reason::ConfirmedElsewhere, at));
                let first_stop = confirmed.into_iter().chain(ended).min_by_key(|&(_, at)| at);
                first_stop.map_or((Status::Scheduled, None, None), |(reason, at)| stopped(reason, Some(at)))
            }
            Some(Turn::OptedOut) => stopped(Reason::OptedOut, None),
            Some(Turn::NoAddress) => stopped(Reason::NoAddress, None),
            Some(Turn::Capped) => stopped(Reason::FrequencyCap, None),
            Some(Turn::Digested) => stopped(Reason::Digested, None),
            Some(Turn::ReadMeanwhile) => stopped(Reason::ConfirmedElsewhere, evidence.read_at),
            Some(Turn::Started) if leg.channel != Channel::Desktop => return None,
            Some(Turn::Started) => match (self.acked_at, inbox, ended) {
                (Some(at), ..) => (Status::Delivered, None, Some(at)),
                (None, Inbox::Waiting, _) => (Status::Queued, None, None),
                (None, Inbox::Absent, Some((reason, at))) => stopped(reason, Some(at)),
                (None, ..) => stopped(Reason::ConfirmedElsewhere, evidence.confirmed_at),
            },
        })
    }

    /// Of the desktop delivery, once that is delivered.
    pub fn engagement(&self, status: Status) -> Engagement {
        let Self { opened_at, clicked_at, .. } = *self;
        if status == Status::Delivered {
            Engagement { opened_at, clicked_at, ..Engagement::default() }
        } else {
            Engagement::default()
        }
    }

    /// Leaves out the legs that have rows.
    pub fn tallies(&self, plan: &Plan) -> Tallies {
        let mut tallies = Tallies::default();
        for (index, leg) in plan.route.legs().iter().enumerate() {
            let tally = &mut tallies[leg.channel as usize];
            (tally[Metric::Recipients], tally[Metric::Accepted]) =
                (tally[Metric::Recipients] + i64::from(index == 0), 1);
            self.leg(index, leg)
                .into_iter()
                .for_each(|(status, ..)| *tally += Tally::of(status, &self.engagement(status)));
        }
        tallies
    }
}
