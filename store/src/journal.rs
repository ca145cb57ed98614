//! Everything that follows from a delivery's change of state: the stats, a broadcast's counts and
//! the feed's events. All are written in the transaction that made the change.

use std::collections::BTreeMap;

use noroshi_core::channel::{Channel, Queue};
use noroshi_core::delivery::{Reason, Status};
use noroshi_core::engagement::Engagement;
use noroshi_core::feed::{EntryType, Event};
use noroshi_core::id::{AppId, DeliveryId, NotificationId, UserKey};
use noroshi_core::progress::{Marks, Plan};
use noroshi_core::standing::Standing;
use noroshi_core::stats::{Tallies, Tally};

use crate::broadcasts::counts::Counted;
use crate::commit::Tx;
use crate::log::Series;
use crate::recipients::Key;
use crate::sql::args;
use crate::{Result, stats};

/// A reader of one event loads its whole row.
const EVENTS_PER_ROW: usize = 512;

#[derive(Default)]
pub(crate) struct Journal {
    sums: stats::Sums,
    pub(crate) counted: Counted,
    events: BTreeMap<AppId, Vec<u8>>,
    /// Those whose notification has yet to be looked up.
    moves: Vec<Move>,
}

/// A change to a delivery that has a row.
pub(crate) struct Move {
    pub(crate) recipient: Key,
    pub(crate) id: DeliveryId,
    pub(crate) queue: Queue,
    pub(crate) from: (Status, Engagement),
    pub(crate) to: (Status, Engagement),
    pub(crate) reason: Option<Reason>,
}

impl Move {
    pub(crate) fn of_status(
        recipient: Key,
        id: DeliveryId,
        queue: Queue,
        [from, to]: [Status; 2],
        reason: Option<Reason>,
    ) -> Self {
        Self {
            recipient,
            id,
            queue,
            from: (from, Engagement::default()),
            to: (to, Engagement::default()),
            reason,
        }
    }
}

impl Journal {
    pub(crate) fn accepted(&mut self, app: AppId, notification: NotificationId) {
        let event = Event {
            kind: EntryType::Accepted,
            notification,
            user: UserKey::NOBODY,
            delivery: None,
            channel: None,
            reason: None,
        };
        event.write(self.events.entry(app).or_default());
    }

    /// It covers the legs that have no rows.
    pub(crate) fn recipient(
        &mut self,
        series: Series,
        user: UserKey,
        plan: &Plan,
        before: Option<&Standing>,
        after: &Standing,
    ) {
        let (old, new) = (before.map(|it| it.tallies(plan)).unwrap_or_default(), after.tallies(plan));
        self.sums.file(series, std::array::from_fn(|channel| new[channel] - old[channel]));
        for (index, leg) in plan.route.legs().iter().enumerate() {
            let state = |it: &Standing| {
                let (status, reason, _) = it.leg(index, leg)?;
                Some((
                    (
                        status,
                        if leg.channel == Channel::Desktop {
                            it.engagement(status)
                        } else {
                            Engagement::default()
                        },
                    ),
                    reason,
                ))
            };
            let (from, to) = (before.and_then(state).map(|(from, _)| from), state(after));
            if plan.marks.fans_out {
                self.counted.delivery(series.id, from.map(|it| it.0), to.map(|(it, _)| it.0));
            }
            if let Some((to, reason)) = to {
                let event = Event {
                    kind: EntryType::Accepted,
                    notification: series.id,
                    user,
                    delivery: None,
                    channel: Some(leg.channel),
                    reason,
                };
                self.tell(series.app, event, from.unwrap_or((Status::Scheduled, Engagement::default())), to);
            }
        }
        if plan.marks.fans_out {
            self.counted.recipient(
                (series.id, user),
                before.is_none(),
                after.progress.evidence.read_at.is_some(),
                after.clicked_at.is_some(),
            );
        }
    }

    pub(crate) fn delivery(&mut self, change: Move) {
        if change.from != change.to {
            let Move { recipient: (notification, user), id, queue, from, to, reason } = change;
            let channel = Some(queue.stream.outlet.channel());
            self.tell(
                queue.app,
                Event { kind: EntryType::Accepted, notification, user, delivery: Some(id), channel, reason },
                from,
                to,
            );
            self.moves.push(change);
        }
    }

    fn tell(&mut self, app: AppId, about: Event, from: (Status, Engagement), to: (Status, Engagement)) {
        Event::kinds(from, to)
            .for_each(|kind| Event { kind, ..about }.write(self.events.entry(app).or_default()));
    }
}

pub(crate) fn save(tx: &mut Tx) -> Result<()> {
    let Journal { mut sums, mut counted, events, moves } = std::mem::take(&mut tx.journal);
    let mut by_notification = BTreeMap::<_, Vec<_>>::new();
    moves.iter().for_each(|it| by_notification.entry(it.recipient.0).or_default().push(it));
    tx.db.query_each(
        "SELECT id, app_id, category, template, marks FROM {v(wanted),} notifications WHERE id = v.wanted",
        by_notification.keys().map(|&id| args![id]),
        |row| {
            let (id, app, category, template): (_, _, Option<String>, Option<String>) =
                (row.take()?, row.take()?, row.maybe()?, row.maybe()?);
            let (is_broadcast, mut tallies) = (Marks::from_bits(row.take()?).fans_out, Tallies::default());
            for Move { recipient, queue, from, to, .. } in &by_notification[&id] {
                tallies[queue.stream.outlet.channel() as usize] +=
                    Tally::of(to.0, &to.1) - Tally::of(from.0, &from.1);
                if is_broadcast {
                    counted.delivery(id, Some(from.0), Some(to.0));
                    counted.recipient(*recipient, false, to.1.opened_at.is_some(), to.1.clicked_at.is_some());
                }
            }
            sums.file(
                Series { id, app, category: category.as_deref(), template: template.as_deref() },
                tallies,
            );
            Ok(())
        },
    )?;
    stats::save(tx, &sums)?;
    counted.save(tx)?;
    let rows = events
        .iter()
        .flat_map(|(&app, bytes)| bytes.chunks(EVENTS_PER_ROW * Event::BYTES).map(move |part| (app, part)));
    let now = tx.now;
    tx.db.execute_each(
        "INSERT INTO changes {VALUES app_id, at, entries, events}",
        rows.map(|(app, part)| args![app, now, part.len() / Event::BYTES, part]),
    )
}
