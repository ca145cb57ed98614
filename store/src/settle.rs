//! Recording how provider calls went.

use std::collections::BTreeMap;

use noroshi_core::attempt::{Class, Extent, Next, Outcome};
use noroshi_core::channel::Outlet;
use noroshi_core::delivery::{Reason, Status};
use noroshi_core::mail_rates::MailCounts;

use noroshi_core::time::Moment;
use noroshi_core::to_json;

use crate::commit::{Job, Rank, Tx};
use crate::journal::Move;
use crate::sql::args;
use crate::suppressions::{self, NewBan};
use crate::{Call, Result, Store, captures, mail_counts, recipients};

/// A call whose `calls` include those just made, and what follows from them.
pub struct CallResult {
    pub call: Call,
    pub next: Next,
    /// The last provider's answer.
    pub outcome: Option<Outcome>,
    /// The message as JSON, for [`Next::Captured`].
    pub capture: Option<String>,
}

impl CallResult {
    pub fn without_call(call: Call, next: Next) -> Self {
        Self { call, next, outcome: None, capture: None }
    }

    /// With when it is due again.
    fn state(&self) -> (Status, Option<Reason>, Option<Moment>) {
        match self.next {
            Next::Sent => (Status::Sent, None, None),
            Next::Captured => (Status::Captured, None, None),
            Next::Again(at) => (Status::Queued, None, Some(at.min(self.call.message.expires))),
            Next::Stop(reason) => (reason.status(), Some(reason), None),
        }
    }

    fn provider(&self) -> Option<&str> {
        self.call.calls.iter().rev().find_map(|entry| entry.provider.as_deref())
    }
}

impl Store {
    /// Waits out a database outage, since forgetting a result would repeat the call.
    pub async fn settle(&self, result: CallResult) -> Result<()> {
        self.commit(result).await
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
        // Recipients before deliveries, the order in which every other transition locks them.
        wake_routes(tx, results)?;
        update_deliveries(tx, results)?;

        let answered =
            || results.iter().filter_map(|it| Some((it, it.call.ticket.queue, it.outcome.as_ref()?)));
        let bans = answered().filter_map(|(it, queue, outcome)| {
            Some(NewBan {
                app: queue.app,
                address: &it.call.message.to.address,
                reason: outcome.ban?,
                provider: it.provider(),
                detail: Some(&outcome.detail),
            })
        });
        suppressions::add(tx, bans)?;
        let mails = answered().filter(|(_, queue, _)| queue.stream.outlet == Outlet::Email);
        mail_counts::add(
            tx,
            mails.map(|(it, queue, outcome)| (queue.app, &*it.call.message.to.address, counted(outcome))),
        )?;
        captures::add(tx, results.iter().filter_map(|it| Some((&it.call, it.capture.as_deref()?))))?;
        Ok(vec![(); results.len()])
    }
}

fn wake_routes(tx: &mut Tx, results: &[CallResult]) -> Result<()> {
    let (mut watched, now) = (BTreeMap::<_, bool>::new(), tx.now);
    for CallResult { call, next, .. } in
        results.iter().filter(|it| it.call.watched && !matches!(it.next, Next::Again(_)))
    {
        *watched.entry((call.message.notification, call.personal.user)).or_default() |=
            matches!(next, Next::Sent | Next::Captured);
    }
    recipients::change(tx, watched.keys().copied(), |key, _, standing| {
        let progress = &mut standing.progress;
        progress.evidence.sent_at = progress.evidence.sent_at.or(watched[&key].then_some(now));
        progress.wake(now);
    })
}

/// A receipt or an ack may have come first. Its status stands, and the call joins the timeline.
fn update_deliveries(tx: &mut Tx, results: &[CallResult]) -> Result<()> {
    let (timelines, now): (Vec<_>, _) = (results.iter().map(|it| to_json(&it.call.calls)).collect(), tx.now);
    let mut counted = vec![false; results.len()];
    tx.db.query_each(
        "UPDATE deliveries AS d SET calls = v.timeline, provider = v.provider, caller = NULL, status = v.status, reason = v.reason, due_at = v.due, updated_at = v.now
         {FROM v(place, delivery, number, status, reason, due, timeline, provider, now)}
         WHERE d.id = v.delivery AND d.attempt = v.number AND d.status = 'queued' RETURNING v.place",
        results.iter().zip(&timelines).enumerate().map(|(place, (it, timeline))| {
            let (status, reason, due) = it.state();
            args![place, it.call.ticket.delivery, it.call.ticket.attempt, status, reason, due, timeline, it.provider(), now]
        }),
        |row| row.take().map(|place: usize| counted[place] = true),
    )?;
    let mut overtaken = Vec::new();
    for ((it @ CallResult { call, .. }, timeline), counted) in results.iter().zip(&timelines).zip(counted) {
        match counted {
            true => {
                let (recipient, (status, reason, _)) =
                    ((call.message.notification, call.personal.user), it.state());
                tx.journal.delivery(Move::of_status(
                    recipient,
                    call.ticket.delivery,
                    call.ticket.queue,
                    [Status::Queued, status],
                    reason,
                ));
            }
            false => {
                overtaken.push(args![call.ticket.delivery, call.ticket.attempt, timeline, it.provider()])
            }
        }
    }
    let sql = "UPDATE deliveries AS d SET calls = v.timeline, provider = v.provider {FROM v(delivery, number, timeline, provider)} WHERE d.id = v.delivery AND d.attempt = v.number";
    tx.db.execute_each(sql, overtaken)
}

/// A provider's own trouble says nothing about the recipient's domain.
fn counted(outcome: &Outcome) -> MailCounts {
    MailCounts {
        messages: outcome.class.is_final().into(),
        bounced: matches!(outcome.class, Class::DeadAddress | Class::BadMessage).into(),
        complained: 0,
        deferred: (!outcome.class.is_final() && outcome.extent != Extent::Provider).into(),
    }
}
