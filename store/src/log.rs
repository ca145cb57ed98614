//! The rows of the log, as the transitions that move a recipient along read and write them.

use std::collections::{BTreeSet, HashMap};

use noroshi_core::channel::{Lane, Queue};
use noroshi_core::content::notification_frame;
use noroshi_core::id::{AppId, DeliveryId, NotificationId, UserKey};
use noroshi_core::parcel::{Among, Parcel, Ticket};
use noroshi_core::progress::{Evidence, NewDelivery, Plan, Progress, Reach};
use noroshi_core::publish::BareAddress;
use noroshi_core::time::Moment;

use crate::Result;
use crate::commit::Tx;
use crate::sql::{Db, Row, args};

/// The columns of `recipients r` that [`read_progress`] reads.
macro_rules! progress_columns {
    () => {
        "r.turns, r.inbox, r.resends, r.sent_at, r.confirmed_at, r.read_at, r.ended, r.ended_at, r.due_at"
    };
}
pub(crate) use progress_columns;

pub(crate) fn read_progress(row: &mut Row) -> Result<Progress> {
    Ok(Progress {
        turns: row.take()?,
        inbox: row.take()?,
        resends: row.take()?,
        evidence: Evidence { sent_at: row.maybe()?, confirmed_at: row.maybe()?, read_at: row.maybe()? },
        ended: row.maybe()?.zip(row.maybe()?),
        due: row.maybe()?,
    })
}

pub(crate) fn turns_text(progress: &Progress) -> String {
    progress.turns.iter().map(|&turn| char::from(turn as u8)).collect()
}

pub(crate) struct Notification {
    pub(crate) app: AppId,
    pub(crate) created_at: Moment,
    pub(crate) canceled_at: Option<Moment>,
    pub(crate) plan: Plan,
    pub(crate) category: Option<String>,
    pub(crate) bare: BareAddress,
    pub(crate) content: String,
    pub(crate) extras: Option<String>,
}

/// Reads each once, however many of its recipients are at hand.
pub(crate) fn notifications(
    db: &mut Db,
    ids: impl IntoIterator<Item = NotificationId>,
) -> Result<HashMap<NotificationId, Notification>> {
    let found = db.query_each(
        "SELECT id, app_id, created_at, canceled_at, route, priority, silent = 1, start_at, expires_at, category, bare_email, bare_phone,
             content, extras
         FROM {v(wanted),} notifications WHERE id = v.wanted",
        BTreeSet::from_iter(ids).into_iter().map(|id| args![id]),
        |row| {
            let id = row.take()?;
            let notification = Notification {
                app: row.take()?,
                created_at: row.take()?,
                canceled_at: row.maybe()?,
                plan: Plan { route: row.take()?, priority: row.take()?, silent: row.take()?, start: row.take()?, expires: row.take()? },
                category: row.maybe()?,
                bare: BareAddress { email: row.maybe()?, phone: row.maybe()? },
                content: row.take()?,
                extras: row.maybe()?,
            };
            Ok((id, notification))
        },
    )?;
    Ok(found.into_iter().collect())
}

/// The app's own notification of that id.
pub(crate) fn notification(db: &mut Db, app: AppId, id: NotificationId) -> Result<Option<Notification>> {
    Ok(notifications(db, [id])?.remove(&id).filter(|it| it.app == app))
}

pub(crate) fn bare_reach(address: &BareAddress) -> Reach {
    Reach { email: address.email.is_some(), phone: address.phone.is_some(), ..Reach::default() }
}

/// Sends a notification to these users' desktops once the transaction has committed.
pub(crate) fn show(
    tx: &mut Tx,
    users: Vec<UserKey>,
    id: NotificationId,
    created_at: Moment,
    plan: &Plan,
    content: &str,
) {
    if !users.is_empty() {
        let frame = notification_frame(id, created_at, plan.expires, content);
        tx.outbox.parcels.push((plan.priority.lane(), Parcel::frame(users, frame, Among::All)));
    }
}

/// Work for providers that a transaction has decided on.
#[derive(Default)]
pub(crate) struct NewDeliveries(Vec<(NotificationId, UserKey, Queue, NewDelivery)>);

impl NewDeliveries {
    pub(crate) fn add(
        &mut self,
        app: AppId,
        lane: Lane,
        id: NotificationId,
        user: UserKey,
        new: Vec<NewDelivery>,
    ) {
        self.0.extend(new.into_iter().map(|new| (id, user, Queue::new(app, new.outlet, lane), new)));
    }

    pub(crate) fn save(self, tx: &mut Tx) -> Result<()> {
        let mut rows = Vec::with_capacity(self.0.len());
        for (notification, user, queue, new) in self.0 {
            let delivery = DeliveryId(tx.mint());
            rows.push(args![
                delivery,
                notification,
                user,
                new.leg,
                queue,
                new.device,
                tx.now + Ticket::LIFE,
                tx.now,
                tx.now
            ]);
            tx.outbox.tickets.push(Ticket { queue, delivery, attempt: 0 });
        }
        tx.db.execute_each(
            "INSERT INTO deliveries {VALUES id, notification_id, user_key, leg, queue, device_id, due_at, created_at, updated_at}",
            rows,
        )
    }
}
