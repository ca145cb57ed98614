//! A user's inbox, as their devices see it.

use std::collections::HashSet;
use std::sync::Arc;

use bytes::Bytes;
use noroshi_core::content::{Content, notification_frame, personal};
use noroshi_core::device::Bearer;
use noroshi_core::id::{NotificationId, UserKey};
use noroshi_core::progress::Inbox;
use noroshi_core::report::{Report, ReportKind};
use noroshi_core::time::Moment;

use crate::log::Notification;
use crate::sql::{Db, Row, args};
use crate::{Result, Store};

/// Notifications per page of replay. It bounds what a connection holds while its socket is slow.
const PAGE: usize = 64;
/// How many acknowledged but unread notifications a device that lacks them is sent.
const UNREAD_REPLAYED: usize = 100;
const UNREAD_LISTED: usize = 1000;
/// Ends a "mark all read" that publishers keep feeding.
const READ_ALL_STEPS: usize = 100;

pub struct ReplayPage {
    /// Oldest first.
    pub frames: Vec<(NotificationId, Bytes)>,
    /// On the last page, the newest acknowledged but unread ids.
    pub unread: Option<Vec<NotificationId>>,
}

pub struct InboxItem {
    pub id: NotificationId,
    pub read: bool,
    pub created_at: Moment,
    pub expires_at: Moment,
    pub content: Content,
}

impl Store {
    /// The next unacknowledged notifications past `after`. The last page also has the unread ones
    /// that are not `held`; with `None` for that, it has none of them.
    ///
    /// Those come last because a row can only move from unacknowledged to unread, so none is missed.
    pub async fn replay(
        &self,
        user: UserKey,
        after: NotificationId,
        held: Option<Arc<HashSet<NotificationId>>>,
    ) -> Result<ReplayPage> {
        let now = self.now();
        self.0.replays.run(move |db| replay(db, user, after, held.as_deref(), now)).await
    }

    /// Reports as opened whatever is unread, up to and including `through`.
    pub async fn read_all(&self, me: Bearer, through: NotificationId) -> Result<()> {
        let sql = "SELECT notification_id FROM recipients WHERE user_key = $1 AND inbox = 1 AND notification_id <= $2
                   UNION ALL
                   SELECT notification_id FROM recipients WHERE user_key = $1 AND inbox <> 1 AND inbox IN (2, 4) AND notification_id <= $2
                   LIMIT $3";
        for _ in 0..READ_ALL_STEPS {
            let opened = move |row: &mut Row| {
                Ok(Report { from: me, connection: None, notification: row.take()?, kind: ReportKind::Opened })
            };
            let reports = self
                .0
                .replays
                .run(move |db| db.query(sql, &args![me.user, through, UNREAD_LISTED], opened))
                .await?;
            let more = reports.len() == UNREAD_LISTED;
            self.report(reports).await?;
            if !more {
                break;
            }
        }
        Ok(())
    }

    /// Newest first.
    pub async fn inbox(&self, user: UserKey, before: NotificationId, limit: usize) -> Result<Vec<InboxItem>> {
        let sql = "SELECT n.id, r.inbox, n.created_at, n.expires_at, r.content, n.content FROM (
                SELECT * FROM (SELECT notification_id, inbox, content FROM recipients WHERE user_key = $1 AND inbox = 1
                    AND notification_id < $2 ORDER BY notification_id DESC LIMIT $3) AS waiting
                UNION ALL
                SELECT * FROM (SELECT notification_id, inbox, content FROM recipients WHERE user_key = $1 AND inbox <> 1 AND inbox = 2
                    AND notification_id < $2 ORDER BY notification_id DESC LIMIT $3) AS unread
                UNION ALL
                SELECT * FROM (SELECT notification_id, inbox, content FROM recipients WHERE user_key = $1 AND inbox <> 1 AND inbox = 3
                    AND notification_id < $2 ORDER BY notification_id DESC LIMIT $3) AS done
                UNION ALL
              SELECT * FROM (SELECT notification_id, inbox, content FROM recipients WHERE user_key = $1 AND inbox <> 1 AND inbox = 4
                             AND notification_id < $2 ORDER BY notification_id DESC LIMIT $3) AS listed
              ORDER BY 1 DESC LIMIT $3
            ) AS r JOIN notifications n ON n.id = r.notification_id + 0 ORDER BY n.id DESC";
        self.0
            .replays
            .run(move |db| {
                db.query(sql, &args![user, before, limit], |row| {
                    Ok(InboxItem {
                        id: row.take()?,
                        read: row.take::<Inbox>()? == Inbox::Read,
                        created_at: row.take()?,
                        expires_at: row.take()?,
                        content: Notification::parsed(Some(&read_content(row)?))?,
                    })
                })
            })
            .await
    }
}

fn replay(
    db: &mut Db,
    user: UserKey,
    after: NotificationId,
    held: Option<&HashSet<NotificationId>>,
    now: Moment,
) -> Result<ReplayPage> {
    let mut frames = db.query(
        "SELECT n.id, n.created_at, n.expires_at, r.content, n.content FROM recipients r JOIN notifications n ON n.id = r.notification_id + 0
         WHERE r.user_key = $1 AND r.inbox = 1 AND r.notification_id > $2 AND n.expires_at > $3 AND n.canceled_at IS NULL
         ORDER BY r.notification_id LIMIT $4",
        &args![user, after, now, PAGE],
        read_frame,
    )?;
    if frames.len() == PAGE {
        return Ok(ReplayPage { frames, unread: None });
    }
    let unread: Vec<NotificationId> = db.query(
        "SELECT notification_id FROM recipients WHERE user_key = $1 AND inbox <> 1 AND inbox = 2 ORDER BY notification_id DESC LIMIT $2",
        &args![user, UNREAD_LISTED],
        |row| row.take(),
    )?;
    let lacking =
        unread.iter().take(UNREAD_REPLAYED).filter(|id| held.is_some_and(|held| !held.contains(id)));
    frames.extend(db.query_each(
        "SELECT n.id, n.created_at, n.expires_at, r.content, n.content FROM {v(wanted, who, now),} recipients r JOIN notifications n ON n.id = r.notification_id + 0
         WHERE r.notification_id = v.wanted AND r.user_key = v.who AND n.expires_at > v.now",
        lacking.map(|&id| args![id, user, now]),
        read_frame,
    )?);
    frames.sort_by_key(|&(id, _)| id);
    frames.dedup_by_key(|&mut (id, _)| id);
    Ok(ReplayPage { frames, unread: Some(unread) })
}

fn read_frame(row: &mut Row) -> Result<(NotificationId, Bytes)> {
    let id = row.take()?;
    Ok((id, notification_frame(id, row.take()?, row.take()?, &read_content(row)?)))
}

/// Reads the recipient's own text, and what all share.
fn read_content(row: &mut Row) -> Result<String> {
    Ok(personal(row.maybe::<String>()?.as_deref(), &row.take::<String>()?).into_owned())
}
