//! Reads deliveries as they stand, and judges whether each may be sent.

use std::collections::BTreeMap;
use std::sync::Arc;

use noroshi_core::channel::Channel;
use noroshi_core::content::{Content, Extras};
use noroshi_core::delivery::{Clearance, Entry, Reason};
use noroshi_core::id::{DeliveryId, DeviceId, NodeId, NotificationId, UserKey};
use noroshi_core::message::{Message, Recipient};
use noroshi_core::parcel::Ticket;
use noroshi_core::progress::Progress;
use noroshi_core::time::Moment;

use super::Call;
use crate::log::{self, progress_columns};
use crate::sql::{Db, Json, args};
use crate::{Error, Result, suppressions};

pub(super) struct Candidate {
    pub(super) call: Call,
    pub(super) objection: Option<Reason>,
    /// An earlier call was never settled.
    pub(super) abandoned: bool,
}

struct Stored {
    ticket: Ticket,
    notification: NotificationId,
    user: UserKey,
    device: Option<DeviceId>,
    leg: usize,
    replayed_after: u32,
    abandoned: bool,
    calls: Vec<Entry>,
    progress: Progress,
    no_user: bool,
    to: Recipient,
    opted_out: bool,
}

/// Locks the deliveries that the tickets are still good for.
pub(super) fn candidates(db: &mut Db, tickets: &[Ticket], now: Moment) -> Result<Vec<Candidate>> {
    let tickets: BTreeMap<_, _> =
        tickets.iter().map(|ticket| ((ticket.delivery, ticket.attempt), *ticket)).collect();
    let mut rows = db.query_each(
        concat!(
            "SELECT d.id, d.attempt, d.notification_id, d.user_key, d.device_id, d.leg, d.replayed_after, d.caller, d.calls, ",
            progress_columns!(),
            ", u.user_key IS NULL, CASE v.channel WHEN 'email' THEN u.email WHEN 'sms' THEN u.phone ELSE p.push_token END,
               u.name, p.environment, p.browser_keys,
               EXISTS (SELECT 1 FROM opt_outs o WHERE o.app_id = u.app_id AND o.user_id = u.id AND o.channel = v.channel
                       AND (o.category = '' OR o.category = (SELECT category FROM notifications WHERE id = d.notification_id)))
             FROM {v(delivery, number, channel),} deliveries d
             JOIN recipients r ON r.notification_id = d.notification_id AND r.user_key = d.user_key
             LEFT JOIN users u ON u.user_key = d.user_key
             LEFT JOIN devices p ON p.id = d.device_id
             WHERE d.id = v.delivery AND d.attempt = v.number AND d.status = 'queued' {FOR UPDATE OF d}"
        ),
        tickets.values().map(|it| args![it.delivery, it.attempt, it.queue.stream.outlet.channel()]),
        |row| {
            Ok(Stored {
                ticket: tickets[&(row.take::<DeliveryId>()?, row.take()?)],
                notification: row.take()?,
                user: row.take()?,
                device: row.maybe()?,
                leg: row.take()?,
                replayed_after: row.take()?,
                abandoned: row.maybe::<NodeId>()?.is_some(),
                calls: row.take::<Json<_>>()?.0,
                progress: log::read_progress(row)?,
                no_user: row.take()?,
                to: Recipient { address: row.maybe()?.unwrap_or_default(), name: row.maybe()?, environment: row.maybe()?, browser_keys: row.maybe()? },
                opted_out: row.take()?,
            })
        },
    )?;

    let mut notifications = BTreeMap::new();
    for (id, it) in log::notifications(db, rows.iter().map(|row| row.notification))? {
        let content = serde_json::from_str(&it.content).map_err(Error::unreadable)?;
        let extras = serde_json::from_str(it.extras.as_deref().unwrap_or("{}")).map_err(Error::unreadable)?;
        notifications.insert(id, (Arc::new((content, extras)), it));
    }
    let notification =
        |id| notifications.get(&id).ok_or_else(|| Error::unreadable("a delivery has no notification"));
    for row in rows.iter_mut().filter(|row| row.user == UserKey::NOBODY) {
        let bare = &notification(row.notification)?.1.bare;
        row.to.address = if row.channel() == Channel::Email { &bare.email } else { &bare.phone }
            .clone()
            .unwrap_or_default();
    }
    let listed = rows.iter().enumerate().filter(|(_, row)| row.channel() != Channel::Push);
    let suppressed =
        suppressions::among(db, listed.map(|(index, row)| (index, row.ticket.queue.app, &*row.to.address)))?;

    let judge = |(index, row): (usize, Stored)| {
        let (says, notification) = notification(row.notification)?;
        Ok(row.judge(notification, says.clone(), suppressed.contains(&index), now))
    };
    rows.into_iter().enumerate().map(judge).collect()
}

impl Stored {
    fn channel(&self) -> Channel {
        self.ticket.queue.stream.outlet.channel()
    }

    fn judge(
        self,
        log::Notification { plan, .. }: &log::Notification,
        says: Arc<(Content, Extras)>,
        suppressed: bool,
        now: Moment,
    ) -> Candidate {
        let mut legs = plan.route.legs().iter().skip(self.leg);
        let clearance = Clearance {
            ended: self.progress.ended.map(|(reason, _)| reason),
            expires: plan.expires,
            unless: legs.next().and_then(|leg| leg.unless),
            evidence: self.progress.evidence,
            user_deleted: self.no_user && self.user != UserKey::NOBODY,
            opted_out: self.opted_out,
            suppressed,
            has_address: !self.to.address.is_empty(),
        };
        let call = Call {
            ticket: self.ticket,
            message: Message {
                id: self.ticket.delivery,
                notification: self.notification,
                to: self.to,
                says,
                expires: plan.expires,
            },
            device: self.device,
            claimed_at: now,
            calls: self.calls,
            replayed_after: self.replayed_after,
            user: self.user,
            watched: legs.any(|leg| leg.unless.is_some()),
        };
        Candidate { call, objection: clearance.objection(now), abandoned: self.abandoned }
    }
}
