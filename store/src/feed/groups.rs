//! Consumer groups. A group has one cursor. Moving it hands a batch to one reader, and the batch
//! comes again until it is acknowledged.

use noroshi_core::feed::{Cursor, Entry, GroupSettings, Start};
use noroshi_core::id::AppId;
use noroshi_core::time::Moment;
use noroshi_core::to_json;

use super::{FeedPage, Lost};
use crate::commit::Tx;
use crate::sql::{Db, Json, Row, args};
use crate::{Result, Store};

const LARGEST_BATCH: usize = 1000;
const MAX_GROUPS: usize = 100;
/// With this many unacknowledged, a group gets only those again.
const MAX_BATCHES: usize = 1000;
const ADD_BATCH: &str =
    "INSERT INTO feed_batches (group_id, id, due_at, attempts, past, through) VALUES ($1, $2, $3, 1, $4, $5)";

pub struct Group {
    id: i64,
    pub name: String,
    pub settings: GroupSettings,
    pub reached: Cursor,
    pub unacknowledged: usize,
    next_repeat: Option<Moment>,
    /// The feed's last position that is gone, and its last.
    pub bounds: (i64, i64),
}

pub struct Batch {
    pub receipt: i64,
    pub attempt: u32,
    pub is_snapshot: bool,
    pub entries: Vec<Entry>,
}

macro_rules! select_groups {
    ($rest:literal) => {
        concat!(
            "SELECT id, name, settings, reached, (SELECT count(*) FROM feed_batches WHERE group_id = g.id),
                    (SELECT min(due_at) FROM feed_batches WHERE group_id = g.id), coalesce(f.floor, 0), coalesce(f.head, 0)
             FROM feed_groups g LEFT JOIN feeds f ON f.app_id = g.app_id WHERE g.app_id = $1 AND ", $rest
        )
    };
}

impl Store {
    /// `None` if the app has as many as it may.
    pub async fn put_group(
        &self,
        app: AppId,
        name: String,
        settings: GroupSettings,
    ) -> Result<Result<Option<Group>, Lost>> {
        let cursor = self.cursor_at(app, settings.start.clone().unwrap_or(Start::Oldest)).await?;
        self.write(move |tx| {
            if settings.start.is_some() {
                if let Err(lost) = super::check(tx.db, app, cursor.position())? {
                    return Ok(Err(lost));
                }
                delete(tx, app, &name)?;
            }
            if tx.db.scalar::<usize>(
                "SELECT count(*) FROM feed_groups WHERE app_id = $1 AND name <> $2",
                &args![app, &name],
            )? >= MAX_GROUPS
            {
                return Ok(Ok(None));
            }
            let sql =
                "INSERT INTO feed_groups (id, app_id, name, reached, settings) VALUES ($1, $2, $3, $4, $5)
                       ON CONFLICT (app_id, name) DO UPDATE SET settings = $5";
            tx.db.execute(sql, &args![tx.mint(), app, &name, &cursor.to_string(), &to_json(&settings)])?;
            find(tx.db, app, &name).map(Ok)
        })
        .await
    }

    pub async fn group(&self, app: AppId, name: String) -> Result<Option<Group>> {
        self.0.queries.run(move |db| find(db, app, &name)).await
    }

    /// By name.
    pub async fn groups(&self, app: AppId, after: String, limit: usize) -> Result<Vec<Group>> {
        self.0
            .queries
            .run(move |db| {
                db.query(select_groups!("name > $2 ORDER BY name LIMIT $3"), &args![app, &after, limit], read)
            })
            .await
    }

    pub async fn delete_group(&self, app: AppId, name: String) -> Result<bool> {
        self.write(move |tx| delete(tx, app, &name)).await
    }

    /// Whether [`Self::take_batch`] may have something.
    pub fn has_work(&self, group: &Group) -> bool {
        group.next_repeat.is_some_and(|due| due <= self.now())
            || group.reached != Cursor::Live(group.bounds.1) && group.unacknowledged < MAX_BATCHES
    }

    /// `None` if another reader was quicker, or the group's filter took none of the entries.
    pub async fn take_batch(
        &self,
        app: AppId,
        group: Group,
        limit: usize,
    ) -> Result<Result<Option<Batch>, Lost>> {
        let Group { id, settings: GroupSettings { types, ack_timeout, .. }, reached, next_repeat, .. } =
            group;
        let repeat = move |tx: &mut Tx| {
            tx.db.first(
                "UPDATE feed_batches SET due_at = $3, attempts = attempts + 1 WHERE group_id = $1 AND id = (
                     SELECT id FROM feed_batches WHERE group_id = $1 AND due_at <= $2 ORDER BY id LIMIT 1 {FOR UPDATE SKIP LOCKED})
                 RETURNING id, attempts, past, through",
                &args![id, tx.now, tx.now + ack_timeout],
                |row| Ok((row.take()?, row.take()?, row.take::<Cursor>()?, row.take::<Cursor>()?)),
            )
        };
        if next_repeat.is_some_and(|due| due <= self.now()) {
            let Some((receipt, attempt, past, through)) = self.write(repeat).await? else {
                return Ok(Ok(None));
            };
            let is_snapshot = matches!(past, Cursor::Snapshot(..));
            let FeedPage { entries, next } =
                match self.read_feed(app, past, Some(through.clone()), types, LARGEST_BATCH).await? {
                    Ok(page) => page,
                    Err(lost) => return Ok(Err(lost)),
                };
            if next != through {
                self.write(move |tx| split(tx, id, receipt, &next.to_string(), &through.to_string())).await?;
            }
            return Ok(Ok(Some(Batch { receipt, attempt, is_snapshot, entries })));
        }
        let FeedPage { entries, next } =
            match self.read_feed(app, reached.clone(), None, types, limit).await? {
                Ok(page) => page,
                Err(lost) => return Ok(Err(lost)),
            };
        let (is_snapshot, is_empty, past, through) = (
            matches!(reached, Cursor::Snapshot(..)),
            entries.is_empty(),
            reached.to_string(),
            next.to_string(),
        );
        let hand_out = move |tx: &mut Tx| {
            let (sql, receipt) =
                ("UPDATE feed_groups SET reached = $3 WHERE id = $1 AND reached = $2", tx.mint());
            if tx.db.execute(sql, &args![id, &past, &through])? == 0 || is_empty {
                return Ok(None);
            }
            tx.db
                .execute(ADD_BATCH, &args![id, receipt, tx.now + ack_timeout, &past, &through])
                .map(|_| Some(receipt))
        };
        Ok(Ok(self.write_for(app, hand_out).await?.map(|receipt| Batch {
            receipt,
            attempt: 1,
            is_snapshot,
            entries,
        })))
    }

    /// Doing it again changes nothing. False if there is no such group.
    pub async fn acknowledge_batch(&self, app: AppId, name: String, receipt: i64) -> Result<bool> {
        self.write_for(app, move |tx| {
            let group = tx.db.first(
                "SELECT id FROM feed_groups WHERE app_id = $1 AND name = $2",
                &args![app, &name],
                |row| row.take::<i64>(),
            )?;
            tx.db.execute(
                "DELETE FROM feed_batches WHERE group_id = $1 AND id = $2",
                &args![group, receipt],
            )?;
            Ok(group.is_some())
        })
        .await
    }
}

/// A stretch of a snapshot may have gained any number of users since it was handed out. What does not fit becomes a batch of its own.
fn split(tx: &mut Tx, group: i64, batch: i64, middle: &str, end: &str) -> Result<()> {
    let shorten = "UPDATE feed_batches SET through = $3 WHERE group_id = $1 AND id = $2 AND through = $4";
    if tx.db.execute(shorten, &args![group, batch, middle, end])? > 0 {
        tx.db.execute(ADD_BATCH, &args![group, tx.mint(), tx.now, middle, end])?;
    }
    Ok(())
}

fn delete(tx: &mut Tx, app: AppId, name: &str) -> Result<bool> {
    let id = tx.db.first(
        "DELETE FROM feed_groups WHERE app_id = $1 AND name = $2 RETURNING id",
        &args![app, name],
        |row| row.take::<i64>(),
    )?;
    tx.db.execute("DELETE FROM feed_batches WHERE group_id = $1", &args![id]).map(|_| id.is_some())
}

fn find(db: &mut Db, app: AppId, name: &str) -> Result<Option<Group>> {
    db.first(select_groups!("name = $2"), &args![app, name], read)
}

fn read(row: &mut Row) -> Result<Group> {
    Ok(Group {
        id: row.take()?,
        name: row.take()?,
        settings: row.take::<Json<_>>()?.0,
        reached: row.take()?,
        unacknowledged: row.take()?,
        next_repeat: row.maybe()?,
        bounds: (row.take()?, row.take()?),
    })
}
