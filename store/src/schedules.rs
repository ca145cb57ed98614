//! Recurring notifications. A run and the move to the next are one transaction on a locked row, so
//! each fires once however many dispatchers there are.

use noroshi_core::id::{AppId, NotificationId};
use noroshi_core::schedule::Schedule;
use noroshi_core::time::{Moment, Span};
use noroshi_core::to_json;

use crate::commit::Tx;
use crate::sql::{Json, Row, args};
use crate::{Refusal, Result, Store, accept, reach};

const PER_STEP: usize = 200;
/// The recipients that one step takes, unless its first schedule has more.
const RECIPIENTS: usize = 1000;
const BACKLOG_WAIT: Span = Span::seconds(10);

macro_rules! saved {
    ($before:literal, $after:literal) => {
        concat!($before, " name, settings, due_at, last_run_at, last_notification, last_error ", $after)
    };
}

pub struct SavedSchedule {
    pub name: String,
    pub schedule: Schedule,
    pub next_run_at: Option<Moment>,
    pub last_run_at: Option<Moment>,
    pub last_notification: Option<NotificationId>,
    pub last_error: Option<String>,
}

impl Store {
    /// Saving one unchanged keeps its place, so that a run which is just due still fires.
    pub async fn put_schedule(
        &self,
        app: AppId,
        name: String,
        schedule: Schedule,
    ) -> Result<Result<Option<SavedSchedule>, Refusal>> {
        self.write(move |tx| {
        let sql = saved!(
            "INSERT INTO schedules AS s (app_id, name, settings, covered_until, due_at, user_key) VALUES ($1, $2, $3, $4, $5, $6)
                 ON CONFLICT (app_id, name) DO UPDATE SET settings = $3, user_key = $6,
                     covered_until = CASE WHEN s.settings = $3 THEN s.covered_until ELSE $4 END,
                     due_at = CASE WHEN s.settings = $3 THEN s.due_at ELSE $5 END RETURNING",
                ""
            );
            let draft = schedule.draft(tx.now).map_err(crate::Error::unreadable)?;
            if let Some(refusal) = accept::refusal(tx, app, &draft)? {
                return Ok(Err(refusal));
            }
            let only = match draft.audience.users() {
                [only] => reach::by_id(tx.db, std::iter::once((app, &*only.id, None)))?.remove(0),
                _ => None,
            };
            let timed = only.iter().fold(schedule.clone(), |it, (_, reach)| it.for_one_user(reach.zone.as_deref()));
            let (settings, user) = (to_json(&schedule), only.map(|(user, _)| user));
            tx.db.first(sql, &args![app, &name, &settings, tx.now, timed.next_run(tx.now), user], read).map(Ok)
})
        .await
    }

    pub async fn schedule(&self, app: AppId, name: String) -> Result<Option<SavedSchedule>> {
        self.0
            .queries
            .run(move |db| {
                db.first(
                    saved!("SELECT", "FROM schedules WHERE app_id = $1 AND name = $2"),
                    &args![app, &name],
                    read,
                )
            })
            .await
    }

    /// By name.
    pub async fn schedules(&self, app: AppId, after: String, limit: usize) -> Result<Vec<SavedSchedule>> {
        let sql = saved!("SELECT", "FROM schedules WHERE app_id = $1 AND name > $2 ORDER BY name LIMIT $3");
        self.0.queries.run(move |db| db.query(sql, &args![app, &after, limit], read)).await
    }

    pub async fn delete_schedule(&self, app: AppId, name: String) -> Result<bool> {
        self.write(move |tx| {
            Ok(tx.db.execute("DELETE FROM schedules WHERE app_id = $1 AND name = $2", &args![app, &name])?
                > 0)
        })
        .await
    }
}

struct Due {
    name: String,
    covered: Moment,
    next: Option<Moment>,
    /// `None` if nothing was published and nothing failed.
    result: Option<Result<NotificationId, String>>,
}

pub(crate) fn step(tx: &mut Tx, app: AppId) -> Result<()> {
    let (now, mut all, mut drafts, mut recipients) = (tx.now, Vec::new(), Vec::new(), 0);
    let sql = "SELECT name, covered_until, settings, user_key IS NOT NULL, (SELECT timezone FROM users u WHERE u.user_key = s.user_key)
               FROM schedules s WHERE app_id = $3 AND due_at <= $1 ORDER BY due_at LIMIT $2 {FOR UPDATE SKIP LOCKED}";
    tx.db.query(sql, &args![now, PER_STEP, app], |row| {
        if recipients >= RECIPIENTS {
            return Ok(());
        }
        let mut due = Due { name: row.take()?, covered: now, next: None, result: None };
        let (covered, settings): (_, String) = (row.take()?, row.take()?);
        let (for_one, zone): (bool, Option<String>) = (row.take()?, row.maybe()?);
        // One that cannot be read stops, and the rest go on.
        let run = serde_json::from_str::<Schedule>(&settings).map_err(|error| error.to_string()).and_then(
            |schedule| {
                let schedule = if for_one { schedule.for_one_user(zone.as_deref()) } else { schedule };
                due.next = schedule.next_run(now);
                schedule.run(covered, now).map_err(|fault| fault.to_string())
            },
        );
        match run {
            Ok(Some(draft)) => {
                recipients += draft.audience.recipients();
                drafts.push(((all.len(), covered), (app, draft)));
            }
            Ok(None) => {}
            Err(problem) => due.result = Some(Err(problem)),
        }
        all.push(due);
        Ok(())
    })?;
    let (places, drafts): (Vec<_>, Vec<_>) = drafts.into_iter().unzip();
    for ((index, covered), answer) in places.into_iter().zip(accept::within(tx, drafts)?) {
        if matches!(answer, Err(Refusal::BacklogFull(_))) {
            (all[index].covered, all[index].next) = (covered, Some(now + BACKLOG_WAIT));
        }
        all[index].result =
            (answer != Err(Refusal::Nobody)).then(|| answer.map_err(|refusal| refusal.to_string()));
    }
    tx.db.execute_each(
        "UPDATE schedules AS s SET covered_until = v.covered, due_at = v.due, last_run_at = coalesce(v.ran, s.last_run_at),
             last_notification = coalesce(v.published, s.last_notification), last_error = CASE WHEN v.ran IS NULL THEN s.last_error ELSE v.problem END
         {FROM v(app, name, covered, due, ran, published, problem)} WHERE s.app_id = v.app AND s.name = v.name",
        all.iter().map(|Due { name, covered, next, result }| {
            let result = result.as_ref().map(Result::as_ref);
            args![app, name, *covered, *next, result.map(|_| now), result.and_then(Result::ok).copied(), result.and_then(Result::err)]
        }),
    )
}

fn read(row: &mut Row) -> Result<SavedSchedule> {
    Ok(SavedSchedule {
        name: row.take()?,
        schedule: row.take::<Json<_>>()?.0,
        next_run_at: row.maybe()?,
        last_run_at: row.maybe()?,
        last_notification: row.maybe()?,
        last_error: row.maybe()?,
    })
}
