//! Old notifications. A recipient goes once nothing is left to do for them, and a notification with
//! its last recipient.

use noroshi_core::id::{NotificationId, UserKey};
use noroshi_core::time::Moment;

use super::STEP;
use crate::Result;
use crate::commit::Tx;
use crate::recipients::{Key, read_key};
use crate::sql::args;

/// The first recipient that has not been looked at.
#[derive(Clone, Copy, Default)]
pub(super) struct Place(i64, i64);

/// Gives where to go on, and whether there is more.
pub(super) fn step(tx: &mut Tx, before: Moment, place @ Place(id, user): Place) -> Result<(Place, bool)> {
    let sql = "SELECT id, start_at < $3 AND NOT EXISTS (SELECT 1 FROM broadcasts b WHERE b.notification_id = n.id AND (b.ended_at IS NULL OR b.revisit_from IS NOT NULL))
               FROM notifications n WHERE id >= $1 AND id < $2 ORDER BY id LIMIT $4";
    let old: Vec<(NotificationId, bool)> =
        tx.db.query(sql, &args![id, NotificationId::first_at(before), before, STEP], |row| {
            Ok((row.take()?, row.take()?))
        })?;
    let Some(&(mut last, _)) = old.last() else { return Ok((place, false)) };

    let sql = "SELECT notification_id, user_key FROM recipients WHERE (notification_id, user_key) >= ($1, $2) AND notification_id <= $3
               ORDER BY notification_id, user_key LIMIT $4";
    let mut keys: Vec<Key> = tx.db.query(sql, &args![id, user, last, STEP + 1], read_key)?;
    let mut next = Place(last.0 + 1, 0);
    if let Some((id, UserKey(user))) = (keys.len() > STEP).then(|| keys.pop()).flatten() {
        (next, last) = (Place(id.0, user), NotificationId(id.0 - 1));
    }
    let is_ripe =
        |id: NotificationId| old.binary_search_by_key(&id, |&(id, _)| id).is_ok_and(|index| old[index].1);
    keys.retain(|&(id, _)| is_ripe(id));
    remove_recipients(tx, keys)?;

    let emptied: Vec<NotificationId> = tx.db.query_each(
        "DELETE FROM notifications AS n {USING v(old)} WHERE id = v.old AND NOT EXISTS (SELECT 1 FROM recipients WHERE notification_id = n.id) RETURNING id",
        old.iter().filter(|&&(id, ripe)| ripe && id <= last).map(|&(id, _)| args![id]),
        |row| row.take(),
    )?;
    tx.db.execute_each(
        "DELETE FROM broadcasts {USING v(gone)} WHERE notification_id = v.gone",
        emptied.iter().map(|&id| args![id]),
    )?;
    tx.db.execute_each(
        "DELETE FROM broadcast_counts {USING v(gone)} WHERE notification_id = v.gone",
        emptied.iter().map(|&id| args![id]),
    )?;
    Ok((next, true))
}

fn remove_recipients(tx: &mut Tx, keys: Vec<Key>) -> Result<()> {
    // An item is needed for as long as its digest may be written again.
    let finished = tx.db.query_each(
        "SELECT notification_id, user_key FROM {v(notification, who),} recipients r
         WHERE notification_id = v.notification AND user_key = v.who AND coalesce(due_at, 0) = 0
           AND NOT EXISTS (SELECT 1 FROM deliveries d WHERE d.notification_id = r.notification_id AND d.user_key = r.user_key AND d.status = 'queued')
           AND NOT EXISTS (SELECT 1 FROM digest_items i WHERE i.notification_id = r.notification_id AND i.user_key = r.user_key AND (coalesce(i.digest_id, 0) > 0
               OR EXISTS (SELECT 1 FROM deliveries d WHERE d.notification_id = i.sent_in AND d.user_key = i.user_key AND d.status = 'queued')))
         {FOR UPDATE OF r SKIP LOCKED}",
        keys.into_iter().map(|(id, user)| args![id, user]),
        read_key,
    )?;
    // A dead letter may be replayed at this very moment, and then keeps its recipient.
    for sql in [
        "DELETE FROM deliveries {USING v(notification, who)} WHERE notification_id = v.notification AND user_key = v.who AND status <> 'queued'",
        "DELETE FROM digest_items {USING v(notification, who)} WHERE notification_id = v.notification AND user_key = v.who",
        "DELETE FROM recipients AS r {USING v(notification, who)} WHERE notification_id = v.notification AND user_key = v.who
         AND NOT EXISTS (SELECT 1 FROM deliveries d WHERE d.notification_id = r.notification_id AND d.user_key = r.user_key)",
    ] {
        tx.db.execute_each(sql, finished.iter().map(|&(id, user)| args![id, user]))?;
    }
    Ok(())
}
