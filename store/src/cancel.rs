//! Ending a recipient's route early: by a cancel, by a later notification, or with the user.
//!
//! The marks on the notification and the recipient are what count, since every claim reads them.
//! Deliveries that are not in a call are closed here too, so that the status is right at once.

use noroshi_core::content::recall_frame;
use noroshi_core::delivery::{Reason, Status};
use noroshi_core::id::{AppId, NotificationId, UserKey};
use noroshi_core::parcel::{Among, Parcel};

use crate::commit::Tx;
use crate::journal::Move;
use crate::log::{self, Notification};
use crate::recipients::{self, Key, read_key};
use crate::sql::args;
use crate::{Result, Store, broadcasts};

/// Recipients per transaction, so that no other write waits long.
pub(crate) const STEP: usize = 1000;

impl Store {
    /// Stops what is unsent and recalls the rest from desktops. False if the app has no such
    /// notification. The rest of a broadcast's recipients are marked in the background.
    pub async fn cancel(&self, app: AppId, id: NotificationId) -> Result<bool> {
        let mut from = Some(UserKey::NOBODY);
        while let Some(first) = from {
            let Some(rest) = self.write(move |tx| step(tx, app, id, first)).await? else { return Ok(false) };
            from = rest;
        }
        Ok(true)
    }
}

/// `None` if there is no such notification, and else where to go on.
pub(crate) fn step(
    tx: &mut Tx,
    app: AppId,
    id: NotificationId,
    first: UserKey,
) -> Result<Option<Option<UserKey>>> {
    let Some(notification) = log::notification(tx.db, app, id)? else { return Ok(None) };
    let is_broadcast = notification.plan.marks.fans_out && broadcasts::stop(tx, id)?;
    let sql = "UPDATE notifications SET canceled_at = $2 WHERE id = $1 AND canceled_at IS NULL";
    tx.db.execute(sql, &args![id, tx.now])?;
    let rest = cancel_from(tx, &notification, first)?;
    if is_broadcast {
        broadcasts::revisit(tx, id, rest)?;
    }
    Ok(Some(rest.filter(|_| !is_broadcast)))
}

/// Gives where to go on, if there is more.
pub(crate) fn cancel_from(
    tx: &mut Tx,
    Notification { id, plan, .. }: &Notification,
    first: UserKey,
) -> Result<Option<UserKey>> {
    let keys = recipients::keys_from(tx.db, *id, first, STEP)?;
    withdraw(tx, Reason::Canceled, &keys)?;
    let emptied = crate::digests::retract::retract(tx, &keys)?;
    withdraw(tx, Reason::Canceled, &emptied)?;
    let users: Vec<_> = keys.iter().map(|&(_, user)| user).filter(|user| user.is_user()).collect();
    if !users.is_empty() && tx.now >= plan.start {
        // Its own lane, so that the recall follows the notification.
        tx.outbox.parcels.push((plan.lane(), Parcel::frame(users, recall_frame(*id), Among::All)));
    }
    Ok(keys.get(STEP - 1).map(|(_, last)| UserKey(last.0 + 1)))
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
    let earlier = tx.db.query_each(
        "SELECT notification_id, user_key FROM {v(who, name, later, started),} recipients r
         WHERE r.user_key = v.who AND r.collapse_key = v.name AND r.notification_id + 0 < v.later AND (v.started = 1 OR r.turns = '')",
        replacements.iter().map(|it| args![it.user, it.key, it.by, it.started]),
        read_key,
    )?;
    withdraw(tx, Reason::Replaced, &earlier)
}

/// Ends what waits in the inbox. The timer and the claim find the user gone for the rest.
pub(crate) fn end_for_deleted_user(tx: &mut Tx, user: UserKey) -> Result<()> {
    let waiting = tx.db.query(
        "SELECT notification_id, user_key FROM recipients WHERE user_key = $1 AND inbox = 1",
        &args![user],
        read_key,
    )?;
    withdraw(tx, Reason::UserDeleted, &waiting)
}

fn withdraw(tx: &mut Tx, reason: Reason, keys: &[Key]) -> Result<()> {
    let (now, mut found) = (tx.now, Vec::new());
    recipients::change(tx, keys.iter().copied(), |(id, user), _, standing| {
        standing.progress.withdraw(reason, now);
        found.push(args![id, user, reason.status(), reason, now]);
    })?;
    let closed = tx.db.query_each(
        "UPDATE deliveries AS d SET status = v.status, reason = v.reason, due_at = NULL, updated_at = v.now
         {FROM v(notification, who, status, reason, now)}
         WHERE d.notification_id = v.notification AND d.user_key = v.who AND d.status = 'queued' AND d.caller IS NULL
         RETURNING notification_id, user_key, id, queue",
        found,
        |row| Ok(Move::of_status(read_key(row)?, row.take()?, row.take()?, [Status::Queued, reason.status()], Some(reason))),
    )?;
    closed.into_iter().for_each(|it| tx.journal.delivery(it));
    Ok(())
}
