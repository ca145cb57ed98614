//! Reading an app's feed.

mod events;
mod groups;
pub(crate) mod sequence;
mod snapshot;

use noroshi_core::feed::{Change, Cursor, Entry, Event, Start, Types};
use noroshi_core::id::AppId;

pub use self::groups::{Batch, Group};
pub(crate) use self::sequence::Heads;
use crate::sql::{Db, args};
use crate::{Error, Result, Store};

/// Entries that one page looks at, however few of them its filter takes.
const SCAN: usize = 20_000;
/// A page ends early once it holds this much.
const PAGE_BYTES: usize = 4 << 20;

/// The id of the latest change of one kind to a user, which is its version.
macro_rules! version_of {
    ($user:literal, $entity:literal) => {
        concat!(
            "coalesce((SELECT c.id FROM changes c WHERE c.user_key = ",
            $user,
            " AND c.entity = ",
            $entity,
            " ORDER BY c.id DESC LIMIT 1), 0)"
        )
    };
}
pub(crate) use version_of;

pub struct FeedPage {
    pub entries: Vec<Entry>,
    pub next: Cursor,
}

/// Why a reader cannot go on from its cursor.
#[derive(Debug, Clone, Copy)]
pub enum Lost {
    /// Retention has taken entries that follow it.
    Behind,
    /// It is another feed's, or from before the database was restored.
    Ahead,
}

struct Run {
    /// The position before its first entry.
    start: i64,
    ids: (i64, i64),
}

impl Store {
    pub async fn cursor_at(&self, app: AppId, start: Start) -> Result<Cursor> {
        Ok(match start {
            Start::Oldest => Cursor::Live(self.0.bulk.run(move |db| bounds(db, app)).await?.0),
            Start::Now => Cursor::Live(self.whole_head(app).await?),
            // The position comes first, so whatever the snapshot misses follows it in the feed.
            Start::Snapshot => Cursor::Snapshot(self.whole_head(app).await?, String::new()),
            Start::After(cursor) => cursor,
        })
    }

    /// It goes no further than `through`, and never from a snapshot into the feed itself.
    pub async fn read_feed(
        &self,
        app: AppId,
        after: Cursor,
        through: Option<Cursor>,
        types: Types,
        limit: usize,
    ) -> Result<Result<FeedPage, Lost>> {
        let read = move |db: &mut Db| {
            let page = match &after {
                Cursor::Snapshot(position, user) => {
                    snapshot::page(db, app, (*position, user), through.as_ref(), &types, limit)?
                }
                Cursor::Live(position) => page(
                    db,
                    app,
                    *position,
                    through.as_ref().map_or(i64::MAX, Cursor::position),
                    &types,
                    limit,
                )?,
            };
            // Afterwards, since retention may have run meanwhile.
            Ok(check(db, app, after.position())?.map(|()| page))
        };
        self.0.bulk.run(read).await
    }
}

pub(crate) fn check(db: &mut Db, app: AppId, position: i64) -> Result<Result<(), Lost>> {
    Ok(match bounds(db, app)? {
        (floor, _) if position < floor => Err(Lost::Behind),
        (_, head) if position > head => Err(Lost::Ahead),
        _ => Ok(()),
    })
}

/// The last position that is gone, and the last that is given.
pub(crate) fn bounds(db: &mut Db, app: AppId) -> Result<(i64, i64)> {
    Ok(db
        .first("SELECT floor, head FROM feeds WHERE app_id = $1", &args![app], |row| {
            Ok((row.take()?, row.take()?))
        })?
        .unwrap_or_default())
}

pub(crate) fn page(
    db: &mut Db,
    app: AppId,
    after: i64,
    through: i64,
    types: &Types,
    limit: usize,
) -> Result<FeedPage> {
    let (mut entries, mut found, mut next, mut bytes) = (Vec::new(), Vec::new(), after, 0);
    let is_full =
        |count: usize, bytes: usize, next: i64| count >= limit || bytes >= PAGE_BYTES || next >= through;
    while !is_full(entries.len() + found.len(), bytes, next) && next - after < SCAN as i64 {
        let runs = runs_after(db, app, next, (limit - entries.len() - found.len()).max(100))?;
        if runs.is_empty() {
            break;
        }
        let mut rows = db.query_each(
            "SELECT v.run, id, at, entries, entity, verb, user_id, subject, state, CASE WHEN v.wanted = 1 THEN events END
             FROM {v(run, first, last, wanted),} changes WHERE id BETWEEN v.first AND v.last",
            runs.iter().enumerate().map(|(index, run)| args![index, run.ids.0, run.ids.1, types.take_events()]),
            |row| {
                let (run, version, at, count): (usize, _, _, i64) = (row.take()?, row.take()?, row.take()?, row.take()?);
                let (kind, user, subject, state) = (row.maybe()?.zip(row.maybe()?), row.maybe()?, row.take()?, row.maybe()?);
                let change = kind.map(|(entity, verb)| Change { version, at, entity, verb, user, subject, state });
                Ok(((run, version), at, count, change, row.maybe::<Vec<u8>>()?.unwrap_or_default()))
            },
        )?;
        rows.sort_by_key(|&(order, ..)| order);
        let (mut positions, before): (Vec<_>, _) = (runs.iter().map(|run| run.start).collect(), next);
        for ((run, _), at, count, mut change, stored) in rows {
            let first = positions[run];
            positions[run] += count;
            for position in first.max(next) + 1..=first + count {
                if is_full(entries.len() + found.len(), bytes, next) {
                    break;
                }
                next = position;
                if let Some(change) = change.take_if(|change| types.take(change.kind())) {
                    bytes += change.state.as_ref().map_or(0, String::len);
                    entries.push(change.into_entry(Cursor::Live(position)));
                } else if let Some(event) = stored.as_chunks().0.get((position - first - 1) as usize) {
                    let event = Event::read(event).ok_or_else(|| Error::unreadable("unknown event"))?;
                    found.extend(types.take(event.kind).then_some((position, at, event)));
                }
            }
        }
        if next == before {
            break;
        }
    }
    entries.extend(events::describe(db, &found)?);
    entries.sort_by_key(|entry| entry.id.position());
    Ok(FeedPage { entries, next: Cursor::Live(next) })
}

/// As few as hold `wanted` entries past that position.
fn runs_after(db: &mut Db, app: AppId, position: i64, wanted: usize) -> Result<Vec<Run>> {
    let sql = "SELECT position - entries, first_id, last_id FROM feed_runs WHERE app_id = $1 AND position > $2
               AND position <= coalesce((SELECT min(position) FROM feed_runs WHERE app_id = $1 AND position >= $3), $3)
               ORDER BY position";
    db.query(sql, &args![app, position, position.saturating_add(wanted as i64)], |row| {
        Ok(Run { start: row.take()?, ids: (row.take()?, row.take()?) })
    })
}
