//! Adding rows to a list, so that it has each person once.

use std::collections::HashMap;

use noroshi_core::credential::Hash;
use noroshi_core::id::{AppId, JobId, ListId, UserKey};
use noroshi_core::import::Row;
use noroshi_core::input::{Checked, Invalid};
use noroshi_core::user::Profile;

use crate::Result;
use crate::commit::Tx;
use crate::sql::args;

/// A user's key and addresses.
type Known = (UserKey, Option<String>, Option<String>);

/// Gives the places of the rows that were left out, and why.
pub(crate) fn add(tx: &mut Tx, app: AppId, job: JobId, rows: &[Row]) -> Result<Vec<(usize, Invalid)>> {
    let list: ListId = tx.db.scalar("SELECT id FROM lists WHERE job_id = $1", &args![job])?;
    let users: HashMap<usize, Known> = HashMap::from_iter(tx.db.query_each(
        "SELECT v.place, user_key, email, phone FROM {v(place, app, id),} users u WHERE u.app_id = v.app AND u.id = v.id",
        rows.iter().enumerate().filter_map(|(place, row)| Some(args![place, app, row.profile.id.as_ref()?])),
        |row| Ok((row.take()?, (row.take()?, row.maybe()?, row.maybe()?))),
    )?);
    let people: Vec<_> =
        rows.iter().enumerate().map(|(place, row)| person(&row.profile, users.get(&place))).collect();
    let mut sorted: Vec<_> = people.iter().flatten().flatten().flatten().copied().collect();
    sorted.sort_unstable();
    let mut first_lines: HashMap<i64, u32> = HashMap::from_iter(tx.db.query_each(
        "SELECT person, line FROM {v(list, wanted),} list_people WHERE list_id = v.list AND person = v.wanted",
        sorted.into_iter().map(|person| args![list, person]),
        |row| Ok((row.take()?, row.take()?)),
    )?);
    let (mut kept, mut new_people, mut faults) =
        (Vec::with_capacity(rows.len()), Vec::with_capacity(rows.len()), Vec::new());
    for (place, names) in people.into_iter().enumerate() {
        match names
            .map(|names| (names.iter().flatten().find_map(|name| first_lines.get(name).copied()), names))
        {
            Ok((None, names)) => {
                kept.push((place, rows[place].line));
                new_people.extend(names.into_iter().flatten().map(|name| (name, rows[place].line)));
                first_lines.extend(names.into_iter().flatten().map(|name| (name, rows[place].line)));
            }
            Ok((Some(first), _)) => {
                faults.push((place, Invalid::new("row", format!("repeats the recipient of line {first}"))))
            }
            Err(fault) => faults.push((place, fault)),
        }
    }
    tx.db.execute_each(
        "INSERT INTO list_rows {VALUES id, user_key, own_id, email, phone, name, locale, timezone, data}",
        kept.iter().map(|&(place, line)| {
            let Profile { id, email, phone, name, locale, timezone, data } = &rows[place].profile;
            let [email, phone, name, locale, timezone] =
                [email, phone, name, locale, timezone].map(|it| it.as_ref().and_then(Option::as_ref));
            let data = data.as_ref().and_then(|data| Some(data.as_ref()?.get()));
            args![
                list.row(line),
                users.get(&place).map(|user| user.0),
                id.as_ref(),
                email,
                phone,
                name,
                locale,
                timezone,
                data
            ]
        }),
    )?;
    new_people.sort_unstable();
    tx.db.execute_each(
        "INSERT INTO list_people {VALUES list_id, person, line}",
        new_people.into_iter().map(|(person, line)| args![list, person, line]),
    )?;
    Ok(faults)
}

/// Numbers that stand for whom the row reaches: its user, and its address.
fn person(Profile { email, phone, .. }: &Profile, user: Option<&Known>) -> Checked<[Option<i64>; 2]> {
    let [email, phone] = [email, phone].map(|it| it.as_ref().and_then(Option::as_deref));
    let hashed = |address: &str| {
        i64::from_le_bytes(Hash::of(address.to_lowercase().as_bytes()).as_bytes().as_chunks().0[0])
    };
    let Some((key, their_email, their_phone)) = user else {
        let address = email
            .or(phone)
            .ok_or_else(|| Invalid::new("id", "is no user's, and the row has no email or phone"))?;
        return Ok([None, Some(hashed(address))]);
    };
    // The file's ids may be of another kind, and then the wrong person would get the message.
    let agreements = [(email, their_email), (phone, their_phone)]
        .map(|(given, theirs)| Some(given?.eq_ignore_ascii_case(theirs.as_ref()?)));
    match agreements.contains(&Some(false)) || !agreements.contains(&Some(true)) && email.or(phone).is_some()
    {
        true => Err(Invalid::new(
            "id",
            "names a user who does not have this address; import the users first, or pass `columns=id:skip`",
        )),
        false => Ok([Some(key.0), email.or(their_email.as_deref()).or(phone).map(hashed)]),
    }
}
