//! Erasing sensitive content once nothing is left to send. Looking for it from the sweep keeps the
//! cost off every transition that can end a delivery.

use noroshi_core::content::Content;
use noroshi_core::id::NotificationId;
use noroshi_core::progress::Inbox;
use noroshi_core::time::Moment;
use noroshi_core::{sensitive, to_json};

use crate::commit::Tx;
use crate::sql::{Json, args};
use crate::{Result, recipients};

/// Looks at up to `step` notifications, and says whether more are due.
pub(crate) fn what_is_final(tx: &mut Tx, step: usize) -> Result<bool> {
    let now = tx.now;
    // One statement, so that work which moves from a recipient to a delivery is seen in one of them.
    // `coalesce` keeps the planner off the index of everything that is due.
    let due: Vec<(NotificationId, Moment, bool)> = tx.db.query(
        "SELECT id, start_at,
             EXISTS (SELECT 1 FROM recipients r WHERE r.notification_id = n.id AND coalesce(r.due_at, 0) > 0)
             OR EXISTS (SELECT 1 FROM deliveries d WHERE d.notification_id = n.id AND d.status = 'queued')
         FROM notifications n WHERE erase_at <= $1 ORDER BY erase_at LIMIT $2 {FOR UPDATE OF n SKIP LOCKED}",
        &args![now, step],
        |row| Ok((row.take()?, row.take()?, row.take()?)),
    )?;
    let (unfinished, finished): (Vec<_>, Vec<_>) =
        due.iter().copied().partition(|&(.., unfinished)| unfinished);
    tx.db.execute_each(
        "UPDATE notifications SET erase_at = v.later {FROM v(notification, later)} WHERE id = v.notification",
        unfinished.into_iter().map(|(id, start, _)| args![id, sensitive::next_look(start, now)]),
    )?;
    let remains: Vec<(NotificationId, String)> = tx.db.query_each(
        "SELECT id, content FROM {v(wanted),} notifications WHERE id = v.wanted",
        finished.into_iter().map(|(id, ..)| args![id]),
        |row| Ok((row.take()?, to_json(&sensitive::redacted(row.take::<Json<Content>>()?.0)))),
    )?;
    tx.db.execute_each(
        "UPDATE notifications SET content = v.remains, extras = NULL, erase_at = NULL
         {FROM v(notification, remains)} WHERE id = v.notification",
        remains.iter().map(|(id, content)| args![*id, content]),
    )?;
    let keys = tx.db.query_each(
    "UPDATE recipients SET content = NULL {FROM v(erased)} WHERE notification_id = v.erased RETURNING notification_id, user_key",
    remains.iter().map(|&(id, _)| args![id]), recipients::read_key)?;
    // With nothing left to show, it leaves the inboxes.
    recipients::change(tx, keys, |_, _, standing| standing.progress.inbox = Inbox::Absent)?;
    Ok(due.len() == step)
}
