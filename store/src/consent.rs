//! Opt-outs. Each is its own row, so that changes made at the same time all hold.

use noroshi_core::consent::{Preferences, Switch};
use noroshi_core::id::AppId;

use crate::sql::{Db, args};
use crate::{Result, Store, users};

impl Store {
    /// `None` if there is no such user.
    pub async fn preferences(&self, app: AppId, user: String) -> Result<Option<Preferences>> {
        self.0
            .queries
            .run(move |db| users::key_of(db, app, &user)?.map(|_| read(db, app, &user)).transpose())
            .await
    }

    /// `None` if there is no such user.
    pub async fn set_preferences(
        &self,
        app: AppId,
        user: String,
        switches: Vec<Switch>,
    ) -> Result<Option<Preferences>> {
        self.write(move |tx| {
            if users::key_of(tx.db, app, &user)?.is_none() {
                return Ok(None);
            }
            let now = tx.now;
            tx.db.execute_each(
                "INSERT INTO opt_outs {VALUES app_id, user_id, channel, category, created_at} ON CONFLICT DO NOTHING",
                switches.iter().filter(|it| !it.on).map(|it| args![app, &user, it.channel, &it.category, now]),
            )?;
            tx.db.execute_each(
                "DELETE FROM opt_outs AS o {USING v(app, id, channel, category)}
                 WHERE o.app_id = v.app AND o.user_id = v.id AND o.channel = v.channel AND o.category = v.category",
                switches.iter().filter(|it| it.on).map(|it| args![app, &user, it.channel, &it.category]),
            )?;
            read(tx.db, app, &user).map(Some)
        })
        .await
    }
}

fn read(db: &mut Db, app: AppId, user: &str) -> Result<Preferences> {
    let sql = "SELECT category, channel FROM opt_outs WHERE app_id = $1 AND user_id = $2";
    db.query(sql, &args![app, user], |row| Ok((row.take()?, row.take()?))).map(Preferences::from_opt_outs)
}
