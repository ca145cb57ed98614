//! A toast, as every system can show it. All of its text is plain.

use noroshi_desktop::Item;
use noroshi_protocol::Notification;

use crate::text::{one_line, printable};

/// How many notifications a summary names.
pub(super) const NAMED: usize = 3;
const MAX_LINES: usize = 12;

pub(crate) type ToastId = u32;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Toast {
    pub(crate) title: String,
    pub(crate) body: String,
    pub(crate) buttons: Vec<String>,
    pub(crate) urgency: Urgency,
    /// Until it is answered.
    pub(crate) stays: bool,
    /// Where there are several.
    pub(crate) account: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Urgency {
    Low,
    Normal,

    Critical,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Response {
    /// The toast itself, or a button by its position.
    Clicked(Option<usize>),
    Dismissed,
    /// It timed out, or the system took it away.
    #[cfg_attr(windows, allow(dead_code, reason = "Windows keeps such a toast in its notification centre"))]
    Gone,
}

impl Toast {
    pub(super) fn of(notification: &Notification) -> Self {
        let title = notification.title.as_deref().filter(|title| !title.trim().is_empty());
        Self {
            buttons: notification.actions.iter().map(|action| one_line(&action.label, 40)).collect(),
            urgency: match &*notification.priority {
                "low" => Urgency::Low,
                "critical" => Urgency::Critical,
                _ => Urgency::Normal,
            },
            stays: must_not_be_missed(notification),
            ..Self::notice(title.unwrap_or("Noroshi"), &notification.body)
        }
    }

    /// `items` are oldest first.
    pub(super) fn summary(items: &[&Item]) -> Self {
        let mut lines: Vec<_> = items.iter().rev().take(NAMED).map(|it| headline(&it.notification)).collect();
        if items.len() > NAMED {
            lines.push(format!("and {} more", items.len() - NAMED));
        }
        let title = format!("{} unread notification{}", items.len(), if items.len() == 1 { "" } else { "s" });
        Self {
            buttons: vec!["Open inbox".into(), "Mark all read".into()],
            ..Self::notice(&title, &lines.join("\n"))
        }
    }

    pub(super) fn notice(title: &str, body: &str) -> Self {
        let mut lines: Vec<_> = body.lines().take(MAX_LINES + 1).map(printable).collect();
        if let Some(surplus) = lines.get_mut(MAX_LINES) {
            *surplus = "…".into();
        }
        Self {
            title: one_line(title, 200),
            body: lines.join("\n"),
            buttons: Vec::new(),
            urgency: Urgency::Normal,
            stays: false,
            account: None,
        }
    }
}

/// A sensitive one is erased from the inbox once it is shown, so its toast is the only copy.
pub(super) fn must_not_be_missed(notification: &Notification) -> bool {
    notification.priority == "critical" || notification.sensitive
}

pub(super) fn headline(notification: &Notification) -> String {
    let title = notification.title.as_deref().filter(|title| !title.trim().is_empty());
    one_line(title.unwrap_or(&notification.body), 50)
}
