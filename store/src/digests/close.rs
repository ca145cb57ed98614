//! Closing the digests that are due: each becomes a notification of its own.

use std::cell::Cell;
use std::collections::BTreeMap;

use noroshi_core::channel::Channel;
use noroshi_core::content::{Content, Extras};
use noroshi_core::delivery::Reason;
use noroshi_core::digest::{Digest, DigestRule, FULL_AT, MAX_LISTED};
use noroshi_core::id::{AppId, NotificationId, UserKey};
use noroshi_core::template::Facts;
use noroshi_core::user::Profile;

use crate::categories::Categories;
use crate::commit::Tx;
use crate::log::{Notification, Notifications};
use crate::recipients::{self, Key};
use crate::sql::args;
use crate::{Error, Result, accept, reach, templates, users};

const PER_STEP: usize = 200;

struct Closing {
    id: i64,
    app: AppId,
    user: UserKey,
    category: String,
    channel: Channel,
    group: String,
    size: usize,
    /// As the category has it now.
    rule: DigestRule,
    /// `None` once the user is deleted.
    profile: Option<Profile>,
    included: Vec<NotificationId>,
}

pub(crate) fn step(tx: &mut Tx) -> Result<()> {
    let mut closing = due(tx)?;
    let items = pick_items(tx, &mut closing)?;
    let notifications = Notifications::load(
        tx.db,
        closing.iter().flat_map(|it| it.included.iter().take(MAX_LISTED).copied()),
    )?;
    let mut digests = Vec::new();
    for it in closing.iter().filter(|it| !it.included.is_empty()) {
        digests.push((it, it.digest(tx, &notifications)?));
    }
    // A digest whose template fails still goes out, in the plain form.
    let mut sent = BTreeMap::new();
    for plain in [false, true] {
        let unsent: Vec<_> = digests.iter().filter(|(it, _)| !sent.contains_key(&it.id)).collect();
        let drafts = unsent.iter().map(|(it, digest)| {
            Ok((
                it.app,
                digest
                    .draft(it.rule.template.as_deref().filter(|_| !plain), tx.now)
                    .map_err(Error::unreadable)?,
            ))
        });
        let drafts = drafts.collect::<Result<Vec<_>>>()?;
        for ((it, _), answer) in unsent.into_iter().zip(accept::within(tx, drafts)?) {
            sent.extend(answer.inspect_err(|refusal| tracing::warn!(category = it.category, %refusal, "a digest's template failed")).map(|id| (it.id, id)));
        }
    }
    tx.db.execute_each(
        "UPDATE digest_items AS i SET digest_id = NULL, sent_in = v.sent {FROM v(notification, who, leg, sent)}
         WHERE i.notification_id = v.notification AND i.user_key = v.who AND i.leg = v.leg",
        items.iter().flat_map(|(&(id, user), legs)| legs.iter().map(move |it| (id, user, it))).map(|(id, user, &(leg, index))| args![id, user, leg, sent.get(&closing[index].id).copied()]),
    )?;
    tx.db.execute_each(
        "DELETE FROM digests {USING v(closed)} WHERE id = v.closed",
        closing.iter().map(|it| args![it.id]),
    )
}

/// One whose user has quiet hours now goes on gathering until they end.
fn due(tx: &mut Tx) -> Result<Vec<Closing>> {
    let mut all = tx.db.query(
        "SELECT id, app_id, user_key, category, channel, grouped, size FROM digests WHERE due_at <= $1 ORDER BY due_at LIMIT $2 {FOR UPDATE SKIP LOCKED}",
        &args![tx.now, PER_STEP],
        |row| {
            let (id, app, user, category, channel, group, size) = (row.take()?, row.take()?, row.take()?, row.take()?, row.take()?, row.take()?, row.take()?);
            Ok(Closing { id, app, user, category, channel, group, size, rule: DigestRule::default(), profile: None, included: Vec::new() })
        },
    )?;
    let mut items = 0;
    all.retain(|it| {
        items += it.size;
        items - it.size < FULL_AT
    });
    let categories = Categories::load(tx.db, all.iter().map(|it| (it.app, Some(&*it.category))))?;
    let (found, profiles) = (
        reach::by_key(tx.db, all.iter().map(|it| (it.user, None)))?,
        users::profiles(tx.db, all.iter().map(|it| it.user))?,
    );
    let (mut closing, mut put_off) = (Vec::new(), Vec::new());
    for (it, found) in all.into_iter().zip(found) {
        let rule =
            categories.get(it.app, Some(&it.category)).and_then(|category| category.digest_for(it.channel));
        match found.and_then(|(_, reach)| reach.quiet_hours?.until(reach.zone.as_deref(), tx.now)) {
            Some(until) => put_off.push(args![it.id, until]),
            None => closing.push(Closing {
                rule: rule.cloned().unwrap_or_default(),
                profile: profiles.get(&it.user).cloned(),
                ..it
            }),
        }
    }
    tx.db.execute_each(
        "UPDATE digests SET due_at = v.later {FROM v(digest, later)} WHERE id = v.digest",
        put_off,
    )?;
    Ok(closing)
}

/// Gives every item's leg and digest, whether or not it is still wanted.
fn pick_items(tx: &mut Tx, closing: &mut [Closing]) -> Result<BTreeMap<Key, Vec<(usize, usize)>>> {
    let (mut items, now) = (BTreeMap::<Key, Vec<(usize, usize)>>::new(), tx.now);
    tx.db.query_each(
        "SELECT notification_id, user_key, leg, v.place FROM {v(place, digest),} digest_items WHERE digest_id = v.digest",
        closing.iter().enumerate().map(|(index, it)| args![index, it.id]),
        |row| {
            items.entry((row.take()?, row.take()?)).or_default().push((row.take()?, row.take()?));
            Ok(())
        },
    )?;
    recipients::change(tx, items.keys().copied(), |key, plan, standing| {
        for &(leg, index) in &items[&key] {
            let digest = &mut closing[index];
            if digest.profile.is_none() {
                standing.progress.withdraw(Reason::UserDeleted, now);
            }
            digest.included.extend(
                standing.progress.leave_digest(plan, leg, digest.rule.unread_only, now).then_some(key.0),
            );
        }
    })?;
    closing.iter_mut().for_each(|it| it.included.sort());
    Ok(items)
}

impl Closing {
    fn digest(&self, tx: &mut Tx, notifications: &Notifications) -> Result<Digest> {
        let (profile, fuel, mut items) = (self.profile.clone().unwrap_or_default(), Cell::new(0), Vec::new());
        for &id in self.included.iter().take(MAX_LISTED) {
            let it = notifications.get(id)?;
            let content: Content = Notification::parsed(Some(&it.content))?;
            let shown =
                match it.versions.map(|versions| templates::stencil(tx.db, tx.node, versions)).transpose()? {
                    None => Some(content),
                    Some(stencil) => {
                        let rendered =
                            stencil.render(self.channel, &Facts::new(&content).scope(&profile, &fuel));
                        rendered.ok().map(|rendered| rendered.into_message(&(content, Extras::default())).0)
                    }
                };
            items.extend(shown.map(|content| (content, it.created_at)));
        }
        let (user, category, group) =
            (profile.id.unwrap_or_default(), self.category.clone(), self.group.clone());
        Ok(Digest { user, category, channel: self.channel, group, count: self.included.len(), items })
    }
}
