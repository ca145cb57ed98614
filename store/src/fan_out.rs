//! Expanding a notification to a topic's members, a piece at a time. The place reached is stored
//! with each piece, so any dispatcher can go on after a crash without repeating anyone.

use std::cell::Cell;

use noroshi_core::id::{NotificationId, UserKey};
use noroshi_core::input::Checked;
use noroshi_core::publish::{Draft, Zones};
use noroshi_core::template::{FUEL_PER_REQUEST, Facts};
use noroshi_core::to_json;

use crate::categories::Categories;
use crate::commit::Tx;
use crate::enrol::{Intake, Newcomer, enrol};
use crate::log::{Notification, Notifications};
use crate::sql::{Json, args};
use crate::{Result, reach, templates, users};

/// Members and notifications per transaction, so that no other write waits long.
const MEMBERS: usize = 500;
const NOTIFICATIONS: usize = 32;

struct Piece<'a> {
    notification: &'a Notification,
    collapse_key: Option<&'a str>,
    found: reach::Found,
    /// For as many of `found` as this piece takes, their own text.
    own: Vec<Option<Checked<String>>>,
    /// `None` once the topic is exhausted.
    resume_after: Option<UserKey>,
}

pub(crate) fn begin<'a>(
    tx: &mut Tx,
    drafts: impl Iterator<Item = (NotificationId, &'a Draft)>,
) -> Result<()> {
    let now = tx.now;
    let drafts: Vec<_> = drafts
        .map(|(id, draft)| (id, draft, to_json(draft.scheduled.as_ref().unwrap_or(&Zones::All))))
        .collect();
    tx.db.execute_each(
        "INSERT INTO fan_outs {VALUES notification_id, lane, after_user, due_at, zones, collapse_key}",
        drafts.iter().map(|(id, draft, zones)| {
            args![
                *id,
                draft.plan.lane() as i64,
                UserKey::NOBODY,
                draft.plan.start,
                zones,
                draft.collapse_key.as_ref()
            ]
        }),
    )?;
    // One that is still scheduled has no recipients yet, whose rows could be replaced.
    let replaced: Vec<NotificationId> = tx.db.query_each(
        "DELETE FROM fan_outs AS f {USING v(name, later, now)} WHERE f.collapse_key = v.name AND f.notification_id + 0 < v.later AND f.due_at + 0 > v.now
             AND EXISTS (SELECT 1 FROM notifications a JOIN notifications b ON b.id = v.later AND b.app_id = a.app_id AND b.topic = a.topic WHERE a.id = f.notification_id)
         RETURNING notification_id",
        drafts.iter().filter_map(|(id, draft, _)| Some(args![draft.collapse_key.as_ref()?, *id, now])),
        |row| row.take(),
    )?;
    let sql =
        "UPDATE notifications SET canceled_at = v.now {FROM v(notification, now)} WHERE id = v.notification";
    tx.db.execute_each(sql, replaced.into_iter().map(|id| args![id, now]))
}

/// Urgent ones go first, and the others take turns.
pub(crate) fn step(tx: &mut Tx, only: Option<NotificationId>) -> Result<()> {
    let due: Vec<(NotificationId, UserKey, Json<Zones>, Option<String>)> = tx.db.query(
        "SELECT notification_id, after_user, zones, collapse_key FROM fan_outs WHERE due_at <= $1 AND ($3 IS NULL OR notification_id = $3)
         ORDER BY lane, due_at LIMIT $2 {FOR UPDATE SKIP LOCKED}",
        &args![tx.now, NOTIFICATIONS, only],
        |row| Ok((row.take()?, row.take()?, row.take()?, row.maybe()?)),
    )?;
    let notifications = Notifications::load(tx.db, due.iter().map(|&(id, ..)| id))?;
    let (mut pieces, mut room, fuel) = (Vec::new(), MEMBERS, Cell::new(0));
    for (id, after, Json(zones), collapse_key) in &due {
        if room > 0 && fuel.get() < FUEL_PER_REQUEST / 10 {
            let mut piece = Piece {
                notification: notifications.get(*id)?,
                collapse_key: collapse_key.as_deref(),
                found: Vec::new(),
                own: Vec::new(),
                resume_after: None,
            };
            room -= piece.fill(tx, *after, zones, room, &fuel)?;
            pieces.push(piece);
        }
    }
    let categories = Categories::load(tx.db, notifications.all().map(|it| (it.app, it.category.as_deref())))?;
    enrol(tx, &categories, &Vec::from_iter(pieces.iter().map(Piece::intake)))?;
    let (now, finished) = (tx.now, pieces.iter().filter(|it| it.resume_after.is_none()));
    tx.db.execute_each(
        "DELETE FROM fan_outs {USING v(done)} WHERE notification_id = v.done",
        finished.map(|it| args![it.notification.id]),
    )?;
    tx.db.execute_each(
        "UPDATE fan_outs SET after_user = v.reached, due_at = v.now {FROM v(notification, reached, now)} WHERE notification_id = v.notification",
        pieces.iter().filter_map(|it| Some(args![it.notification.id, it.resume_after?, now])),
    )
}

impl Piece<'_> {
    /// Says how many members it looked at.
    fn fill(
        &mut self,
        tx: &mut Tx,
        after: UserKey,
        zones: &Zones,
        room: usize,
        fuel: &Cell<u64>,
    ) -> Result<usize> {
        let it = self.notification;
        let sql = "SELECT user_key FROM topic_members WHERE app_id = $1 AND topic = $2 AND user_key > $3 ORDER BY user_key LIMIT $4";
        let members: Vec<UserKey> =
            tx.db.query(sql, &args![it.app, it.topic.as_ref(), after, room], |row| row.take())?;
        self.resume_after = members.last().copied().filter(|_| members.len() == room);
        self.found = reach::by_key(tx.db, members.iter().map(|&user| (user, it.category.as_deref())))?;
        self.found
            .retain(|found| found.as_ref().is_some_and(|(_, reach)| zones.include(reach.zone.as_deref())));
        let Some(versions) = it.versions else {
            self.own = vec![None; self.found.len()];
            return Ok(members.len());
        };
        let (stencil, facts) = (
            templates::stencil(tx.db, tx.node, versions)?,
            Facts::new(&Notification::parsed(Some(&it.content))?),
        );
        let mut profiles = users::profiles(tx.db, self.found.iter().flatten().map(|&(user, _)| user))?;
        for (user, reach) in self.found.iter().flatten() {
            let profile = profiles.remove(user).unwrap_or_default();
            self.own.push(Some(stencil.for_recipient(
                &facts,
                &profile,
                &it.plan.route,
                !reach.push.is_empty(),
                fuel,
            )));
            if fuel.get() >= FUEL_PER_REQUEST / 10 {
                self.resume_after = Some(*user);
                break;
            }
        }
        Ok(members.len())
    }

    fn intake(&self) -> Intake<'_> {
        let newcomers = self.found.iter().flatten().zip(&self.own).map(|((user, reach), own)| Newcomer {
            user: *user,
            reach,
            own: own.as_ref(),
        });
        Intake {
            head: self.notification.head(),
            collapse_key: self.collapse_key,
            newcomers: newcomers.collect(),
        }
    }
}
