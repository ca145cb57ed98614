//! Limits on API calls, and the buckets that all nodes draw their tokens from.

use noroshi_core::id::AppId;
use noroshi_core::rate_limit::{FullAt, RateLimit};

use crate::sql::{Db, Row, args};
use crate::{Result, Store};

/// A limit's key is empty if it is for all of the app's keys together.
impl Store {
    /// False if the app has no such key.
    pub async fn set_rate_limit(&self, app: AppId, key: String, limit: Option<RateLimit>) -> Result<bool> {
        self.write(move |tx| {
            tx.db.execute("DELETE FROM rate_limits WHERE app_id = $1 AND app_key = $2", &args![app, &key])?;
            let known = key.is_empty() || tx.db.scalar("SELECT EXISTS (SELECT 1 FROM app_keys WHERE app_id = $1 AND id = $2)", &args![app, &key])?;
            if let Some(RateLimit { count, per, burst }) = limit.filter(|_| known) {
                let sql = "INSERT INTO rate_limits (app_id, app_key, calls, per, burst, full_at) VALUES ($1, $2, $3, $4, $5, 0)";
                tx.db.execute(sql, &args![app, &key, count, per, burst])?;
            }
            Ok(known)
        })
        .await
    }

    pub async fn rate_limits(&self, app: AppId) -> Result<Vec<(String, RateLimit)>> {
        self.0
            .queries
            .run(move |db| {
                db.query(
                    "SELECT app_key, calls, per, burst FROM rate_limits WHERE app_id = $1 ORDER BY app_key",
                    &args![app],
                    read,
                )
            })
            .await
    }

    /// Takes from `least` to `most` tokens, or none. Gives how many, and the bucket as it then is.
    pub async fn draw_tokens(
        &self,
        app: AppId,
        key: String,
        limit: RateLimit,
        least: u32,
        most: u32,
    ) -> Result<(u32, FullAt)> {
        self.write(move |tx| {
            let sql = "SELECT full_at FROM rate_limits WHERE app_id = $1 AND app_key = $2 {FOR UPDATE}";
            let mut bucket = FullAt(tx.db.first(sql, &args![app, &key], |row| row.take())?.unwrap_or(0));
            let taken = limit.take(&mut bucket, least, most, tx.now);
            tx.db.execute(
                "UPDATE rate_limits SET full_at = $3 WHERE app_id = $1 AND app_key = $2 AND full_at <> $3",
                &args![app, &key, bucket.0],
            )?;
            Ok((taken, bucket))
        })
        .await
    }
}

/// The key's own comes first.
pub(crate) fn on_key(db: &mut Db, app: AppId, key: &str) -> Result<Vec<(String, RateLimit)>> {
    db.query("SELECT app_key, calls, per, burst FROM rate_limits WHERE app_id = $1 AND app_key IN ('', $2) ORDER BY app_key DESC", &args![app, key], read)
}

fn read(row: &mut Row) -> Result<(String, RateLimit)> {
    Ok((row.take()?, RateLimit { count: row.take()?, per: row.take()?, burst: row.take()? }))
}
