//! Putting notifications into digests. Adding to a digest and closing it both lock its row, so each
//! notification is in exactly one.

pub(crate) mod close;
pub(crate) mod retract;

use std::collections::BTreeMap;

use noroshi_core::channel::Channel;
use noroshi_core::digest::{DigestRule, FULL_AT};
use noroshi_core::id::{AppId, NotificationId, UserKey};
use noroshi_core::time::Moment;

use crate::Result;
use crate::commit::Tx;
use crate::log::Head;
use crate::sql::args;

/// By user, category, channel and group.
#[derive(Default)]
pub(crate) struct Gathering<'a>(BTreeMap<(UserKey, &'a str, Channel, String), Additions>);

struct Additions {
    app: AppId,
    /// If this is what opens it.
    closes_at: Moment,
    legs: Vec<(NotificationId, usize)>,
}

impl<'a> Gathering<'a> {
    pub(crate) fn add(
        &mut self,
        head: &Head<'a>,
        user: UserKey,
        leg: usize,
        rule: &DigestRule,
        closes_at: impl FnOnce() -> Moment,
    ) {
        let key = (
            user,
            head.series.category.unwrap_or_default(),
            head.plan.route.legs()[leg].channel,
            rule.group(head.content),
        );
        let additions = self.0.entry(key).or_insert_with(|| Additions {
            app: head.series.app,
            closes_at: closes_at(),
            legs: Vec::new(),
        });
        additions.legs.push((head.series.id, leg));
    }

    pub(crate) fn save(self, tx: &mut Tx) -> Result<()> {
        let rows = self.0.iter().map(|((user, category, channel, group), it)| {
            args![tx.mint(), it.app, *user, *category, *channel, group, it.legs.len(), it.closes_at]
        });
        let (rows, now, mut items, mut full) = (Vec::from_iter(rows), tx.now, Vec::new(), Vec::new());
        tx.db.query_each(
            "INSERT INTO digests {VALUES id, app_id, user_key, category, channel, grouped, size, due_at}
             ON CONFLICT (user_key, category, channel, grouped) DO UPDATE SET size = digests.size + excluded.size
             RETURNING id, size, user_key, category, channel, grouped",
            rows,
            |row| {
                let (digest, size, user, category): (i64, usize, _, String) = (row.take()?, row.take()?, row.take()?, row.take()?);
                let additions: &BTreeMap<(_, &str, _, _), _> = &self.0;
                let legs = &additions[&(user, &*category, row.take()?, row.take()?)].legs;
                items.extend(legs.iter().map(|&(id, leg)| args![id, user, leg, now, digest]));
                full.extend((size >= FULL_AT).then_some(args![digest, now]));
                Ok(())
            },
        )?;
        tx.db.execute_each(
            "UPDATE digests SET due_at = v.now {FROM v(digest, now)} WHERE id = v.digest",
            full,
        )?;
        tx.db.execute_each(
            "INSERT INTO digest_items {VALUES notification_id, user_key, leg, created_at, digest_id}",
            items,
        )
    }
}
