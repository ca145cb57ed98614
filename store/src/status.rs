//! What happened to a notification.

use std::collections::BTreeMap;

use noroshi_core::content::Content;
use noroshi_core::id::{AppId, NotificationId, UserKey};
use noroshi_core::progress::Plan;
use noroshi_core::publish::BareAddress;
use noroshi_core::sensitive;
use noroshi_core::status::{Counts, Delivery, DeliveryRow, Record};
use noroshi_core::time::Moment;

use crate::log::{self, progress_columns};
use crate::sql::{Db, Json, args};
use crate::{Error, Result, Store};

const RECIPIENTS_PER_READ: usize = 1000;

pub struct NotificationStatus {
    pub created_at: Moment,
    pub canceled_at: Option<Moment>,
    pub plan: Plan,
    pub content: Content,
    pub bare: BareAddress,
    pub counts: Counts,
    pub deliveries: Vec<(DeliveryCursor, Delivery)>,
}

/// A delivery's place in its notification's list: its recipient, and its number among theirs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct DeliveryCursor {
    user: i64,
    number: usize,
}

impl std::fmt::Display for DeliveryCursor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{}", self.user, self.number)
    }
}

impl std::str::FromStr for DeliveryCursor {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (user, number) = text.split_once('.').unwrap_or_default();
        Ok(Self { user: user.parse()?, number: number.parse()? })
    }
}

impl Store {
    /// The notification with its counts and its first `limit` deliveries.
    pub async fn status(
        &self,
        app: AppId,
        id: NotificationId,
        limit: usize,
    ) -> Result<Option<NotificationStatus>> {
        self.0
            .queries
            .run(move |db| log::notification(db, app, id)?.map(|it| status(db, id, it, limit)).transpose())
            .await
    }

    pub async fn deliveries(
        &self,
        app: AppId,
        id: NotificationId,
        after: DeliveryCursor,
        limit: usize,
    ) -> Result<Option<Vec<(DeliveryCursor, Delivery)>>> {
        self.0
            .queries
            .run(move |db| {
                let Some(notification) = log::notification(db, app, id)? else { return Ok(None) };
                // Each recipient has at least one delivery, and the first may be used up.
                let records = records(db, id, UserKey(after.user), limit + 1)?;
                let all = records
                    .iter()
                    .flat_map(|(&user, record)| numbered(user, record.deliveries(&notification.plan)));
                Ok(Some(all.filter(|(cursor, _)| *cursor > after).take(limit).collect()))
            })
            .await
    }
}

fn status(
    db: &mut Db,
    id: NotificationId,
    notification: log::Notification,
    limit: usize,
) -> Result<NotificationStatus> {
    let log::Notification { created_at, canceled_at, plan, content, bare, .. } = notification;
    let (mut counts, mut deliveries, mut from) = (Counts::default(), Vec::new(), Some(UserKey::NOBODY));
    while let Some(first) = from {
        let records = records(db, id, first, RECIPIENTS_PER_READ)?;
        from = records.keys().nth(RECIPIENTS_PER_READ - 1).map(|last| UserKey(last.0 + 1));
        for (user, record) in records {
            let theirs = record.deliveries(&plan);
            counts.add(&record, &theirs);
            deliveries.extend(numbered(user, theirs).take(limit - deliveries.len()));
        }
    }
    let content = sensitive::redacted(serde_json::from_str(&content).map_err(Error::unreadable)?);
    Ok(NotificationStatus { created_at, canceled_at, plan, content, bare, counts, deliveries })
}

fn numbered(user: UserKey, deliveries: Vec<Delivery>) -> impl Iterator<Item = (DeliveryCursor, Delivery)> {
    (1..).map(move |number| DeliveryCursor { user: user.0, number }).zip(deliveries)
}

/// Recipients are read first: a leg that they show as started already has its rows.
fn records(
    db: &mut Db,
    id: NotificationId,
    first: UserKey,
    limit: usize,
) -> Result<BTreeMap<UserKey, Record>> {
    let records = db.query(
        concat!(
            "SELECT r.user_key, (SELECT id FROM users WHERE user_key = r.user_key), ",
            progress_columns!(),
            ", r.acked_at, r.clicked_at, r.action, r.dismissed_at
             FROM recipients r WHERE r.notification_id = $1 AND r.user_key >= $2 ORDER BY r.user_key LIMIT $3"
        ),
        &args![id, first, limit],
        |row| {
            let user = row.take()?;
            let record = Record {
                user: row.maybe()?,
                progress: log::read_progress(row)?,
                acked_at: row.maybe()?,
                clicked_at: row.maybe()?,
                action: row.maybe()?,
                dismissed_at: row.maybe()?,
                rows: Vec::new(),
            };
            Ok((user, record))
        },
    )?;
    let mut records: BTreeMap<UserKey, Record> = records.into_iter().collect();
    let last = records.keys().next_back().copied().unwrap_or(first);
    db.query(
        "SELECT user_key, id, leg, device_id, status, reason, attempt, CASE WHEN caller IS NULL THEN due_at END, created_at, updated_at, calls, coalesce(receipts, '[]') FROM deliveries WHERE notification_id = $1 AND user_key BETWEEN $2 AND $3 ORDER BY user_key, id",
        &args![id, first, last],
        |row| {
            records.entry(row.take()?).or_default().rows.push(DeliveryRow {
                id: row.take()?, leg: row.take()?,
                device: row.maybe()?,
                status: row.take()?,
                reason: row.maybe()?,
                attempts: row.take()?,
                due_at: row.maybe()?,
                created_at: row.take()?,
                updated_at: row.take()?,
                calls: row.take::<Json<_>>()?.0, receipts: row.take::<Json<_>>()?.0,
            });
            Ok(())
        },
    )?;
    Ok(records)
}
