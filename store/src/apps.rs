//! Apps and their keys.

use noroshi_core::credential::{Scope, Secret, random_name};
use noroshi_core::id::AppId;
use noroshi_core::publish::To;
use noroshi_core::rate_limit::RateLimit;
use noroshi_core::time::Moment;
use serde::Serialize;

use crate::commit::Tx;
use crate::sql::{Json, Row, args};
use crate::{Result, Store};

#[derive(Debug, Clone, Serialize)]
pub struct AppEntry {
    pub id: AppId,
    pub name: String,
    pub sandbox: bool,
}

#[derive(Debug, Clone)]
pub struct AppKey {
    pub key: String,
    pub scope: Scope,
    pub settings: KeySettings,
    pub created_at: Moment,
}

#[derive(Debug, Clone, Default)]
pub struct KeySettings {
    pub name: Option<String>,
    /// With one, the key is only a Gotify token.
    pub to: Option<To>,
    /// For what it sends in other systems' formats.
    pub category: Option<String>,
}

/// A key at the one time that its secret is known.
#[derive(Debug, Clone)]
pub struct NewKey {
    pub app: AppId,
    pub key: AppKey,
    pub secret: Secret,
}

/// What a key allows, to whoever shows the secret.
#[derive(Debug, Clone)]
pub struct Grant {
    pub app: AppId,
    pub scope: Scope,
    pub secret_hash: Vec<u8>,
    pub settings: KeySettings,
    /// Each with the key that it is on, or none for the whole app.
    pub limits: Vec<(String, RateLimit)>,
}

impl Store {
    /// Gives the app's first admin key, or `None` if the name is taken.
    pub async fn create_app(&self, name: String) -> Result<Option<NewKey>> {
        self.write(move |tx| insert_app(tx, &name)).await
    }

    /// Creates an app only if there is none. Of several nodes that start at once, one gets the key.
    pub async fn create_first_app(&self, name: &'static str) -> Result<Option<NewKey>> {
        self.write(move |tx| match tx.db.scalar("SELECT EXISTS (SELECT 1 FROM apps)", &[])? {
            true => Ok(None),
            false => insert_app(tx, name),
        })
        .await
    }

    pub async fn apps(&self) -> Result<Vec<AppEntry>> {
        let sql = "SELECT id, name, sandbox_of IS NOT NULL FROM apps ORDER BY id";
        self.0
            .timers
            .run(move |db| {
                db.query(sql, &[], |row| {
                    Ok(AppEntry { id: row.take()?, name: row.take()?, sandbox: row.take()? })
                })
            })
            .await
    }

    pub async fn app_name(&self, app: AppId) -> Result<Option<String>> {
        self.0
            .queries
            .run(move |db| db.first("SELECT name FROM apps WHERE id = $1", &args![app], |row| row.take()))
            .await
    }

    pub async fn create_key(&self, app: AppId, scope: Scope, settings: KeySettings) -> Result<NewKey> {
        self.write(move |tx| insert_key(tx, app, scope, settings.clone())).await
    }

    pub async fn keys(&self, app: AppId, after: String, limit: usize) -> Result<Vec<AppKey>> {
        let sql = "SELECT id, scope, name, recipient, category, created_at FROM app_keys WHERE app_id = $1 AND id > $2 ORDER BY id LIMIT $3";
        self.0
            .queries
            .run(move |db| {
                db.query(sql, &args![app, &after, limit], |row| {
                    Ok(AppKey {
                        key: row.take()?,
                        scope: row.take()?,
                        settings: read_settings(row)?,
                        created_at: row.take()?,
                    })
                })
            })
            .await
    }

    /// Whether there was such a key.
    pub async fn revoke_key(&self, app: AppId, key: String) -> Result<bool> {
        self.write(move |tx| {
            tx.db.execute("DELETE FROM rate_limits WHERE app_id = $1 AND app_key = $2", &args![app, &key])?;
            Ok(tx.db.execute("DELETE FROM app_keys WHERE id = $1 AND app_id = $2", &args![&key, app])? > 0)
        })
        .await
    }

    pub async fn grant(&self, key: String) -> Result<Option<Grant>> {
        let sql = "SELECT app_id, scope, secret_hash, name, recipient, category FROM app_keys WHERE id = $1";
        self.0
            .key_checks
            .run(move |db| {
                let found = db.first(sql, &args![&key], |row| {
                    Ok((row.take()?, row.take()?, row.take()?, read_settings(row)?))
                })?;
                found
                    .map(|(app, scope, secret_hash, settings)| {
                        Ok(Grant {
                            app,
                            scope,
                            secret_hash,
                            settings,
                            limits: crate::rate_limits::on_key(db, app, &key)?,
                        })
                    })
                    .transpose()
            })
            .await
    }
}

fn insert_app(tx: &mut Tx, name: &str) -> Result<Option<NewKey>> {
    let sql = "INSERT INTO apps (name, created_at) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING id";
    let app = tx.db.first(sql, &args![name, tx.now], |row| row.take())?;
    app.map(|app| insert_key(tx, app, Scope::Admin, KeySettings::default())).transpose()
}

pub(crate) fn insert_key(tx: &mut Tx, app: AppId, scope: Scope, settings: KeySettings) -> Result<NewKey> {
    let (key, secret) = (random_name("key_"), Secret::for_app_key());
    let (name, to, category) =
        (settings.name.as_ref(), settings.to.as_ref().map(noroshi_core::to_json), settings.category.as_ref());
    let sql = "INSERT INTO app_keys (id, app_id, secret_hash, scope, name, recipient, category, created_at) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)";
    tx.db.execute(sql, &args![&key, app, &secret.hash(), scope, name, to.as_ref(), category, tx.now])?;
    Ok(NewKey { app, key: AppKey { key, scope, settings, created_at: tx.now }, secret })
}

fn read_settings(row: &mut Row) -> Result<KeySettings> {
    Ok(KeySettings { name: row.maybe()?, to: row.maybe()?.map(|Json(to)| to), category: row.maybe()? })
}
