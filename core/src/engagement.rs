//! What was done with one push or mail.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::time::{Moment, Span};

/// Scanners fetch everything in a mail as it arrives, sooner than a person gets to it.
const SCANNED_WITHIN: Span = Span::seconds(10);
const MACHINES: [&str; 10] = [
    "bot",
    "crawl",
    "spider",
    "scan",
    "preview",
    "headless",
    "python",
    "barracuda",
    "proofpoint",
    "mimecast",
];

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Engagement {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub opened_at: Option<Moment>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clicked_at: Option<Moment>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unsubscribed_at: Option<Moment>,
    /// Every fetch of a mail's pixel.
    #[serde(skip_serializing_if = "is_zero")]
    pub opens: u32,
    /// Those of them that a machine probably made.
    #[serde(skip_serializing_if = "is_zero")]
    pub automatic_opens: u32,
    #[serde(skip_serializing_if = "is_zero")]
    pub clicks: u32,
    #[serde(skip_serializing_if = "is_zero")]
    pub automatic_clicks: u32,
}

/// A request for a mail's pixel or one of its links.
#[derive(Debug, Clone, Copy)]
pub struct Fetch {
    pub click: bool,
    pub by_machine: bool,
}

impl Fetch {
    /// Apple's mail proxy, which loads every image unasked, calls itself just `Mozilla/5.0`.
    pub fn new(click: bool, only_head: bool, user_agent: &str) -> Self {
        let agent = user_agent.to_lowercase();
        Self {
            click,
            by_machine: only_head
                || agent == "mozilla/5.0"
                || MACHINES.iter().any(|word| agent.contains(word)),
        }
    }
}

impl Engagement {
    /// Says whether it was a person's click, which is the only sign that a mail was read.
    pub fn count(&mut self, Fetch { click, by_machine }: Fetch, sent_at: Moment, now: Moment) -> bool {
        let automatic = by_machine || now - sent_at < SCANNED_WITHIN;
        let (all, machines) = if click {
            (&mut self.clicks, &mut self.automatic_clicks)
        } else {
            (&mut self.opens, &mut self.automatic_opens)
        };
        (*all, *machines) = (all.saturating_add(1), machines.saturating_add(automatic.into()));
        if !automatic {
            self.read(click, now);
        }
        click && !automatic
    }

    pub fn read(&mut self, click: bool, now: Moment) {
        self.opened_at.get_or_insert(now);
        self.clicked_at = self.clicked_at.or(click.then_some(now));
    }
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}
