//! Claiming deliveries for a provider call.
//!
//! A claim raises `attempt` and reads the address and consent as they are now. A result counts
//! only for the attempt that it belongs to. So a repeated ticket or a late result does no harm.

mod candidates;

use std::sync::Arc;

use noroshi_core::attempt::{Next, too_many_unknown};
use noroshi_core::channel::Queue;
use noroshi_core::delivery::{Entry, Happening, Reason};
use noroshi_core::id::DeviceId;
use noroshi_core::message::Message;
use noroshi_core::parcel::Ticket;
use noroshi_core::personal::Personal;
use noroshi_core::time::{Moment, Span};
use noroshi_core::to_json;

use self::candidates::Candidate;
pub(crate) use self::candidates::candidates;
use crate::commit::{Job, Tx};
use crate::sql::args;
use crate::{CallResult, Result, Store};

/// How many more due deliveries a claim looks at when the first were put off or closed.
const SECOND_LOOK: usize = 256;
/// A resume wakes them sooner. This is for one that is put off in the same moment.
const WHILE_PAUSED: Span = Span::minutes(10);

/// A delivery that this node may now hand to a provider.
pub struct Call {
    pub ticket: Ticket,
    pub message: Message,
    /// What is still to be done to the message for this person.
    pub personal: Personal,
    pub device: Option<DeviceId>,
    /// When its address and consent were read.
    pub claimed_at: Moment,
    /// The earlier calls.
    pub calls: Vec<Entry>,
    /// For memory that it will need, which the claim's [`Postpone`] may reserve.
    pub room: Option<tokio::sync::OwnedSemaphorePermit>,
    pub(crate) replayed_after: u32,

    /// Later steps of the route depend on how this ends.
    pub(crate) watched: bool,
}

impl Call {
    /// Counted from the last replay.
    pub fn attempt(&self) -> u32 {
        self.ticket.attempt - self.replayed_after
    }
}

pub enum Wanted {
    Tickets(Vec<Ticket>),
    /// Up to this many of a queue's due deliveries, oldest first.
    Due(Queue, usize),
}

/// Gives a later time for a delivery that must not go yet.
pub type Postpone = Arc<dyn Fn(&mut Call) -> Option<Moment> + Send + Sync>;

pub struct Claim {
    pub wanted: Wanted,
    /// Without one there is no provider, and everything is closed.
    pub lease: Option<Span>,
    pub postpone: Option<Postpone>,
}

#[derive(Default)]
pub struct Claimed {
    pub calls: Vec<Call>,
    /// More of the queue may be due.
    pub more: bool,
    /// How many became dead letters, because calls that were cut short may have delivered them.
    pub given_up: usize,
}

/// Why a claimed call must not start after all.
pub enum Objection {
    Stop(Reason),
    /// It has a new address, a rewritten digest or a paused broadcast, and must be claimed again.
    Changed,
}

impl Store {
    /// Claims what is still wanted, and closes what must not be sent.
    pub async fn claim(&self, claim: Claim) -> Result<Claimed> {
        self.write(move |tx| {
            let mut claimed = Claimed::default();
            match claim.wanted {
                Wanted::Tickets(ref tickets) => take(tx, tickets, tickets.len(), &claim, &mut claimed)?,
                Wanted::Due(queue, limit) => {
                    for look in [limit, SECOND_LOOK] {
                        let tickets = due(tx, queue, look)?;
                        take(tx, &tickets, limit, &claim, &mut claimed)?;
                        claimed.more = tickets.len() == look || claimed.calls.len() == limit;
                        if !claimed.more || claimed.calls.len() == limit {
                            break;
                        }
                    }
                }
            }
            Ok(claimed)
        })
        .await
    }

    /// Asks again whether a claimed call may start, for one that was slow to get going.
    pub async fn objection(&self, ticket: Ticket, claimed: Message) -> Result<Option<Objection>> {
        self.write(move |tx| {
            Ok(match candidates(tx, &[ticket])?.pop() {
                // It has moved on, so the result is ignored whatever its reason.
                None => Some(Objection::Stop(Reason::Canceled)),
                Some(Candidate { objection: Some(reason), .. }) => Some(Objection::Stop(reason)),
                Some(Candidate { call: Call { message, personal, .. }, .. }) => {
                    let rewritten =
                        personal.marks.digest && to_json(message.content()) != to_json(claimed.content());
                    (rewritten || personal.marks.paused || message.to.address != claimed.to.address)
                        .then_some(Objection::Changed)
                }
            })
        })
        .await
    }
}

fn due(tx: &mut Tx, queue: Queue, limit: usize) -> Result<Vec<Ticket>> {
    tx.db.query(
        "SELECT id, attempt FROM deliveries WHERE queue = $1 AND due_at <= $2
         ORDER BY due_at LIMIT $3 {FOR UPDATE SKIP LOCKED}",
        &args![queue, tx.now, limit],
        |row| Ok(Ticket { queue, delivery: row.take()?, attempt: row.take()? }),
    )
}

/// Adds calls until there are `limit`.
fn take(tx: &mut Tx, tickets: &[Ticket], limit: usize, claim: &Claim, claimed: &mut Claimed) -> Result<()> {
    let (first_new, mut closed, mut postponed) = (claimed.calls.len(), Vec::new(), Vec::new());
    for Candidate { mut call, objection, quiet_until, abandoned } in candidates(tx, tickets)? {
        if abandoned {
            let detail = Some("the server stopped or lost the database during the call".into());
            call.calls.push(Entry { detail, ..Entry::new(tx.now, Happening::OutcomeUnknown) });
        }
        let objection = objection
            .or(claim.lease.is_none().then_some(Reason::NoProvider))
            .or(too_many_unknown(call.ticket.queue.stream.outlet.channel(), &call.calls)
                .then_some(Reason::OutcomeUnknown));
        if let Some(reason) = objection {
            claimed.given_up += usize::from(reason == Reason::OutcomeUnknown);
            closed.push(CallResult::without_call(call, Next::Stop(reason)));
        } else if call.personal.marks.paused {
            postponed.push(((tx.now + WHILE_PAUSED).min(call.message.expires), call));
        } else if let Some(until) = quiet_until {
            call.calls.push(Entry::saying(tx.now, Happening::Deferred, "quiet_hours"));
            postponed.push((until.min(call.message.expires), call));
        } else if claimed.calls.len() == limit {
            continue;
        } else if let Some(later) = claim.postpone.as_ref().and_then(|postpone| postpone(&mut call)) {
            postponed.push((later.min(call.message.expires), call));
        } else {
            call.ticket.attempt += 1;
            claimed.calls.push(call);
        }
    }
    CallResult::run(tx, &closed)?;

    let leased = claimed.calls[first_new..]
        .iter()
        .map(|call| (call, Some(tx.node.id), claim.lease.map(|lease| tx.now + lease)));
    let rows = leased.chain(postponed.iter().map(|(later, call)| (call, None, Some(*later))));
    let rows: Vec<_> = rows.map(|(call, node, due)| (call.ticket, node, due, to_json(&call.calls))).collect();
    tx.db.execute_each(
        "UPDATE deliveries SET attempt = v.number, caller = v.node, due_at = v.due, calls = v.timeline
         {FROM v(delivery, number, node, due, timeline)} WHERE id = v.delivery",
        rows.iter().map(|(ticket, node, due, timeline)| {
            args![ticket.delivery, ticket.attempt, *node, *due, timeline]
        }),
    )
}
