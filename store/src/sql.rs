//! One blocking connection to either engine, so that each query is written once.
//!
//! See [`dialect`] for the few marks that a query may hold.

mod dialect;
mod postgres;
mod sqlite;
mod value;

use noroshi_core::time::Moment;

pub(crate) use self::value::{Column, Json, Row, Value};
use crate::{Location, Result};

/// Turns arguments of any storable type into a row of [`Value`]s.
macro_rules! args {
    ($($value:expr),* $(,)?) => { [$($crate::sql::Value::from($value)),*] };
}
pub(crate) use args;

type OnRow<'a> = &'a mut dyn FnMut(&mut Row) -> Result<()>;

pub(crate) enum Db {
    Sqlite(sqlite::Sqlite),
    Postgres(Box<postgres::Postgres>),
}

impl Db {
    pub(crate) fn connect(location: &Location) -> Result<Self> {
        match location {
            Location::Sqlite(path) => sqlite::Sqlite::open(path).map(Self::Sqlite),
            Location::Postgres(url) => {
                Ok(Self::Postgres(Box::new(postgres::Postgres::connect(url.expose())?)))
            }
        }
    }

    /// Gives the number of rows changed.
    pub(crate) fn execute(&mut self, sql: &'static str, args: &[Value]) -> Result<usize> {
        self.run(sql, args, args.len(), &mut |_| Ok(()))
    }

    pub(crate) fn query<T>(
        &mut self,
        sql: &'static str,
        args: &[Value],
        read: impl FnMut(&mut Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.collect(sql, args, args.len(), read)
    }

    pub(crate) fn first<T>(
        &mut self,
        sql: &'static str,
        args: &[Value],
        read: impl FnMut(&mut Row) -> Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.query(sql, args, read)?.into_iter().next())
    }

    /// Runs a bulk statement over many rows of arguments. An update must name each row only once.
    pub(crate) fn execute_each<'a, const N: usize>(
        &mut self,
        sql: &'static str,
        rows: impl IntoIterator<Item = [Value<'a>; N]>,
    ) -> Result<()> {
        self.query_each(sql, rows, |_| Ok(())).map(drop)
    }

    /// The same, where the number of columns is not known beforehand.
    pub(crate) fn execute_rows(&mut self, sql: &'static str, values: &[Value], width: usize) -> Result<()> {
        if values.is_empty() { Ok(()) } else { self.run(sql, values, width, &mut |_| Ok(())).map(drop) }
    }

    /// Runs a bulk query. Its results come in no promised order.
    pub(crate) fn query_each<'a, const N: usize, T>(
        &mut self,
        sql: &'static str,
        rows: impl IntoIterator<Item = [Value<'a>; N]>,
        read: impl FnMut(&mut Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let rows: Vec<_> = rows.into_iter().collect();
        if rows.is_empty() { Ok(Vec::new()) } else { self.collect(sql, rows.as_flattened(), N, read) }
    }

    /// Commits if `work` succeeds, and rolls back if not.
    pub(crate) fn transaction<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        match self {
            Self::Sqlite(db) => db.begin()?,
            Self::Postgres(db) => db.begin()?,
        }
        let result = work(self).and_then(|value| self.script("COMMIT").map(|()| value));
        if result.is_err() {
            // If this fails too, the connection is gone and its transaction with it.
            let _ = self.script("ROLLBACK");
        }
        result
    }

    /// Keeps other nodes out of this section until the transaction ends, however long it takes.
    pub(crate) fn lock_schema(&mut self) -> Result<()> {
        match self {
            // Its write lock is already held.
            Self::Sqlite(_) => Ok(()),
            Self::Postgres(db) => db.lock_schema(),
        }
    }

    pub(crate) fn script(&mut self, sql: &str) -> Result<()> {
        match self {
            Self::Sqlite(db) => db.script(sql),
            Self::Postgres(db) => db.script(sql),
        }
    }

    pub(crate) fn now(&mut self) -> Result<Moment> {
        let sql = match self {
            Self::Sqlite(_) => "SELECT CAST(unixepoch('subsec') * 1000 AS INTEGER)",
            Self::Postgres(_) => "SELECT CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT)",
        };
        self.scalar(sql, &[])
    }

    /// The one value of a query that always has one.
    pub(crate) fn scalar<T: Column>(&mut self, sql: &'static str, args: &[Value]) -> Result<T> {
        self.first(sql, args, |row| row.take())?.ok_or_else(|| crate::Error::unreadable("no row came back"))
    }

    fn collect<T>(
        &mut self,
        sql: &'static str,
        args: &[Value],
        width: usize,
        mut read: impl FnMut(&mut Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut results = Vec::new();
        self.run(sql, args, width, &mut |row| read(row).map(|result| results.push(result)))?;
        Ok(results)
    }

    fn run(&mut self, sql: &'static str, args: &[Value], width: usize, on_row: OnRow) -> Result<usize> {
        match self {
            Self::Sqlite(db) => db.run(sql, args, width, on_row),
            Self::Postgres(db) => db.run(sql, args, width, on_row),
        }
    }
}
