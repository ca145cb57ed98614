//! The suppression list. Every claim reads it.

use std::collections::{BTreeMap, HashSet};

use noroshi_core::id::AppId;
use noroshi_core::suppression::{self, Ban, Suppression};

use crate::commit::Tx;
use crate::sql::{Db, Row, args};
use crate::{Result, Store};

/// Holds a STOP that was texted to a provider which all apps share.
pub(crate) const EVERY_APP: AppId = AppId(0);

#[derive(Debug, PartialEq)]
pub enum Lifting {
    Lifted,
    NotListed,
    /// The person said STOP, and only they can take it back.
    Refused,
}

pub(crate) struct NewBan<'a> {
    pub(crate) app: AppId,
    pub(crate) address: &'a str,
    pub(crate) reason: Ban,
    pub(crate) provider: Option<&'a str>,
    pub(crate) detail: Option<&'a str>,
}

macro_rules! select {
    ($rest:literal) => {
        concat!("SELECT address, reason, provider, detail, created_at FROM suppressions s ", $rest)
    };
}

impl Store {
    /// By address. Of the STOPs that all apps share, an app sees those of its own users.
    pub async fn suppressions(&self, app: AppId, after: String, limit: usize) -> Result<Vec<Suppression>> {
        let own = select!("WHERE app_id = $1 AND address > $2 ORDER BY address LIMIT $3");
        let shared = select!(
            "WHERE app_id = 0 AND address > $2 AND EXISTS (SELECT 1 FROM users WHERE app_id = $1 AND phone = s.address)
             ORDER BY address LIMIT $3"
        );
        self.0
            .queries
            .run(move |db| {
                let mut all = BTreeMap::new();
                for sql in [own, shared] {
                    all.extend(
                        db.query(sql, &args![app, &after, limit], read)?
                            .into_iter()
                            .map(|it| (it.address.clone(), it)),
                    );
                }
                Ok(all.into_values().take(limit).collect())
            })
            .await
    }

    pub async fn suppression(&self, app: AppId, key: String) -> Result<Option<Suppression>> {
        self.0.queries.run(move |db| find(db, app, &key)).await
    }

    /// An address that is listed already keeps its reason.
    pub async fn suppress(
        &self,
        app: AppId,
        key: String,
        detail: Option<String>,
    ) -> Result<Option<Suppression>> {
        self.write(move |tx| {
            add(
                tx,
                [NewBan {
                    app,
                    address: &key,
                    reason: Ban::Manual,
                    provider: None,
                    detail: detail.as_deref(),
                }],
            )?;
            find(tx.db, app, &key)
        })
        .await
    }

    pub async fn lift_suppression(&self, app: AppId, key: String) -> Result<Lifting> {
        self.write(move |tx| {
            let sql = "DELETE FROM suppressions WHERE app_id = $1 AND address = $2";
            Ok(
                match tx.db.first(
                    select!("WHERE app_id = $1 AND address = $2"),
                    &args![EVERY_APP, &key],
                    read,
                )? {
                    Some(_) => Lifting::Refused,
                    None if tx.db.execute(sql, &args![app, &key])? > 0 => Lifting::Lifted,
                    None => Lifting::NotListed,
                },
            )
        })
        .await
    }
}

/// The positions of those that are suppressed.
pub(crate) fn among<'a>(
    db: &mut Db,
    addresses: impl Iterator<Item = (usize, AppId, &'a str)>,
) -> Result<HashSet<usize>> {
    let keys: Vec<_> =
        addresses.map(|(position, app, address)| (position, app, suppression::key(address))).collect();
    let found = db.query_each(
        "SELECT v.position FROM {v(position, app, key),} suppressions WHERE app_id = v.app AND address = v.key",
        keys.iter().flat_map(|(position, app, key)| [*app, EVERY_APP].map(|app| args![*position, app, key])),
        |row| row.take(),
    )?;
    Ok(found.into_iter().collect())
}

pub(crate) fn add<'a>(tx: &mut Tx, bans: impl IntoIterator<Item = NewBan<'a>>) -> Result<()> {
    let bans: BTreeMap<_, _> =
        bans.into_iter().map(|ban| ((ban.app, suppression::key(ban.address)), ban)).collect();
    let now = tx.now;
    tx.db.execute_each(
        "INSERT INTO suppressions {VALUES app_id, address, reason, provider, detail, created_at} ON CONFLICT DO NOTHING",
        bans.iter().map(|((app, key), ban)| args![*app, key, ban.reason, ban.provider, ban.detail, now]),
    )
}

/// For START. `apps` is `None` for a provider that all of them share.
pub(crate) fn lift_stop(tx: &mut Tx, apps: Option<&[AppId]>, phone: &str) -> Result<()> {
    let everyone = || tx.db.query("SELECT id FROM apps UNION ALL SELECT 0", &[], |row| row.take());
    let apps: Vec<AppId> = apps.map(|apps| Ok(apps.into())).unwrap_or_else(everyone)?;
    tx.db.execute_each(
        "DELETE FROM suppressions {USING v(app, phone)} WHERE app_id = v.app AND address = v.phone AND reason = 'stop'",
        apps.into_iter().map(|app| args![app, phone]),
    )
}

fn find(db: &mut Db, app: AppId, key: &str) -> Result<Option<Suppression>> {
    db.first(select!("WHERE app_id IN (0, $1) AND address = $2 ORDER BY app_id"), &args![app, key], read)
}

fn read(row: &mut Row) -> Result<Suppression> {
    let address: String = row.take()?;
    Ok(Suppression {
        channel: suppression::channel_of(&address),
        address,
        reason: row.take()?,
        provider: row.maybe()?,
        detail: row.maybe()?,
        created_at: row.take()?,
    })
}
