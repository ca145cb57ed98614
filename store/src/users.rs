//! The directory of users.

mod write;

use std::collections::{BTreeSet, HashMap};

use noroshi_core::id::{AppId, UserKey};
use noroshi_core::user::{Profile, User};

use self::write::{merge, update};
pub(crate) use self::write::{merge_in, upsert};
use crate::commit::{Job, Rank, Share, Tx};
use crate::feed::version_of;
use crate::sql::{Db, Json, Row, args};
use crate::{Result, Store, cancel, devices, forget};

macro_rules! select_users {
    ($rest:literal) => {
        select_users!(version_of!("u.user_key", "'user'"), $rest)
    };
    ($version:expr, $rest:literal) => {
        concat!(
            "SELECT u.id, email, phone, name, locale, timezone, data, created_at, updated_at, ",
            $version,
            " ",
            $rest
        )
    };
}

pub enum UserFilter {
    /// Of the id. An empty one gives everyone.
    Prefix(String),
    Email(String),
    Phone(String),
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

    pub async fn users(
        &self,
        app: AppId,
        filter: UserFilter,
        after: String,
        limit: usize,
    ) -> Result<Vec<User>> {
        // With `|| ''`, the planners pass over the index on ids.
        let (sql, wanted, from) = match filter {
            UserFilter::Prefix(prefix) => (
                select_users!(
                    "FROM users u WHERE app_id = $1 AND id <> $2 AND id <= $4 AND id >= $5 ORDER BY id LIMIT $3"
                ),
                format!("{prefix}{}", char::MAX.to_string().repeat(64)),
                prefix.max(after.clone()),
            ),
            UserFilter::Email(email) => (
                select_users!(
                    r#"FROM users_with_email u WHERE app_id = $1 AND id <> $2 AND lower(email {COLLATE "C"}) = $4 AND id || '' >= $5 ORDER BY id || '' LIMIT $3"#
                ),
                email.to_ascii_lowercase(),
                after.clone(),
            ),
            UserFilter::Phone(phone) => (
                select_users!(
                    "FROM users u WHERE app_id = $1 AND id <> $2 AND phone = $4 AND id || '' >= $5 ORDER BY id || '' LIMIT $3"
                ),
                phone,
                after.clone(),
            ),
        };
        self.0
            .queries
            .run(move |db| db.query(sql, &args![app, &after, limit, &wanted, &from], read_user))
            .await
    }

    /// Removes the user, stops what was on its way, and erases what it said. Their opt-outs stay.
    pub async fn delete_user(&self, app: AppId, id: String) -> Result<bool> {
        self.write(move |tx| delete(tx, app, &id)).await
    }
}

/// The user's own row goes last, so that the feed can still name them for the rest.
pub(crate) fn delete(tx: &mut Tx, app: AppId, id: &str) -> Result<bool> {
    let sql = "SELECT user_key FROM users WHERE app_id = $1 AND id = $2 {FOR UPDATE}";
    let Some(user) = tx.db.first(sql, &args![app, id], |row| row.take())? else { return Ok(false) };
    for device in tx.db.query("SELECT id FROM devices WHERE user_key = $1", &args![user], |row| row.take())? {
        devices::revoke(tx, user, device)?;
    }
    cancel::end_for_deleted_user(tx, user)?;
    forget::begin(tx, user)?;
    tx.db.execute("DELETE FROM users WHERE user_key = $1", &args![user]).map(|_| true)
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
    // A template has no use for the version, so the key takes its place.
    let sql = select_users!("user_key", "FROM {v(who),} users u WHERE user_key = v.who");
    let found =
        db.query_each(sql, BTreeSet::from_iter(users).into_iter().map(|user| args![user]), |row| {
            read_user(row)
        })?;
    Ok(found.into_iter().map(|user| (UserKey(user.version), user.into())).collect())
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
        version: row.take()?,
    })
}
