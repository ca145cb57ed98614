//! Old entries of the feeds, and the record of sending them to webhooks.

use noroshi_core::feed::{Entity, Verb};
use noroshi_core::id::{AppId, UserKey};
use noroshi_core::time::Moment;

use super::{STEP, delete_some};
use crate::commit::Tx;
use crate::sql::args;
use crate::{Result, webhooks};

/// Says whether there may be more.
pub(super) fn step(tx: &mut Tx, before: Moment) -> Result<bool> {
    let sql = "SELECT app_id FROM feeds f WHERE (SELECT created_at FROM feed_runs WHERE app_id = f.app_id ORDER BY position LIMIT 1) < $1
               LIMIT 1 {FOR UPDATE SKIP LOCKED}";
    let Some(app) = tx.db.first(sql, &args![before], |row| row.take::<AppId>())? else { return messages(tx) };
    let sql = "SELECT position, first_id, last_id, created_at FROM feed_runs WHERE app_id = $1 ORDER BY position LIMIT $2";
    let oldest: Vec<(i64, i64, i64, Moment)> = tx
        .db
        .query(sql, &args![app, STEP], |row| Ok((row.take()?, row.take()?, row.take()?, row.take()?)))?;
    let mut rows = 0;
    let runs = Vec::from_iter(oldest.into_iter().take_while(|&(_, first, last, created_at)| {
        rows += last + 1 - first;
        created_at < before && rows - (last + 1 - first) < STEP as i64
    }));
    let Some(&(floor, ..)) = runs.last() else { return Ok(true) };
    tx.db.execute("UPDATE feeds SET floor = $2 WHERE app_id = $1 AND floor < $2", &args![app, floor])?;
    tx.db.execute("DELETE FROM feed_runs WHERE app_id = $1 AND position <= $2", &args![app, floor])?;

    let ids = || runs.iter().map(|&(_, first, last, _)| args![first, last]);
    tx.db.execute_each("DELETE FROM changes {USING v(first, last)} WHERE id BETWEEN v.first AND v.last AND (user_key IS NULL OR entity = 'member')", ids())?;
    let emptied: Vec<(i64, UserKey, Entity, Verb, String)> = tx.db.query_each(
        "UPDATE changes SET entries = 0, user_id = NULL, state = NULL {FROM v(first, last)} WHERE id BETWEEN v.first AND v.last
         RETURNING id, user_key, entity, verb, subject",
        ids(),
        |row| Ok((row.take()?, row.take()?, row.take()?, row.take()?, row.take()?)),
    )?;
    // Only the latest about each thing that still exists is needed, as its version.
    tx.db.execute_each(
        "DELETE FROM changes AS c {USING v(who, entity, subject, below, whole)} WHERE c.user_key = v.who AND c.entries = 0 AND c.id + 0 < v.below
         AND (v.whole = 1 OR c.entity || ' ' || c.subject = v.entity || ' ' || v.subject)",
        emptied.iter().map(|&(id, user, entity, verb, ref subject)| {
            let is_gone = verb == Verb::Deleted && entity != Entity::Preferences;
            args![user, entity, subject, id + i64::from(is_gone), is_gone && entity == Entity::User]
        }),
    )?;
    Ok(true)
}

fn messages(tx: &mut Tx) -> Result<bool> {
    let sql = "SELECT w.id, f.floor FROM webhooks w JOIN feeds f ON f.app_id = w.app_id
               WHERE (SELECT min(position) FROM webhook_messages WHERE webhook_id = w.id) <= f.floor LIMIT 1";
    let Some((webhook, floor)) = tx.db.first(sql, &[], |row| Ok((row.take::<i64>()?, row.take::<i64>()?)))?
    else {
        return Ok(false);
    };
    let unsent = "SELECT 1 FROM webhook_messages WHERE webhook_id = $1 AND status <> 'delivered' AND status = 'pending' AND position <= $2 LIMIT 1";
    if tx.db.first(unsent, &args![webhook, floor], |_| Ok(()))?.is_some() {
        webhooks::turn_off(tx, webhook, webhooks::FELL_BEHIND)?;
    }
    delete_some!(
        tx,
        "webhook_messages",
        "webhook_id, position",
        "webhook_id = $1 AND position <= $2",
        webhook,
        floor
    )
    .map(|_| true)
}
