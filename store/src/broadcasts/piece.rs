//! The next few of a broadcast's recipients, with how each can be reached and what they are to see.

use std::cell::Cell;

use noroshi_core::id::UserKey;
use noroshi_core::input::Checked;
use noroshi_core::publish::Zones;
use noroshi_core::template::Facts;

use crate::commit::Tx;
use crate::enrol::{Intake, Newcomer};
use crate::log::Notification;
use crate::sql::{Db, args};
use crate::{Result, lists, reach, templates, users};

pub(super) struct Piece<'a> {
    pub(super) notification: &'a Notification,
    found: reach::Found,
    /// For as many of `found` as this piece takes, their own text.
    own: Vec<Option<Checked<String>>>,
    pub(super) looked_at: usize,
    /// `None` once there are no more.
    pub(super) resume_after: Option<UserKey>,
}

impl<'a> Piece<'a> {
    /// It stops early once `fuel` has reached its limit.
    pub(super) fn take(
        tx: &mut Tx,
        it: &'a Notification,
        after: UserKey,
        most: usize,
        zones: &Zones,
        (fuel, limit): (&Cell<u64>, u64),
    ) -> Result<Self> {
        let mut next = next_recipients(tx.db, it, after, most + 1)?;
        let resume_after = (next.len() > most).then(|| next[most - 1].0);
        next.truncate(most);
        let mut found = reach::by_key(tx.db, next.iter().map(|&(_, user)| (user, it.category.as_deref())))?;
        found
            .iter_mut()
            .for_each(|found| drop(found.take_if(|(_, reach)| !zones.include(reach.zone.as_deref()))));
        let mut piece = Self {
            notification: it,
            own: vec![None; found.len()],
            found,
            looked_at: next.len(),
            resume_after,
        };
        let Some(versions) = it.versions else { return Ok(piece) };

        // Only users have an inbox. The others' text is made when it is sent.
        let readers = || piece.found.iter().flatten().map(|&(user, _)| user).filter(|user| user.is_user());
        let (stencil, facts) = (
            templates::stencil(tx.db, tx.node, versions)?,
            Facts::new(&Notification::parsed(Some(&it.content))?),
        );
        let (mut profiles, rows) =
            (users::profiles(tx.db, readers())?, lists::rows(tx.db, readers().map(|user| (it.list, user)))?);
        for (index, (user, reach)) in
            piece.found.iter().enumerate().filter_map(|(index, found)| Some((index, found.as_ref()?)))
        {
            let Some(profile) = profiles.remove(user) else { continue };
            let facts = facts.for_row(rows.get(&(it.list, *user)));
            piece.own[index] =
                Some(stencil.for_recipient(&facts, &profile, &it.plan.route, !reach.push.is_empty(), fuel));
            if fuel.get() >= limit {
                (piece.looked_at, piece.resume_after) = (index + 1, Some(next[index].0));
                break;
            }
        }
        piece.found.truncate(piece.looked_at);
        Ok(piece)
    }

    pub(super) fn intake(&'a self, collapse_key: Option<&'a str>) -> Intake<'a> {
        let newcomers = self.found.iter().zip(&self.own).filter_map(|(found, own)| {
            found.as_ref().map(|(user, reach)| Newcomer { user: *user, reach, own: own.as_ref() })
        });
        Intake { head: self.notification.head(), collapse_key, newcomers: newcomers.collect() }
    }
}

/// Each one's place in the order, and their key as a recipient.
fn next_recipients(
    db: &mut Db,
    it: &Notification,
    after: UserKey,
    limit: usize,
) -> Result<Vec<(UserKey, UserKey)>> {
    let read = |row: &mut crate::sql::Row| Ok((row.take()?, row.take()?));
    match (it.list.map(|list| list.bounds()), &it.topic) {
        (Some((start, end)), _) => {
            let sql = "SELECT id, coalesce(user_key, id) FROM list_rows WHERE id > $1 AND id < $2 ORDER BY id LIMIT $3";
            db.query(sql, &args![after.max(start), end, limit], read)
        }
        (_, Some(topic)) => {
            let sql = "SELECT user_key, user_key FROM topic_members WHERE app_id = $1 AND topic = $2 AND user_key > $3 ORDER BY 1 LIMIT $4";
            db.query(sql, &args![it.app, topic, after, limit], read)
        }
        _ => {
            let sql = "SELECT user_key, user_key FROM users WHERE app_id = $1 AND user_key > $2 AND user_key > 0 ORDER BY 1 LIMIT $3";
            db.query(sql, &args![it.app, after, limit], read)
        }
    }
}

pub(super) fn audience_size(db: &mut Db, it: &Notification) -> Result<usize> {
    match (it.list, &it.topic) {
        (Some(list), _) => db.scalar("SELECT coalesce(max(size), 0) FROM lists WHERE id = $1", &args![list]),
        (_, Some(topic)) => db.scalar(
            "SELECT count(*) FROM topic_members WHERE app_id = $1 AND topic = $2",
            &args![it.app, topic],
        ),
        _ => db.scalar("SELECT count(*) FROM users WHERE app_id = $1 AND user_key > 0", &args![it.app]),
    }
}
