//! Links to the web inbox. Each is a `web` device that nobody holds a token for until the link is
//! redeemed, and that is revoked with the device which asked for it.

use noroshi_core::credential::Secret;
use noroshi_core::device::{Bearer, INBOX_LINK_LIFE, MAX_CHILDREN, Platform};
use noroshi_core::id::{AppId, DeviceId, UserKey};

use crate::commit::Tx;
use crate::sql::args;
use crate::{Result, Store, devices, users};

/// The parent of a link that a service asked for.
const THE_APP: DeviceId = DeviceId(0);

pub enum InboxLink {
    Code(Secret),
    /// The user was deleted, or the device revoked.
    Gone,
    /// A browser cannot sign further browsers in.
    FromChild,
    TooManyDevices,
}

impl Store {
    pub async fn inbox_link_for_device(&self, me: Bearer) -> Result<InboxLink> {
        self.write(move |tx| match lock(tx, me.device)? {
            None => Ok(InboxLink::Gone),
            Some(Some(_)) => Ok(InboxLink::FromChild),
            Some(None) => create(tx, me.app, me.user, me.device),
        })
        .await
    }

    pub async fn inbox_link_for_user(&self, app: AppId, user: String) -> Result<InboxLink> {
        self.write(move |tx| {
            users::key_of(tx.db, app, &user)?
                .map_or(Ok(InboxLink::Gone), |user| create(tx, app, user, THE_APP))
        })
        .await
    }

    /// Spends the link on a browser that an earlier one signed in as the same user, so that it keeps
    /// its device and its push subscription. False if the link or the browser is not such a one.
    pub async fn absorb_inbox_link(&self, browser: Bearer, code: &Secret) -> Result<bool> {
        let (Some(link), hash) = (code.device(), code.hash()) else { return Ok(false) };
        self.write(move |tx| {
            let parent: Option<DeviceId> = tx.db.first(
                "SELECT parent_id FROM devices WHERE id = $1 AND login_code_hash = $2 AND user_key = $3
                     AND registered_at > $4 AND parent_id IS NOT NULL",
                &args![link, &hash, browser.user, tx.now - INBOX_LINK_LIFE],
                |row| row.take(),
            )?;
            let Some(parent) = parent else { return Ok(false) };
            if parent != THE_APP && lock(tx, parent)?.is_none()
                || lock(tx, browser.device)?.flatten().is_none()
            {
                return Ok(false);
            }
            let spend = "DELETE FROM devices WHERE id = $1 AND login_code_hash = $2";
            let spent = tx.db.execute(spend, &args![link, &hash])? > 0;
            // Signing out of the program that last opened the inbox must close it.
            if spent && parent != THE_APP {
                tx.db.execute(
                    "UPDATE devices SET parent_id = $2 WHERE id = $1",
                    &args![browser.device, parent],
                )?;
                trim(tx, browser.user, parent, browser.device)?;
            }
            Ok(spent)
        })
        .await
    }
}

/// Keeps the device from being revoked meanwhile, and gives its parent. `None` if it is gone.
fn lock(tx: &mut Tx, device: DeviceId) -> Result<Option<Option<DeviceId>>> {
    tx.db.first("SELECT parent_id FROM devices WHERE id = $1 {FOR UPDATE}", &args![device], |row| row.maybe())
}

fn create(tx: &mut Tx, app: AppId, user: UserKey, parent: DeviceId) -> Result<InboxLink> {
    if devices::is_full(tx, user)? {
        return Ok(InboxLink::TooManyDevices);
    }
    let id = DeviceId(tx.mint());
    let (code, unheld_token) = (Secret::for_device(id), Secret::for_device(id));
    tx.db.execute(
        "INSERT INTO devices (id, app_id, user_key, platform, name, parent_id, token_hash, login_code_hash, registered_at, created_at)
         VALUES ($1, $2, $3, $4, 'Web inbox', $5, $6, $7, $8, $8)",
        &args![id, app, user, Platform::Web, parent, &unheld_token.hash(), &code.hash(), tx.now],
    )?;
    trim(tx, user, parent, id)?;
    Ok(InboxLink::Code(code))
}

/// Makes room for `newest` by revoking those of its siblings that were used longest ago. Unused
/// links and browsers are counted apart, so that asking for links signs no browser out.
pub(crate) fn trim(tx: &mut Tx, user: UserKey, parent: DeviceId, newest: DeviceId) -> Result<()> {
    let siblings: Vec<DeviceId> = tx.db.query(
        "SELECT id FROM devices WHERE user_key = $1 AND parent_id = $2 AND id <> $3
             AND (login_code_hash IS NULL) = (SELECT login_code_hash IS NULL FROM devices WHERE id = $3)
         ORDER BY coalesce(last_seen_at, created_at) DESC, id DESC",
        &args![user, parent, newest],
        |row| row.take(),
    )?;
    siblings.into_iter().skip(MAX_CHILDREN - 1).try_for_each(|id| devices::revoke(tx, user, id).map(drop))
}

/// Says whether there may be more.
pub(crate) fn drop_expired(tx: &mut Tx, step: usize) -> Result<bool> {
    let sql = "DELETE FROM devices WHERE id IN (
                   SELECT id FROM devices WHERE parent_id IS NOT NULL AND login_code_hash IS NOT NULL AND registered_at < $1
                   ORDER BY registered_at LIMIT $2 {FOR UPDATE SKIP LOCKED})";
    Ok(tx.db.execute(sql, &args![tx.now - INBOX_LINK_LIFE, step])? == step)
}
