//! Users and deliveries as the lines of a file.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::channel::Channel;
use crate::delivery::Status;
use crate::id::NotificationId;
use crate::input::{self, Checked, Invalid};
use crate::spreadsheet::{BOM, write_row};
use crate::status::Delivery;
use crate::time::Moment;
use crate::user::User;

named_enum! {
    pub enum Subject {
        Users = "users",
        Deliveries = "deliveries",
    }
}

named_enum! {
    #[derive(Default)]
    pub enum Format {
        #[default]
        Csv = "csv",
        JsonLines = "jsonl",
    }
}

/// The filters are for deliveries.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = NewExport)]
pub struct Request {
    pub of: Subject,
    #[serde(default)]
    pub format: Format,
    pub notification: Option<NotificationId>,
    pub user: Option<String>,
    pub channel: Option<Channel>,
    pub status: Option<Status>,
    pub category: Option<String>,
    /// Accepted at or after this time.
    pub since: Option<Moment>,
    /// Accepted before this time.
    pub until: Option<Moment>,
    /// A user id or an email address to tell when it has ended.
    pub notify: Option<String>,
}

pub trait Line: Serialize {
    const HEADER: &str;

    fn cells(&self) -> Vec<Option<String>>;
}

impl Request {
    pub fn check(&self) -> Checked {
        let Self { of, notification, user, channel, status, category, since, until, notify, .. } = self;
        for (field, name) in [("user", user), ("category", category), ("notify", notify)] {
            name.iter().try_for_each(|name| input::name(field, name))?;
        }
        let filtered = notification.is_some()
            || user.is_some()
            || channel.is_some()
            || status.is_some()
            || category.is_some()
            || since.or(*until).is_some();
        match *of == Subject::Users && filtered {
            true => Err(Invalid::new("of", "must be deliveries for a filter to apply")),
            false => Ok(()),
        }
    }
}

impl Format {
    pub fn write<L: Line>(self, lines: &[L], begins_file: bool) -> String {
        if self == Self::JsonLines {
            return lines.iter().map(|line| crate::to_json(line) + "\n").collect();
        }
        let mut out = if begins_file { format!("{BOM}{}\r\n", L::HEADER) } else { String::new() };
        for line in lines {
            write_row(&mut out, line.cells().iter().map(|cell| cell.as_deref().unwrap_or_default()));
        }
        out
    }
}

/// The columns that an import reads.
impl Line for User {
    const HEADER: &str = "id,email,phone,name,locale,timezone,data";

    fn cells(&self) -> Vec<Option<String>> {
        let Self { id, email, phone, name, locale, timezone, data, .. } = self.clone();
        vec![Some(id), email, phone, name, locale, timezone, data.map(|data| data.get().into())]
    }
}

impl Line for Delivery {
    const HEADER: &str = "notification,accepted_at,user,address,line,channel,status,reason,provider,attempts,delivered_at,opened_at,clicked_at,detail";

    fn cells(&self) -> Vec<Option<String>> {
        fn text(value: Option<impl ToString>) -> Option<String> {
            value.map(|value| value.to_string())
        }
        vec![
            text(Some(self.notification)),
            text(Some(self.notification.minted_at())),
            self.user.clone(),
            self.address.clone(),
            text(self.line),
            text(Some(self.channel)),
            text(Some(self.status)),
            text(self.reason),
            self.provider.clone(),
            text(self.attempts),
            text(self.delivered_at),
            text(self.engagement.opened_at),
            text(self.engagement.clicked_at),
            self.timeline.iter().rev().find_map(|entry| entry.detail.clone()),
        ]
    }
}
