//! Ending a recipient's route early: by a cancel, by a later notification, or with the user.
//!
//! The mark on the recipient is what counts, since every claim reads it. Deliveries that are not
//! in a call are closed here too, so that the status is right at once.

use noroshi_core::content::recall_frame;
use noroshi_core::delivery::Reason;
use noroshi_core::id::{AppId, NotificationId, UserKey};
use noroshi_core::parcel::{Among, Parcel};

use crate::commit::Tx;
use crate::sql::{Row, args};
use crate::{Result, Store, log};

macro_rules! end_recipients {
    ($rows:literal, $condition:literal) => {
        concat!(
            "UPDATE recipients AS r SET ended = coalesce(r.ended, v.reason), ended_at = coalesce(r.ended_at, v.now),
                 inbox = 0, due_at = NULL, collapse_key = NULL {FROM v(reason, now, ",
            $rows,
            ")} WHERE ",
            $condition,
            " RETURNING notification_id, user_key"
        )
    };
}

impl Store {
    /// Stops what is unsent and recalls the rest from desktops. False if the app has no such
    /// notification.
    pub async fn cancel(&self, app: AppId, id: NotificationId) -> Result<bool> {
        self.write(move |tx| {
            let Some(notification) = log::notification(tx.db, app, id)? else { return Ok(false) };
            tx.db.execute(
                "UPDATE notifications SET canceled_at = $2 WHERE id = $1 AND canceled_at IS NULL",
                &args![id, tx.now],
            )?;
            let sql = end_recipients!(
                "target",
                "r.notification_id = v.target AND (r.ended IS NULL OR r.inbox <> 0)"
            );
            let ended = tx.db.query_each(sql, [args![Reason::Canceled, tx.now, id]], read_recipient)?;
            close_deliveries(tx, Reason::Canceled, &ended)?;
            if !ended.is_empty() && tx.now >= notification.plan.start {
                let recall = Parcel::frame(
                    ended.into_iter().map(|(_, user)| user).collect(),
                    recall_frame(id),
                    Among::All,
                );
                // Its own lane, so that the recall follows the notification.
                tx.outbox.parcels.push((notification.plan.priority.lane(), recall));
            }
            Ok(true)
        })
        .await
    }
}

pub(crate) struct Replacement<'a> {
    pub(crate) user: UserKey,
    pub(crate) key: &'a str,
    pub(crate) by: NotificationId,
    /// One that is still scheduled replaces only others that are.
    pub(crate) started: bool,
}

pub(crate) fn replace(tx: &mut Tx, mut replacements: Vec<Replacement>) -> Result<()> {
    replacements.sort_by_key(|it| (it.user, it.key, it.started, std::cmp::Reverse(it.by)));
    replacements.dedup_by_key(|it| (it.user, it.key, it.started));
    let now = tx.now;
    let ended = tx.db.query_each(
        end_recipients!(
            "who, name, later, started",
            "r.user_key = v.who AND r.collapse_key = v.name AND r.notification_id + 0 < v.later AND (v.started = 1 OR r.turns = '')"
        ),
        replacements.iter().map(|it| args![Reason::Replaced, now, it.user, it.key, it.by, it.started]),
        read_recipient,
    )?;
    close_deliveries(tx, Reason::Replaced, &ended)
}

/// Ends what waits in the inbox. The timer and the claim find the user gone for the rest.
pub(crate) fn end_for_deleted_user(tx: &mut Tx, user: UserKey) -> Result<()> {
    let sql = end_recipients!("who", "r.user_key = v.who AND r.inbox = 1");
    let ended = tx.db.query_each(sql, [args![Reason::UserDeleted, tx.now, user]], read_recipient)?;
    close_deliveries(tx, Reason::UserDeleted, &ended)
}

fn read_recipient(row: &mut Row) -> Result<(NotificationId, UserKey)> {
    Ok((row.take()?, row.take()?))
}

fn close_deliveries(tx: &mut Tx, reason: Reason, recipients: &[(NotificationId, UserKey)]) -> Result<()> {
    let now = tx.now;
    tx.db.execute_each(
        "UPDATE deliveries AS d SET status = v.status, reason = v.reason, due_at = NULL, updated_at = v.now
         {FROM v(notification, who, status, reason, now)}
         WHERE d.notification_id = v.notification AND d.user_key = v.who AND d.status = 'queued' AND d.caller IS NULL",
        recipients.iter().map(|&(id, user)| args![id, user, reason.status(), reason, now]),
    )
}
