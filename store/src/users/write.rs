//! Creating and changing many users at once.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use noroshi_core::id::AppId;
use noroshi_core::input::Invalid;
use noroshi_core::time::Moment;
use noroshi_core::user::{self, Profile};
use serde_json::value::RawValue;

use crate::Result;
use crate::commit::Tx;
use crate::sql::{Value, args};

pub(crate) fn upsert<'a>(
    tx: &mut Tx,
    profiles: impl IntoIterator<Item = (AppId, &'a str, &'a Profile)>,
) -> Result<()> {
    let changes = merge(profiles);
    insert(tx, &changes)?;
    update(tx, &changes)
}

/// As [`upsert`], but `data` changes member by member. Gives the places of those whose `data` would
/// grow too large, which are left out.
pub(crate) fn merge_in(
    tx: &mut Tx,
    app: AppId,
    profiles: &[(&str, &Profile)],
) -> Result<Vec<(usize, Invalid)>> {
    let stored: HashMap<usize, Option<String>> = HashMap::from_iter(tx.db.query_each(
        "SELECT v.place, data FROM {v(place, app, id),} users u WHERE u.app_id = v.app AND u.id = v.id {FOR UPDATE OF u}",
        profiles.iter().enumerate().map(|(place, &(id, _))| args![place, app, id]),
        |row| Ok((row.take()?, row.maybe()?)),
    )?);
    let (mut faults, mut merged) =
        (Vec::new(), HashMap::<&str, Cow<RawValue>>::with_capacity(profiles.len()));
    let [mut new, mut known] = [Changes::new(), Changes::new()];
    for (place, &(id, profile)) in profiles.iter().enumerate() {
        if let Some(Some(changes)) = &profile.data {
            let before = merged.get(id).map(|data| data.get()).or_else(|| stored.get(&place)?.as_deref());
            match user::merge_data(before, changes) {
                Ok(after) => merged.extend(after.map(|data| (id, data))),
                Err(fault) => {
                    faults.push((place, fault));
                    continue;
                }
            }
        }
        lay_over(
            if stored.contains_key(&place) { &mut known } else { &mut new }.entry((app, id)).or_default(),
            profile,
        );
    }
    for ((_, id), [.., data]) in new.iter_mut().chain(&mut known) {
        *data = merged.get(id).map(|data| Some(data.get()));
    }
    // If another node has just made one of them, this conflicts, and the next try finds it.
    tx.db.execute_each("INSERT INTO users {VALUES app_id, id, email, phone, name, locale, timezone, data, created_at, updated_at}", new_rows(&new, tx.now))?;
    update(tx, &known).map(|()| faults)
}

fn insert(tx: &mut Tx, changes: &Changes) -> Result<()> {
    let sql = "INSERT INTO users {VALUES app_id, id, email, phone, name, locale, timezone, data, created_at, updated_at} ON CONFLICT DO NOTHING";
    tx.db.execute_each(sql, new_rows(changes, tx.now))
}

fn new_rows<'a>(changes: &Changes<'a>, now: Moment) -> impl Iterator<Item = [Value<'a>; 10]> {
    changes.iter().map(move |(&(app, id), fields)| {
        let [email, phone, name, locale, timezone, data] = fields.map(Option::flatten);
        args![app, id, email, phone, name, locale, timezone, data, now, now]
    })
}

/// Each user once and in order, with the last word on each field.
type Changes<'a> = BTreeMap<(AppId, &'a str), [Option<Option<&'a str>>; 6]>;

pub(super) fn merge<'a>(profiles: impl IntoIterator<Item = (AppId, &'a str, &'a Profile)>) -> Changes<'a> {
    let mut changes = Changes::new();
    profiles
        .into_iter()
        .for_each(|(app, id, profile)| lay_over(changes.entry((app, id)).or_default(), profile));
    changes
}

fn lay_over<'a>(fields: &mut [Option<Option<&'a str>>; 6], it: &'a Profile) {
    let texts = [&it.email, &it.phone, &it.name, &it.locale, &it.timezone]
        .map(|field| field.as_ref().map(Option::as_deref));
    let data = it.data.as_ref().map(|data| data.as_ref().map(|data| data.get()));
    fields
        .iter_mut()
        .zip(texts.into_iter().chain([data]))
        .for_each(|(field, change)| *field = change.or(*field));
}

/// No stored field is empty, so here null means "keep" and the empty text means "clear".
pub(super) fn update(tx: &mut Tx, changes: &Changes) -> Result<()> {
    let now = tx.now;
    tx.db.execute_each(
        "UPDATE users AS u SET
             email = nullif(coalesce(v.email, u.email), ''), phone = nullif(coalesce(v.phone, u.phone), ''),
             name = nullif(coalesce(v.name, u.name), ''), locale = nullif(coalesce(v.locale, u.locale), ''),
             timezone = nullif(coalesce(v.zone, u.timezone), ''), data = nullif(coalesce(v.data, u.data), ''),
             updated_at = v.now
         {FROM v(app, id, email, phone, name, locale, zone, data, now)}
         WHERE u.app_id = v.app AND u.id = v.id AND (
             v.email <> coalesce(u.email, '') OR v.phone <> coalesce(u.phone, '') OR v.name <> coalesce(u.name, '')
             OR v.locale <> coalesce(u.locale, '') OR v.zone <> coalesce(u.timezone, '') OR v.data <> coalesce(u.data, ''))",
        changes.iter().map(|(&(app, id), fields)| {
            let [email, phone, name, locale, timezone, data] = fields.map(|field| field.map(Option::unwrap_or_default));
            args![app, id, email, phone, name, locale, timezone, data, now]
        }),
    )
}
