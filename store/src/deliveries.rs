//! Changing deliveries after their call: by a receipt, a phone's word or a fetch of a mail's link.

use std::collections::BTreeSet;

use noroshi_core::channel::Queue;
use noroshi_core::delivery::{Entry, Reason, Status};
use noroshi_core::engagement::Engagement;
use noroshi_core::id::DeliveryId;

use noroshi_core::time::Moment;
use noroshi_core::to_json;

use crate::Result;
use crate::commit::Tx;
use crate::journal::Move;
use crate::recipients::Key;
use crate::sql::{Json, args};

#[derive(Clone, PartialEq)]
pub(crate) struct Called {
    pub(crate) id: DeliveryId,
    pub(crate) recipient: Key,
    pub(crate) queue: Queue,
    pub(crate) app_name: String,
    /// When the last call was made.
    pub(crate) called_at: Option<Moment>,
    pub(crate) status: Status,
    pub(crate) reason: Option<Reason>,
    pub(crate) receipts: Vec<Entry>,
    pub(crate) engagement: Engagement,
}

/// Locks those that have been claimed, with their recipients, and stores what `apply` makes of each.
pub(crate) fn change(
    tx: &mut Tx,
    ids: impl IntoIterator<Item = DeliveryId>,
    mut apply: impl FnMut(&mut Called),
) -> Result<()> {
    let found = tx.db.query_each(
        "SELECT d.id, d.notification_id, d.user_key, d.queue, (SELECT name FROM apps WHERE id = d.queue / 1000), d.calls, d.status, d.reason,
             coalesce(d.receipts, '[]'), d.engagement
         FROM {v(delivery),} deliveries d JOIN recipients r ON r.notification_id = d.notification_id AND r.user_key = d.user_key
         WHERE d.id = v.delivery AND d.attempt > 0 {FOR UPDATE OF r, d}",
        BTreeSet::from_iter(ids).into_iter().map(|id| args![id]),
        |row| {
            Ok(Called {
                id: row.take()?,
                recipient: (row.take()?, row.take()?),
                queue: row.take()?,
                app_name: row.take()?,
                called_at: row.take::<Json<Vec<Entry>>>()?.0.last().map(|call| call.at),
                status: row.take()?,
                reason: row.maybe()?,
                receipts: row.take::<Json<_>>()?.0,
                engagement: row.maybe()?.map(|Json(it)| it).unwrap_or_default(),
            })
        },
    )?;
    let (mut changed, now) = (Vec::new(), tx.now);
    for before in found {
        let mut after = before.clone();
        apply(&mut after);
        if after != before {
            let Called { recipient, id, queue, reason, .. } = after;
            let (from, to) = ((before.status, before.engagement), (after.status, after.engagement));
            tx.journal.delivery(Move { recipient, id, queue, from, to, reason });
            changed.push((to_json(&after.receipts), to_json(&after.engagement), after));
        }
    }
    tx.db.execute_each(
        "UPDATE deliveries AS d SET receipts = v.receipts, engagement = v.engagement, status = v.status, reason = v.reason,
             due_at = CASE WHEN v.status = 'queued' THEN d.due_at END, caller = CASE WHEN v.status = 'queued' THEN d.caller END,
             updated_at = CASE WHEN v.status = d.status THEN d.updated_at ELSE v.now END
         {FROM v(delivery, receipts, engagement, status, reason, now)} WHERE d.id = v.delivery",
        changed.iter().map(|(receipts, engagement, it)| args![it.id, receipts, engagement, it.status, it.reason, now]),
    )
}
