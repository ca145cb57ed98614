//! Reads deliveries as they stand, and judges whether each may be sent.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use noroshi_core::channel::Channel;
use noroshi_core::content::{Content, Extras};
use noroshi_core::delivery::{Clearance, Entry, Reason};
use noroshi_core::id::{DeliveryId, DeviceId, NodeId, NotificationId, UserKey};
use noroshi_core::message::{Message, Recipient};
use noroshi_core::parcel::Ticket;
use noroshi_core::personal::Personal;
use noroshi_core::progress::Progress;
use noroshi_core::quiet::QuietHours;
use noroshi_core::template::Stencil;
use noroshi_core::time::Moment;
use noroshi_core::user::Profile;

use super::Call;
use crate::commit::Tx;
use crate::digests::retract;
use crate::log::{Notification, Notifications};
use crate::recipients::{progress_columns, read_progress};
use crate::sql::{Db, Json, args};
use crate::{Result, consent, lists, suppressions, templates, users};

pub(crate) struct Candidate {
    pub(crate) call: Call,
    pub(crate) objection: Option<Reason>,
    pub(super) quiet_until: Option<Moment>,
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
    zone: Option<String>,
    quiet_hours: Option<QuietHours>,
    opted_out: bool,
    suppressed: bool,
}

/// What all of a notification's messages share.
struct Common<'a> {
    notification: &'a Notification,
    says: Arc<(Content, Extras)>,
    stencil: Option<Stencil>,
}

/// Locks the deliveries that the tickets are still good for.
pub(crate) fn candidates(tx: &mut Tx, tickets: &[Ticket]) -> Result<Vec<Candidate>> {
    let mut rows = lock(tx.db, tickets)?;
    let (mut notifications, mut common) =
        (Notifications::load(tx.db, rows.iter().map(|row| row.notification))?, HashMap::new());
    let digests =
        rows.iter().filter(|row| notifications.get(row.notification).is_ok_and(|it| it.plan.marks.digest));
    if retract::drop_expired(tx, digests.map(|row| (row.notification, row.user)).collect())? {
        notifications = Notifications::load(tx.db, rows.iter().map(|row| row.notification))?;
    }
    let list_of = |row: &Stored| (notifications.get(row.notification).ok().and_then(|it| it.list), row.user);
    let list_rows = lists::rows(tx.db, rows.iter().map(list_of))?;
    for it in notifications.all() {
        let says =
            Arc::new((Notification::parsed(Some(&it.content))?, Notification::parsed(it.extras.as_deref())?));
        let stencil = it.versions.map(|versions| templates::stencil(tx.db, tx.node, versions)).transpose()?;
        common.insert(it.id, Common { notification: it, says, stencil });
    }
    for row in rows.iter_mut().filter(|row| !row.user.is_user()) {
        let (bare, listed) = (&notifications.get(row.notification)?.bare, list_rows.get(&list_of(row)));
        let Profile { email, phone, name, locale, .. } = listed.cloned().unwrap_or_default();
        let address = if row.channel() == Channel::Email {
            email.flatten().or(bare.email.clone())
        } else {
            phone.flatten().or(bare.phone.clone())
        };
        row.to = Recipient {
            address: address.unwrap_or_default(),
            name: name.flatten(),
            locale: locale.flatten(),
            ..Recipient::default()
        };
    }
    let addressed = || rows.iter().enumerate().filter(|(_, row)| row.channel() != Channel::Push);
    let suppressed = suppressions::among(
        tx.db,
        addressed().map(|(index, row)| (index, row.ticket.queue.app, &*row.to.address)),
    )?;
    let category = |row: &Stored| common[&row.notification].notification.category.as_deref();
    let opted_out = consent::addresses_off(
        tx.db,
        addressed().map(|(index, row)| (index, row.ticket.queue, &*row.to.address, category(row))),
    )?;
    let strangers = addressed().filter(|(_, row)| !row.user.is_user());
    let owners_opted_out = consent::owners_off(
        tx.db,
        strangers.map(|(index, row)| (index, row.ticket.queue, &*row.to.address, category(row))),
    )?;
    suppressed.into_iter().for_each(|index| rows[index].suppressed = true);
    opted_out.into_iter().chain(owners_opted_out).for_each(|index| rows[index].opted_out = true);
    let profiles = users::profiles(
        tx.db,
        rows.iter()
            .filter(|row| common[&row.notification].stencil.is_some() && row.user.is_user())
            .map(|row| row.user),
    )?;
    Ok(rows
        .into_iter()
        .map(|row| (&common[&row.notification], profiles.get(&row.user), list_rows.get(&list_of(&row)), row))
        .map(|(common, profile, listed, row)| row.judge(common, profile, listed, tx.now))
        .collect())
}

fn lock(db: &mut Db, tickets: &[Ticket]) -> Result<Vec<Stored>> {
    let tickets: BTreeMap<_, _> =
        tickets.iter().map(|ticket| ((ticket.delivery, ticket.attempt), *ticket)).collect();
    db.query_each(
        concat!(
            "SELECT d.id, d.attempt, d.notification_id, d.user_key, d.device_id, d.leg, d.replayed_after, d.caller, d.calls, ",
            progress_columns!(),
            ", u.user_key IS NULL, CASE v.channel WHEN 'email' THEN u.email WHEN 'sms' THEN u.phone ELSE p.push_token END,
                 u.name, u.locale, p.environment, p.browser_keys, u.timezone, u.quiet,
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
                progress: read_progress(row)?,
                no_user: row.take()?,
                to: Recipient { address: row.maybe()?.unwrap_or_default(), name: row.maybe()?, locale: row.maybe()?, environment: row.maybe()?, browser_keys: row.maybe()? },
                zone: row.maybe()?,
                quiet_hours: row.maybe()?.map(|Json(hours)| hours),
                opted_out: row.take()?,
                suppressed: false,
            })
        },
    )
}

impl Stored {
    fn channel(&self) -> Channel {
        self.ticket.queue.stream.outlet.channel()
    }

    fn judge(
        self,
        Common { notification, says, stencil }: &Common,
        profile: Option<&Profile>,
        listed: Option<&Profile>,
        now: Moment,
    ) -> Candidate {
        let plan = &notification.plan;
        let mut legs = plan.route.legs().iter().skip(self.leg);
        let clearance = Clearance {
            ended: self
                .progress
                .ended
                .map(|(reason, _)| reason)
                .or(notification.canceled_at.map(|_| Reason::Canceled)),
            expires: plan.expires,
            unless: legs.next().and_then(|leg| leg.unless),
            evidence: self.progress.evidence,
            user_deleted: self.no_user && self.user.is_user(),
            opted_out: self.opted_out && !plan.marks.required,
            suppressed: self.suppressed,
            has_address: !self.to.address.is_empty(),
        };
        let template = stencil.clone().map(|stencil| {
            Box::new((stencil, profile.or(listed).or(says.1.recipient.as_ref()).cloned().unwrap_or_default()))
        });
        let call = Call {
            ticket: self.ticket,
            message: Message {
                id: self.ticket.delivery,
                notification: self.notification,
                to: self.to,
                says: says.clone(),
                expires: plan.expires,
                links: Default::default(),
                original: None,
            },
            personal: Personal {
                user: self.user,
                marks: plan.marks,
                row: listed.filter(|_| template.is_some()).cloned().map(Box::new),
                template,
            },
            device: self.device,
            claimed_at: now,
            room: None,
            calls: self.calls,
            replayed_after: self.replayed_after,
            watched: legs.any(|leg| leg.unless.is_some()),
        };
        let quiet_until = plan.quiet_until(self.quiet_hours, self.zone.as_deref(), now);
        Candidate { call, objection: clearance.objection(now), quiet_until, abandoned: self.abandoned }
    }
}
