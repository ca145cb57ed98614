//! Putting names to the keys that events hold.

use std::collections::{BTreeSet, HashMap};

use noroshi_core::channel::Channel;
use noroshi_core::feed::{Cursor, Entry, Event, EventData};
use noroshi_core::id::{NotificationId, UserKey};
use noroshi_core::time::Moment;

use crate::Result;
use crate::sql::{Db, Row, args};

type Pair = [Option<String>; 2];

pub(super) fn describe(db: &mut Db, events: &[(i64, Moment, Event)]) -> Result<Vec<Entry>> {
    let pair = |row: &mut Row| -> Result<Pair> { Ok([row.maybe()?, row.maybe()?]) };
    let (ids, keys): (BTreeSet<_>, BTreeSet<_>) =
        events.iter().map(|(.., it)| (it.notification, it.user)).unzip();
    let notifications: HashMap<NotificationId, (Pair, Pair)> = HashMap::from_iter(db.query_each(
        "SELECT id, category, template, bare_email, bare_phone FROM {v(wanted),} notifications WHERE id = v.wanted",
        ids.into_iter().map(|id| args![id]),
        |row| Ok((row.take()?, (pair(row)?, pair(row)?))),
    )?);
    let users: HashMap<UserKey, String> = HashMap::from_iter(db.query_each(
        "SELECT user_key, id FROM {v(who),} users WHERE user_key = v.who",
        keys.iter().filter(|key| key.is_user()).map(|&key| args![key]),
        |row| Ok((row.take()?, row.take()?)),
    )?);
    let rows: HashMap<UserKey, Pair> = HashMap::from_iter(db.query_each(
        "SELECT id, email, phone FROM {v(wanted),} list_rows WHERE id = v.wanted",
        keys.iter().filter(|key| key.line().is_some()).map(|&key| args![key]),
        |row| Ok((row.take()?, pair(row)?)),
    )?);
    let unknown = Default::default();
    let entry = |&(position, timestamp, Event { kind, notification, user, delivery, channel, reason }): &(
        _,
        _,
        _,
    )| {
        let ([category, template], bare) = notifications.get(&notification).unwrap_or(&unknown);
        let [email, phone] = rows.get(&user).unwrap_or(bare).each_ref().map(Option::as_deref);
        let address = if channel == Some(Channel::Sms) { phone } else { email.or(phone) };
        let data = EventData {
            notification,
            delivery,
            channel,
            reason,
            address,
            category: category.as_deref(),
            template: template.as_deref(),
        };
        let (user, data) = (users.get(&user).cloned(), serde_json::value::to_raw_value(&data).ok());
        Entry { id: Cursor::Live(position), r#type: kind, timestamp, version: position, user, data }
    };
    Ok(events.iter().map(entry).collect())
}
