//! Taking canceled and expired notifications out of digests that have closed and still wait for a provider.

use std::collections::BTreeSet;

use noroshi_core::content::Content;
use noroshi_core::digest::{Digest, MAX_LISTED};
use noroshi_core::id::{NotificationId, UserKey};

use super::close::assemble;
use crate::commit::Tx;
use crate::log::{Notification, Notifications};
use crate::recipients::Key;
use crate::sql::args;
use crate::{Result, users};

/// Writes each such digest again from the rest of its items. Gives those that have none left.
pub(crate) fn retract(tx: &mut Tx, canceled: &[Key]) -> Result<Vec<Key>> {
    let digests: Vec<Key> = tx.db.query_each(
        "SELECT sent_in, user_key FROM {v(notification, who),} digest_items i
         WHERE i.notification_id = v.notification AND i.user_key = v.who AND EXISTS (
             SELECT 1 FROM deliveries d WHERE d.notification_id = i.sent_in AND d.user_key = i.user_key AND d.status = 'queued')",
        canceled.iter().map(|&(id, user)| args![id, user]),
        crate::recipients::read_key,
    )?;
    let mut emptied = Vec::new();
    for (id, user) in digests {
        emptied.extend((!rewrite(tx, id, user)?).then_some((id, user)));
    }
    Ok(emptied)
}

/// For when digests are about to be sent. One expires with its last item, so none is left empty.
/// Says whether any was written again.
pub(crate) fn drop_expired(tx: &mut Tx, digests: BTreeSet<Key>) -> Result<bool> {
    let now = tx.now;
    let stale: Vec<Key> = tx.db.query_each(
        "SELECT DISTINCT sent_in, user_key FROM {v(digest, now),} digest_items i
         WHERE sent_in = v.digest AND (SELECT expires_at FROM notifications WHERE id = i.notification_id) <= v.now",
        digests.into_iter().map(|(id, _)| args![id, now]),
        crate::recipients::read_key,
    )?;
    stale.iter().try_for_each(|&(id, user)| rewrite(tx, id, user).map(drop))?;
    Ok(!stale.is_empty())
}

fn rewrite(tx: &mut Tx, id: NotificationId, user: UserKey) -> Result<bool> {
    // Two cancels at once must not each keep the other's item.
    tx.db.execute("UPDATE notifications SET content = content WHERE id = $1", &args![id])?;
    let rest: Vec<NotificationId> = tx.db.query(
        "SELECT i.notification_id FROM digest_items i WHERE i.sent_in = $1 AND EXISTS (
             SELECT 1 FROM notifications n WHERE n.id = i.notification_id AND n.canceled_at IS NULL AND n.expires_at > $2) ORDER BY 1",
        &args![id, tx.now],
        |row| row.take(),
    )?;
    let notifications = Notifications::load(tx.db, rest.iter().take(MAX_LISTED).copied().chain([id]))?;
    let (old, profile) =
        (notifications.get(id)?, users::profiles(tx.db, [user])?.remove(&user).unwrap_or_default());
    let (channel, content) =
        (old.plan.route.legs()[0].channel, Notification::parsed::<Content>(Some(&old.content))?);
    let digest = Digest {
        category: old.category.clone().unwrap_or_default(),
        group: Digest::group_in(&content),
        ..assemble(tx, &notifications, &rest, (user, &profile), channel, old.plan.expires)?
    };
    let Some(draft) =
        (!rest.is_empty()).then(|| digest.draft(old.template.as_deref(), tx.now).ok()).flatten()
    else {
        return Ok(false);
    };
    tx.db
        .execute("UPDATE notifications SET content = $2 WHERE id = $1", &args![id, &draft.content])
        .map(|_| true)
}
