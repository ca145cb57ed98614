//! The directory of users.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use noroshi_core::id::{AppId, UserKey};
use noroshi_core::user::{Profile, User};

use crate::commit::{Job, Rank, Share, Tx};
use crate::sql::{Db, Json, Row, args};
use crate::{Result, Store, cancel, devices, forget};

macro_rules! select_users {
    ($rest:literal) => {
        concat!("SELECT u.id, email, phone, name, locale, timezone, data, created_at, updated_at ", $rest)
    };
}

impl Store {
    /// Creates the user if need be, and applies the changes.
    pub async fn put_user(&self, app: AppId, id: String, profile: Profile) -> Result<Option<User>> {
        self.commit(PutUser { app, id, profile }).await
    }

    /// `None` if there is no such user.
    pub async fn patch_user(&self, app: AppId, id: String, profile: Profile) -> Result<Option<User>> {
        self.write(move |tx| {
            update(tx, &merge([(app, id.as_str(), &profile)]))?;
            find(tx.db, app, &id)
        })
        .await
    }

    pub async fn user(&self, app: AppId, id: String) -> Result<Option<User>> {
        self.0.queries.run(move |db| find(db, app, &id)).await
    }

    pub async fn user_key(&self, app: AppId, id: String) -> Result<Option<UserKey>> {
        self.0.queries.run(move |db| key_of(db, app, &id)).await
    }

    pub async fn users(&self, app: AppId, after: String, limit: usize) -> Result<Vec<User>> {
        let sql = select_users!("FROM users u WHERE app_id = $1 AND id > $2 ORDER BY id LIMIT $3");
        self.0.queries.run(move |db| db.query(sql, &args![app, &after, limit], read_user)).await
    }

    /// Removes the user, stops what was on its way, and erases what it said. Their opt-outs stay.
    pub async fn delete_user(&self, app: AppId, id: String) -> Result<bool> {
        self.write(move |tx| {
            let sql = "DELETE FROM users WHERE app_id = $1 AND id = $2 RETURNING user_key";
            let Some(user) = tx.db.first(sql, &args![app, &id], |row| row.take())? else { return Ok(false) };
            for device in
                tx.db.query("SELECT id FROM devices WHERE user_key = $1", &args![user], |row| row.take())?
            {
                devices::revoke(tx, user, device)?;
            }
            cancel::end_for_deleted_user(tx, user)?;
            forget::begin(tx, user)?;
            Ok(true)
        })
        .await
    }
}

struct PutUser {
    app: AppId,
    id: String,
    profile: Profile,
}

impl Job for PutUser {
    type Output = Option<User>;

    const RANK: Rank = Rank::Users;
    const BATCH: usize = 256;
    const LIMIT: usize = 4096;

    fn run(tx: &mut Tx, jobs: &[Self]) -> Result<Vec<Option<User>>> {
        upsert(tx, jobs.iter().map(|job| (job.app, job.id.as_str(), &job.profile)))?;
        let mut users = vec![None; jobs.len()];
        tx.db.query_each(
            select_users!(", v.job FROM {v(job, app, id),} users u WHERE u.app_id = v.app AND u.id = v.id"),
            jobs.iter().enumerate().map(|(index, job)| args![index, job.app, &job.id]),
            |row| {
                let user = read_user(row)?;
                users[row.take::<usize>()?] = Some(user);
                Ok(())
            },
        )?;
        Ok(users)
    }

    fn share(&self) -> Share {
        Share { can_wait: true, app: self.app }
    }
}

pub(crate) fn key_of(db: &mut Db, app: AppId, id: &str) -> Result<Option<UserKey>> {
    db.first("SELECT user_key FROM users WHERE app_id = $1 AND id = $2", &args![app, id], |row| row.take())
}

/// What templates see of those that exist.
pub(crate) fn profiles(
    db: &mut Db,
    users: impl IntoIterator<Item = UserKey>,
) -> Result<HashMap<UserKey, Profile>> {
    let sql = select_users!(", user_key FROM {v(who),} users u WHERE user_key = v.who");
    let found =
        db.query_each(sql, BTreeSet::from_iter(users).into_iter().map(|user| args![user]), |row| {
            Ok((read_user(row)?, row.take()?))
        })?;
    Ok(found.into_iter().map(|(user, key)| (key, user.into())).collect())
}

pub(crate) fn any_in_zones(db: &mut Db, app: AppId, zones: &[String]) -> Result<bool> {
    let sql = "SELECT EXISTS (SELECT 1 FROM users WHERE app_id = v.app AND timezone = v.zone)
        OR v.usual = 1 AND EXISTS (SELECT 1 FROM users WHERE app_id = v.app AND timezone IS NULL) {FROM v(app, zone, usual)}";
    Ok(db
        .query_each(
            sql,
            zones.iter().map(|zone| args![app, zone, zone == noroshi_core::zone::DEFAULT]),
            |row| row.take(),
        )?
        .contains(&true))
}

pub(crate) fn upsert<'a>(
    tx: &mut Tx,
    profiles: impl IntoIterator<Item = (AppId, &'a str, &'a Profile)>,
) -> Result<()> {
    let (changes, now) = (merge(profiles), tx.now);
    tx.db.execute_each(
        "INSERT INTO users {VALUES app_id, id, email, phone, name, locale, timezone, data, created_at, updated_at}
         ON CONFLICT DO NOTHING",
        changes.iter().map(|(&(app, id), fields)| {
            let [email, phone, name, locale, timezone, data] = fields.map(Option::flatten);
            args![app, id, email, phone, name, locale, timezone, data, now, now]
        }),
    )?;
    update(tx, &changes)
}

/// Each user once and in order, with the last word on each field.
type Changes<'a> = BTreeMap<(AppId, &'a str), [Option<Option<&'a str>>; 6]>;

fn merge<'a>(profiles: impl IntoIterator<Item = (AppId, &'a str, &'a Profile)>) -> Changes<'a> {
    let mut changes = Changes::new();
    for (app, id, it) in profiles {
        let texts = [&it.email, &it.phone, &it.name, &it.locale, &it.timezone]
            .map(|field| field.as_ref().map(Option::as_deref));
        let data = it.data.as_ref().map(|data| data.as_ref().map(|data| data.get()));
        for (field, change) in
            changes.entry((app, id)).or_default().iter_mut().zip(texts.into_iter().chain([data]))
        {
            *field = change.or(*field);
        }
    }
    changes
}

/// No stored field is empty, so here null means "keep" and the empty text means "clear".
fn update(tx: &mut Tx, changes: &Changes) -> Result<()> {
    let now = tx.now;
    tx.db.execute_each(
        "UPDATE users AS u SET
             email = nullif(coalesce(v.email, u.email), ''), phone = nullif(coalesce(v.phone, u.phone), ''),
             name = nullif(coalesce(v.name, u.name), ''), locale = nullif(coalesce(v.locale, u.locale), ''),
             timezone = nullif(coalesce(v.zone, u.timezone), ''), data = nullif(coalesce(v.data, u.data), ''),
             updated_at = v.now
         {FROM v(app, id, email, phone, name, locale, zone, data, now)}
         WHERE u.app_id = v.app AND u.id = v.id AND (
             v.email <> coalesce(u.email, '') OR v.phone <> coalesce(u.phone, '') OR v.name <> coalesce(u.name, '')
             OR v.locale <> coalesce(u.locale, '') OR v.zone <> coalesce(u.timezone, '') OR v.data <> coalesce(u.data, ''))",
        changes.iter().map(|(&(app, id), fields)| {
            let [email, phone, name, locale, timezone, data] = fields.map(|field| field.map(Option::unwrap_or_default));
            args![app, id, email, phone, name, locale, timezone, data, now]
        }),
    )
}

fn find(db: &mut Db, app: AppId, id: &str) -> Result<Option<User>> {
    db.first(select_users!("FROM users u WHERE app_id = $1 AND id = $2"), &args![app, id], read_user)
}

fn read_user(row: &mut Row) -> Result<User> {
    Ok(User {
        id: row.take()?,
        email: row.maybe()?,
        phone: row.maybe()?,
        name: row.maybe()?,
        locale: row.maybe()?,
        timezone: row.maybe()?,
        data: row.maybe()?.map(|Json(data)| data),
        created_at: row.take()?,
        updated_at: row.take()?,
    })
}
