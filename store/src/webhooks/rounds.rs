//! One dispatcher's turn at a webhook: what is due again, then what is new. Its results and the
//! webhook's new position are stored together, so a round that is cut short is simply made again.

use std::time::Duration;

use noroshi_core::alert::AlertKind;
use noroshi_core::credential::Secret;
use noroshi_core::feed::{Entry, Types};
use noroshi_core::id::AppId;
use noroshi_core::time::{Moment, Span};
use noroshi_core::to_json;
use noroshi_core::webhook::{Attempt, DOWN_AFTER, MessageStatus, ROTATION_OVERLAP, Settings};

use crate::commit::Tx;
use crate::sql::{Db, Json, args};
use crate::{Result, Store, alerts, feed};

pub(crate) const FELL_BEHIND: &str = "the feed's retention took entries that it had not been sent";
const PER_ROUND: usize = 256;
const ATTEMPTS_KEPT: usize = 30;

/// Holds for a webhook `w` that has something to send at the time `$1`.
macro_rules! has_work {
    () => {
        "w.idle_until IS NOT NULL AND (w.position < (SELECT head FROM feeds WHERE app_id = w.app_id)
             OR EXISTS (SELECT 1 FROM feed_arrivals WHERE app_id = w.app_id)
             OR EXISTS (SELECT 1 FROM webhook_messages WHERE webhook_id = w.id AND due_at <= $1))"
    };
}
pub(crate) use has_work;

pub struct Round {
    pub id: i64,
    app: AppId,
    number: i64,
    position: i64,
    pub settings: Settings,
    pub secrets: Vec<Secret>,
    pub failures_in_a_row: u32,
    was_down: bool,
    /// Why it must be turned off.
    pub disabled: Option<&'static str>,
}

pub struct Outgoing {
    pub entry: Entry,
    pub failures: usize,
    pub attempts: Vec<Attempt>,
    pub status: MessageStatus,
    pub due_at: Option<Moment>,
}

impl Store {
    /// Those that have waited longest. Each is this node's for `lease`, or until the node dies.
    pub async fn take_rounds(&self, most: usize, lease: Span) -> Result<Vec<Round>> {
        self.write(move |tx| {
            let sql = concat!(
                "UPDATE webhooks SET runner = $3, idle_until = $4, round = round + 1 WHERE id IN (
                     SELECT id FROM webhooks w WHERE idle_until <= $1 AND ", has_work!(), " ORDER BY idle_until LIMIT $2 {FOR UPDATE SKIP LOCKED})
                 RETURNING id, app_id, round, position, settings, failures, secret, CASE WHEN rotated_at > $5 THEN old_secret END"
            );
            tx.db.query(sql, &args![tx.now, most, tx.node.id, tx.now + lease, tx.now - ROTATION_OVERLAP], |row| {
                let (id, app, number, position, Json(settings), failures_in_a_row) = (row.take()?, row.take()?, row.take()?, row.take()?, row.take()?, row.take()?);
                let secrets = [row.maybe::<String>()?, row.maybe()?].into_iter().flatten().map(Secret::from).collect();
                Ok(Round { id, app, number, position, settings, secrets, failures_in_a_row, was_down: failures_in_a_row >= DOWN_AFTER, disabled: None })
            })
        })
        .await
    }

    /// In the order to send them. An endpoint that is down gets one.
    pub async fn fill_round(&self, round: &mut Round) -> Result<Vec<Outgoing>> {
        let (id, app, position, types, now) =
            (round.id, round.app, round.position, round.settings.types.clone(), self.now());
        let room = if round.was_down { 1 } else { PER_ROUND };
        self.head(app, Duration::ZERO).await?;
        let fill = move |db: &mut Db| {
            let sql = "SELECT position, failures, attempts FROM webhook_messages WHERE webhook_id = $1 AND due_at <= $2 ORDER BY due_at, position LIMIT $3";
            let mut due: Vec<(i64, usize, Json<_>)> =
                db.query(sql, &args![id, now, room], |row| Ok((row.take()?, row.take()?, row.take()?)))?;
            due.sort_by_key(|&(position, ..)| position);
            let pending = |entry, failures, attempts| Outgoing {
                entry,
                failures,
                attempts,
                status: MessageStatus::Pending,
                due_at: Some(now),
            };
            let (mut all, room, mut is_behind) = (Vec::new(), room - due.len(), false);
            for (position, failures, Json(attempts)) in due {
                match feed::page(db, app, position - 1, position, &Types::default(), 1)?
                    .entries
                    .pop()
                    .filter(|it| it.id.position() == position)
                {
                    Some(entry) => all.push(pending(entry, failures, attempts)),
                    None => is_behind = true,
                }
            }
            let page = feed::page(db, app, position, i64::MAX, &types, room)?;
            // One that a rewind brings again may be among those that are due.
            let new = page.entries.into_iter().filter(|entry| all.iter().all(|it| it.entry.id != entry.id));
            all.extend(Vec::from_iter(new.map(|entry| pending(entry, 0, Vec::new()))));
            Ok((all, page.next.position(), is_behind || position < feed::bounds(db, app)?.0))
        };
        let (all, next, is_behind) = self.0.bulk.run(fill).await?;
        if is_behind {
            round.disabled = Some(FELL_BEHIND);
            return Ok(Vec::new());
        }
        round.position = next;
        Ok(all)
    }

    pub async fn finish_round(&self, round: Round, sent: Vec<Outgoing>, rest: Span) -> Result<()> {
        self.write(move |tx| finish(tx, &round, &sent, rest)).await
    }
}

fn finish(tx: &mut Tx, round: &Round, sent: &[Outgoing], rest: Span) -> Result<()> {
    let &Round { id, number, position, failures_in_a_row, disabled, .. } = round;
    let sql = "UPDATE webhooks SET runner = NULL, position = $3, failures = $4, idle_until = CASE WHEN idle_until IS NOT NULL THEN $5 END
               WHERE id = $1 AND round = $2";
    if tx.db.execute(sql, &args![id, number, position, failures_in_a_row, tx.now + rest])? == 0 {
        return Ok(());
    }
    let records: Vec<_> = sent
        .iter()
        .map(|it| to_json(&&it.attempts[it.attempts.len().saturating_sub(ATTEMPTS_KEPT)..]))
        .collect();
    tx.db.execute_each(
        "INSERT INTO webhook_messages {VALUES webhook_id, position, type, status, failures, due_at, attempts} ON CONFLICT (webhook_id, position)
         DO UPDATE SET status = excluded.status, failures = excluded.failures, due_at = excluded.due_at, attempts = excluded.attempts",
        sent.iter().zip(&records).map(|(it, record)| args![id, it.entry.id.position(), it.entry.r#type, it.status, it.failures, it.due_at, record]),
    )?;
    if round.was_down && failures_in_a_row == 0 {
        // What failed in the outage need not sit out its hours.
        tx.db.execute(
            "UPDATE webhook_messages SET due_at = $2 WHERE webhook_id = $1 AND due_at > $2",
            &args![id, tx.now],
        )?;
    }
    disabled.map_or(Ok(()), |why| turn_off(tx, id, why))
}

pub(crate) fn turn_off(tx: &mut Tx, id: i64, why: &str) -> Result<()> {
    let sql = "UPDATE webhooks SET disabled = $2, idle_until = NULL WHERE id = $1 RETURNING name, (SELECT name FROM apps WHERE id = app_id)";
    let subject = tx.db.first(sql, &args![id, why], |row| {
        Ok(format!("the webhook {} of the app {}", row.take::<String>()?, row.take::<String>()?))
    })?;
    alerts::raise(tx, subject.as_deref().map(|subject| (AlertKind::WebhookDisabled, subject, 1, why)))
}
