//! Closing the digests that are due: each becomes a notification of its own.

use std::cell::Cell;
use std::collections::BTreeMap;

use noroshi_core::channel::Channel;
use noroshi_core::content::{Content, Extras};
use noroshi_core::delivery::Reason;
use noroshi_core::digest::{Digest, DigestRule, FULL_AT, MAX_LISTED};
use noroshi_core::id::{AppId, NotificationId, UserKey};
use noroshi_core::progress::{Evidence, Meanwhile};
use noroshi_core::template::Facts;
use noroshi_core::time::Moment;
use noroshi_core::user::Profile;

use crate::caps::Usages;
use crate::categories::Categories;
use crate::commit::Tx;
use crate::log::{Notification, Notifications};
use crate::recipients::{self, Key};
use crate::sql::args;
use crate::{Result, accept, lists, reach, templates, users};

const PER_STEP: usize = 200;

struct Closing {
    id: i64,
    user: UserKey,
    category: String,
    channel: Channel,
    group: String,
    size: usize,
    /// As the category has it now.
    rule: DigestRule,
    /// `None` once the user is deleted.
    profile: Option<Profile>,
    opted_out: bool,
    expires: Moment,
    included: Vec<NotificationId>,
}

pub(crate) fn step(tx: &mut Tx, app: AppId) -> Result<()> {
    let mut closing = due(tx, app)?;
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
        let draft = |(it, digest): &(&Closing, Digest)| {
            Some((it.id, (app, digest.draft(it.rule.template.as_deref().filter(|_| !plain), tx.now).ok()?)))
        };
        let unsent = digests.iter().filter(|(it, _)| !sent.contains_key(&it.id));
        let (ids, drafts): (Vec<_>, Vec<_>) = unsent.filter_map(draft).unzip();
        for (digest, answer) in ids.into_iter().zip(accept::within(tx, drafts)?) {
            sent.extend(
                answer
                    .inspect_err(|refusal| tracing::warn!(%refusal, "a digest's template failed"))
                    .map(|id| (digest, id)),
            );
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
fn due(tx: &mut Tx, app: AppId) -> Result<Vec<Closing>> {
    // A publish locks a user's caps before their digests, so this must too.
    let users = "SELECT user_key FROM digests WHERE app_id = $3 AND due_at <= $1 ORDER BY due_at LIMIT $2";
    let users = tx.db.query(users, &args![tx.now, PER_STEP, app], |row| row.take())?;
    Usages::lock(tx, users.into_iter().collect())?;
    let mut all = tx.db.query(
        "SELECT id, user_key, category, channel, grouped, size FROM digests WHERE app_id = $3 AND due_at <= $1 ORDER BY due_at LIMIT $2 {FOR UPDATE SKIP LOCKED}", &args![tx.now, PER_STEP, app],
        |row| {
            let (id, user, category, channel, group, size) = ( row.take()?, row.take()?, row.take()?, row.take()?, row.take()?, row.take()?);
            Ok(Closing { id, user, category, channel, group, size, rule: DigestRule::default(), profile: None, opted_out: false, expires: Moment(0), included: Vec::new() })
        },
    )?;
    let mut items = 0;
    all.retain(|it| {
        items += it.size;
        items - it.size < FULL_AT
    });
    let categories = Categories::load(tx.db, all.iter().map(|it| (app, Some(&*it.category))))?;
    let (found, profiles) = (
        reach::by_key(tx.db, all.iter().map(|it| (it.user, Some(&*it.category))))?,
        users::profiles(tx.db, all.iter().map(|it| it.user))?,
    );
    let (mut closing, mut put_off) = (Vec::new(), Vec::new());
    for (it, found) in all.into_iter().zip(found) {
        let rule =
            categories.get(app, Some(&it.category)).and_then(|category| category.digest_for(it.channel));
        let opted_out = found.as_ref().is_some_and(|(_, reach)| reach.opted_out.contains(&it.channel));
        match found.and_then(|(_, reach)| reach.quiet_hours?.until(reach.zone.as_deref(), tx.now)) {
            Some(until) => put_off.push(args![it.id, until]),
            None => closing.push(Closing {
                rule: rule.cloned().unwrap_or_default(),
                profile: profiles.get(&it.user).cloned(),
                opted_out,
                ..it
            }),
        }
    }
    tx.db.execute_each(
        "UPDATE digests SET due_at = v.later, held = 1 {FROM v(digest, later)} WHERE id = v.digest",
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
    let elsewhere = other_digests(tx, items.keys())?;
    recipients::change(tx, items.keys().copied(), |key, plan, standing| {
        for &(leg, index) in &items[&key] {
            let digest = &mut closing[index];
            if digest.profile.is_none() {
                standing.progress.withdraw(Reason::UserDeleted, now);
            }
            let since = Meanwhile {
                unread_only: digest.rule.unread_only,
                opted_out: digest.opted_out,
                other_digests: elsewhere.get(&key).copied().unwrap_or_default(),
            };
            if standing.progress.leave_digest(plan, leg, since, now) {
                digest.included.push(key.0);
                digest.expires = digest.expires.max(plan.expires);
            }
        }
    })?;
    closing.iter_mut().for_each(|it| it.included.sort());
    Ok(items)
}

/// What became of the digests that these went out in on other channels.
fn other_digests<'a>(tx: &mut Tx, items: impl Iterator<Item = &'a Key>) -> Result<BTreeMap<Key, Evidence>> {
    let found = tx.db.query_each(
        "SELECT v.notification, v.who, min(r.sent_at), min(r.confirmed_at), min(r.read_at) FROM {v(notification, who),} digest_items i
         JOIN recipients r ON r.notification_id = i.sent_in AND r.user_key = i.user_key
         WHERE i.notification_id = v.notification AND i.user_key = v.who GROUP BY 1, 2",
        items.map(|&(id, user)| args![id, user]),
        |row| Ok((recipients::read_key(row)?, Evidence { sent_at: row.maybe()?, confirmed_at: row.maybe()?, read_at: row.maybe()? })),
    )?;
    Ok(found.into_iter().collect())
}

impl Closing {
    fn digest(&self, tx: &mut Tx, notifications: &Notifications) -> Result<Digest> {
        let profile = self.profile.clone().unwrap_or_default();
        let digest =
            assemble(tx, notifications, &self.included, (self.user, &profile), self.channel, self.expires)?;
        Ok(Digest { category: self.category.clone(), group: self.group.clone(), ..digest })
    }
}

/// It has the first of them, as the channel would have shown each, and no category or group yet.
pub(super) fn assemble(
    tx: &mut Tx,
    notifications: &Notifications,
    ids: &[NotificationId],
    (user, profile): (UserKey, &Profile),
    channel: Channel,
    expires: Moment,
) -> Result<Digest> {
    let (fuel, mut items) = (Cell::new(0), Vec::new());
    for &id in ids.iter().take(MAX_LISTED) {
        let it = notifications.get(id)?;
        let content: Content = Notification::parsed(Some(&it.content))?;
        let shown =
            match it.versions.map(|versions| templates::stencil(tx.db, tx.node, versions)).transpose()? {
                None => Some(content),
                Some(stencil) => {
                    let row = lists::rows(tx.db, [(it.list, user)])?.into_values().next();
                    let rendered = stencil
                        .render(channel, &Facts::new(&content).for_row(row.as_ref()).scope(profile, &fuel));
                    rendered.ok().map(|rendered| rendered.into_message(&(content, Extras::default())).0)
                }
            };
        items.extend(shown.map(|content| (content, it.created_at)));
    }
    let (user, [category, group]) = (profile.id.clone().unwrap_or_default(), Default::default());
    Ok(Digest { items, user, category, channel, group, count: ids.len(), expires })
}
