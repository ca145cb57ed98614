//! Devices, their tokens and their login links.

use noroshi_core::channel::Lane;
use noroshi_core::credential::Secret;
use noroshi_core::device::{
    Bearer, Device, Enrolment, INBOX_LINK_LIFE, LOGIN_LINK_LIFE, MAX_DEVICES, Platform,
};
use noroshi_core::id::{AppId, DeviceId, UserKey};
use noroshi_core::outage::LEASE;
use noroshi_core::parcel::Parcel;
use noroshi_core::push::PushAddress;
use noroshi_core::time::Moment;

use crate::commit::Tx;
use crate::feed::version_of;
use crate::sql::{Row, args};
use crate::{Result, Store, inbox_links, users};

#[derive(Debug)]
pub enum Registration {
    Done(Registered),
    UnknownUser,
    TooManyDevices,
}

#[derive(Debug)]
pub struct Registered {
    pub id: DeviceId,
    pub token: Secret,
    pub login_code: Option<Secret>,
}

/// What a device may know of itself and its user.
#[derive(Debug)]
pub struct Identity {
    pub user: String,
    pub user_name: Option<String>,
    pub push_token: Option<String>,
}

/// A token that its push service says is dead.
#[derive(Debug, Clone)]
pub struct DeadToken {
    pub device: DeviceId,
    pub token: String,
    /// A registration after this time is newer than the service's word.
    pub since: Moment,
}

impl Store {
    pub async fn register_device(&self, app: AppId, user: String, device: Enrolment) -> Result<Registration> {
        self.write(move |tx| match users::key_of(tx.db, app, &user)? {
            Some(user) => register(tx, app, user, &device),
            None => Ok(Registration::UnknownUser),
        })
        .await
    }

    /// `None` if there is no such user.
    pub async fn devices(
        &self,
        app: AppId,
        user: String,
        after: DeviceId,
        limit: usize,
    ) -> Result<Option<Vec<Device>>> {
        let alive_after = self.now() - LEASE;
        let sql = concat!("SELECT id, platform, name, push_token, environment, installation, last_seen_at, created_at,
                       EXISTS (SELECT 1 FROM connections c JOIN nodes n ON n.id = c.node
                               WHERE c.user_key = d.user_key AND c.device_id = d.id AND n.seen_at > $4), nullif(parent_id, 0), ",
            version_of!("d.user_key", "'device' AND c.subject = CAST(d.id AS TEXT)"), " FROM devices d WHERE user_key = $1 AND id > $2 ORDER BY id LIMIT $3");
        self.0
            .queries
            .run(move |db| {
                let Some(user) = users::key_of(db, app, &user)? else { return Ok(None) };
                let devices = db.query(sql, &args![user, after, limit, alive_after], |row| {
                    Ok(Device {
                        id: row.take()?,
                        platform: row.take()?,
                        name: row.maybe()?,
                        push_token: row.maybe()?,
                        environment: row.maybe()?,
                        installation: row.maybe()?,
                        last_seen_at: row.maybe()?,
                        created_at: row.take()?,
                        connected: row.take()?,
                        parent: row.maybe()?,
                        version: row.take()?,
                    })
                });
                devices.map(Some)
            })
            .await
    }

    /// Whether the user had such a device.
    pub async fn revoke_device(&self, app: AppId, user: String, device: DeviceId) -> Result<bool> {
        self.write(move |tx| {
            users::key_of(tx.db, app, &user)?.map_or(Ok(false), |user| revoke(tx, user, device))
        })
        .await
    }

    pub async fn sign_out(&self, me: Bearer) -> Result<()> {
        self.write(move |tx| revoke(tx, me.user, me.device).map(drop)).await
    }

    /// `None` if the device has been revoked.
    pub async fn identity(&self, me: Bearer) -> Result<Option<Identity>> {
        let sql = "SELECT u.id, u.name, d.push_token FROM devices d JOIN users u ON u.user_key = d.user_key WHERE d.id = $1";
        let read = |row: &mut Row| {
            Ok(Identity { user: row.take()?, user_name: row.maybe()?, push_token: row.maybe()? })
        };
        self.0.replays.run(move |db| db.first(sql, &args![me.device], read)).await
    }

    /// Gives the device a new push address or none. False if it has been revoked.
    pub async fn set_push_address(&self, me: Bearer, address: Option<PushAddress>) -> Result<bool> {
        self.write(move |tx| {
            let exists = "SELECT 1 FROM devices WHERE id = $1 {FOR UPDATE}";
            let found = tx.db.first(exists, &args![me.device], |_| Ok(()))?;
            found
                .map(|()| set_push_address(tx, me.app, me.device, address.as_ref()))
                .transpose()
                .map(|done| done.is_some())
        })
        .await
    }

    pub async fn remove_dead_tokens(&self, dead: Vec<DeadToken>) -> Result<()> {
        self.write(move |tx| {
            let found = tx.db.query_each(
                "SELECT user_key, id, platform FROM {v(device, token, since),} devices
                 WHERE id = v.device AND push_token = v.token AND registered_at <= v.since {FOR UPDATE OF devices}",
                dead.iter().map(|it| args![it.device, &it.token, it.since]),
                |row| Ok((row.take()?, row.take()?, row.take()?)),
            )?;
            found.into_iter().try_for_each(|(user, device, platform)| take_push_address(tx, user, device, platform))
        })
        .await
    }

    /// Whom a token speaks for, with their user id.
    pub async fn bearer(&self, token: &Secret) -> Result<Option<(Bearer, String)>> {
        let (Some(device), hash) = (token.device(), token.hash()) else { return Ok(None) };
        let sql = "SELECT d.app_id, d.user_key, d.platform, u.id FROM devices d JOIN users u ON u.user_key = d.user_key
                   WHERE d.id = $1 AND (d.token_hash = $2 OR d.linked_token_hash = $2)";
        self.0
            .replays
            .run(move |db| {
                db.first(sql, &args![device, &hash], |row| {
                    Ok((
                        Bearer { app: row.take()?, user: row.take()?, platform: row.take()?, device },
                        row.take()?,
                    ))
                })
            })
            .await
    }

    /// Trades a login code for a token, once. Gives the user's id too.
    pub async fn redeem_login_code(&self, code: &Secret) -> Result<Option<(String, DeviceId, Secret)>> {
        let (Some(device), hash) = (code.device(), code.hash()) else { return Ok(None) };
        self.write(move |tx| {
            let token = Secret::for_device(device);
            let redeemed = tx.db.first(
                "UPDATE devices SET login_code_hash = NULL, linked_token_hash = $3
                 WHERE id = $1 AND login_code_hash = $2 AND registered_at > CASE WHEN parent_id IS NULL THEN $4 ELSE $5 END
                 RETURNING (SELECT u.id FROM users u WHERE u.user_key = devices.user_key), user_key, parent_id",
                &args![device, &hash, &token.hash(), tx.now - LOGIN_LINK_LIFE, tx.now - INBOX_LINK_LIFE],
                |row| Ok((row.maybe()?, row.take()?, row.maybe()?)),
            )?;
            let Some((Some(id), user, parent)) = redeemed else { return Ok(None) };
            parent.map(|parent| inbox_links::trim(tx, user, parent, device)).transpose()?;
            Ok(Some((id, device, token)))
        })
        .await
    }
}

pub(crate) fn register(tx: &mut Tx, app: AppId, user: UserKey, device: &Enrolment) -> Result<Registration> {
    let Enrolment { platform, push, installation, name } = device;
    // The same app again keeps its id, and with it the pushes that are on their way.
    let earlier = tx.db.first(
        "SELECT id FROM devices WHERE user_key = $1 AND platform = $2 AND (installation = $3 OR push_token = $4)
         ORDER BY coalesce(installation = $3, false) DESC",
        &args![user, *platform, installation.as_ref(), push.as_ref().map(|push| &push.token)],
        |row| row.take(),
    )?;
    let id = match earlier {
        Some(id) if push.is_some() => id,
        None if is_full(tx, user)? => return Ok(Registration::TooManyDevices),
        _ => {
            earlier.map(|id| revoke(tx, user, id)).transpose()?;
            DeviceId(tx.mint())
        }
    };
    let token = Secret::for_device(id);
    let login_code = (*platform == Platform::Desktop).then(|| Secret::for_device(id));
    let code_hash = login_code.as_ref().map(Secret::hash);
    tx.db.execute(
        "INSERT INTO devices (id, app_id, user_key, platform, name, installation, token_hash, login_code_hash, registered_at, created_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $9)
         ON CONFLICT (id) DO UPDATE SET name = coalesce($5, devices.name), installation = coalesce($6, devices.installation), token_hash = $7",
        &args![id, app, user, *platform, name.as_ref(), installation.as_ref(), &token.hash(), code_hash.as_ref(), tx.now],
    )?;
    if push.is_some() {
        set_push_address(tx, app, id, push.as_ref())?;
    }
    Ok(Registration::Done(Registered { id, token, login_code }))
}

pub(crate) fn is_full(tx: &mut Tx, user: UserKey) -> Result<bool> {
    Ok(tx.db.scalar::<usize>("SELECT count(*) FROM devices WHERE user_key = $1", &args![user])?
        >= MAX_DEVICES)
}

/// A token has one owner, so any other device that holds it loses it.
fn set_push_address(tx: &mut Tx, app: AppId, device: DeviceId, address: Option<&PushAddress>) -> Result<()> {
    let token = address.map(|address| &address.token);
    let sql = "SELECT user_key, id, platform FROM devices WHERE app_id = $1 AND push_token = $2 AND id <> $3";
    if let Some((user, holder, platform)) =
        tx.db.first(sql, &args![app, token, device], |row| Ok((row.take()?, row.take()?, row.take()?)))?
    {
        take_push_address(tx, user, holder, platform)?;
    }
    let (environment, keys) =
        (address.and_then(|it| it.environment), address.and_then(|it| it.keys.as_ref()));
    let sql = "UPDATE devices SET push_token = $2, environment = $3, browser_keys = $4, registered_at = $5 WHERE id = $1";
    tx.db.execute(sql, &args![device, token, environment, keys, tx.now]).map(drop)
}

/// A phone is nothing without its token. A browser may still have the inbox open.
fn take_push_address(tx: &mut Tx, user: UserKey, device: DeviceId, platform: Platform) -> Result<()> {
    let unsubscribe = "UPDATE devices SET push_token = NULL, browser_keys = NULL WHERE id = $1 AND linked_token_hash IS NOT NULL";
    if platform != Platform::Web || tx.db.execute(unsubscribe, &args![device])? == 0 {
        revoke(tx, user, device)?;
    }
    Ok(())
}

/// The parcel closes its connections at once. The mark does so within a second if the bus is down.
pub(crate) fn revoke(tx: &mut Tx, user: UserKey, device: DeviceId) -> Result<bool> {
    if tx.db.execute("DELETE FROM devices WHERE id = $1 AND user_key = $2", &args![device, user])? == 0 {
        return Ok(false);
    }
    tx.db.execute(
        "UPDATE connections SET revoked = 1 WHERE user_key = $1 AND device_id = $2",
        &args![user, device],
    )?;
    tx.outbox.parcels.push((Lane::Urgent, Parcel::revoke(user, device)));
    let children = "SELECT id FROM devices WHERE user_key = $1 AND parent_id = $2";
    for child in tx.db.query(children, &args![user, device], |row| row.take())? {
        revoke(tx, user, child)?;
    }
    Ok(true)
}
