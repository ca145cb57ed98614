//! The model's types as SQL arguments and results. Every column is an integer, text or bytes.

use noroshi_core::alert::AlertKind;
use noroshi_core::channel::{Channel, Priority, Queue};
use noroshi_core::consent::Source as ConsentSource;
use noroshi_core::credential::{Hash, Scope};
use noroshi_core::delivery::{Reason, Status};
use noroshi_core::device::Platform;
use noroshi_core::feed::{Cursor, Entity, EntryType, Verb};
use noroshi_core::id::{
    AppId, ConnectionId, DeliveryId, DeviceId, JobId, ListId, NodeId, NotificationId, SourceId, UserKey,
};
use noroshi_core::job::{JobKind, JobStatus};
use noroshi_core::operator::Role;
use noroshi_core::progress::{Inbox, Turn};
use noroshi_core::push::Environment;
use noroshi_core::rate_limit::RateLimit;
use noroshi_core::route::Route;
use noroshi_core::suppression::Ban;
use noroshi_core::time::{Moment, Span};
use noroshi_core::webhook::MessageStatus;

use crate::{Error, Result};

/// An argument. A null keeps its type, which PostgreSQL needs.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Value<'a> {
    Integer(Option<i64>),
    Text(Option<&'a str>),
    Bytes(Option<&'a [u8]>),
}

/// A result row, read from left to right.
pub(crate) struct Row<'a> {
    source: Source<'a>,
    column: usize,
}

pub(super) enum Source<'a> {
    Sqlite(&'a rusqlite::Row<'a>),
    Postgres(&'a tokio_postgres::Row),
}

impl<'a> Row<'a> {
    pub(super) fn new(source: Source<'a>) -> Self {
        Self { source, column: 0 }
    }

    pub(crate) fn take<T: Column>(&mut self) -> Result<T> {
        self.maybe()?.ok_or_else(|| Error::unreadable(format!("column {} is null", self.column)))
    }

    pub(crate) fn maybe<T: Column>(&mut self) -> Result<Option<T>> {
        let stored: Option<T::Stored> = match self.source {
            Source::Sqlite(row) => row.get(self.column).map_err(Error::unreadable)?,
            Source::Postgres(row) => row.try_get(self.column).map_err(Error::unreadable)?,
        };
        self.column += 1;
        stored.map(T::load).transpose()
    }
}

/// A type that can be read from a column.
pub(crate) trait Column: Sized {
    type Stored: rusqlite::types::FromSql + tokio_postgres::types::FromSqlOwned;

    fn load(stored: Self::Stored) -> Result<Self>;
}

macro_rules! column {
    ($($type:ty),+ : $stored:ty, $load:expr) => {$(
        impl Column for $type {
            type Stored = $stored;

            fn load(stored: $stored) -> Result<Self> {
                let load: fn($stored) -> Result<Self> = $load;
                load(stored)
            }
        }
    )+};
}

macro_rules! argument {
    ($($type:ty),+ : $variant:ident, |$it:ident| $store:expr) => {$(
        impl<'a> From<Option<$type>> for Value<'a> {
            fn from(value: Option<$type>) -> Self {
                Self::$variant(value.map(|$it| $store))
            }
        }

        impl<'a> From<$type> for Value<'a> {
            fn from(value: $type) -> Self {
                Some(value).into()
            }
        }
    )+};
}

macro_rules! both_ways {
    (integer $($type:ty),+) => {
        column!($($type),+ : i64, |stored| Ok(Self(stored)));
        argument!($($type),+ : Integer, |it| it.0);
    };
    (named $($type:ty),+) => {
        column!($($type),+ : String, |stored| stored.parse().map_err(Error::unreadable));
        argument!($($type),+ : Text, |it| it.as_str());
    };
}

both_ways!(integer AppId, ConnectionId, DeliveryId, DeviceId, JobId, ListId, Moment, NodeId, SourceId, NotificationId, Span, UserKey);
both_ways!(named AlertKind, Ban, Channel, Environment, Platform, Priority, Reason, Scope, ConsentSource, Status);

both_ways!(named Entity, EntryType, JobKind, JobStatus, MessageStatus, Role, Verb);
argument!(i64: Integer, |it| it);
argument!(bool, u32, usize, Inbox: Integer, |it| it as i64);
argument!(Queue: Integer, |it| it.code());
argument!(&'a str: Text, |it| it);
argument!(&'a String: Text, |it| it.as_str());
argument!(&'a Hash: Bytes, |it| it.as_bytes());
argument!(&'a [u8]: Bytes, |it| it);
argument!(&'a Vec<u8>: Bytes, |it| it.as_slice());

column!(i64: i64, Ok);
column!(bool: bool, Ok);
column!(String: String, Ok);
column!(Vec<u8>: Vec<u8>, Ok);
column!(u32, usize: i64, |stored| stored.try_into().map_err(Error::unreadable));
column!(Queue: i64, |stored| Self::from_code(stored).ok_or_else(|| Error::unreadable("unknown queue")));
column!(Cursor, RateLimit, Route: String, |stored| stored.parse().map_err(Error::unreadable));
column!(Inbox: i64, |stored| {
    let states = [Self::Absent, Self::Waiting, Self::Unread, Self::Read, Self::Listed];
    states.into_iter().find(|&state| state as i64 == stored).ok_or_else(|| Error::unreadable("unknown inbox state"))
});
column!(Vec<Turn>: String, |stored| {
    let turn = |letter| Turn::ALL.into_iter().find(|&turn| turn as u8 == letter);
    stored.bytes().map(turn).collect::<Option<_>>().ok_or_else(|| Error::unreadable("unknown turn"))
});

/// Text that holds a `T` as JSON.
pub(crate) struct Json<T>(pub(crate) T);

impl<T: serde::de::DeserializeOwned> Column for Json<T> {
    type Stored = String;

    fn load(stored: String) -> Result<Self> {
        serde_json::from_str(&stored).map(Self).map_err(Error::unreadable)
    }
}
