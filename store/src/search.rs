//! Searching an app's deliveries, newest first. Most statuses are derived and have no index, so a
//! page looks at a bounded number of recipients, and may come back short with a cursor to go on from.

use std::collections::{BTreeSet, HashMap};

use noroshi_core::channel::Channel;
use noroshi_core::content::Content;
use noroshi_core::delivery::Status;
use noroshi_core::id::{AppId, NotificationId, UserKey};
use noroshi_core::stats::{HOUR, Metric};
use noroshi_core::status::Delivery;
use noroshi_core::time::Moment;

use crate::log::{Notification, Notifications};
use crate::recipients::{Key, read_key};
use crate::sql::{Db, args};
use crate::{Result, Store, records, users};

const PER_READ: usize = 256;
const READS_PER_PAGE: usize = 8;

#[derive(Debug, Clone, Default)]
pub struct Search {
    pub user: Option<String>,
    pub channel: Option<Channel>,
    pub status: Option<Status>,
    pub category: Option<String>,
    pub notification: Option<NotificationId>,
    /// When the notification was accepted.
    pub since: Option<Moment>,
    pub until: Option<Moment>,
}

/// A recipient, and how many of their deliveries have been passed.
#[derive(Debug, Clone, Copy)]
pub struct SearchCursor(Key, usize);

pub struct Found {
    pub deliveries: Vec<Delivery>,
    pub next: Option<SearchCursor>,
}

impl SearchCursor {
    pub const START: Self = Self::before(NotificationId(i64::MAX));

    const fn before(id: NotificationId) -> Self {
        Self((id, UserKey(-1)), 0)
    }
}

impl std::fmt::Display for SearchCursor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{}.{}", self.0.0.0, self.0.1.0, self.1)
    }
}

impl std::str::FromStr for SearchCursor {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut parts = text.splitn(3, '.');
        let mut part = || parts.next().unwrap_or_default();
        Ok(Self((NotificationId(part().parse()?), UserKey(part().parse()?)), part().parse()?))
    }
}

impl Store {
    /// A few words for each: its title, or else how its body starts, or else its template's name. None if it is sensitive.
    pub async fn summaries(&self, ids: Vec<NotificationId>) -> Result<HashMap<NotificationId, String>> {
        self.0
            .queries
            .run(move |db| {
                let (all, mut summaries) = (Notifications::load(db, ids.iter().copied())?, HashMap::new());
                for it in BTreeSet::from_iter(&ids)
                    .into_iter()
                    .filter_map(|&id| all.get(id).ok())
                    .filter(|it| !it.plan.marks.sensitive)
                {
                    let Content { title, body, .. } = Notification::parsed(Some(&it.content))?;
                    let words = title.or(Some(body).filter(|body| !body.is_empty())).or(it.template.clone());
                    summaries.extend(words.map(|words| (it.id, noroshi_core::text::detail(&words))));
                }
                Ok(summaries)
            })
            .await
    }

    /// `None` if it names a user who does not exist.
    pub async fn search(
        &self,
        app: AppId,
        search: Search,
        from: SearchCursor,
        limit: usize,
    ) -> Result<Option<Found>> {
        self.0
            .queries
            .run(move |db| match search.user.as_ref().map(|id| users::key_of(db, app, id)).transpose()? {
                Some(None) => Ok(None),
                user => page(db, app, user.flatten(), &search, from, limit).map(Some),
            })
            .await
    }
}

fn page(
    db: &mut Db,
    app: AppId,
    user: Option<UserKey>,
    search: &Search,
    mut cursor: SearchCursor,
    limit: usize,
) -> Result<Found> {
    let (oldest, mut deliveries) = (
        NotificationId::first_at(search.since.unwrap_or(Moment(0)))
            .max(search.notification.unwrap_or(NotificationId(0))),
        Vec::new(),
    );
    let ends = search
        .until
        .map(NotificationId::first_at)
        .into_iter()
        .chain(search.notification.map(|id| NotificationId(id.0.saturating_add(1))));
    if let Some(end) = ends.min().filter(|&end| end <= cursor.0.0) {
        cursor = SearchCursor::before(end);
    }
    for _ in 0..READS_PER_PAGE {
        let mut keys = match user {
            Some(user) => of_user(db, user, cursor.0)?,
            None => of_app(db, app, search, cursor.0)?,
        };
        keys.retain(|&(id, _)| id >= oldest);
        let notifications = Notifications::load(db, keys.iter().map(|&(id, _)| id))?;
        let in_scope = |&(id, _): &Key| {
            notifications.get(id).is_ok_and(|it| {
                it.app == app && (search.category.is_none() || it.category == search.category)
            })
        };
        for (key, record) in
            records::load(db, &Vec::from_iter(keys.iter().copied().filter(in_scope)))?.into_iter().rev()
        {
            let theirs = record.deliveries(&notifications.get(key.0)?.plan).into_iter().enumerate();
            for (number, delivery) in theirs.skip(if key == cursor.0 { cursor.1 } else { 0 }) {
                if search.channel.is_none_or(|channel| channel == delivery.channel)
                    && search.status.is_none_or(|status| status == delivery.status)
                {
                    if deliveries.len() == limit {
                        return Ok(Found { deliveries, next: Some(SearchCursor(key, number)) });
                    }
                    deliveries.push(delivery);
                }
            }
        }
        let Some(&(id, user)) = keys.get(PER_READ - 1) else { return Ok(Found { deliveries, next: None }) };
        cursor = SearchCursor((id, UserKey(user.0 - 1)), 0);
    }
    Ok(Found { deliveries, next: Some(cursor) })
}

/// The inbox's indexes hold each of a user's rows once, by state.
fn of_user(db: &mut Db, user: UserKey, (id, last_user): Key) -> Result<Vec<Key>> {
    let newest = NotificationId(id.0.saturating_sub((last_user < user).into()));
    let waiting = "SELECT notification_id, user_key FROM recipients WHERE user_key = $1 AND inbox = 1 AND notification_id <= $2 ORDER BY notification_id DESC LIMIT $3";
    let mut keys = db.query(waiting, &args![user, newest, PER_READ], read_key)?;
    for inbox in [0_i64, 2, 3, 4] {
        let sql = "SELECT notification_id, user_key FROM recipients WHERE user_key = $1 AND inbox <> 1 AND inbox = $4 AND notification_id <= $2
                   ORDER BY notification_id DESC LIMIT $3";
        keys.extend(db.query(sql, &args![user, newest, PER_READ, inbox], read_key)?);
    }
    keys.sort_by(|a, b| b.cmp(a));
    keys.dedup();
    keys.truncate(PER_READ);
    Ok(keys)
}

/// Recipients of all apps, from the newest that may match.
fn of_app(db: &mut Db, app: AppId, search: &Search, from: Key) -> Result<Vec<Key>> {
    let mut newest = from.0;
    if search.channel.is_some() || search.category.is_some() || search.status.is_some() {
        // The roll-ups say which hours hold nothing of the kind.
        let sql = "SELECT start_at FROM stats WHERE app_id = $1 AND period = $2 AND start_at <= $3 AND ($4 IS NULL OR channel = $4) AND ($5 IS NULL OR category = $5)
                       AND CASE $6 WHEN 'sent' THEN sent - delivered WHEN 'delivered' THEN delivered WHEN 'failed' THEN failed WHEN 'skipped' THEN skipped
                           WHEN 'canceled' THEN canceled WHEN 'expired' THEN expired WHEN 'captured' THEN captured ELSE 1 END > 0
                   ORDER BY start_at DESC LIMIT 1";
        let arguments = args![
            app,
            HOUR,
            newest.minted_at(),
            search.channel,
            search.category.as_ref(),
            search.status.and_then(Metric::of).map(Metric::as_str)
        ];
        let Some(hour) = db.first(sql, &arguments, |row| row.take::<Moment>())? else {
            return Ok(Vec::new());
        };
        newest = newest.min(NotificationId::first_at(hour + HOUR));
    }
    let own = "SELECT id FROM notifications WHERE app_id = $1 AND id <= $2 ORDER BY id DESC LIMIT 1";
    let Some(id) = db.first(own, &args![app, newest], |row| row.take())? else { return Ok(Vec::new()) };
    let (id, user) = from.min((id, UserKey(i64::MAX)));
    let sql = "SELECT notification_id, user_key FROM recipients WHERE (notification_id, user_key) <= ($1, $2) ORDER BY notification_id DESC, user_key DESC LIMIT $3";
    db.query(sql, &args![id, user, PER_READ], read_key)
}
