//! Giving positions to changes that have committed. It is done under a lock on the app's feed, so
//! positions appear in order, and a change that commits late is simply numbered late.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use noroshi_core::id::AppId;
use parking_lot::Mutex;

use crate::commit::Tx;
use crate::sql::{Db, args};
use crate::{Result, Store};

const PER_STEP: usize = 5000;
/// Neighbours are joined up to this many entries. A reader of one loads them all.
const RUN: i64 = 256;

/// By app, its last position and when that was asked for. Readers that wait share one look.
#[derive(Default)]
pub(crate) struct Heads(Mutex<HashMap<AppId, Arc<Look>>>);

type Look = tokio::sync::Mutex<Option<(Instant, Head)>>;

/// With whether changes still wait for positions.
type Head = (i64, bool);

impl Store {
    /// The feed's last position, after numbering what had committed at most `age` ago.
    pub async fn head(&self, app: AppId, age: Duration) -> Result<i64> {
        Ok(self.look_at_head(app, age).await?.0)
    }

    /// Past all that had committed, however much that is.
    pub(crate) async fn whole_head(&self, app: AppId) -> Result<i64> {
        loop {
            if let (head, false) = self.look_at_head(app, Duration::ZERO).await? {
                return Ok(head);
            }
        }
    }

    async fn look_at_head(&self, app: AppId, age: Duration) -> Result<Head> {
        let (asked_at, known) = (Instant::now(), self.0.heads.0.lock().entry(app).or_default().clone());
        let mut known = known.lock().await;
        if let Some((_, head)) = known.filter(|&(at, _)| at + age >= asked_at) {
            return Ok(head);
        }
        let look = move |db: &mut Db| {
            let sql = "SELECT coalesce((SELECT head FROM feeds WHERE app_id = $1), 0), EXISTS (SELECT 1 FROM feed_arrivals WHERE app_id = $1)";
            db.first(sql, &args![app], |row| Ok((row.take()?, row.take()?)))
        };
        let (at, mut head) = (Instant::now(), self.0.queries.run(look).await?.unwrap_or_default());
        if head.1 {
            head = self
                .write(move |tx| one(tx, app).and_then(|more| Ok((super::bounds(tx.db, app)?.1, more))))
                .await?;
        }
        *known = Some((at, head));
        Ok(head)
    }
}

/// For feeds that nobody reads. Says whether there is more.
pub(crate) fn all(tx: &mut Tx) -> Result<bool> {
    let sql =
        "SELECT id FROM apps a WHERE EXISTS (SELECT 1 FROM feed_arrivals WHERE app_id = a.id) ORDER BY id";
    tx.db.query(sql, &[], |row| row.take())?.into_iter().try_fold(false, |more, app| Ok(one(tx, app)? | more))
}

/// Says whether there is more.
pub(crate) fn one(tx: &mut Tx, app: AppId) -> Result<bool> {
    let lock = "INSERT INTO feeds (app_id, head, floor) VALUES ($1, 0, 0) ON CONFLICT (app_id) DO UPDATE SET head = feeds.head RETURNING head";
    let mut head: i64 = tx.db.scalar(lock, &args![app])?;
    let mut arrivals: Vec<[i64; 3]> = tx.db.query(
        "DELETE FROM feed_arrivals WHERE app_id = $1
           AND first_id <= (SELECT max(first_id) FROM (SELECT first_id FROM feed_arrivals WHERE app_id = $1 ORDER BY first_id LIMIT $2) AS oldest)
         RETURNING first_id, last_id, entries",
        &args![app, PER_STEP],
        |row| Ok([row.take()?, row.take()?, row.take()?]),
    )?;
    let (more, now) = (arrivals.len() == PER_STEP, tx.now);
    arrivals.sort_unstable();
    arrivals.dedup_by(|[first, last, entries], [_, end, size]| {
        let joins = *first == *end + 1 && *size + *entries <= RUN;
        if joins {
            (*end, *size) = (*last, *size + *entries);
        }
        joins
    });
    let runs = arrivals.into_iter().map(|[first, last, entries]| {
        head += entries;
        args![app, head, first, last, entries, now]
    });
    tx.db.execute_each(
        "INSERT INTO feed_runs {VALUES app_id, position, first_id, last_id, entries, created_at}",
        runs,
    )?;
    tx.db.execute("UPDATE feeds SET head = $2 WHERE app_id = $1", &args![app, head]).map(|_| more)
}
