//! Topics, which exist for as long as they have members.

use noroshi_core::id::{AppId, UserKey};

use crate::sql::args;
use crate::{Result, Store, users};

impl Store {
    /// False if there is no such user.
    pub async fn set_membership(
        &self,
        app: AppId,
        topic: String,
        user: String,
        member: bool,
    ) -> Result<bool> {
        self.write(move |tx| {
        let sql = match member {
            true => {
                "INSERT INTO topic_members (app_id, topic, user_key) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING"
            }
            false => "DELETE FROM topic_members WHERE app_id = $1 AND topic = $2 AND user_key = $3",
        };
            users::key_of(tx.db, app, &user)?
                .map_or(Ok(false), |user| tx.db.execute(sql, &args![app, &topic, user]).map(|_| true))
        })
        .await
    }

    /// Each user's id, with their place in the list.
    pub async fn members(
        &self,
        app: AppId,
        topic: String,
        after: i64,
        limit: usize,
    ) -> Result<Vec<(i64, String)>> {
        let sql = "SELECT m.user_key, u.id FROM topic_members m JOIN users u ON u.user_key = m.user_key
                   WHERE m.app_id = $1 AND m.topic = $2 AND m.user_key > $3 ORDER BY m.user_key LIMIT $4";
        self.0
            .queries
            .run(move |db| {
                db.query(sql, &args![app, &topic, UserKey(after), limit], |row| {
                    Ok((row.take()?, row.take()?))
                })
            })
            .await
    }

    /// Steps from topic to topic through the index, however many members each has.
    pub async fn topics(&self, app: AppId, after: String, limit: usize) -> Result<Vec<String>> {
        let sql = "WITH RECURSIVE names (topic) AS (
                       SELECT min(topic) FROM topic_members WHERE app_id = $1 AND topic > $2
                       UNION ALL
                       SELECT (SELECT min(topic) FROM topic_members WHERE app_id = $1 AND topic > names.topic) FROM names WHERE names.topic IS NOT NULL)
                   SELECT topic FROM names WHERE topic IS NOT NULL LIMIT $3";
        self.0.queries.run(move |db| db.query(sql, &args![app, &after, limit], |row| row.take())).await
    }

    /// `None` if there is no such user.
    pub async fn topics_of(
        &self,
        app: AppId,
        user: String,
        after: String,
        limit: usize,
    ) -> Result<Option<Vec<String>>> {
        let sql =
            "SELECT topic FROM topic_members WHERE user_key = $1 AND topic > $2 ORDER BY topic LIMIT $3";
        self.0
            .queries
            .run(move |db| {
                users::key_of(db, app, &user)?
                    .map(|user| db.query(sql, &args![user, &after, limit], |row| row.take()))
                    .transpose()
            })
            .await
    }
}
