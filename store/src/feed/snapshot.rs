//! The directory as it stands, in the form of the entries that would have built it.

use noroshi_core::feed::{Change, Cursor, Entity, EntryType, Types, Verb};
use noroshi_core::id::{AppId, UserKey};
use noroshi_core::time::Moment;
use noroshi_core::to_json;
use serde_json::json;

use super::{FeedPage, PAGE_BYTES, version_of};
use crate::Result;
use crate::sql::{Db, Row, args};

/// It ends with a whole user, so one user's entries may take it past `limit`.
pub(super) fn page(
    db: &mut Db,
    app: AppId,
    (position, after): (i64, &str),
    through: Option<&Cursor>,
    types: &Types,
    limit: usize,
) -> Result<FeedPage> {
    let last = if let Some(Cursor::Snapshot(_, last)) = through { Some(last) } else { None };
    let sql = concat!(
        "SELECT user_key, id, email, phone, name, locale, timezone, data, created_at, updated_at, quiet, ",
        version_of!("u.user_key", "'user'"),
        ", ",
        version_of!("u.user_key", "'preferences'"),
        " FROM users u WHERE app_id = $1 AND id > $2 ORDER BY id LIMIT $3"
    );
    let mut users: Vec<(UserKey, String, Moment, Vec<Change>)> =
        db.query(sql, &args![app, after, limit], |row| {
            let (key, id, [email, phone, name, locale, zone, data]): (_, String, _) =
                (row.take()?, row.take()?, texts(row)?);
            let (created_at, at, [quiet]): (i64, Moment, _) = (row.take()?, row.take()?, texts(row)?);
            let state = to_json(&json!([email, phone, name, locale, zone, data, created_at, at.0]));
            let mut changes =
                vec![change(&id, at, row.take()?, (Entity::User, Verb::Updated), "", Some(state))];
            let version = row.take()?;
            changes.extend(quiet.map(|hours| {
                change(&id, at, version, (Entity::Preferences, Verb::Updated), "", Some(to_json(&[hours])))
            }));
            Ok((key, id, at, changes))
        })?;
    let mut is_over = users.len() < limit;
    is_over |= last.is_some_and(|last| users.last().is_some_and(|(_, id, ..)| id >= last));
    users.retain(|(_, id, ..)| last.is_none_or(|last| id <= last));

    let devices = concat!(
        "SELECT v.place, ",
        version_of!("d.user_key", "'device' AND c.subject = CAST(d.id AS TEXT)"),
        ", CAST(id AS TEXT), platform, name, push_token, environment, installation FROM {v(place, who),} devices d WHERE user_key = v.who"
    );
    let opt_outs = concat!(
        "SELECT v.place, ", version_of!("u.user_key", "'preferences'"), ", '', channel, category
         FROM {v(place, who),} users u JOIN opt_outs o ON o.app_id = u.app_id AND o.user_id = u.id WHERE u.user_key = v.who"
    );
    let members = concat!(
        "SELECT v.place, ",
        version_of!("m.user_key", "'member' AND c.subject = m.topic"),
        ", topic FROM {v(place, who),} topic_members m WHERE user_key = v.who"
    );
    for (kind, sql, about, columns) in [
        (EntryType::DeviceUpdated, devices, (Entity::Device, Verb::Updated), 5),
        (EntryType::PreferencesUpdated, opt_outs, (Entity::Preferences, Verb::Created), 2),
        (EntryType::MemberAdded, members, (Entity::Member, Verb::Created), 0),
    ] {
        let wanted: Vec<_> = users
            .iter()
            .enumerate()
            .map(|(place, (key, ..))| args![place, *key])
            .filter(|_| types.take(kind))
            .collect();
        db.query_each(sql, wanted, |row| {
            let ((_, id, at, changes), version, subject) =
                (&mut users[row.take::<usize>()?], row.take()?, row.take::<String>()?);
            let state: Vec<Option<String>> = (0..columns).map(|_| row.maybe()).collect::<Result<_>>()?;
            changes.push(change(id, *at, version, about, &subject, Some(to_json(&state))));
            Ok(())
        })?;
    }

    let (mut entries, mut next, mut bytes) = (Vec::new(), Cursor::Snapshot(position, after.into()), 0);
    for (_, id, _, mut changes) in users {
        changes.retain(|it| types.take(it.kind()));
        if !entries.is_empty() && (entries.len() + changes.len() > limit || bytes > PAGE_BYTES) {
            return Ok(FeedPage { entries, next });
        }
        // A reader who resumes from one of these gets the whole user again.
        let before = std::mem::replace(&mut next, Cursor::Snapshot(position, id));
        bytes += changes.iter().flat_map(|it| &it.state).map(String::len).sum::<usize>();
        let mut theirs = Change::into_snapshot(changes, &before);
        theirs.last_mut().into_iter().for_each(|last| last.id = next.clone());
        entries.extend(theirs);
    }
    Ok(FeedPage {
        entries,
        next: if is_over { through.cloned().unwrap_or(Cursor::Live(position)) } else { next },
    })
}

fn change(
    user: &str,
    at: Moment,
    version: i64,
    (entity, verb): (Entity, Verb),
    subject: &str,
    state: Option<String>,
) -> Change {
    Change { version, at, entity, verb, user: Some(user.into()), subject: subject.into(), state }
}

fn texts<const N: usize>(row: &mut Row) -> Result<[Option<String>; N]> {
    let mut all = std::array::from_fn(|_| None);
    all.iter_mut().try_for_each(|text| row.maybe().map(|found| *text = found))?;
    Ok(all)
}
