//! The rows of the log, as the transitions that move a recipient along read and write them.

use std::collections::{BTreeSet, HashMap};

use noroshi_core::channel::Queue;
use noroshi_core::content::{notification_frame, personal};
use noroshi_core::delivery::Status;
use noroshi_core::id::{AppId, DeliveryId, ListId, NotificationId, UserKey};
use noroshi_core::parcel::{Among, Parcel, Ticket};
use noroshi_core::progress::{Marks, NewDelivery, Plan, Reach};
use noroshi_core::publish::BareAddress;
use noroshi_core::time::Moment;

use crate::commit::Tx;
use crate::sql::{Db, Row, args};
use crate::templates::Versions;
use crate::{Error, Result};

/// The columns of `notifications n` that [`read_plan`] reads.
macro_rules! plan_columns {
    () => {
        "n.route, n.priority, n.silent = 1, n.marks, n.start_at, n.expires_at"
    };
}
pub(crate) use plan_columns;

pub(crate) fn read_plan(row: &mut Row) -> Result<Plan> {
    Ok(Plan {
        route: row.take()?,
        priority: row.take()?,
        silent: row.take()?,
        marks: Marks::from_bits(row.take()?),
        start: row.take()?,
        expires: row.take()?,
    })
}

pub(crate) struct Notification {
    pub(crate) id: NotificationId,
    pub(crate) app: AppId,
    pub(crate) created_at: Moment,
    pub(crate) canceled_at: Option<Moment>,
    pub(crate) plan: Plan,
    pub(crate) category: Option<String>,
    pub(crate) topic: Option<String>,
    pub(crate) list: Option<ListId>,
    pub(crate) template: Option<String>,
    pub(crate) versions: Option<Versions>,
    pub(crate) bare: BareAddress,
    pub(crate) content: String,
    pub(crate) extras: Option<String>,
}

/// What a notification's counts are filed under.
#[derive(Clone, Copy)]
pub(crate) struct Series<'a> {
    pub(crate) id: NotificationId,
    pub(crate) app: AppId,
    pub(crate) category: Option<&'a str>,
    pub(crate) template: Option<&'a str>,
}

/// What moving a notification's recipients needs of it, whether or not it is stored yet.
#[derive(Clone, Copy)]
pub(crate) struct Head<'a> {
    pub(crate) series: Series<'a>,
    pub(crate) created_at: Moment,
    pub(crate) plan: &'a Plan,
    pub(crate) content: &'a str,
}

impl Notification {
    pub(crate) fn head(&self) -> Head<'_> {
        let series = Series {
            id: self.id,
            app: self.app,
            category: self.category.as_deref(),
            template: self.template.as_deref(),
        };
        Head { series, created_at: self.created_at, plan: &self.plan, content: &self.content }
    }

    pub(crate) fn parsed<T: serde::de::DeserializeOwned>(json: Option<&str>) -> Result<T> {
        serde_json::from_str(json.unwrap_or("{}")).map_err(Error::unreadable)
    }
}

pub(crate) struct Notifications(HashMap<NotificationId, Notification>);

impl Notifications {
    /// Reads each once, however many of its recipients are at hand.
    pub(crate) fn load(db: &mut Db, ids: impl IntoIterator<Item = NotificationId>) -> Result<Self> {
        let found = db.query_each(
            concat!(
                "SELECT id, app_id, created_at, canceled_at, ",
                plan_columns!(),
                ", category, topic, list_id, template, template_id, layout_id, bare_email, bare_phone, content, extras
             FROM {v(wanted),} notifications n WHERE id = v.wanted"
            ),
            BTreeSet::from_iter(ids).into_iter().map(|id| args![id]),
            |row| {
                Ok(Notification {
                    id: row.take()?,
                    app: row.take()?,
                    created_at: row.take()?,
                    canceled_at: row.maybe()?,
                    plan: read_plan(row)?,
                    category: row.maybe()?,
                    topic: row.maybe()?, list: row.maybe()?,
                    template: row.maybe()?,
                    versions: row
                        .maybe()?
                        .zip(Some(row.maybe()?))
                        .map(|(template, layout)| Versions { template, layout }),
                    bare: BareAddress { email: row.maybe()?, phone: row.maybe()? },
                    content: row.take()?,
                    extras: row.maybe()?,
                })
            },
        )?;
        Ok(Self(found.into_iter().map(|it| (it.id, it)).collect()))
    }

    pub(crate) fn get(&self, id: NotificationId) -> Result<&Notification> {
        self.0.get(&id).ok_or_else(|| Error::unreadable(format!("{id} has work but no row")))
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Notification> {
        self.0.values()
    }
}

/// The app's own notification of that id.
pub(crate) fn notification(db: &mut Db, app: AppId, id: NotificationId) -> Result<Option<Notification>> {
    Ok(Notifications::load(db, [id])?.0.remove(&id).filter(|it| it.app == app))
}

pub(crate) fn bare_reach(address: &BareAddress) -> Reach {
    Reach {
        email: address.email.is_some(),
        phone: address.phone.is_some(),
        no_inbox: true,
        ..Reach::default()
    }
}

/// Sends a notification to users' desktops once the transaction has committed. Some have their own text.
pub(crate) fn show<'a>(
    tx: &mut Tx,
    head: &Head,
    users: impl IntoIterator<Item = (UserKey, Option<&'a str>)>,
) {
    let mut send = |users, own| {
        let frame = notification_frame(
            head.series.id,
            head.created_at,
            head.plan.expires,
            &personal(own, head.content),
        );
        tx.outbox.parcels.push((head.plan.lane(), Parcel::frame(users, frame, Among::All)));
    };
    let mut sharing = Vec::new();
    for (user, own) in users {
        if own.is_some() { send(vec![user], own) } else { sharing.push(user) }
    }
    if !sharing.is_empty() {
        send(sharing, None);
    }
}

/// Work for providers that a transaction has decided on.
#[derive(Default)]
pub(crate) struct NewDeliveries(Vec<(NotificationId, UserKey, Queue, NewDelivery, Marks)>);

impl NewDeliveries {
    pub(crate) fn add(&mut self, &Head { series, plan, .. }: &Head, user: UserKey, new: Vec<NewDelivery>) {
        self.0.extend(
            new.into_iter().map(|new| {
                (series.id, user, Queue::new(series.app, new.outlet, plan.lane()), new, plan.marks)
            }),
        );
    }

    pub(crate) fn save(self, tx: &mut Tx) -> Result<()> {
        let mut rows = Vec::with_capacity(self.0.len());
        for (notification, user, queue, new, marks) in self.0 {
            if marks.fans_out {
                tx.journal.counted.delivery(notification, None, Some(Status::Queued));
            }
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
