//! One row's cells as a profile. An empty cell says nothing, so it clears nothing.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::{Field, Layout};
use crate::input::{self, Checked, Invalid};
use crate::spreadsheet::{is_numeric, is_rounded, narrow, unguarded};
use crate::user::Profile;
use crate::{address, user, zone};

const FORMULA_ERRORS: [&str; 8] = ["#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NV", "#WERT!"];
const AS_TEXT: &str = "format the column as text and enter it again";

#[derive(serde::Serialize)]
#[serde(untagged)]
enum Datum<'a> {
    Text(Cow<'a, str>),
    Json(&'a RawValue),
}

impl Layout {
    pub(super) fn profile(&self, record: &csv::StringRecord) -> Checked<Profile> {
        self.check_shape(record)?;
        let (mut profile, mut data) = (Profile::default(), BTreeMap::<Cow<str>, _>::new());
        for (column, cell) in
            self.columns.iter().zip(record.iter().map(unguarded)).filter(|(_, cell)| !cell.is_empty())
        {
            let field = &*column.header;
            if column.field != Field::Skip && cell.contains(|c| matches!(c, '\u{80}'..='\u{9f}' | '\u{fffd}'))
            {
                return Err(Invalid::new(
                    field,
                    "has garbled text; export the file again as CSV UTF-8, or check `encoding`",
                ));
            }
            if column.field != Field::Skip
                && (is_rounded(cell) && !matches!(column.field, Field::Phone)
                    || FORMULA_ERRORS.contains(&cell))
            {
                let problem = if is_rounded(cell) {
                    format!("was rounded by a spreadsheet; {AS_TEXT}")
                } else {
                    format!("holds a formula's error, {cell}")
                };
                return Err(Invalid::new(field, problem));
            }
            match &column.field {
                Field::Id => profile.id = Some(id(field, &narrow(cell))?),
                Field::Email => profile.email = Some(Some(email(field, &narrow(cell))?)),
                Field::Phone => profile.phone = Some(Some(self.phone(field, &narrow(cell))?)),
                Field::Name => profile.name = Some(Some(name(field, cell, self.delimiter)?)),
                Field::Locale => profile.locale = Some(Some(user::locale(&narrow(cell))?)),
                Field::Timezone => profile.timezone = Some(Some(zone::checked(field, &narrow(cell))?)),
                Field::Data(key) => drop(data.insert(key.into(), Datum::Text(merge_field(cell)))),
                Field::AllData => match serde_json::from_str::<BTreeMap<String, &RawValue>>(cell) {
                    Ok(members) => {
                        data.extend(members.into_iter().map(|(key, it)| (key.into(), Datum::Json(it))))
                    }
                    Err(_) => drop(data.insert("data".into(), Datum::Text(merge_field(cell)))),
                },
                Field::Skip => {}
            }
        }
        if !data.is_empty() {
            let json = serde_json::value::to_raw_value(&data)
                .map_err(|error| Invalid::new("data", error.to_string()))?;
            let ours = !self.has(&Field::AllData) && json.get().len() <= input::MAX_DATA;
            profile.data = Some(Some(if ours { json } else { input::data("data", json)? }));
        }
        match profile {
            Profile { id: None, .. } if !self.for_list => Err(Invalid::new("id", "is empty")),
            Profile { id: None, email: None, phone: None, .. } => {
                Err(Invalid::new("row", "has no email, phone or id"))
            }
            profile => Ok(profile),
        }
    }

    /// Excel leaves out empty cells at the end of a row. Words alone in the id column are a note or a total.
    fn check_shape(&self, record: &csv::StringRecord) -> Checked {
        let columns = self.columns.len();
        if record.iter().skip(columns).any(|cell| !cell.trim().is_empty()) {
            let problem = format!(
                "has more cells than the header's {columns}; put quotes around any cell that holds the separator"
            );
            return Err(Invalid::new("row", problem));
        }
        if record.iter().any(|cell| cell.starts_with(" \"")) {
            return Err(Invalid::new(
                "row",
                "has a space before a quote, which keeps the quote from working; remove the space",
            ));
        }
        let mut filled = self.columns.iter().zip(record).filter(|(_, cell)| !cell.trim().is_empty());
        match (filled.next(), filled.next()) {
            (Some((column, cell)), None)
                if columns > 1
                    && column.field == Field::Id
                    && cell.trim().contains(|c: char| c.is_whitespace() || ",;|:：".contains(c)) =>
            {
                Err(Invalid::new(
                    "row",
                    "has one cell, which looks like a note, a total or a row with another separator",
                ))
            }
            _ => Ok(()),
        }
    }

    fn phone(&self, field: &str, cell: &str) -> Checked<String> {
        let as_number = cell.starts_with('-')
            || [".0", ",0", ".00", ",00"].iter().any(|end| {
                cell.ends_with(end)
                    && cell.len() - end.len() > 8
                    && !cell[..cell.len() - end.len()].contains('.')
            });
        if is_rounded(cell) || as_number {
            return Err(Invalid::new(field, format!("was turned into a number by a spreadsheet; {AS_TEXT}")));
        }
        let plain = |c: char| match c {
            '‐'..='―' | '−' | 'ー' | 'ｰ' => Some('-'),
            // Copied from a phone's contacts, with marks for the direction of writing.
            '\u{200e}' | '\u{202a}'..='\u{202e}' => None,
            c if c.is_whitespace() => Some(' '),
            c => Some(c),
        };
        address::national_phone(field, cell.chars().filter_map(plain).collect::<String>().trim(), self.region)
    }
}

fn id(field: &str, cell: &str) -> Checked<String> {
    // As 1001.0 or 1,001, which would become a second user without the first one's opt-outs.
    let mut groups = cell.split(['.', ',']);
    let is_number =
        groups.clone().all(|group| !group.is_empty() && group.bytes().all(|byte| byte.is_ascii_digit()));
    let is_formatted = groups.nth(1).is_some_and(|second| {
        cell.contains(',') || second.bytes().all(|byte| byte == b'0') && groups.next().is_none()
    });
    match is_rounded(cell) || is_number && is_formatted {
        true => Err(Invalid::new(field, format!("was turned into a number by a spreadsheet; {AS_TEXT}"))),
        false => input::name(field, cell).map(|()| cell.into()),
    }
}

fn email(field: &str, cell: &str) -> Checked<String> {
    let cell = cell.strip_prefix("mailto:").unwrap_or(cell);
    if cell.matches('@').count() > 1 && cell.contains([',', ';', ' ', '\n']) {
        return Err(Invalid::new(field, "holds several addresses; give each a row"));
    }
    address::mailbox(field, cell).map(|(_, address)| address)
}

/// A cell may wrap over several lines.
fn name(field: &str, cell: &str, delimiter: char) -> Checked<String> {
    if cell.lines().skip(1).any(|line| line.contains(delimiter)) {
        return Err(Invalid::new(
            field,
            "opens a quote that has taken in the rows after it, up to another quote",
        ));
    }
    let name = cell.split(['\r', '\n', '\t']).filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ");
    input::name(field, &name).map(|()| name)
}

/// Words stay as they were typed.
fn merge_field(cell: &str) -> Cow<'_, str> {
    match Some(cell).filter(|cell| cell.starts_with(|c| matches!(c, '０'..='９'))).map(narrow) {
        Some(number) if is_numeric(&number) => number,
        _ if cell.contains('\r') => cell.replace("\r\n", "\n").replace('\r', "\n").into(),
        _ => cell.into(),
    }
}
