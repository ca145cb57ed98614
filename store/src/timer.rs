//! The one timer. A resend, a fallback, a schedule, a retry, an expiry and the repair of a lost
//! stream entry are all a row's `due_at` passing.

use std::collections::{BTreeMap, HashMap};

use noroshi_core::channel::Queue;
use noroshi_core::delivery::Status;
use noroshi_core::id::{NotificationId, UserKey};
use noroshi_core::outage::Outlook;
use noroshi_core::progress::{Progress, Prospects, Seen, Situation};
use noroshi_core::time::{Moment, Span};

use crate::cancel::{self, Replacement};
use crate::commit::Tx;
use crate::log::{self, NewDeliveries, progress_columns};
use crate::sql::{Db, args};
use crate::{Error, Result, Store, connections, reach};

/// Steps from queue to queue through the index, so the cost does not grow with the backlog.
macro_rules! earliest_per_queue {
    ($table:literal) => {
        concat!(
            "WITH RECURSIVE heads (queue) AS (
                 SELECT min(queue) FROM ",
            $table,
            " WHERE due_at IS NOT NULL
                 UNION ALL
                 SELECT (SELECT min(queue) FROM ",
            $table,
            " WHERE due_at IS NOT NULL AND queue > heads.queue)
                 FROM heads WHERE heads.queue IS NOT NULL)
             SELECT queue, (SELECT min(due_at) FROM ",
            $table,
            " WHERE due_at IS NOT NULL AND queue = heads.queue)
             FROM heads WHERE queue IS NOT NULL"
        )
    };
}

pub(crate) fn delivery_queues(db: &mut Db) -> Result<Vec<(Queue, Moment)>> {
    db.query(earliest_per_queue!("deliveries"), &[], |row| Ok((row.take()?, row.take()?)))
}

impl Store {
    /// Every queue with unfinished rows, and when its first is due. Those of the desktop outlet
    /// hold recipients, and the others hold deliveries.
    pub async fn queues(&self) -> Result<Vec<(Queue, Moment)>> {
        self.0
            .timers
            .run(|db| {
                let mut queues =
                    db.query(earliest_per_queue!("recipients"), &[], |row| Ok((row.take()?, row.take()?)))?;
                queues.extend(delivery_queues(db)?);
                Ok(queues)
            })
            .await
    }

    /// Moves up to `limit` of a queue's due recipients along their routes, and says how many.
    pub async fn advance_recipients(&self, queue: Queue, limit: usize, grace: Span) -> Result<usize> {
        self.write(move |tx| {
            let healthy_since = tx.node.health.lock().at(tx.now).unwrap_or(tx.now);
            advance(tx, queue, limit, Outlook { now: tx.now, healthy_since, grace })
        })
        .await
    }
}

struct Due {
    id: NotificationId,
    user: UserKey,
    collapse_key: Option<String>,
    progress: Progress,
}

fn advance(tx: &mut Tx, queue: Queue, limit: usize, outlook: Outlook) -> Result<usize> {
    let due = tx.db.query(
        concat!(
            "SELECT notification_id, user_key, collapse_key, ",
            progress_columns!(),
            " FROM recipients r WHERE queue = $1 AND due_at <= $2 ORDER BY due_at LIMIT $3 {FOR UPDATE SKIP LOCKED}"
        ),
        &args![queue, tx.now, limit],
        |row| Ok(Due { id: row.take()?, user: row.take()?, collapse_key: row.maybe()?, progress: log::read_progress(row)? }),
    )?;
    let notifications = log::notifications(tx.db, due.iter().map(|it| it.id))?;
    let notification = |id| {
        notifications.get(&id).ok_or_else(|| Error::unreadable(format!("{id} has recipients but no row")))
    };
    let category = |id| notifications.get(&id).and_then(|it| it.category.as_deref());
    let found = reach::by_key(tx.db, due.iter().map(|it| (it.user, category(it.id))))?;
    let connected = found.iter().flatten().filter(|(_, reach)| reach.desktop == Seen::Now);
    let links = connections::links(tx, connected.map(|&(user, _)| user).collect())?;
    let prospects = prospects(tx.db, &due)?;

    let mut shown: BTreeMap<_, Vec<_>> = BTreeMap::new();
    let (mut deliveries, mut replacements, mut moved) = (NewDeliveries::default(), Vec::new(), Vec::new());
    for (it @ &Due { id, user, .. }, found) in due.iter().zip(found) {
        let log::Notification { plan, bare, .. } = notification(id)?;
        let reach =
            if user == UserKey::NOBODY { Some(log::bare_reach(bare)) } else { found.map(|(_, reach)| reach) };
        let could_have_heard = reach.as_ref().is_some_and(|reach| reach.desktop != Seen::Never);
        let situation = Situation {
            now: tx.now,
            reach: reach.as_ref(),
            prospects: prospects.get(&(id, user)).copied().unwrap_or_default(),
            excused_until: outlook
                .excuses(plan.start, links.get(&user).map_or(&[], Vec::as_slice))
                .filter(|_| could_have_heard),
        };
        let mut progress = it.progress.clone();
        let effects = progress.advance(plan, situation);
        shown.entry(id).or_default().extend(effects.show.then_some(user));
        deliveries.add(queue.app, queue.stream.lane, id, user, effects.deliveries);
        if it.progress.turns.is_empty() && !progress.turns.is_empty() {
            replacements.extend(it.collapse_key.as_deref().map(|key| Replacement {
                user,
                key,
                by: id,
                started: true,
            }));
        }
        moved.push((id, user, log::turns_text(&progress), progress.outlives_ack(plan), progress));
    }

    tx.db.execute_each(
        "UPDATE recipients AS r SET turns = v.turns, inbox = v.inbox, resends = v.resends, outlives_ack = v.outlives,
             ended = v.reason, ended_at = v.stopped, due_at = v.due
         {FROM v(notification, who, turns, inbox, resends, outlives, reason, stopped, due)}
         WHERE r.notification_id = v.notification AND r.user_key = v.who",
        moved.iter().map(|(id, user, turns, outlives_ack, it)| {
            let (reason, ended_at) = it.ended.unzip();
            args![*id, *user, turns, it.inbox, it.resends, *outlives_ack, reason, ended_at, it.due]
        }),
    )?;
    deliveries.save(tx)?;
    cancel::replace(tx, replacements)?;
    for (id, users) in shown {
        let it = notification(id)?;
        log::show(tx, users, id, it.created_at, &it.plan, &it.content);
    }
    Ok(due.len())
}

fn prospects(db: &mut Db, due: &[Due]) -> Result<HashMap<(NotificationId, UserKey), Prospects>> {
    let mut all: HashMap<_, Prospects> = HashMap::new();
    db.query_each(
        "SELECT d.notification_id, d.user_key, d.queue, d.status FROM {v(notification, who),} deliveries d
         WHERE d.notification_id = v.notification AND d.user_key = v.who",
        due.iter().map(|it| args![it.id, it.user]),
        |row| {
            let prospects = all.entry((row.take()?, row.take()?)).or_default();
            let (queue, status): (Queue, Status) = (row.take()?, row.take()?);
            prospects.may_be_sent |= status == Status::Queued;
            prospects.may_be_confirmed |=
                matches!(status, Status::Queued | Status::Sent) && queue.stream.outlet.can_confirm();
            Ok(())
        },
    )?;
    Ok(all)
}
