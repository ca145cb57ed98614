use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::types::Assign;
use rusqlite::{Connection, ErrorCode, ToSql};

use super::value::Source;
use super::{OnRow, Row, Value, dialect};
use crate::{Error, Result};

/// `synchronous = FULL` is what makes "accepted" mean "on disk". A larger log than the default
/// lets a checkpoint write a busy page once instead of many times.
const SETTINGS: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA wal_autocheckpoint = 8000;
    PRAGMA journal_size_limit = 67108864;
    PRAGMA temp_store = MEMORY;
    PRAGMA cache_size = -512;
";
/// A reader's cache is emptied by every commit, so it is small. This is for the writer alone:
/// room for the index page that each active user's acks go to.
const WRITER_CACHE: &str = "PRAGMA cache_size = -32768";

/// With fewer changed rows than this in that time, the writer gives its cache back.
const QUIET: (Duration, u64) = (Duration::from_millis(900), 50);

pub(crate) struct Sqlite {
    connection: Connection,
    translated: HashMap<&'static str, String>,
    /// Once it has written: when it last looked at how busy it is, and the rows changed until then.
    looked: Option<(Instant, u64)>,
}

impl Sqlite {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let connection = Connection::open(path)?;
        // Only the command line competes for the write lock, and briefly.
        connection.busy_timeout(Duration::from_secs(5))?;
        connection.set_prepared_statement_cache_capacity(256);
        connection.execute_batch(SETTINGS)?;
        Ok(Self { connection, translated: HashMap::new(), looked: None })
    }

    pub(super) fn begin(&mut self) -> Result<()> {
        let (now, changes) = (Instant::now(), self.connection.total_changes());
        match self.looked {
            None => self.script(WRITER_CACHE)?,
            Some((at, _)) if now - at < QUIET.0 => return self.script("BEGIN IMMEDIATE"),
            Some((_, before)) if changes - before < QUIET.1 => self.script("PRAGMA shrink_memory")?,
            Some(_) => {}
        }
        self.looked = Some((now, changes));
        self.script("BEGIN IMMEDIATE")
    }

    pub(super) fn script(&mut self, sql: &str) -> Result<()> {
        Ok(self.connection.execute_batch(sql)?)
    }

    pub(super) fn run(
        &mut self,
        sql: &'static str,
        args: &[Value],
        width: usize,
        on_row: OnRow,
    ) -> Result<usize> {
        let sql = self.translated.entry(sql).or_insert_with(|| dialect::for_sqlite(sql));
        let mut statement = self.connection.prepare_cached(sql)?;
        for args in args.chunks(width.max(1)).chain(args.is_empty().then_some(args)) {
            for (index, arg) in args.iter().enumerate() {
                statement.raw_bind_parameter(index + 1, arg)?;
            }
            let mut rows = statement.raw_query();
            while let Some(row) = rows.next()? {
                on_row(&mut Row::new(Source::Sqlite(row)))?;
            }
        }
        Ok(self.connection.changes() as usize)
    }
}

impl ToSql for Value<'_> {
    fn to_sql(&self, target: Assign) -> rusqlite::Result<()> {
        match self {
            Self::Integer(value) => value.to_sql(target),
            Self::Text(value) => value.to_sql(target),
            Self::Bytes(value) => value.to_sql(target),
        }
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        use ErrorCode::*;
        match error.sqlite_error_code() {
            Some(
                DatabaseBusy | DatabaseLocked | DiskFull | SystemIoFailure | CannotOpen | OutOfMemory
                | ReadOnly,
            ) => Self::Unavailable(error.to_string()),
            _ => Self::Fault(error.to_string()),
        }
    }
}
