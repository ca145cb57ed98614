//! Taking a broadcast to its recipients, a piece at a time. The place reached is stored with each
//! piece, so any dispatcher can go on after a crash without repeating anyone.

use std::cell::Cell;

use noroshi_core::broadcast::{next_piece_at, piece_size};
use noroshi_core::channel::{Lane, Outlet, Queue};
use noroshi_core::id::{AppId, JobId, NotificationId, UserKey};
use noroshi_core::job::{JobStatus, Notice};
use noroshi_core::parcel::Ticket;
use noroshi_core::publish::Zones;
use noroshi_core::rate_limit::RateLimit;
use noroshi_core::template::FUEL_PER_REQUEST;
use noroshi_core::time::{Moment, Span};

use super::piece::{self, Piece};
use crate::categories::Categories;
use crate::commit::Tx;
use crate::enrol::enrol;
use crate::log::{Notification, Notifications};
use crate::sql::{Db, Json, args};
use crate::{Result, Store, cancel, jobs, recipients};

/// Recipients and broadcasts per transaction, so that no other write waits long.
const RECIPIENTS: usize = 2000;
const BROADCASTS: usize = 32;
/// For a dry run, and for urgent work, whose queues other urgent work shares.
const FEW: usize = 500;
const FUEL: u64 = FUEL_PER_REQUEST / 10;
const LOOK_AGAIN: Span = Span(50);

struct Due {
    id: NotificationId,
    after_job: Option<JobId>,
    after: UserKey,
    reached: usize,
    next_piece_at: Moment,
    revisit_from: Option<UserKey>,
    ended_at: Option<Moment>,
    zones: Zones,
    collapse_key: Option<String>,
    rate: Option<RateLimit>,
    notify: Option<String>,
    error: Option<&'static str>,
}

impl Store {
    /// Counting can take long, so it is done outside the transaction, and only for those past their first piece.
    pub(crate) async fn expand_broadcasts(&self, app: AppId) -> Result<()> {
        let count = move |db: &mut Db| {
            let sql = "SELECT notification_id FROM broadcasts WHERE app_id = $1 AND due_at IS NOT NULL AND total IS NULL
                       AND reached > 0 AND ended_at IS NULL LIMIT 1";
            let Some(id) = db.first(sql, &args![app], |row| row.take())? else { return Ok(None) };
            let notifications = Notifications::load(db, [id])?;
            Ok(Some((id, piece::audience_size(db, notifications.get(id)?)?)))
        };
        self.write(move |tx| step(tx, app, None, RECIPIENTS)).await?;
        let Some((id, size)) = self.0.bulk.run(count).await? else { return Ok(()) };
        self.write(move |tx| {
            tx.db
                .execute("UPDATE broadcasts SET total = $2 WHERE notification_id = $1", &args![id, size])
                .map(drop)
        })
        .await
    }
}

pub(crate) fn rehearse(tx: &mut Tx, app: AppId, id: NotificationId) -> Result<()> {
    step(tx, app, Some(id), FEW)
}

/// Urgent ones go first, and the others take turns.
fn step(tx: &mut Tx, app: AppId, only: Option<NotificationId>, mut room: usize) -> Result<()> {
    let mut due = tx.db.query(
        "SELECT notification_id, after_job, after_key, reached, next_piece_at, revisit_from, ended_at, zones, collapse_key, rate, notify
         FROM broadcasts WHERE app_id = $4 AND due_at <= $1 AND ($3 IS NULL OR notification_id = $3)
         ORDER BY lane, due_at, notification_id + 0 LIMIT $2 {FOR UPDATE SKIP LOCKED}",
        &args![tx.now, BROADCASTS, only, app],
        |row| {
            let (id, after_job, after, reached, next_piece_at) = (row.take()?, row.maybe()?, row.take()?, row.take()?, row.take()?);
            let (revisit_from, ended_at, Json(zones), collapse_key) = (row.maybe()?, row.maybe()?, row.take()?, row.maybe()?);
            Ok(Due { id, after_job, after, reached, next_piece_at, revisit_from, ended_at, zones, collapse_key, rate: row.maybe()?, notify: row.maybe()?, error: None })
        },
    )?;
    let notifications = Notifications::load(tx.db, due.iter().map(|it| it.id))?;
    let (mut pieces, fuel, mut had_turn) = (Vec::new(), Cell::new(0), 0);
    for it in &mut due {
        if room == 0 || fuel.get() >= FUEL {
            break;
        }
        had_turn += 1;
        let notification = notifications.get(it.id)?;
        if let Some(first) = it.revisit_from {
            it.revisit_from = revisit(tx, notification, first)?;
            room = room.saturating_sub(cancel::STEP);
        } else if it.may_go_on(tx, notification)? {
            let most = it
                .rate
                .map_or(room, piece_size)
                .min(if notification.plan.lane() == Lane::Urgent { FEW } else { room })
                .min(room);
            let piece = Piece::take(tx, notification, it.after, most, &it.zones, (&fuel, FUEL))?;
            room -= piece.looked_at;
            it.advance(tx, &piece)?;
            pieces.push((piece, it.collapse_key.clone()));
        }
    }
    let categories = Categories::load(tx.db, notifications.all().map(|it| (it.app, it.category.as_deref())))?;
    enrol(tx, &categories, &Vec::from_iter(pieces.iter().map(|(piece, key)| piece.intake(key.as_deref()))))?;
    save(tx, &due[..had_turn], &notifications)
}

impl Due {
    fn may_go_on(&mut self, tx: &mut Tx, it: &Notification) -> Result<bool> {
        if self.ended_at.is_some() || it.plan.marks.paused || self.next_piece_at > tx.now {
            return Ok(false);
        }
        let import = self.after_job.map(|job| jobs::status_of(tx.db, job)).transpose()?.flatten();
        if it.list.is_some() && matches!(import, Some(JobStatus::Failed | JobStatus::Canceled)) {
            self.error = Some("its list's import did not finish");
            return self.end(tx, it.app).map(|()| false);
        }
        // A first piece never waits, so a small topic is not held behind a large one.
        let is_running_ahead = self.reached > 0 && tx.now < it.plan.expires && is_backed_up(tx, it)?;
        if matches!(import, Some(JobStatus::Queued | JobStatus::Running)) || is_running_ahead {
            self.next_piece_at = tx.now + LOOK_AGAIN;
            return Ok(false);
        }
        self.after_job = None;
        Ok(true)
    }

    fn advance(&mut self, tx: &mut Tx, piece: &Piece) -> Result<()> {
        self.reached += piece.looked_at;
        self.next_piece_at =
            self.rate.map_or(tx.now, |rate| next_piece_at(rate, piece.looked_at, self.next_piece_at, tx.now));
        match piece.resume_after {
            Some(last) => self.after = last,
            None => self.end(tx, piece.notification.app)?,
        }
        Ok(())
    }

    fn end(&mut self, tx: &mut Tx, app: AppId) -> Result<()> {
        self.ended_at = Some(tx.now);
        let notice = || Notice {
            title: format!("Your broadcast {}", if self.error.is_some() { "has failed" } else { "is done" }),
            body: format!(
                "{}.\n/v1/notifications/{}",
                self.error.map_or(format!("{} recipients taken up", self.reached), String::from),
                self.id
            ),
            data: serde_json::json!({"broadcast": self.id, "status": if self.error.is_some() { "failed" } else { "done" }}),
        };
        self.notify.iter().try_for_each(|whom| jobs::notice::send(tx, app, whom, &notice()))
    }
}

/// Whether one of its queues holds more than a few pieces that a provider could take now.
fn is_backed_up(tx: &mut Tx, Notification { app, plan, .. }: &Notification) -> Result<bool> {
    let window = 2 * if plan.lane() == Lane::Urgent { FEW } else { RECIPIENTS };
    let sql = "SELECT 1 FROM deliveries WHERE queue = $1 AND due_at <= $2 ORDER BY due_at LIMIT 1 OFFSET $3";
    for outlet in Outlet::external().filter(|outlet| plan.route.uses(outlet.channel())) {
        if tx
            .db
            .first(sql, &args![Queue::new(*app, outlet, plan.lane()), tx.now + Ticket::LIFE, window], |_| {
                Ok(())
            })?
            .is_some()
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Cancels some recipients, or wakes what a pause had put off. Gives where to go on.
fn revisit(tx: &mut Tx, it: &Notification, first: UserKey) -> Result<Option<UserKey>> {
    if it.canceled_at.is_some() {
        return cancel::cancel_from(tx, it, first);
    }
    let last = recipients::keys_from(tx.db, it.id, first, 10 * cancel::STEP)?
        .get(10 * cancel::STEP - 1)
        .map(|&(_, last)| last);
    let sql = "UPDATE deliveries SET due_at = $4 WHERE notification_id = $1 AND user_key BETWEEN $2 AND $3
               AND coalesce(due_at, 0) > $4 AND caller IS NULL";
    tx.db.execute(sql, &args![it.id, first, last.unwrap_or(UserKey(i64::MAX)), tx.now])?;
    Ok(last.map(|last| UserKey(last.0 + 1)))
}

fn save(tx: &mut Tx, all: &[Due], notifications: &Notifications) -> Result<()> {
    let now = tx.now;
    tx.db.execute_each(
        "UPDATE broadcasts AS b SET after_job = v.job, after_key = v.last, reached = v.count, next_piece_at = v.next, revisit_from = v.revisit,
             due_at = v.due, ended_at = v.ended, error = coalesce(b.error, v.problem), collapse_key = CASE WHEN v.ended IS NULL THEN b.collapse_key END
         {FROM v(broadcast, job, last, count, next, revisit, due, ended, problem)} WHERE notification_id = v.broadcast",
        all.iter().map(|it| {
            let rests = it.ended_at.is_some() || notifications.get(it.id).is_ok_and(|it| it.plan.marks.paused);
            let due = it.revisit_from.map(|_| now).or((!rests).then_some(it.next_piece_at.max(now)));
            args![it.id, it.after_job, it.after, it.reached, it.next_piece_at, it.revisit_from, due, it.ended_at, it.error]
        }),
    )
}
