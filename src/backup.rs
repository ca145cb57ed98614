//! `noroshi backup`, `restore`, `resume` and `migrate-to`.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use noroshi_store::{Store, transfer};
use tempfile::NamedTempFile;

use crate::config::Config;

/// A file gets its name only once it is whole, and only its owner can read it.
pub(crate) async fn back_up(config: &Config, file: &Path) -> Result<()> {
    let (database, file) = (existing_database(config)?, std::path::absolute(file)?);
    ensure!(!file.exists(), "{} exists; a backup replaces nothing", file.display());
    let partial = NamedTempFile::new_in(file.parent().unwrap_or(&file))
        .with_context(|| format!("cannot write {}", file.display()))?;
    transfer::back_up(database, partial.path()).await?;
    partial.as_file().sync_all()?;
    partial.persist_noclobber(&file)?;
    println!("Saved {} ({:.1} MB)", file.display(), file.metadata()?.len() as f64 / 1e6);
    Ok(())
}

pub(crate) async fn restore(config: &Config, file: &Path) -> Result<()> {
    ensure!(config.is_embedded(), "restore is for the embedded database; for PostgreSQL, use its own tools");
    let (mut backup, dir) =
        (File::open(file).with_context(|| format!("cannot read {}", file.display()))?, config.data_dir()?);
    let (_lock, database) = (dir.lock()?, dir.database()?);
    ensure!(
        database.metadata()?.len() == 0,
        "{} holds a database; restore into an empty --data-dir",
        dir.path().display()
    );
    let mut partial = NamedTempFile::new_in(dir.path())?;
    std::io::copy(&mut backup, &mut partial)?;
    transfer::prepare_restored(partial.path().into())
        .await
        .with_context(|| format!("cannot restore {}", file.display()))?;
    partial.as_file().sync_all()?;
    partial.persist(database)?;
    println!(
        "Restored into {}, with sending paused. Start the server, look it over, then run `noroshi resume`.",
        dir.path().display()
    );
    Ok(())
}

pub(crate) async fn resume(config: &Config, expire: bool) -> Result<()> {
    let (store, _) = Store::open(&config.location()?).await?;
    println!(
        "{}",
        if store.resume(expire).await? { "Sending has resumed" } else { "Sending was not paused" }
    );
    Ok(())
}

pub(crate) async fn migrate_to(config: &Config, url: String) -> Result<()> {
    let (database, dir) = (existing_database(config)?, config.data_dir()?);
    let _lock = dir.lock().context("stop the server first, so that nothing it accepts is left behind")?;
    let progress = |table: &str, rows| {
        if rows > 0 {
            println!("{rows:>12} {table}");
        }
    };
    transfer::copy_to_postgres(database, url.into(), progress).await.context("PostgreSQL is as it was")?;
    println!(
        "Copied. Start the server with --database and --redis, and not on {} again: it would send the same messages.",
        dir.path().display()
    );
    Ok(())
}

fn existing_database(config: &Config) -> Result<PathBuf> {
    ensure!(
        config.is_embedded(),
        "this command reads the embedded database; leave --database out, or use PostgreSQL's own tools"
    );
    let dir = config.data_dir()?;
    dir.existing_database().with_context(|| format!("there is no database in {}", dir.path().display()))
}
