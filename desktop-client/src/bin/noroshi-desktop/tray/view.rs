//! What the icon and its menu show, as plain data for each system to draw.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use noroshi_desktop::{Item, Transport};

use super::Choice;
use super::icon::{Icon, Look};
use super::toast::headline;
use crate::text::one_line;

const RECENT: usize = 8;

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) enum State {
    #[default]
    Connecting,
    Online(Transport),
    Offline(String),
    SignedOut(&'static str),
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Connecting => write!(f, "connecting"),
            Self::Online(transport) => write!(f, "connected over {transport}"),
            Self::Offline(cause) => write!(f, "reconnecting: {cause}"),
            Self::SignedOut(reason) => write!(f, "signed out: {reason}"),
        }
    }
}

/// One account, as it is now.
pub(super) struct Glance {
    pub(super) name: String,
    pub(super) state: State,
    pub(super) items: Vec<Item>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct View {
    pub(crate) icon: Icon,
    /// The whole state in a few words, and then each account's.
    pub(crate) status: Vec<String>,
    pub(crate) menu: Vec<Entry>,
}

/// Labels are plain text.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Entry {
    /// Greyed out without a choice.
    Item(String, Option<Choice>),
    Check(String, bool, Choice),
    Submenu(String, Vec<Entry>),
    Separator,
}

impl View {
    pub(super) fn of(
        accounts: &[Glance],
        paused_until: Option<Timestamp>,
        toasts_fail: bool,
        autostart: bool,
    ) -> Self {
        let unread = accounts.iter().flat_map(|it| &it.items).filter(|item| item.is_unread()).count();
        let look = look(accounts, paused_until.is_some());
        let mut overall = match look {
            Look::Connected => "Connected".into(),
            Look::Reconnecting => "Reconnecting".into(),
            Look::SignedOut => "Signed out".into(),
            Look::Paused => format!("Paused until {}", clock_time(paused_until.unwrap_or_default())),
        };
        if unread > 0 {
            overall += &format!(", {unread} unread");
        }
        let mut status = vec![overall];
        status.extend(accounts.iter().map(|it| one_line(&format!("{}: {}", it.name, it.state), 300)));
        status.extend(toasts_fail.then(|| "Waiting for the notification service".into()));
        status.extend((look == Look::SignedOut).then(|| "To sign in, run noroshi-desktop login".into()));

        let signed_in: Vec<_> =
            accounts.iter().filter(|it| !matches!(it.state, State::SignedOut(_))).collect();
        let groups = [
            status.iter().map(|line| Entry::Item(one_line(line, 60), None)).collect(),
            recent(accounts),
            vec![
                per_account("Open inbox", signed_in, Choice::OpenInbox),
                Entry::Item("Mark all read".into(), (unread > 0).then_some(Choice::MarkAllRead(None))),
            ],
            match paused_until {
                Some(_) => vec![item("Resume", Choice::Resume)],
                None => vec![
                    item("Pause for an hour", Choice::PauseFor(Duration::from_secs(3600))),
                    item("Pause until tomorrow", Choice::PauseUntilTomorrow),
                ],
            },
            vec![
                Entry::Check("Start at login".into(), autostart, Choice::StartAtLogin(!autostart)),
                // Always a submenu: a slip of the hand here would cost a new login link.
                submenu(
                    "Sign out",
                    accounts.iter().map(|it| item(&it.name, Choice::SignOut(it.name.clone()))).collect(),
                ),
                item("Quit", Choice::Quit),
            ],
        ];
        let groups: Vec<Vec<_>> = groups.into_iter().filter(|group| !group.is_empty()).collect();
        Self { icon: Icon { look, unread: unread > 0 }, status, menu: groups.join(&Entry::Separator) }
    }
}

/// The worst account decides, so that one which works cannot hide one that does not.
fn look(accounts: &[Glance], paused: bool) -> Look {
    if accounts.is_empty() || accounts.iter().any(|it| matches!(it.state, State::SignedOut(_))) {
        Look::SignedOut
    } else if paused {
        Look::Paused
    } else if accounts.iter().all(|it| matches!(it.state, State::Online(_))) {
        Look::Connected
    } else {
        Look::Reconnecting
    }
}

fn clock_time(time: Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime("%a %H:%M").to_string()
}

/// Newest first. One with buttons is a submenu, so that they outlast its toast.
fn recent(accounts: &[Glance]) -> Vec<Entry> {
    let mut newest: Vec<_> = accounts
        .iter()
        .flat_map(|it| it.items.iter().rev().take(RECENT).map(|item| (&it.name, item)))
        .collect();
    newest.sort_by(|(_, a), (_, b)| b.id().cmp(a.id()));
    let entry = |&(account, it): &(&String, &Item)| {
        let open = |button| Choice::Open { account: account.clone(), id: it.id().into(), button };
        let label = format!("{} {}", if it.is_unread() { '●' } else { '○' }, headline(&it.notification));
        if it.notification.actions.is_empty() {
            return item(&label, open(None));
        }
        let itself = item(if it.notification.url.is_some() { "Open" } else { "Mark read" }, open(None));
        let buttons =
            it.notification.actions.iter().enumerate().map(|(index, it)| item(&it.label, open(Some(index))));
        submenu(&label, [itself].into_iter().chain(buttons).collect())
    };
    newest.iter().take(RECENT).map(entry).collect()
}

fn per_account(label: &str, accounts: Vec<&Glance>, choice: fn(String) -> Choice) -> Entry {
    match accounts[..] {
        [only] => item(label, choice(only.name.clone())),
        _ => submenu(label, accounts.iter().map(|it| item(&it.name, choice(it.name.clone()))).collect()),
    }
}

fn item(label: &str, choice: Choice) -> Entry {
    Entry::Item(one_line(label, 60), Some(choice))
}

fn submenu(label: &str, entries: Vec<Entry>) -> Entry {
    if entries.is_empty() { Entry::Item(label.into(), None) } else { Entry::Submenu(label.into(), entries) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_icon_shows_the_worst_account() {
        let look_of = |states: &[&State], paused| {
            let glance =
                |&state: &&State| Glance { name: "me".into(), state: state.clone(), items: Vec::new() };
            look(&states.iter().map(glance).collect::<Vec<_>>(), paused)
        };
        let (online, revoked) = (State::Online(Transport::Quic), State::SignedOut("revoked"));
        assert_eq!(look_of(&[&online, &online], false), Look::Connected);
        assert_eq!(look_of(&[&online, &State::Connecting], false), Look::Reconnecting);
        assert_eq!(look_of(&[&online], true), Look::Paused);
        assert_eq!(look_of(&[&online, &revoked], true), Look::SignedOut);
        assert_eq!(look_of(&[], false), Look::SignedOut);
    }
}
