//! Brings the schema up to date, in one transaction that other nodes wait for.

use crate::sql::{Db, args};
use crate::{Error, Result};

macro_rules! migration {
    ($file:literal) => {
        (
            include_str!(concat!("../../migrations/sqlite/", $file)),
            include_str!(concat!("../../migrations/postgres/", $file)),
        )
    };
}

const MIGRATIONS: &[(&str, &str)] = &[migration!("0001_initial.sql")];

pub(crate) fn apply(db: &mut Db) -> Result<()> {
    db.transaction(|db| {
        db.lock_schema()?;
        db.script("CREATE TABLE IF NOT EXISTS schema_versions (version BIGINT PRIMARY KEY)")?;
        let found: usize = db.scalar("SELECT coalesce(max(version), 0) FROM schema_versions", &[])?;
        let pending = MIGRATIONS.get(found..).ok_or(Error::NewerSchema { found, known: MIGRATIONS.len() })?;
        for (version, (sqlite, postgres)) in (found + 1..).zip(pending) {
            db.script(if matches!(db, Db::Sqlite(_)) { sqlite } else { postgres })?;
            db.execute("INSERT INTO schema_versions (version) VALUES ($1)", &args![version])?;
        }
        Ok(())
    })
}
