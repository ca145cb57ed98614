//! Removing what has had its time, in steps small enough that no other write waits long.

mod feed;
mod files;
mod log;

use noroshi_core::id::AppId;
use noroshi_core::input::{Checked, Invalid};
use noroshi_core::stats::{DAY, HOUR};
use noroshi_core::time::Span;
use serde::Deserialize;

use crate::commit::Tx;
use crate::sql::args;
use crate::{Result, Store};

const STEP: usize = 1000;

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Retention {
    /// From the start of sending.
    log: Span,
    feed: Span,
    /// From a job's end.
    jobs: Span,
    stats: Span,
    audit: Span,
}

impl Default for Retention {
    fn default() -> Self {
        Self {
            log: Span::days(30),
            feed: Span::days(7),
            jobs: Span::days(7),
            stats: Span::days(730),
            audit: Span::days(365),
        }
    }
}

impl Retention {
    pub fn check(&self) -> Checked {
        let all = [
            ("log", self.log),
            ("feed", self.feed),
            ("jobs", self.jobs),
            ("stats", self.stats),
            ("audit", self.audit),
        ];
        let too_short = all.into_iter().find(|&(_, span)| span < Span::seconds(1));
        too_short
            .map_or(Ok(()), |(name, _)| Err(Invalid::new(name, "must be at least 1s").within("retention")))
    }

    /// Between one pass and the next.
    pub fn rest(&self) -> Span {
        Span(self.log.min(self.feed).min(self.jobs).0 / 4).min(Span::seconds(30))
    }
}

/// How far one pass has got. It steps over unfinished work, which the next pass looks at again.
#[derive(Clone, Copy, Default)]
pub struct RetentionPass(log::Place);

impl Store {
    /// Takes a step of each kind. `None` once the pass is over.
    pub async fn retain(
        &self,
        kept: Retention,
        RetentionPass(place): RetentionPass,
    ) -> Result<Option<RetentionPass>> {
        let (place, more_log) = self.write(move |tx| log::step(tx, tx.now - kept.log, place)).await?;
        let more_feed = self.write(move |tx| feed::step(tx, tx.now - kept.feed)).await?;
        let more = self
            .write(move |tx| {
                let more_mails = crate::mails::drop_unneeded(tx)?;
                Ok(files::step(tx, tx.now - kept.jobs)?
                    || leftovers(tx)?
                    || stats(tx, kept.stats)?
                    || delete_some!(tx, "audit", "id", "at < $1", tx.now - kept.audit)?
                    || more_mails)
            })
            .await?;
        Ok((more_log || more_feed || more).then_some(RetentionPass(place)))
    }
}

/// Deletes a step's worth of a table's rows, and says whether there may be more.
macro_rules! delete_some {
    ($tx:expr, $table:literal, $key:literal, $filter:literal, $($argument:expr),+) => {
        $crate::retention::delete_some!(1000: $tx, $table, $key, $filter, $($argument),+)
    };
    ($most:literal: $tx:expr, $table:literal, $key:literal, $filter:literal, $($argument:expr),+) => {
        $tx.db.execute(
            concat!("DELETE FROM ", $table, " WHERE (", $key, ") IN (SELECT ", $key, " FROM ", $table, " WHERE ", $filter, " LIMIT ", $most, " {FOR UPDATE SKIP LOCKED})"),
            &$crate::sql::args![$($argument),+],
        ).map(|deleted| deleted == $most)
    };
}
use delete_some;

/// Runs a delete that returns an id, and leaves that id's rows to go later. False if it found nothing.
pub(crate) fn leave_over(tx: &mut Tx, delete: &'static str, app: AppId, name: &str) -> Result<bool> {
    let id = tx.db.first(delete, &args![app, name], |row| row.take::<i64>())?;
    tx.db.execute_each("INSERT INTO leftovers {VALUES id}", id.map(|id| args![id])).map(|()| id.is_some())
}

fn leftovers(tx: &mut Tx) -> Result<bool> {
    let Some(id) =
        tx.db.first("SELECT id FROM leftovers ORDER BY id LIMIT 1 {FOR UPDATE SKIP LOCKED}", &[], |row| {
            row.take::<i64>()
        })?
    else {
        return Ok(false);
    };
    if !delete_some!(tx, "webhook_messages", "webhook_id, position", "webhook_id = $1", id)?
        && !delete_some!(tx, "source_rows", "source_id, user_id", "source_id = $1", id)?
    {
        tx.db.execute("DELETE FROM leftovers WHERE id = $1", &args![id])?;
    }
    Ok(true)
}

fn stats(tx: &mut Tx, kept: Span) -> Result<bool> {
    let before = (tx.now - kept).floor(DAY);
    let sql = "SELECT id FROM apps a WHERE EXISTS (SELECT 1 FROM stats WHERE app_id = a.id AND period IN ($2, $3) AND start_at < $1) LIMIT 1";
    let Some(app) = tx.db.first(sql, &args![before, HOUR, DAY], |row| row.take::<AppId>())? else {
        return Ok(false);
    };
    let key = delete_some!(
        tx,
        "stats",
        "app_id, period, start_at, channel, category, template, shard",
        "app_id = $1 AND period IN ($3, $4) AND start_at < $2",
        app,
        before,
        HOUR,
        DAY
    );
    key.map(|_| true)
}
