//! Which toasts one account should have, given its inbox and who is there. No I/O.
//!
//! A notification gets a toast of its own at most once. A backlog or a flood gets one summary.

use std::collections::{HashMap, HashSet, VecDeque};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use noroshi_desktop::{Item, Stage};

use super::Choice;
use super::toast::{NAMED, Response, Toast, ToastId, must_not_be_missed};

/// After time away, more than this become a summary.
const MAX_BACKLOG: usize = 3;
/// More than this within [`FLOOD_WINDOW`] become a summary.
const MAX_FLOOD: usize = 20;
const FLOOD_WINDOW: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Audience {
    Present,
    /// A toast may be seen, as by somebody who is watching a film, but cannot be counted on.
    Away,
    /// Locked or paused.
    Shut,
}

impl Audience {
    pub(super) fn stage_once_shown(self) -> Stage {
        if self == Self::Present { Stage::Seen } else { Stage::Shown }
    }
}

#[derive(Debug, PartialEq)]
pub(super) enum Step {
    Show { toast: Toast, replacing: Option<ToastId>, about: Subject },
    Withdraw(ToastId),
    Advance(Vec<String>, Stage),
}

#[derive(Debug, PartialEq)]
pub(super) enum Subject {
    One {
        id: String,
        collapse_key: Option<String>,
    },
    /// Oldest first.
    Summary(Vec<String>),
}

impl Subject {
    pub(super) fn ids(&self) -> impl DoubleEndedIterator<Item = &str> {
        let ids = match self {
            Self::One { id, .. } => std::slice::from_ref(id),
            Self::Summary(ids) => ids,
        };
        ids.iter().map(String::as_str)
    }
}

#[derive(Default)]
pub(super) struct Presenter {
    on_screen: HashMap<ToastId, Subject>,
    /// When the latest toasts of their own were shown.
    recent: VecDeque<Instant>,
    behind: bool,
}

/// Whether the person has yet to see it, and still should.
pub(super) fn is_owed(item: &Item, now: Timestamp) -> bool {
    item.stage < Stage::Seen && !item.notification.expires_at.parse().is_ok_and(|end: Timestamp| end <= now)
}

impl Presenter {
    /// What is waiting at the next plan is a backlog, not news.
    pub(super) fn fell_behind(&mut self) {
        self.behind = true;
    }

    /// `items` are oldest first. Call [`Self::shown`] for each toast that the system takes.
    pub(super) fn plan(
        &mut self,
        items: &[Item],
        audience: Audience,
        now: Timestamp,
        at: Instant,
    ) -> Vec<Step> {
        let unread: Vec<_> = items.iter().filter(|item| item.is_unread()).collect();
        let owed = || unread.iter().copied().filter(|item| is_owed(item, now));
        let mut stale = self.take_stale(&unread);
        let mut shows = Vec::new();
        let mut steps = Vec::new();
        if audience == Audience::Shut {
            self.behind = true;
            steps.extend(advance(owed().filter(|item| item.stage == Stage::Arrived), Stage::Held));
        } else {
            let (singles, mut folded) =
                self.split(owed().filter(|item| item.stage < Stage::Shown).collect(), at);
            if audience == Audience::Present {
                // The person is back. What has left the screen meanwhile gets a reminder.
                let visible: HashSet<_> = self.on_screen.values().flat_map(Subject::ids).collect();
                let (seen, missed): (Vec<_>, Vec<_>) = owed()
                    .filter(|item| item.stage == Stage::Shown)
                    .partition(|item| visible.contains(item.id()));
                steps.extend(advance(seen.into_iter(), Stage::Seen));
                folded.extend(missed);
            }
            shows.extend(self.summary(&unread, &folded, &mut stale));
            shows.extend(singles.into_iter().map(|item| single(item, &mut stale)));
        }
        steps.extend(stale.into_iter().map(|(id, _)| Step::Withdraw(id)).chain(shows));
        steps
    }

    pub(super) fn shown(&mut self, id: ToastId, replaced: Option<ToastId>, about: Subject, at: Instant) {
        if matches!(about, Subject::One { .. }) {
            self.recent.push_back(at);
        }
        self.on_screen.retain(|&other, _| Some(other) != replaced);
        self.on_screen.insert(id, about);
    }

    /// Only the first response counts: a system may follow a click with a dismissal.
    pub(super) fn on_response(
        &mut self,
        account: &str,
        toast: ToastId,
        response: Response,
    ) -> Option<Choice> {
        let account = account.to_owned();
        match (self.on_screen.remove(&toast)?, response) {
            (Subject::One { id, .. }, Response::Clicked(button)) => {
                Some(Choice::Open { account, id, button })
            }
            (Subject::One { id, .. }, Response::Dismissed) => Some(Choice::Dismiss { account, id }),
            (Subject::Summary(_), Response::Clicked(Some(1))) => Some(Choice::MarkAllRead(Some(account))),
            (Subject::Summary(_), Response::Clicked(_)) => Some(Choice::OpenInbox(account)),
            (Subject::Summary(_), Response::Dismissed) | (_, Response::Gone) => None,
        }
    }

    pub(super) fn take_toasts(&mut self) -> Vec<ToastId> {
        self.on_screen.drain().map(|(id, _)| id).collect()
    }

    /// The toasts that show something which is no longer unread.
    fn take_stale(&mut self, unread: &[&Item]) -> Vec<(ToastId, Subject)> {
        let unread: HashSet<_> = unread.iter().map(|item| item.id()).collect();
        self.on_screen.extract_if(|_, it| it.ids().rev().take(NAMED).any(|id| !unread.contains(id))).collect()
    }

    /// Into those that get a toast of their own, and those for the summary.
    fn split<'a>(&mut self, waiting: Vec<&'a Item>, at: Instant) -> (Vec<&'a Item>, Vec<&'a Item>) {
        self.recent.retain(|&shown| at.duration_since(shown) < FLOOD_WINDOW);
        let room = if std::mem::take(&mut self.behind) {
            MAX_BACKLOG
        } else {
            MAX_FLOOD.saturating_sub(self.recent.len())
        };
        if waiting.len() <= room {
            return (waiting, Vec::new());
        }
        // A few stand out of any crowd, unless they are the crowd.
        let mut spare = (MAX_FLOOD + MAX_BACKLOG).saturating_sub(self.recent.len()).min(MAX_BACKLOG);
        let (mut singles, folded): (Vec<_>, _) = waiting.into_iter().rev().partition(|item| {
            let stands_out = spare > 0 && must_not_be_missed(&item.notification);
            spare -= usize::from(stands_out);
            stands_out
        });
        singles.reverse();
        (singles, folded)
    }

    /// Adds to the summary on screen, or corrects one that has gone stale.
    fn summary(
        &self,
        unread: &[&Item],
        folded: &[&Item],
        stale: &mut Vec<(ToastId, Subject)>,
    ) -> Option<Step> {
        let is_summary = |about: &Subject| matches!(about, Subject::Summary(_));
        let outdated = stale.iter().position(|(_, about)| is_summary(about));
        let earlier = match outdated {
            Some(index) => Some((&stale[index].0, &stale[index].1)),
            None if folded.is_empty() => return None,
            None => self.on_screen.iter().find(|(_, about)| is_summary(about)),
        };
        let ids: HashSet<_> = earlier
            .iter()
            .flat_map(|(_, about)| about.ids())
            .chain(folded.iter().map(|it| it.id()))
            .collect();
        let covered: Vec<_> = unread.iter().copied().filter(|item| ids.contains(item.id())).collect();
        if covered.is_empty() {
            return None;
        }
        let replacing = earlier.map(|(&id, _)| id);
        stale.retain(|(id, _)| Some(*id) != replacing);
        let about = Subject::Summary(covered.iter().map(|item| item.id().into()).collect());
        Some(Step::Show { toast: Toast::summary(&covered), replacing, about })
    }
}

/// Takes the place of a stale toast with its collapse key.
fn single(item: &Item, stale: &mut Vec<(ToastId, Subject)>) -> Step {
    let key = &item.notification.collapse_key;
    let same_key = |about: &Subject| matches!(about, Subject::One { collapse_key, .. } if key.is_some() && collapse_key == key);
    Step::Show {
        toast: Toast::of(&item.notification),
        replacing: stale.iter().position(|(_, about)| same_key(about)).map(|index| stale.remove(index).0),
        about: Subject::One { id: item.id().into(), collapse_key: key.clone() },
    }
}

fn advance<'a>(items: impl Iterator<Item = &'a Item>, stage: Stage) -> Option<Step> {
    let ids: Vec<_> = items.map(|item| item.id().to_owned()).collect();
    (!ids.is_empty()).then_some(Step::Advance(ids, stage))
}

#[cfg(test)]
mod tests;
