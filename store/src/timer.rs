//! The one timer. A resend, a fallback, a schedule, a retry, an expiry and the repair of a lost
//! stream entry are all a row's `due_at` passing.

use std::collections::{BTreeMap, HashMap};

use noroshi_core::channel::Queue;
use noroshi_core::delivery::{Reason, Status};
use noroshi_core::id::{AppId, NotificationId, UserKey};
use noroshi_core::outage::Outlook;
use noroshi_core::progress::{Prospects, Seen, Situation};
use noroshi_core::standing::Standing;
use noroshi_core::time::{Moment, Span};

use crate::cancel::{self, Replacement};
use crate::categories::Categories;
use crate::commit::Tx;
use crate::log::{self, Notifications};
use crate::mover::Mover;
use crate::recipients::{self, standing_columns};
use crate::sql::{Db, Row, args};
use crate::{Result, Store, connections, digests, jobs, reach, schedules, webhooks};

/// Timed work other than moving recipients and deliveries along.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Chore {
    Broadcasts,
    Digests,
    Schedules,
    Jobs,
    Webhooks,
}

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

    /// When each kind that has any work is next due. Its cost does not grow with what waits.
    pub async fn chores(&self) -> Result<Vec<(Chore, Moment)>> {
        let sql = concat!(
            "SELECT (SELECT min(due_at) FROM broadcasts WHERE due_at IS NOT NULL), (SELECT min(due_at) FROM digests),
                    (SELECT min(due_at) FROM schedules WHERE due_at IS NOT NULL),
                    (SELECT min(turn_at) FROM jobs j WHERE runner IS NULL AND ", jobs::is_next!(), "),
                    (SELECT min(idle_until) FROM webhooks w WHERE ", webhooks::has_work!(), ")"
        );
        let (now, kinds) =
            (self.now(), [Chore::Broadcasts, Chore::Digests, Chore::Schedules, Chore::Jobs, Chore::Webhooks]);
        let read = move |row: &mut Row| {
            kinds
                .into_iter()
                .filter_map(|chore| row.maybe().map(|due| Some((chore, due?))).transpose())
                .collect()
        };
        Ok(self.0.timers.run(move |db| db.first(sql, &args![now], read)).await?.unwrap_or_default())
    }

    /// Does one transaction's worth of what is due for each app, so that neither an app's backlog nor
    /// its fault holds up another. Jobs and webhooks have runners of their own.
    pub async fn do_chore(&self, chore: Chore) -> Result<()> {
        macro_rules! apps_with_due {
            ($table:literal) => {
                concat!(
                    "SELECT id FROM apps a WHERE (SELECT min(due_at) FROM ",
                    $table,
                    " WHERE app_id = a.id AND due_at IS NOT NULL) <= $1"
                )
            };
        }
        let (now, mut outcome) = (self.now(), Ok(()));
        let apps = move |db: &mut Db| -> Result<Vec<AppId>> {
            let sql = match chore {
                Chore::Broadcasts => apps_with_due!("broadcasts"),
                Chore::Digests => apps_with_due!("digests"),
                Chore::Schedules => apps_with_due!("schedules"),
                Chore::Jobs | Chore::Webhooks => return Ok(Vec::new()),
            };
            db.query(sql, &args![now], |row| row.take())
        };
        for app in self.0.timers.run(apps).await? {
            outcome = outcome.and(match chore {
                Chore::Broadcasts => self.expand_broadcasts(app).await,
                Chore::Digests => self.write(move |tx| digests::close::step(tx, app)).await,
                _ => self.write(move |tx| schedules::step(tx, app)).await,
            });
        }
        outcome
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
    own: Option<String>,
    standing: Standing,
}

fn advance(tx: &mut Tx, queue: Queue, limit: usize, outlook: Outlook) -> Result<usize> {
    let due = tx.db.query(
        concat!("SELECT notification_id, user_key, collapse_key, content, ", standing_columns!(), " FROM recipients r WHERE queue = $1 AND due_at <= $2 ORDER BY due_at LIMIT $3 {FOR UPDATE SKIP LOCKED}"),
        &args![queue, tx.now, limit],
        |row| Ok(Due { id: row.take()?, user: row.take()?, collapse_key: row.maybe()?, own: row.maybe()?, standing: recipients::read_standing(row)? }),
    )?;
    let notifications = Notifications::load(tx.db, due.iter().map(|it| it.id))?;
    let paired = due.iter().map(|it| Ok((it, notifications.get(it.id)?))).collect::<Result<Vec<_>>>()?;
    let found = reach::by_key(
        tx.db,
        paired.iter().map(|(it, notification)| (it.user, notification.category.as_deref())),
    )?;
    let connected = found.iter().flatten().filter(|(_, reach)| reach.desktop == Seen::Now);
    let links = connections::links(tx, connected.map(|&(user, _)| user).collect())?;
    let prospects = prospects(tx.db, &due)?;
    let categories = Categories::load(tx.db, notifications.all().map(|it| (it.app, it.category.as_deref())))?;
    let mut mover =
        Mover::new(tx, &categories, paired.iter().map(|(it, notification)| (notification.head(), it.user)))?;

    let (mut shown, mut replacements, mut moved) = (BTreeMap::<_, Vec<_>>::new(), Vec::new(), Vec::new());
    for (&(it @ &Due { id, user, .. }, notification), found) in paired.iter().zip(found) {
        let (head, mut standing) = (notification.head(), it.standing.clone());
        let reach = if user == UserKey::NOBODY {
            Some(log::bare_reach(&notification.bare))
        } else {
            found.map(|(_, reach)| reach)
        };
        let could_have_heard = reach.as_ref().is_some_and(|reach| reach.desktop != Seen::Never);
        let start = standing.progress.start.unwrap_or(head.plan.start);
        let situation = Situation {
            now: tx.now,
            reach: reach.as_ref(),
            prospects: prospects.get(&(id, user)).copied().unwrap_or_default(),
            excused_until: outlook
                .excuses(start, links.get(&user).map_or(&[], Vec::as_slice))
                .filter(|_| could_have_heard),
            limits: Default::default(),
        };
        if let Some(at) = notification.canceled_at {
            standing.progress.withdraw(Reason::Canceled, at);
        }
        if mover.advance(&head, user, &mut standing.progress, situation) {
            shown.entry(id).or_default().push((user, it.own.as_deref()));
        }
        if it.standing.progress.turns.is_empty() && !standing.progress.turns.is_empty() {
            replacements.extend(it.collapse_key.as_deref().map(|key| Replacement {
                user,
                key,
                by: id,
                started: true,
            }));
        }
        tx.journal.recipient(head.series, user, head.plan, Some(&it.standing), &standing);
        moved.push(((id, user), standing));
    }
    recipients::save(tx, &moved)?;
    mover.save(tx)?;
    cancel::replace(tx, replacements)?;
    for (id, users) in shown {
        log::show(tx, &notifications.get(id)?.head(), users);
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
