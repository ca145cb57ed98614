//! Taking canceled notifications out of digests that have closed and still wait for a provider.

use noroshi_core::content::Content;
use noroshi_core::digest::{Digest, MAX_LISTED};
use noroshi_core::id::{NotificationId, UserKey};

use super::close::shown_items;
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

fn rewrite(tx: &mut Tx, id: NotificationId, user: UserKey) -> Result<bool> {
    // Two cancels at once must not each keep the other's item.
    tx.db.execute("UPDATE notifications SET content = content WHERE id = $1", &args![id])?;
    let rest: Vec<NotificationId> = tx.db.query(
        "SELECT i.notification_id FROM digest_items i WHERE i.sent_in = $1 AND EXISTS (
             SELECT 1 FROM notifications n WHERE n.id = i.notification_id AND n.canceled_at IS NULL) ORDER BY 1",
        &args![id],
        |row| row.take(),
    )?;
    let notifications = Notifications::load(tx.db, rest.iter().take(MAX_LISTED).copied().chain([id]))?;
    let (old, profile) =
        (notifications.get(id)?, users::profiles(tx.db, [user])?.remove(&user).unwrap_or_default());
    let (channel, content) =
        (old.plan.route.legs()[0].channel, Notification::parsed::<Content>(Some(&old.content))?);
    let digest = Digest {
        items: shown_items(tx, &notifications, &rest, &profile, channel)?,
        user: profile.id.unwrap_or_default(),
        category: old.category.clone().unwrap_or_default(),
        channel,
        group: Digest::group_in(&content),
        count: rest.len(),
        expires: old.plan.expires,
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
