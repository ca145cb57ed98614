//! Erasing a deleted user's part of the log, in steps. What happened stays, so that counts hold;
//! what was said to them, and any provider's words about their address, go.

use noroshi_core::content::Content;
use noroshi_core::delivery::Entry;
use noroshi_core::id::{DeliveryId, NotificationId, UserKey};
use noroshi_core::progress::Inbox;
use noroshi_core::to_json;

use crate::Result;
use crate::commit::Tx;
use crate::sql::{Json, args};

const USERS_PER_STEP: usize = 100;

pub(crate) fn begin(tx: &mut Tx, user: UserKey) -> Result<()> {
    tx.db.execute("DELETE FROM topic_members WHERE user_key = $1", &args![user])?;
    tx.db.execute("DELETE FROM list_rows WHERE user_key = $1", &args![user])?;
    tx.db.execute("DELETE FROM schedules WHERE user_key = $1", &args![user])?;
    tx.db.execute("DELETE FROM cap_usage WHERE user_key = $1", &args![user])?;
    tx.db.execute("UPDATE digests SET due_at = $2 WHERE user_key = $1", &args![user, tx.now])?;
    tx.db
        .execute(
            "INSERT INTO erasures (user_key, inbox, after_id) VALUES ($1, $2, 0)",
            &args![user, Inbox::Listed],
        )
        .map(drop)
}

/// Erases about `step` notifications, and says whether there may be more.
pub(crate) fn step(tx: &mut Tx, step: usize) -> Result<bool> {
    let sql =
        "SELECT user_key, inbox, after_id FROM erasures ORDER BY user_key LIMIT $1 {FOR UPDATE SKIP LOCKED}";
    let users: Vec<(UserKey, i64, NotificationId)> =
        tx.db.query(sql, &args![USERS_PER_STEP], |row| Ok((row.take()?, row.take()?, row.take()?)))?;
    let (mut keys, any) = (Vec::new(), !users.is_empty());
    for (user, mut inbox, mut after) in users {
        // Downwards, since the only move left to such a row is out of the inbox, to 0.
        while inbox >= 0 && keys.len() < step {
            let sql = "SELECT notification_id FROM recipients WHERE user_key = $1 AND inbox <> 1 AND inbox = $2 AND notification_id > $3 ORDER BY notification_id LIMIT $4";
            let ids: Vec<NotificationId> =
                tx.db.query(sql, &args![user, inbox, after, step], |row| row.take())?;
            (inbox, after) = ids.get(step - 1).map_or((inbox - 1, NotificationId(0)), |&last| (inbox, last));
            keys.extend(ids.into_iter().map(|id| args![id, user]));
        }
        match inbox {
            0.. => tx.db.execute(
                "UPDATE erasures SET inbox = $2, after_id = $3 WHERE user_key = $1",
                &args![user, inbox, after],
            )?,
            _ => tx.db.execute("DELETE FROM erasures WHERE user_key = $1", &args![user])?,
        };
    }
    let own = "UPDATE recipients SET content = NULL {FROM v(notification, who)} WHERE notification_id = v.notification AND user_key = v.who AND content IS NOT NULL";
    tx.db.execute_each(own, keys.clone())?;
    let theirs_alone: Vec<(NotificationId, String)> = tx.db.query_each(
        "SELECT id, content FROM {v(notification, who),} notifications n WHERE id = v.notification AND NOT EXISTS (SELECT 1 FROM broadcasts WHERE notification_id = n.id) AND NOT EXISTS (SELECT 1 FROM recipients r WHERE r.notification_id = n.id AND r.user_key <> v.who
                 AND EXISTS (SELECT 1 FROM users u WHERE u.user_key = r.user_key))",
        keys.clone(),
        |row| {
            let (id, Json(Content { category, priority, .. })) = (row.take()?, row.take()?);
            Ok((id, to_json(&Content { category, priority, ..Content::default() })))
        },
    )?;
    let sql = "UPDATE notifications SET content = v.remains, extras = NULL {FROM v(notification, remains)} WHERE id = v.notification";
    tx.db.execute_each(sql, theirs_alone.iter().map(|(id, remains)| args![*id, remains]))?;
    let wordless = |Json::<Vec<Entry>>(entries)| {
        to_json(&Vec::from_iter(entries.into_iter().map(|entry| Entry { detail: None, ..entry })))
    };
    let deliveries: Vec<(DeliveryId, String, Option<String>)> = tx.db.query_each(
        "SELECT id, calls, receipts FROM {v(notification, who),} deliveries WHERE notification_id = v.notification AND user_key = v.who",
        keys,
        |row| Ok((row.take()?, wordless(row.take()?), row.maybe()?.map(wordless))),
    )?;
    let sql = "UPDATE deliveries SET calls = v.calls, receipts = v.receipts {FROM v(delivery, calls, receipts)} WHERE id = v.delivery";
    tx.db.execute_each(
        sql,
        deliveries.iter().map(|(id, calls, receipts)| args![*id, calls, receipts.as_ref()]),
    )?;
    tx.db.execute_each(
        "DELETE FROM captures {USING v(delivery)} WHERE delivery_id = v.delivery",
        deliveries.iter().map(|(id, ..)| args![*id]),
    )?;
    Ok(any)
}
