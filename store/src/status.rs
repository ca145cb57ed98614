//! What happened to a notification.

use noroshi_core::broadcast::Broadcast;
use noroshi_core::content::{Content, personal};
use noroshi_core::id::{AppId, NotificationId, UserKey};
use noroshi_core::progress::Plan;
use noroshi_core::publish::BareAddress;
use noroshi_core::sensitive;
use noroshi_core::status::{Counts, Delivery, Record};
use noroshi_core::time::Moment;

use crate::log::{self, Notification};
use crate::sql::{Db, args};
use crate::{Result, Store, broadcasts, records};

const RECIPIENTS_PER_READ: usize = 1000;

pub struct NotificationStatus {
    pub created_at: Moment,
    pub canceled_at: Option<Moment>,
    pub plan: Plan,
    pub content: Content,
    pub bare: BareAddress,
    pub topic: Option<String>,
    /// With its version.
    pub template: Option<(String, u32)>,
    pub list: Option<String>,
    pub broadcast: Option<Broadcast>,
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
            .run(move |db| log::notification(db, app, id)?.map(|it| status(db, it, limit)).transpose())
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
                let records = page(db, id, UserKey(after.user), limit + 1)?;
                let all = records
                    .iter()
                    .flat_map(|(user, record)| numbered(*user, record.deliveries(&notification.plan)));
                Ok(Some(all.filter(|(cursor, _)| *cursor > after).take(limit).collect()))
            })
            .await
    }
}

pub(crate) fn status(db: &mut Db, notification: Notification, limit: usize) -> Result<NotificationStatus> {
    let (broadcast, list) = notification
        .plan
        .marks
        .fans_out
        .then(|| broadcasts::describe(db, &notification))
        .transpose()?
        .flatten()
        .unzip();
    let Notification { id, created_at, canceled_at, plan, content, bare, topic, template, versions, .. } =
        notification;
    let (mut counts, mut deliveries, mut from) = (Counts::default(), Vec::new(), Some(UserKey::NOBODY));
    while let Some(first) = from {
        let records = page(db, id, first, if broadcast.is_some() { limit } else { RECIPIENTS_PER_READ })?;
        from = records.get(RECIPIENTS_PER_READ - 1).map(|(last, _)| UserKey(last.0 + 1));
        for (user, record) in records {
            let theirs = record.deliveries(&plan);
            counts.add(&record, &theirs);
            deliveries.extend(numbered(user, theirs).take(limit - deliveries.len()));
        }
    }
    if broadcast.is_some() {
        counts = broadcasts::counts::load(db, id)?;
    }
    let version = versions
        .map(|it| db.scalar("SELECT version FROM template_versions WHERE id = $1", &args![it.template]))
        .transpose()?;
    // With one recipient, their text is the notification's.
    let own: Option<String> = match version {
        Some(_) if counts.recipients == 1 && limit > 0 => db
            .first("SELECT content FROM recipients WHERE notification_id = $1 LIMIT 1", &args![id], |row| {
                row.maybe()
            })?
            .flatten(),
        _ => None,
    };
    let content = sensitive::redacted(Notification::parsed(Some(&personal(own.as_deref(), &content)))?);
    Ok(NotificationStatus {
        created_at,
        canceled_at,
        plan,
        content,
        bare,
        topic,
        template: template.zip(version),
        list: list.flatten(),
        broadcast,
        counts,
        deliveries,
    })
}

fn numbered(user: UserKey, deliveries: Vec<Delivery>) -> impl Iterator<Item = (DeliveryCursor, Delivery)> {
    (1..).map(move |number| DeliveryCursor { user: user.0, number }).zip(deliveries)
}

fn page(db: &mut Db, id: NotificationId, first: UserKey, limit: usize) -> Result<Vec<(UserKey, Record)>> {
    let keys = crate::recipients::keys_from(db, id, first, limit)?;
    Ok(records::load(db, &keys)?.into_iter().map(|((_, user), record)| (user, record)).collect())
}
