//! Reading a file of users or recipients, as people really save them.

mod cells;
mod columns;
mod decode;
mod rows;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

pub(crate) use self::columns::key;
pub use self::columns::{Column, Field};
pub use self::decode::Decoder;
pub use self::rows::{Chunk, Place, Rejection, Row};
use crate::address::Region;
use crate::channel::Channel;
use crate::input::{self, Checked, Invalid};
use crate::route::Route;
use crate::user::Profile;

pub const MAX_FILE: usize = 1 << 30;
pub const MAX_LINE: usize = 128 * 1024;
/// The header must lie within this much of the file.
pub const HEAD: usize = 2 * MAX_LINE;
/// The columns that a download of rejected rows adds, and that an import of it leaves out again.
pub const ERROR_COLUMNS: [&str; 2] = ["import_line", "import_error"];

const DELIMITERS: [u8; 4] = *b",;\t|";
/// Rows that may come before the header.
const TITLE_ROWS: usize = 30;

#[derive(Debug, Clone, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Options {
    /// Make the rows this recipient list, in place of merging them into the users.
    pub list: Option<String>,
    /// Also make the users members of this topic.
    pub topic: Option<String>,
    /// The country of phone numbers that have no +.
    pub region: Option<Region>,
    /// The file's charset, if it is not UTF-8, such as `shift_jis` or `windows-1252`.
    pub encoding: Option<String>,
    /// Pairs of a header and what it holds, such as `Customer:id,Tarif:data.plan,Notes:skip`.
    pub columns: Option<String>,
    /// A user id or an email address to tell when it has ended.
    pub notify: Option<String>,
}

/// How one file is read.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Layout {
    pub delimiter: char,
    pub columns: Vec<Column>,
    /// Just past the header.
    pub start: Place,
    region: Option<Region>,
    for_list: bool,
}

impl Options {
    pub fn check(&self) -> Checked {
        for (field, name) in [("list", &self.list), ("topic", &self.topic), ("notify", &self.notify)] {
            name.iter().try_for_each(|name| input::name(field, name))?;
        }
        match self.list.as_ref().and(self.topic.as_ref()) {
            Some(_) => Err(Invalid::new("topic", "cannot go with a list")),
            None => columns::mapping(self.columns.as_deref()).map(drop),
        }
    }
}

impl Layout {
    /// The header is the first row that has a column to tell people by. One with a single cell may be
    /// a title, so it counts only if there is no other.
    pub fn find(head: &str, options: &Options) -> Checked<Self> {
        let mapping = columns::mapping(options.columns.as_deref())?;
        let is_key = |header: &str| {
            matches!(columns::meaning(header, &mapping), Some((Field::Id | Field::Email | Field::Phone, _)))
        };
        let candidates = DELIMITERS.into_iter().flat_map(|delimiter| {
            let mut reader = rows::reader(head, delimiter);
            let records = std::iter::from_fn(move || {
                let mut record = csv::StringRecord::new();
                let found = reader.read_record(&mut record).ok()?;
                found.then(|| (delimiter, record, reader.position().byte() as usize))
            });
            records
                .filter(|(_, record, _)| record.iter().any(|cell| !cell.trim().is_empty()))
                .take(TITLE_ROWS)
        });
        let filled =
            |record: &csv::StringRecord| record.iter().filter(|cell| !cell.trim().is_empty()).count();
        // As `Phone:,03-1234-5678`.
        let is_letterhead = |record: &csv::StringRecord| {
            record.iter().any(|cell| {
                cell.contains('@')
                    || cell.chars().filter(char::is_ascii_digit).count() > 8
                    || cell.trim_end().ends_with([':', '：'])
            })
        };
        let (delimiter, header, end) = candidates
            .filter(|(_, record, _)| record.iter().any(is_key))
            .min_by_key(|(_, record, end)| {
                (filled(record) == 1, is_letterhead(record), *end, std::cmp::Reverse(record.len()))
            })
            .ok_or_else(|| no_header(head, options))?;
        let layout = Self {
            delimiter: delimiter.into(),
            columns: columns::read(&header, &mapping)?,
            start: Place { byte: 0, line: 1 }.past(head.as_bytes(), 0..end),
            region: options.region,
            for_list: options.list.is_some(),
        };
        if layout.for_list || layout.has(&Field::Id) {
            return Ok(layout);
        }
        Err(Invalid::new(
            "file",
            "has no id column; name it with `columns=HEADER:id`, or make the rows a recipient list with `list=NAME`",
        ))
    }

    /// A row with something in every cell, for seeing whether a template asks for a column that is not there.
    pub fn sample(&self) -> Profile {
        let filled = |field| self.has(&field).then(|| Some("1".to_owned()));
        let keys = self
            .columns
            .iter()
            .filter_map(|it| if let Field::Data(key) = &it.field { Some((key, "1")) } else { None });
        Profile {
            id: filled(Field::Id).flatten(),
            email: filled(Field::Email),
            phone: filled(Field::Phone),
            name: filled(Field::Name),
            locale: filled(Field::Locale),
            timezone: filled(Field::Timezone),
            data: Some(serde_json::value::to_raw_value(&std::collections::BTreeMap::from_iter(keys)).ok()),
        }
    }

    /// For a list of bare addresses, what takes the default route's place. Texts cost money, so they go only if asked for.
    pub fn route(&self) -> Option<Route> {
        let channel = if self.has(&Field::Email) { Channel::Email } else { Channel::Sms };
        Route::new(Some(&[channel]), None).ok().filter(|_| !self.has(&Field::Id))
    }

    pub fn has(&self, field: &Field) -> bool {
        self.columns.iter().any(|column| column.field == *field)
    }
}

fn no_header(head: &str, options: &Options) -> Invalid {
    let Some(first) = head.lines().find(|line| !line.trim().is_empty()) else {
        return Invalid::new("file", "is empty");
    };
    let (wanted, field) = if options.list.is_some() { ("email, phone or id", "email") } else { ("id", "id") };
    let first = crate::text::detail(first);
    Invalid::new(
        "file",
        format!(
            "has no header row with an {wanted} column; it begins with `{first}`. Add one, or name it with `columns=HEADER:{field}`"
        ),
    )
}
