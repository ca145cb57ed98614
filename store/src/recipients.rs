//! Changing where recipients stand. Every such change comes through here, which keeps the stats true.

use std::collections::BTreeSet;

use noroshi_core::id::{NotificationId, UserKey};
use noroshi_core::progress::{Evidence, Plan, Progress};
use noroshi_core::standing::Standing;

use crate::Result;
use crate::commit::Tx;
use crate::log::{self, Series, plan_columns};
use crate::sql::{Db, Row, args};

pub(crate) type Key = (NotificationId, UserKey);

/// The columns of `recipients r` that [`read_progress`] reads.
macro_rules! progress_columns {
    () => {
        "r.turns, r.inbox, r.resends, r.start_at, r.sent_at, r.confirmed_at, r.read_at, r.ended, r.ended_at, r.due_at"
    };
}

/// And those for [`read_standing`].
macro_rules! standing_columns {
    () => {
        concat!(
            $crate::recipients::progress_columns!(),
            ", r.acked_at, r.opened_at, r.clicked_at, r.dismissed_at, r.action"
        )
    };
}
pub(crate) use {progress_columns, standing_columns};

pub(crate) fn read_progress(row: &mut Row) -> Result<Progress> {
    Ok(Progress {
        turns: row.take()?,
        inbox: row.take()?,
        resends: row.take()?,
        start: row.maybe()?,
        evidence: Evidence { sent_at: row.maybe()?, confirmed_at: row.maybe()?, read_at: row.maybe()? },
        ended: row.maybe()?.zip(row.maybe()?),
        due: row.maybe()?,
    })
}

pub(crate) fn read_standing(row: &mut Row) -> Result<Standing> {
    let progress = read_progress(row)?;
    Ok(Standing {
        progress,
        acked_at: row.maybe()?,
        opened_at: row.maybe()?,
        clicked_at: row.maybe()?,
        dismissed_at: row.maybe()?,
        action: row.maybe()?,
    })
}

pub(crate) fn read_key(row: &mut Row) -> Result<Key> {
    Ok((row.take()?, row.take()?))
}

/// A notification's recipients, in order.
pub(crate) fn keys_from(db: &mut Db, id: NotificationId, first: UserKey, limit: usize) -> Result<Vec<Key>> {
    let sql = "SELECT notification_id, user_key FROM recipients WHERE notification_id = $1 AND user_key >= $2 ORDER BY user_key LIMIT $3";
    db.query(sql, &args![id, first, limit], read_key)
}

pub(crate) fn turns_text(progress: &Progress) -> String {
    progress.turns.iter().map(|&turn| char::from(turn as u8)).collect()
}

/// Locks those that exist, and stores what `apply` makes of each.
pub(crate) fn change(
    tx: &mut Tx,
    keys: impl IntoIterator<Item = Key>,
    mut apply: impl FnMut(Key, &Plan, &mut Standing),
) -> Result<()> {
    let (mut changed, journal) = (Vec::new(), &mut tx.journal);
    // Without `+ 0`, PostgreSQL may go from the notification to all of its recipients, for each key.
    tx.db.query_each(
        concat!(
            "SELECT r.notification_id, r.user_key, n.app_id, n.category, n.template, ",
            plan_columns!(),
            ", ",
            standing_columns!(),
            "
         FROM {v(notification, who),} recipients r JOIN notifications n ON n.id = r.notification_id + 0
         WHERE r.notification_id = v.notification AND r.user_key = v.who {FOR UPDATE OF r}"
        ),
        BTreeSet::from_iter(keys).into_iter().map(|(id, user)| args![id, user]),
        |row| {
            let (key, app): (Key, _) = ((row.take()?, row.take()?), row.take()?);
            let (category, template): (Option<String>, Option<String>) = (row.maybe()?, row.maybe()?);
            let (plan, before) = (log::read_plan(row)?, read_standing(row)?);
            let mut after = before.clone();
            apply(key, &plan, &mut after);
            if after != before {
                let series =
                    Series { id: key.0, app, category: category.as_deref(), template: template.as_deref() };
                journal.recipient(series, key.1, &plan, Some(&before), &after);
                changed.push((key, after));
            }
            Ok(())
        },
    )?;
    save(tx, &changed)
}

/// The caller holds their locks, and has counted the changes.
pub(crate) fn save(tx: &mut Tx, changed: &[(Key, Standing)]) -> Result<()> {
    let turns: Vec<_> = changed.iter().map(|(_, it)| turns_text(&it.progress)).collect();
    tx.db.execute_each(
        "UPDATE recipients AS r SET turns = v.turns, inbox = v.inbox, resends = v.resends, start_at = v.begins, sent_at = v.sent,
             confirmed_at = v.confirmed, read_at = v.read, ended = v.reason, ended_at = v.stopped, due_at = v.due, acked_at = v.acked,
             opened_at = v.opened, clicked_at = v.clicked, dismissed_at = v.dismissed, action = v.action,
             collapse_key = CASE WHEN v.reason IS NULL OR v.inbox <> 0 THEN r.collapse_key END
         {FROM v(notification, who, turns, inbox, resends, begins, sent, confirmed, read, reason, stopped, due, acked, opened, clicked, dismissed, action)}
         WHERE r.notification_id = v.notification AND r.user_key = v.who",
        changed.iter().zip(&turns).map(|(&((id, user), ref it), turns)| {
            let Progress { inbox, resends, start, evidence: Evidence { sent_at, confirmed_at, read_at }, ended, due, .. } = it.progress;
            let (reason, ended_at) = ended.unzip();
            args![id, user, turns, inbox, resends, start, sent_at, confirmed_at, read_at, reason, ended_at, due, it.acked_at, it.opened_at, it.clicked_at, it.dismissed_at, it.action.as_ref()]
        }),
    )
}
