//! Webhooks: their settings, and the record of what was sent to them.

mod rounds;

use noroshi_core::credential::Secret;
use noroshi_core::feed::{EntryType, Start};
use noroshi_core::id::AppId;
use noroshi_core::time::Moment;
use noroshi_core::to_json;
use noroshi_core::webhook::{Attempt, MessageStatus, Settings, new_secret};

pub(crate) use self::rounds::{FELL_BEHIND, has_work, turn_off};
pub use self::rounds::{Outgoing, Round};
use crate::commit::Tx;
use crate::sql::{Db, Json, Row, args};
use crate::{Lost, Result, Store, feed, retention};

const MAX_WEBHOOKS: usize = 100;
/// Messages per transaction, so that no other write waits long.
const STEP: usize = 2000;

pub struct Webhook {
    id: i64,
    pub name: String,
    pub settings: Settings,
    pub secret: Secret,
    pub position: i64,
    /// Entries past its position, whatever their types.
    pub behind: i64,
    pub failures_in_a_row: u32,
    /// Why we turned it off.
    pub disabled: Option<String>,
}

pub struct WebhookMessage {
    pub position: i64,
    pub kind: EntryType,
    pub status: MessageStatus,
    pub due_at: Option<Moment>,
    pub attempts: Vec<Attempt>,
}

macro_rules! select_webhooks {
    ($rest:literal) => {
        concat!(
            "SELECT id, name, settings, secret, position, coalesce((SELECT head FROM feeds WHERE app_id = $1), 0) - position, failures, disabled
             FROM webhooks WHERE app_id = $1 AND ", $rest
        )
    };
}

impl Store {
    /// Saving one turns it on again. `None` if the app has as many as it may.
    pub async fn put_webhook(
        &self,
        app: AppId,
        name: String,
        settings: Settings,
    ) -> Result<Result<Option<Webhook>, Lost>> {
        let position = self.cursor_at(app, settings.start.clone().unwrap_or(Start::Now)).await?.position();
        self.write(move |tx| {
            if tx.db.scalar::<usize>("SELECT count(*) FROM webhooks WHERE app_id = $1 AND name <> $2", &args![app, &name])? >= MAX_WEBHOOKS {
                return Ok(Ok(None));
            }
            let position = find(tx.db, app, &name)?.filter(|_| settings.start.is_none()).map_or(position, |it| it.position);
            if let Err(lost) = feed::check(tx.db, app, position)? {
                return Ok(Err(lost));
            }
            // A round that is under way keeps its results, unless the webhook is moved.
            tx.db.execute(
                "INSERT INTO webhooks AS w (id, app_id, name, position, idle_until, settings, secret) VALUES ($1, $2, $3, $4, $5, $6, $7)
                 ON CONFLICT (app_id, name) DO UPDATE SET settings = $6, disabled = NULL, round = w.round + $8,
                     position = CASE WHEN $8 = 1 THEN $4 ELSE w.position END,
                     idle_until = CASE WHEN $5 IS NOT NULL AND $8 = 0 AND w.runner IS NOT NULL THEN coalesce(w.idle_until, $5) ELSE $5 END",
                &args![tx.mint(), app, &name, position, (!settings.paused).then_some(tx.now), &to_json(&settings), new_secret().expose(), settings.start.is_some()],
            )?;
            find(tx.db, app, &name).map(Ok)
        })
        .await
    }

    pub async fn webhook(&self, app: AppId, name: String) -> Result<Option<Webhook>> {
        self.0.queries.run(move |db| find(db, app, &name)).await
    }

    /// By name.
    pub async fn webhooks(&self, app: AppId, after: String, limit: usize) -> Result<Vec<Webhook>> {
        self.0
            .queries
            .run(move |db| {
                db.query(
                    select_webhooks!("name > $2 ORDER BY name LIMIT $3"),
                    &args![app, &after, limit],
                    read,
                )
            })
            .await
    }

    pub async fn delete_webhook(&self, app: AppId, name: String) -> Result<bool> {
        self.write(move |tx| {
            retention::leave_over(
                tx,
                "DELETE FROM webhooks WHERE app_id = $1 AND name = $2 RETURNING id",
                app,
                &name,
            )
        })
        .await
    }

    pub async fn rotate_webhook_secret(&self, app: AppId, name: String) -> Result<Option<Webhook>> {
        self.write(move |tx| {
            let sql = "UPDATE webhooks SET old_secret = secret, secret = $3, rotated_at = $4 WHERE app_id = $1 AND name = $2";
            tx.db.execute(sql, &args![app, &name, new_secret().expose(), tx.now])?;
            find(tx.db, app, &name)
        })
        .await
    }

    /// Newest first.
    pub async fn webhook_messages(
        &self,
        webhook: &Webhook,
        status: Option<MessageStatus>,
        before: i64,
        limit: usize,
    ) -> Result<Vec<WebhookMessage>> {
        macro_rules! select {
            ($filter:literal) => {
                concat!("SELECT position, type, status, due_at, attempts FROM webhook_messages WHERE webhook_id = $1 AND position < $2 AND ",
                        $filter, " ORDER BY position DESC LIMIT $4")
            };
        }
        let id = webhook.id;
        let list = move |db: &mut Db| {
            let sql = match status {
                None | Some(MessageStatus::Delivered) => select!("status = coalesce($3, status)"),
                Some(_) => select!("status <> 'delivered' AND status = $3"),
            };
            db.query(sql, &args![id, before, status, limit], |row| {
                Ok(WebhookMessage {
                    position: row.take()?,
                    kind: row.take()?,
                    status: row.take()?,
                    due_at: row.maybe()?,
                    attempts: row.take::<Json<_>>()?.0,
                })
            })
        };
        self.0.queries.run(list).await
    }

    /// Sends one message again, or else all that have failed. Says how many.
    pub async fn replay_webhook(&self, webhook: &Webhook, only: Option<i64>) -> Result<usize> {
        let (id, mut after, mut replayed) = (webhook.id, 0, 0);
        loop {
            let step = move |tx: &mut Tx| {
                let failed = "SELECT position FROM webhook_messages WHERE webhook_id = $1 AND status <> 'delivered' AND status = 'failed'
                              AND position > $2 ORDER BY position LIMIT $3";
                let (now, positions) = (
                    tx.now,
                    only.map_or_else(
                        || tx.db.query(failed, &args![id, after, STEP], |row| row.take()),
                        |it| Ok(vec![it]),
                    )?,
                );
                tx.db.query_each(
                    "UPDATE webhook_messages SET status = 'pending', failures = 0, due_at = v.now {FROM v(webhook, wanted, now)}
                     WHERE webhook_id = v.webhook AND position = v.wanted RETURNING position",
                    positions.into_iter().map(|position| args![id, position, now]),
                    |row| row.take::<i64>(),
                )
            };
            let positions = self.write(step).await?;
            replayed += positions.len();
            match positions.iter().max().filter(|_| positions.len() == STEP) {
                Some(&last) => after = last,
                None => return Ok(replayed),
            }
        }
    }
}

fn find(db: &mut Db, app: AppId, name: &str) -> Result<Option<Webhook>> {
    db.first(select_webhooks!("name = $2"), &args![app, name], read)
}

fn read(row: &mut Row) -> Result<Webhook> {
    Ok(Webhook {
        id: row.take()?,
        name: row.take()?,
        settings: row.take::<Json<_>>()?.0,
        secret: row.take::<String>()?.into(),
        position: row.take()?,
        behind: row.take()?,
        failures_in_a_row: row.take()?,
        disabled: row.maybe()?,
    })
}
