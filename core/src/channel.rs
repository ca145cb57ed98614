//! The ways to reach a person, and the lanes that keep urgent work apart from the rest.

use crate::id::AppId;

named_enum! {
    /// A way to reach a person.
    pub enum Channel {
        Desktop = "desktop",
        Push = "push",
        Sms = "sms",
        Email = "email",
    }
}

named_enum! {
    /// A channel as the streams see it: each push platform has its own.
    pub enum Outlet {
        Desktop = "desktop",
        Email = "email",
        Sms = "sms",
        Ios = "ios",
        Android = "android",
 Web = "web",
    }
}

impl Outlet {
    pub fn channel(self) -> Channel {
        match self {
            Self::Desktop => Channel::Desktop,
            Self::Email => Channel::Email,
            Self::Sms => Channel::Sms,
            Self::Ios | Self::Android | Self::Web => Channel::Push,
        }
    }

    /// Whether word can come back that the person has the message.
    pub fn can_confirm(self) -> bool {
        self != Self::Email
    }

    /// Those that a provider serves.
    pub fn external() -> impl Iterator<Item = Self> {
        Self::ALL.iter().copied().filter(|&outlet| outlet != Self::Desktop)
    }
}

named_enum! {
    #[derive(Default)]
    pub enum Priority {
        Low = "low",
        #[default]
        Normal = "normal",
        High = "high",
        Critical = "critical",
    }
}

impl Priority {
    pub fn lane(self) -> Lane {
        match self {
            Self::Critical | Self::High => Lane::Urgent,
            Self::Normal => Lane::Normal,
            Self::Low => Lane::Bulk,
        }
    }
}

named_enum! {
    pub enum Lane {
        Urgent = "urgent",
        Normal = "normal",
        Bulk = "bulk",
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Stream {
    pub lane: Lane,
    pub outlet: Outlet,
}

impl Stream {
    pub fn all() -> impl Iterator<Item = Self> {
        Outlet::ALL.iter().flat_map(|&outlet| Lane::ALL.iter().map(move |&lane| Self { lane, outlet }))
    }
}

/// One app's share of a stream: the unit of fairness and of the backlog limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Queue {
    pub stream: Stream,
    pub app: AppId,
}

impl Queue {
    pub fn new(app: AppId, outlet: Outlet, lane: Lane) -> Self {
        Self { stream: Stream { lane, outlet }, app }
    }

    /// The stored form. It depends on the order of the variants above: add new ones at the end.
    pub fn code(self) -> i64 {
        self.app.0 * 1000 + self.stream.outlet as i64 * 10 + self.stream.lane as i64
    }

    pub fn from_code(code: i64) -> Option<Self> {
        let digits = usize::try_from(code % 1000).ok()?;
        Some(Self::new(AppId(code / 1000), *Outlet::ALL.get(digits / 10)?, *Lane::ALL.get(digits % 10)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_queue_codes_keep_their_meaning() {
        for (outlet, lane, code) in [
            (Outlet::Desktop, Lane::Urgent, 7000),
            (Outlet::Email, Lane::Normal, 7011),
            (Outlet::Sms, Lane::Bulk, 7022),
            (Outlet::Ios, Lane::Urgent, 7030),
            (Outlet::Android, Lane::Normal, 7041),
            (Outlet::Web, Lane::Bulk, 7052),
        ] {
            let queue = Queue::new(AppId(7), outlet, lane);
            assert_eq!((queue.code(), Queue::from_code(code)), (code, Some(queue)));
        }
    }
}
