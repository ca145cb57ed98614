//! Claiming deliveries for a provider call, and recording how it went.
//!
//! A claim raises `attempt` and reads the address and consent as they are now. A result counts
//! only for the attempt that it belongs to. So a repeated ticket or a late result does no harm.

use std::collections::BTreeMap;
use std::sync::Arc;

use noroshi_core::attempt::{Next, too_many_unknown};
use noroshi_core::channel::{Channel, Priority, Queue};
use noroshi_core::content::{Content, Extras};
use noroshi_core::delivery::{Clearance, Entry, Happening, Reason, Status};
use noroshi_core::id::{DeliveryId, NodeId, NotificationId, UserKey};
use noroshi_core::parcel::Ticket;
use noroshi_core::time::{Moment, Span};
use noroshi_core::to_json;

use crate::commit::{Job, Rank, Tx};
use crate::log::{self, progress_columns};
use crate::sql::{Db, Json, args};
use crate::{Error, Result, Store};

/// A delivery that this node may now hand to a provider.
#[derive(Debug, Clone)]
pub struct Call {
    pub ticket: Ticket,
    pub notification: NotificationId,
    pub address: String,
    /// The recipient's name.
    pub name: Option<String>,
    pub message: Arc<(Content, Extras)>,
    pub priority: Priority,
    pub expires: Moment,
    /// The earlier calls.
    pub calls: Vec<Entry>,
    user: UserKey,
    /// Later steps of the route depend on how this ends.
    watched: bool,
}

pub enum Wanted {
    Tickets(Vec<Ticket>),
    /// Up to this many of a queue's due deliveries, oldest first.
    Due(Queue, usize),
}

/// A call whose `calls` include the one just made, and what follows from it.
pub struct CallResult {
    pub call: Call,
    pub next: Next,
}

impl Store {
    /// Claims what is still wanted, and closes what must not be sent. Without a `lease` there is
    /// no provider, and all of it is closed. Also says how many deliveries it looked at.
    pub async fn claim(&self, wanted: Wanted, lease: Option<Span>) -> Result<(Vec<Call>, usize)> {
        self.write(move |tx| {
            let tickets = match wanted {
                Wanted::Tickets(ref tickets) => tickets.clone(),
                Wanted::Due(queue, limit) => tx.db.query(
                    "SELECT id, attempt FROM deliveries WHERE queue = $1 AND due_at <= $2 ORDER BY due_at LIMIT $3
                     {FOR UPDATE SKIP LOCKED}",
                    &args![queue, tx.now, limit],
                    |row| Ok(Ticket { queue, delivery: row.take()?, attempt: row.take()? }),
                )?,
            };
            Ok((claim(tx, &tickets, lease)?, tickets.len()))
        })
        .await
    }

    /// Asks again whether a claimed call may start, for one that was slow to get going.
    pub async fn objection(&self, call: &Call) -> Result<Option<Reason>> {
        let ticket = call.ticket;
        // If the delivery has moved on, the result is ignored whatever its reason.
        self.write(move |tx| {
            Ok(candidates(tx.db, &[ticket], tx.now)?.pop().map_or(Some(Reason::Canceled), |it| it.objection))
        })
        .await
    }

    /// Waits out a database outage, since forgetting a result would repeat the call.
    pub async fn settle(&self, result: CallResult) -> Result<()> {
        self.commit(result).await
    }
}

struct Candidate {
    call: Call,
    objection: Option<Reason>,
    /// An earlier call was never settled.
    abandoned: bool,
}

fn claim(tx: &mut Tx, tickets: &[Ticket], lease: Option<Span>) -> Result<Vec<Call>> {
    let (mut claimed, mut closed) = (Vec::new(), Vec::new());
    for Candidate { mut call, objection, abandoned } in candidates(tx.db, tickets, tx.now)? {
        if abandoned {
            let detail = Some("the server stopped or lost the database during the call".into());
            call.calls.push(Entry { detail, ..Entry::new(tx.now, Happening::OutcomeUnknown) });
        }
        let objection = objection
            .or(lease.is_none().then_some(Reason::NoProvider))
            .or(too_many_unknown(&call.calls).then_some(Reason::OutcomeUnknown));
        match objection {
            Some(reason) => closed.push(CallResult { call, next: Next::Stop(reason) }),
            None => {
                call.ticket.attempt += 1;
                claimed.push(call);
            }
        }
    }
    CallResult::run(tx, &closed)?;
    let timelines: Vec<_> = claimed.iter().map(|call| to_json(&call.calls)).collect();
    let (node, due) = (tx.node.id, lease.map(|lease| tx.now + lease));
    tx.db.execute_each(
        "UPDATE deliveries SET attempt = v.number, caller = v.node, due_at = v.due, calls = v.timeline
         {FROM v(delivery, number, node, due, timeline)} WHERE id = v.delivery",
        claimed
            .iter()
            .zip(&timelines)
            .map(|(call, timeline)| args![call.ticket.delivery, call.ticket.attempt, node, due, timeline]),
    )?;
    Ok(claimed)
}

/// Locks the deliveries that the tickets are still good for, and judges each.
fn candidates(db: &mut Db, tickets: &[Ticket], now: Moment) -> Result<Vec<Candidate>> {
    let tickets: BTreeMap<_, _> =
        tickets.iter().map(|ticket| ((ticket.delivery, ticket.attempt), *ticket)).collect();
    let rows = db.query_each(
        concat!(
            "SELECT d.id, d.attempt, d.notification_id, d.user_key, d.leg, d.caller, d.calls, ",
            progress_columns!(),
            ", u.user_key IS NULL, u.name, u.email, u.phone,
                 (SELECT push_token FROM devices WHERE id = d.device_id),
                 EXISTS (SELECT 1 FROM opt_outs o WHERE o.app_id = u.app_id AND o.user_id = u.id AND o.channel = v.channel
                     AND (o.category = '' OR o.category = (SELECT category FROM notifications WHERE id = d.notification_id)))
             FROM {v(delivery, number, channel),} deliveries d
             JOIN recipients r ON r.notification_id = d.notification_id AND r.user_key = d.user_key
             LEFT JOIN users u ON u.user_key = d.user_key
             WHERE d.id = v.delivery AND d.attempt = v.number AND d.status = 'queued' {FOR UPDATE OF d}"
        ),
        tickets.values().map(|it| args![it.delivery, it.attempt, it.queue.stream.outlet.channel()]),
        |row| {
            Ok(Stored {
                ticket: tickets[&(row.take::<DeliveryId>()?, row.take()?)],
                notification: row.take()?,
                user: row.take()?,
                leg: row.take()?,
                abandoned: row.maybe::<NodeId>()?.is_some(),
                calls: row.take::<Json<_>>()?.0,
                progress: log::read_progress(row)?,
                no_user: row.take()?,
                name: row.maybe()?,
                email: row.maybe()?,
                phone: row.maybe()?,
                push_token: row.maybe()?,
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
    let judge = |row: Stored| {
        let (message, notification) = notifications
            .get(&row.notification)
            .ok_or_else(|| Error::unreadable("a delivery has no notification"))?;
        Ok(row.judge(notification, message.clone(), now))
    };
    rows.into_iter().map(judge).collect()
}

struct Stored {
    ticket: Ticket,
    notification: NotificationId,
    user: UserKey,
    leg: usize,
    abandoned: bool,
    calls: Vec<Entry>,
    progress: noroshi_core::progress::Progress,
    no_user: bool,
    name: Option<String>,
    email: Option<String>,
    phone: Option<String>,
    push_token: Option<String>,
    opted_out: bool,
}

impl Stored {
    fn judge(
        self,
        notification: &log::Notification,
        message: Arc<(Content, Extras)>,
        now: Moment,
    ) -> Candidate {
        let log::Notification { plan, bare, .. } = notification;
        let address = match self.ticket.queue.stream.outlet.channel() {
            Channel::Email => self.email.or_else(|| bare.email.clone()),
            Channel::Sms => self.phone.or_else(|| bare.phone.clone()),
            Channel::Push | Channel::Desktop => self.push_token,
        };
        let mut legs = plan.route.legs().iter().skip(self.leg);
        let clearance = Clearance {
            ended: self.progress.ended.map(|(reason, _)| reason),
            expires: plan.expires,
            unless: legs.next().and_then(|leg| leg.unless),
            evidence: self.progress.evidence,
            user_deleted: self.no_user && self.user != UserKey::NOBODY,
            opted_out: self.opted_out,
            has_address: address.is_some(),
        };
        let call = Call {
            ticket: self.ticket,
            notification: self.notification,
            address: address.unwrap_or_default(),
            name: self.name,
            message,
            priority: plan.priority,
            expires: plan.expires,
            calls: self.calls,
            user: self.user,
            watched: legs.any(|leg| leg.unless.is_some()),
        };
        Candidate { call, objection: clearance.objection(now), abandoned: self.abandoned }
    }
}

impl Job for CallResult {
    type Output = ();

    const RANK: Rank = Rank::Results;
    const BATCH: usize = 1024;
    /// Each holds a provider's permit, so there are never this many.
    const LIMIT: usize = 1 << 20;
    const PERSISTS: bool = true;

    fn run(tx: &mut Tx, results: &[Self]) -> Result<Vec<()>> {
        let now = tx.now;
        // Recipients before deliveries, the order in which every other transition locks them.
        let mut watched: BTreeMap<_, bool> = BTreeMap::new();
        for Self { call, next } in
            results.iter().filter(|it| it.call.watched && !matches!(it.next, Next::Again(_)))
        {
            *watched.entry((call.notification, call.user)).or_default() |= *next == Next::Sent;
        }
        tx.db.execute_each(
            "UPDATE recipients AS r SET sent_at = coalesce(r.sent_at, v.sent), due_at = CASE WHEN r.due_at IS NOT NULL THEN v.now END
             {FROM v(notification, who, sent, now)} WHERE r.notification_id = v.notification AND r.user_key = v.who",
            watched.into_iter().map(|((id, user), sent)| args![id, user, sent.then_some(now), now]),
        )?;

        let timelines: Vec<_> = results.iter().map(|it| to_json(&it.call.calls)).collect();
        tx.db.execute_each(
            "UPDATE deliveries AS d SET status = v.status, reason = v.reason, due_at = v.due, calls = v.timeline, caller = NULL,
                 updated_at = v.now
             {FROM v(delivery, number, status, reason, due, timeline, now)}
             WHERE d.id = v.delivery AND d.attempt = v.number AND d.status = 'queued'",
            results.iter().zip(&timelines).map(|(Self { call, next }, timeline)| {
                let (status, reason, due) = match *next {
                    Next::Sent => (Status::Sent, None, None),
                    Next::Again(at) => (Status::Queued, None, Some(at.min(call.expires))),
                    Next::Stop(reason) => (reason.status(), Some(reason), None),
                };
                args![call.ticket.delivery, call.ticket.attempt, status, reason, due, timeline, now]
            }),
        )?;
        Ok(vec![(); results.len()])
    }
}
