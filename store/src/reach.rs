//! How users can be reached, read inside the transaction that acts on it and so never stale.

use noroshi_core::device::Platform;
use noroshi_core::id::{AppId, DeviceId, UserKey};
use noroshi_core::progress::{Reach, Seen};
use noroshi_core::time::Moment;

use crate::sql::{Db, Json, Value, args};
use crate::{Error, Result};

/// In place of a last-seen time.
const CONNECTED: Moment = Moment(-1);

macro_rules! select_reach {
    ($from:literal) => {
        concat!(
            "SELECT v.position, u.user_key, u.email IS NOT NULL, u.phone IS NOT NULL,
                 (SELECT string_agg(d.id || ':' || d.platform, ' ') FROM devices d
                  WHERE d.user_key = u.user_key AND d.push_token IS NOT NULL),
                 (SELECT string_agg(o.channel, ' ') FROM opt_outs o
                  WHERE o.app_id = u.app_id AND o.user_id = u.id AND (o.category = '' OR o.category = v.category)),
                 CASE WHEN EXISTS (SELECT 1 FROM connections c WHERE c.user_key = u.user_key) THEN -1
                      ELSE (SELECT max(d.last_seen_at) FROM devices d WHERE d.user_key = u.user_key) END, u.timezone, u.quiet ",
            $from
        )
    };
}

/// One entry for each user asked for, in order: `None` if there is no such user.
pub(crate) type Found = Vec<Option<(UserKey, Reach)>>;

/// Takes each user's app and id, and the notification's category.
pub(crate) fn by_id<'a>(
    db: &mut Db,
    wanted: impl Iterator<Item = (AppId, &'a str, Option<&'a str>)>,
) -> Result<Found> {
    let sql = select_reach!(
        "FROM {v(position, app, id, category),} users u WHERE u.app_id = v.app AND u.id = v.id"
    );
    let wanted: Vec<_> = wanted
        .enumerate()
        .map(|(position, (app, id, category))| args![position, app, id, category])
        .collect();
    look_up(db, sql, wanted.len(), wanted)
}

/// A key may also be that of a list's row.
pub(crate) fn by_key<'a>(
    db: &mut Db,
    wanted: impl Iterator<Item = (UserKey, Option<&'a str>)>,
) -> Result<Found> {
    let wanted: Vec<_> = wanted.enumerate().collect();
    let sql = select_reach!("FROM {v(position, who, category),} users u WHERE u.user_key = v.who");
    let users = wanted
        .iter()
        .filter(|(_, (key, _))| key.is_user())
        .map(|&(position, (user, category))| args![position, user, category]);
    let mut found = look_up(db, sql, wanted.len(), users)?;
    db.query_each(
        "SELECT v.position, id, email IS NOT NULL, phone IS NOT NULL, timezone FROM {v(position, wanted),} list_rows WHERE id = v.wanted",
        wanted.iter().filter(|(_, (key, _))| key.line().is_some()).map(|&(position, (key, _))| args![position, key]),
        |row| {
            let (position, key, email, phone): (usize, _, _, _) = (row.take()?, row.take()?, row.take()?, row.take()?);
            found[position] = Some((key, Reach { no_inbox: true, email, phone, zone: row.maybe()?, ..Reach::default() }));
            Ok(())
        },
    )?;
    Ok(found)
}

fn look_up<'a, const N: usize>(
    db: &mut Db,
    sql: &'static str,
    places: usize,
    wanted: impl IntoIterator<Item = [Value<'a>; N]>,
) -> Result<Found> {
    let mut found = vec![None; places];
    db.query_each(sql, wanted, |row| {
        let (position, user): (usize, _) = (row.take()?, row.take()?);
        let reach = Reach {
            no_inbox: false,
            email: row.take()?,
            phone: row.take()?,
            push: words(row.maybe()?, |word| {
                let (id, platform) = word.split_once(':')?;
                Some((DeviceId(id.parse().ok()?), platform.parse::<Platform>().ok()?.outlet()))
            })?,
            opted_out: words(row.maybe()?, |word| word.parse().ok())?,
            desktop: match row.maybe()? {
                None => Seen::Never,
                Some(CONNECTED) => Seen::Now,
                Some(last) => Seen::Last(last),
            },
            zone: row.maybe()?,
            quiet_hours: row.maybe()?.map(|Json(hours)| hours),
        };
        found[position] = Some((user, reach));
        Ok(())
    })?;
    Ok(found)
}

fn words<T>(list: Option<String>, parse: impl Fn(&str) -> Option<T>) -> Result<Vec<T>> {
    list.iter()
        .flat_map(|list| list.split(' '))
        .map(|word| parse(word).ok_or_else(|| Error::unreadable(word)))
        .collect()
}
