//! Notifications to a topic, a list or everyone: beginning them, and steering them on their way.

pub(crate) mod counts;
pub(crate) mod expand;
mod piece;

use noroshi_core::broadcast::{Broadcast, BroadcastStatus, Group};
use noroshi_core::id::{AppId, JobId, NotificationId, UserKey};
use noroshi_core::progress::Marks;
use noroshi_core::publish::{Audience, Zones};
use noroshi_core::rate_limit::RateLimit;
use noroshi_core::to_json;
use noroshi_core::user::Change;

use crate::accept::Admitted;
use crate::commit::Tx;
use crate::log::{self, Notification};
use crate::sql::{Db, args};
use crate::{NotificationStatus, Result, Store, status};

#[derive(Clone, Copy)]
pub struct Control {
    pub paused: Option<bool>,
    pub rate: Change<RateLimit>,
}

impl Store {
    /// False if the app has no such broadcast.
    pub async fn steer(
        &self,
        app: AppId,
        id: NotificationId,
        Control { paused, rate }: Control,
    ) -> Result<bool> {
        self.write(move |tx| {
            let wake = "UPDATE broadcasts SET due_at = $3 WHERE notification_id = $1 AND app_id = $2";
            let found = tx.db.execute(wake, &args![id, app, tx.now])? > 0;
            let Some(Notification { plan, canceled_at, .. }) =
                log::notification(tx.db, app, id)?.filter(|_| found)
            else {
                return Ok(false);
            };
            if let Some(rate) = rate {
                let sql = "UPDATE broadcasts SET rate = $2, next_piece_at = $3 WHERE notification_id = $1";
                tx.db.execute(
                    sql,
                    &args![id, rate.map(|rate| rate.to_string()).as_ref(), plan.start.max(tx.now)],
                )?;
            }
            if let Some(paused) =
                paused.filter(|&paused| paused != plan.marks.paused && canceled_at.is_none())
            {
                tx.db.execute(
                    "UPDATE notifications SET marks = $2 WHERE id = $1",
                    &args![id, Marks { paused, ..plan.marks }.bits()],
                )?;
                revisit(tx, id, (!paused).then_some(UserKey::NOBODY))?;
            }
            Ok(true)
        })
        .await
    }

    /// Newest first, without their deliveries.
    pub async fn broadcasts(
        &self,
        app: AppId,
        before: NotificationId,
        limit: usize,
    ) -> Result<Vec<(NotificationId, NotificationStatus)>> {
        let sql = "SELECT notification_id FROM broadcasts WHERE app_id = $1 AND notification_id > 0 AND notification_id < $2
                   ORDER BY notification_id DESC LIMIT $3";
        let list = move |db: &mut Db| {
            let mut all = Vec::new();
            for id in db.query(sql, &args![app, before, limit], |row| row.take())? {
                all.extend(log::notification(db, app, id)?.map(|it| Ok((id, status::status(db, it, 0)?))));
            }
            all.into_iter().collect()
        };
        self.0.queries.run(list).await
    }
}

pub(crate) fn begin<'a>(tx: &mut Tx, admitted: impl Iterator<Item = &'a Admitted<'a>>) -> Result<()> {
    let (now, mut rows) = (tx.now, Vec::new());
    for it in admitted {
        let texts = (
            to_json(it.draft.scheduled.as_ref().unwrap_or(&Zones::All)),
            it.draft.rate.map(|rate| rate.to_string()),
        );
        rows.push((it, import_to_wait_for(tx.db, it)?, texts));
    }
    tx.db.execute_each(
        "INSERT INTO broadcasts {VALUES notification_id, app_id, lane, list_id, after_job, next_piece_at, due_at, zones, collapse_key, rate, notify}",
        rows.iter().map(|(Admitted { id, app, draft, list, plan, .. }, job, (zones, rate))| {
            args![*id, *app, plan.lane() as i64, *list, *job, plan.start, plan.start, zones, draft.collapse_key.as_ref(), rate.as_ref(), draft.notify.as_ref()]
        }),
    )?;
    // One that is still scheduled has no recipients yet, whose rows could be replaced.
    let replaced: Vec<NotificationId> = tx.db.query_each(
        "UPDATE broadcasts AS f SET due_at = NULL, ended_at = v.now, collapse_key = NULL {FROM v(name, later, now)}
         WHERE f.collapse_key = v.name AND f.notification_id + 0 < v.later
           AND EXISTS (SELECT 1 FROM notifications a JOIN notifications b ON b.id = v.later AND b.app_id = a.app_id
                       WHERE a.id = f.notification_id AND a.start_at > v.now AND coalesce(a.topic, '') = coalesce(b.topic, '')
                         AND coalesce(a.list_id, 0) = coalesce(b.list_id, 0))
         RETURNING notification_id",
        rows.iter().filter_map(|(it, ..)| Some(args![it.draft.collapse_key.as_ref()?, it.id, now])),
        |row| row.take(),
    )?;
    let sql =
        "UPDATE notifications SET canceled_at = v.now {FROM v(notification, now)} WHERE id = v.notification";
    tx.db.execute_each(sql, replaced.into_iter().map(|id| args![id, now]))
}

/// An app's jobs run in order, so the last of them is enough.
fn import_to_wait_for(db: &mut Db, it: &Admitted) -> Result<Option<JobId>> {
    let topic = match &it.draft.audience {
        Audience::Group(Group::Topic(topic)) => Some(topic),
        Audience::Group(Group::Everyone) => None,
        _ => {
            return db.first(
                "SELECT job_id FROM lists WHERE id = $1 AND state = 'filling'",
                &args![it.list],
                |row| row.take(),
            );
        }
    };
    let sql = "SELECT id FROM jobs WHERE app_id = $1 AND place IS NOT NULL AND adds_to = coalesce($2, adds_to) ORDER BY place DESC LIMIT 1";
    db.first(sql, &args![it.app, topic], |row| row.take())
}

/// It waits for a piece that another node is adding. False if there is no such broadcast.
pub(crate) fn stop(tx: &mut Tx, id: NotificationId) -> Result<bool> {
    let sql = "UPDATE broadcasts SET ended_at = coalesce(ended_at, $2), collapse_key = NULL WHERE notification_id = $1";
    Ok(tx.db.execute(sql, &args![id, tx.now])? > 0)
}

/// Has the timer take a cancel or a resume to the recipients from that one on.
pub(crate) fn revisit(tx: &mut Tx, id: NotificationId, from: Option<UserKey>) -> Result<()> {
    tx.db
        .execute(
            "UPDATE broadcasts SET revisit_from = $2, due_at = $3 WHERE notification_id = $1",
            &args![id, from, tx.now],
        )
        .map(drop)
}

/// With its list's name.
pub(crate) fn describe(db: &mut Db, it: &Notification) -> Result<Option<(Broadcast, Option<String>)>> {
    let sql = "SELECT reached, total, rate, ended_at, error, (SELECT name FROM lists WHERE id = list_id) FROM broadcasts WHERE notification_id = $1";
    db.first(sql, &args![it.id], |row| {
        let (reached, total, rate, ended_at, error) =
            (row.take()?, row.maybe()?, row.maybe()?, row.maybe()?, row.maybe()?);
        let status = match () {
            () if it.canceled_at.is_some() => BroadcastStatus::Canceled,
            () if Option::is_some(&error) => BroadcastStatus::Failed,
            () if it.plan.marks.paused => BroadcastStatus::Paused,
            () if Option::is_some(&ended_at) => BroadcastStatus::Done,
            () if reached > 0 => BroadcastStatus::Running,
            () => BroadcastStatus::Queued,
        };
        let total = if status == BroadcastStatus::Done { Some(reached) } else { total };
        Ok((Broadcast { status, reached, total, rate, ended_at, error }, row.maybe()?))
    })
}
