//! Copies of a whole embedded database: to a file, back from one, and into PostgreSQL.

use std::path::{Path, PathBuf};

use noroshi_core::credential::Secret;

use crate::pool::Pool;
use crate::sql::{Db, Value, args};
use crate::{Error, Location, Result, Store, migrate};

const ROWS: usize = 5000;
const BYTES: usize = 8 << 20;
/// More than a feed gains. A restored one goes on from the time by this measure, so no earlier cursor stays good.
const POSITIONS_PER_MILLI: i64 = 1000;

enum Cell {
    Integer(Option<i64>),
    Text(Option<String>),
    Bytes(Option<Vec<u8>>),
}

/// As it stood at one moment. Writers go on meanwhile.
pub async fn back_up(database: PathBuf, to: &Path) -> Result<()> {
    let to = to.to_str().ok_or_else(|| Error::Fault("the file's name is not UTF-8".into()))?.to_owned();
    Pool::new("backup", 1, &Location::Sqlite(database))
        .run(move |db| db.execute("VACUUM INTO $1", &args![&to]).map(drop))
        .await
}

/// Checks a copy of a backup, and marks it so that a server sends nothing from it until it is resumed.
pub async fn prepare_restored(database: PathBuf) -> Result<()> {
    let prepare = |db: &mut Db| {
        let verdict: String = db.scalar("PRAGMA quick_check(1)", &[])?;
        if verdict != "ok"
            || db
                .first("SELECT 1 FROM sqlite_schema WHERE name = 'schema_versions'", &[], |_| Ok(()))?
                .is_none()
        {
            return Err(Error::Fault("it is damaged, or not a backup of Noroshi".into()));
        }
        migrate::apply(db)?;
        db.transaction(|db| {
            let now = db.now()?;
            db.execute(
                "INSERT INTO settings (name, value) VALUES ('paused_at', $1) ON CONFLICT DO NOTHING",
                &args![&now.0.to_string()],
            )?;
            db.script("INSERT INTO feeds SELECT id, 0, 0 FROM apps WHERE true ON CONFLICT DO NOTHING")?;
            db.execute(
                "UPDATE feeds SET head = max(head + 1, $1), floor = max(head + 1, $1)",
                &args![now.0 * POSITIONS_PER_MILLI],
            )
            .map(drop)
        })?;
        db.script("PRAGMA journal_mode = DELETE")
    };
    Pool::new("restore", 1, &Location::Sqlite(database)).run(prepare).await
}

/// In one transaction, into a database that has no app yet. `progress` gets each table and its rows.
pub async fn copy_to_postgres(database: PathBuf, url: Secret, progress: fn(&str, usize)) -> Result<()> {
    let copy = move |from: &mut Db| {
        let mut to = Db::connect(&Location::Postgres(url.clone()))?;
        migrate::apply(from).and_then(|()| migrate::apply(&mut to))?;
        // Keys come after their apps, which sort later.
        let sql = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%' AND name <> 'schema_versions' ORDER BY name <> 'apps', name";
        let tables: Vec<String> = from.query(sql, &[], |row| row.take())?;
        to.transaction(|to| {
            to.lock_schema()?;
            if to.scalar("SELECT EXISTS (SELECT 1 FROM apps)", &[])? {
                return Err(Error::Fault("it already has an app; give an empty database".into()));
            }
            to.script(
                "SET LOCAL idle_in_transaction_session_timeout = 0; DELETE FROM settings; DELETE FROM nodes",
            )?;
            tables.iter().try_for_each(|table| copy_table(from, to, table).map(|rows| progress(table, rows)))
        })?;
        to.transaction(|to| to.lock_schema().and_then(|()| to.script("ANALYZE")))
    };
    Pool::new("copy", 1, &Location::Sqlite(database)).on_line(move |line| line.with(|| false, &copy)).await?
}

fn copy_table(from: &mut Db, to: &mut Db, table: &str) -> Result<usize> {
    let columns: Vec<(String, String)> =
        from.query("SELECT name, type FROM pragma_table_info($1)", &args![table], |row| {
            Ok((row.take()?, row.take()?))
        })?;
    let names = columns.iter().map(|(name, _)| &**name).collect::<Vec<_>>().join(", ");
    // Statements are cached by their text for good, and this command makes a few dozen.
    let (select, insert) = (
        format!("SELECT {names} FROM {table}").leak(),
        format!("INSERT INTO {table} ({names}) OVERRIDING SYSTEM VALUE SELECT * FROM {{v({names})}}").leak(),
    );
    let store = |to: &mut Db, cells: &mut Vec<Cell>| {
        let values = cells.iter().map(|cell| match cell {
            Cell::Integer(value) => Value::Integer(*value),
            Cell::Text(value) => Value::Text(value.as_deref()),
            Cell::Bytes(value) => Value::Bytes(value.as_deref()),
        });
        to.execute_rows(insert, &Vec::from_iter(values), columns.len()).map(|()| cells.clear())
    };
    // The feed is copied as it is, and must not hear of the copying.
    to.script(&format!("ALTER TABLE {table} DISABLE TRIGGER USER"))?;
    let (mut cells, mut bytes) = (Vec::new(), 0);
    let rows = from.query(select, &[], |row| {
        for (_, kind) in &columns {
            cells.push(match &**kind {
                "TEXT" => Cell::Text(row.maybe::<String>()?.inspect(|text| bytes += text.len())),
                "BLOB" => Cell::Bytes(row.maybe::<Vec<u8>>()?.inspect(|blob| bytes += blob.len())),
                _ => Cell::Integer(row.maybe()?),
            });
        }
        if cells.len() >= ROWS * columns.len() || bytes >= BYTES {
            bytes = 0;
            store(to, &mut cells)?;
        }
        Ok(())
    })?;
    store(to, &mut cells)?;
    to.script(&format!("ALTER TABLE {table} ENABLE TRIGGER USER"))?;
    // Past the keys of rows that were deleted too, since a key is never used twice.
    let last = from
        .first("SELECT seq FROM sqlite_sequence WHERE name = $1", &args![table], |row| row.take::<i64>())?;
    let last = last.or((table == "apps")
        .then(|| from.scalar("SELECT coalesce(max(id), 0) FROM apps", &[]))
        .transpose()?);
    if let Some(last) = last.filter(|&last| last > 0) {
        to.execute("SELECT setval(pg_get_serial_sequence($1, $2), $3)", &args![table, &columns[0].0, last])?;
    }
    Ok(rows.len())
}

impl Store {
    pub async fn is_paused(&self) -> Result<bool> {
        self.0
            .timers
            .run(|db| db.scalar("SELECT EXISTS (SELECT 1 FROM settings WHERE name = 'paused_at')", &[]))
            .await
    }

    /// With `expire`, whatever had begun before the restore is not sent, since it may have been
    /// already. False if sending was not paused.
    pub async fn resume(&self, expire: bool) -> Result<bool> {
        self.write(move |tx| {
            let paused_at = tx.db.first("DELETE FROM settings WHERE name = 'paused_at' RETURNING CAST(value AS BIGINT)", &[], |row| row.take::<i64>())?;
            if let Some(at) = paused_at.filter(|_| expire) {
                let sql = "UPDATE notifications SET expires_at = $1 WHERE start_at <= $1 AND expires_at > $1 AND id IN (
                               SELECT notification_id FROM recipients WHERE due_at IS NOT NULL
                               UNION SELECT notification_id FROM deliveries WHERE due_at IS NOT NULL
                               UNION SELECT notification_id FROM digest_items WHERE digest_id IS NOT NULL
                               UNION SELECT notification_id FROM broadcasts WHERE due_at IS NOT NULL)";
                tx.db.execute(sql, &args![at])?;
            }
            Ok(paused_at.is_some())
        })
        .await
    }
}
