//! Recipient lists. A row is a user, or else a recipient in its own right.

pub(crate) mod fill;

use std::collections::{BTreeSet, HashMap};

use noroshi_core::id::{AppId, JobId, ListId, UserKey};
use noroshi_core::import::Layout;
use noroshi_core::to_json;
use noroshi_core::user::Profile;

use crate::commit::Tx;
use crate::sql::{Db, Json, Row, args};
use crate::{Result, Store};

pub struct List {
    pub name: String,
    pub import: JobId,
    pub size: usize,
    pub layout: Layout,
}

macro_rules! select_lists {
    ($rest:literal) => {
        concat!(
            "SELECT name, job_id, size, layout FROM lists WHERE app_id = $1 AND state = 'current' AND ",
            $rest
        )
    };
}

macro_rules! select_rows {
    ($rest:literal) => {
        concat!("SELECT own_id, email, phone, name, locale, timezone, data, id, user_key FROM ", $rest)
    };
}

impl Store {
    /// Those whose import is done, by name.
    pub async fn lists(&self, app: AppId, after: String, limit: usize) -> Result<Vec<List>> {
        self.0
            .queries
            .run(move |db| {
                db.query(
                    select_lists!("name > $2 ORDER BY name LIMIT $3"),
                    &args![app, &after, limit],
                    read_list,
                )
            })
            .await
    }

    pub async fn list(&self, app: AppId, name: String) -> Result<Option<List>> {
        self.0
            .queries
            .run(move |db| db.first(select_lists!("name = $2"), &args![app, &name], read_list))
            .await
    }

    /// Each with its line. `None` if there is no such list.
    pub async fn list_rows(
        &self,
        app: AppId,
        name: String,
        after: u32,
        limit: usize,
    ) -> Result<Option<Vec<(u32, Profile)>>> {
        let page = move |db: &mut Db| {
            let sql = "SELECT id FROM lists WHERE app_id = $1 AND name = $2 AND state = 'current'";
            let rows = db.first(sql, &args![app, &name], |row| row.take())?.map(|list: ListId| {
                let sql = select_rows!("list_rows WHERE id > $1 AND id < $2 ORDER BY id LIMIT $3");
                db.query(sql, &args![list.row(after), list.bounds().1, limit], |row| {
                    let profile = read_profile(row)?;
                    Ok((row.take::<UserKey>()?.line().unwrap_or_default(), profile))
                })
            });
            rows.transpose()
        };
        self.0.queries.run(page).await
    }

    /// Its rows go once no broadcast needs them.
    pub async fn delete_list(&self, app: AppId, name: String) -> Result<bool> {
        self.write(move |tx| {
            let sql = "UPDATE lists SET state = 'deleted' WHERE app_id = $1 AND name = $2 AND state = $3";
            let mut delete = |state: &str| tx.db.execute(sql, &args![app, &name, state]);
            delete("replaced")?;
            Ok(delete("filling")? + delete("current")? > 0)
        })
        .await
    }
}

pub(crate) fn begin(tx: &mut Tx, app: AppId, name: &str, job: JobId, layout: &Layout) -> Result<()> {
    let sql = "INSERT INTO lists (app_id, name, job_id, state, layout) VALUES ($1, $2, $3, 'filling', $4)";
    tx.db.execute(sql, &args![app, name, job, &to_json(layout)]).map(drop)
}

/// With a size, the job's list takes the place of the one before. Without, that one stays.
pub(crate) fn end_filling(tx: &mut Tx, job: JobId, size: Option<u64>) -> Result<()> {
    let sql = "UPDATE lists SET state = $2, size = $3 WHERE job_id = $1 AND state = 'filling' RETURNING app_id, name, id";
    let state = if size.is_some() { "current" } else { "deleted" };
    let ended: Option<(AppId, String, ListId)> =
        tx.db.first(sql, &args![job, state, size.unwrap_or(0) as i64], |row| {
            Ok((row.take()?, row.take()?, row.take()?))
        })?;
    let Some((app, name, id)) = ended.filter(|_| size.is_some()) else { return Ok(()) };
    let sql = "UPDATE lists SET state = 'replaced' WHERE app_id = $1 AND name = $2 AND id <> $3 AND state = 'current'";
    tx.db.execute(sql, &args![app, &name, id]).map(drop)
}

/// What a publish to that name goes to, even if its import has yet to run.
pub(crate) fn newest(db: &mut Db, app: AppId, name: &str) -> Result<Option<(ListId, Layout)>> {
    let sql = "SELECT id, layout FROM lists WHERE app_id = $1 AND name = $2 AND state IN ('filling', 'current') ORDER BY id DESC LIMIT 1";
    db.first(sql, &args![app, name], |row| Ok((row.take()?, row.take::<Json<_>>()?.0)))
}

/// The rows of those recipients who came from a list.
pub(crate) fn rows(
    db: &mut Db,
    wanted: impl IntoIterator<Item = (Option<ListId>, UserKey)>,
) -> Result<HashMap<(Option<ListId>, UserKey), Profile>> {
    let wanted: BTreeSet<_> = wanted.into_iter().filter_map(|(list, key)| Some((list?, key))).collect();
    let read = |row: &mut Row| {
        let (profile, id, user): (_, UserKey, _) = (read_profile(row)?, row.take()?, row.maybe()?);
        Ok(((Some(ListId::of(id)), user.unwrap_or(id)), profile))
    };
    let (users, others): (Vec<_>, Vec<_>) = wanted.into_iter().partition(|(_, key)| key.is_user());
    let sql = select_rows!(
        "{v(who, above, below),} list_rows WHERE user_key = v.who AND id + 0 BETWEEN v.above AND v.below"
    );
    let mut all = db.query_each(
        sql,
        users.into_iter().map(|(list, user)| args![user, list.bounds().0, list.bounds().1]),
        read,
    )?;
    all.extend(db.query_each(
        select_rows!("{v(wanted),} list_rows WHERE id = v.wanted"),
        others.into_iter().map(|(_, key)| args![key]),
        read,
    )?);
    Ok(all.into_iter().collect())
}

fn read_profile(row: &mut Row) -> Result<Profile> {
    let id = row.maybe()?;
    let mut text = || row.maybe().map(|text: Option<String>| text.map(Some));
    let (email, phone, name, locale, timezone) = (text()?, text()?, text()?, text()?, text()?);
    Ok(Profile { id, email, phone, name, locale, timezone, data: row.maybe()?.map(|Json(data)| Some(data)) })
}

fn read_list(row: &mut Row) -> Result<List> {
    Ok(List { name: row.take()?, import: row.take()?, size: row.take()?, layout: row.take::<Json<_>>()?.0 })
}
