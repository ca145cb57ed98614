//! Apps that only capture, which an app can make for its tests.

use noroshi_core::credential::Scope;
use noroshi_core::id::AppId;

use crate::apps::insert_key;
use crate::sql::args;
use crate::{KeySettings, NewKey, Result, Store};

const MAX_SANDBOXES: usize = 16;
/// Each test run makes one, so the oldest are revoked.
const KEYS_KEPT: usize = 20;

impl Store {
    /// A new key for the app's sandbox of that label, which is made if need be and takes the app's
    /// rate limit. `None` if the app has as many as it may.
    pub async fn sandbox_key(&self, app: AppId, label: String) -> Result<Option<NewKey>> {
        self.write(move |tx| {
            let sql = "SELECT id, name FROM apps WHERE id = (SELECT coalesce(sandbox_of, id) FROM apps WHERE id = $1)";
            let Some((owner, name)) = tx.db.first(sql, &args![app], |row| Ok((row.take::<AppId>()?, format!("{}/sandbox/{label}", row.take::<String>()?))))? else { return Ok(None) };
            tx.db.execute(
                "INSERT INTO apps (name, created_at, sandbox_of) SELECT $1, $2, $3 WHERE (SELECT count(*) FROM apps WHERE sandbox_of = $3) < $4 ON CONFLICT DO NOTHING",
                &args![&name, tx.now, owner, MAX_SANDBOXES],
            )?;
            let Some(sandbox) = tx.db.first("SELECT id FROM apps WHERE name = $1 AND sandbox_of = $2", &args![&name, owner], |row| row.take::<AppId>())? else { return Ok(None) };
            tx.db.execute(
                "INSERT INTO rate_limits SELECT $1, '', calls, per, burst, 0 FROM rate_limits WHERE app_id = $2 AND app_key = '' ON CONFLICT DO NOTHING",
                &args![sandbox, owner],
            )?;
            let oldest = "DELETE FROM app_keys WHERE app_id = $1 AND name = 'sandbox' AND created_at < (
                              SELECT created_at FROM app_keys WHERE app_id = $1 AND name = 'sandbox' ORDER BY created_at DESC LIMIT 1 OFFSET $2)";
            tx.db.execute(oldest, &args![sandbox, KEYS_KEPT - 2])?;
            insert_key(tx, sandbox, Scope::Admin, KeySettings { name: Some("sandbox".into()), ..Default::default() }).map(Some)
        })
        .await
    }

    pub async fn is_sandbox(&self, app: AppId) -> Result<bool> {
        self.0
            .queries
            .run(move |db| {
                db.scalar(
                    "SELECT EXISTS (SELECT 1 FROM apps WHERE id = $1 AND sandbox_of IS NOT NULL)",
                    &args![app],
                )
            })
            .await
    }
}
