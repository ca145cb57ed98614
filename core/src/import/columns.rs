//! What each column of a file or a table holds.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;
use utoipa::ToSchema;

use super::ERROR_COLUMNS;
use crate::input::{self, Checked, Invalid};
use crate::{spreadsheet, text};

const MAX_COLUMNS: usize = 500;

/// Other names for a field, as [`fold`] leaves them. They count where no column has the field's own.
const ALIASES: [(Field, &str); 4] = [
    (Field::Id, "userid ユーザーid ユーザid"),
    (
        Field::Email,
        "emailaddress mail mailaddress emailadresse adresseemail courriel メールアドレス メール eメール",
    ),
    (
        Field::Phone,
        "phonenumber mobile mobilenumber mobilephone telephone téléphone telefon 電話番号 携帯番号 携帯電話番号",
    ),
    (Field::Name, "fullname 氏名 名前 お名前"),
];

/// `id`, `email`, `phone`, `name`, `locale`, `timezone`, `data.KEY`, `data` for a JSON object, or `skip`.
#[derive(Debug, Clone, PartialEq)]
pub enum Field {
    Id,
    Email,
    Phone,
    Name,
    Locale,
    Timezone,
    Data(String),
    AllData,
    Skip,
}

string_form!(Field, "data.plan");

const NAMES: [(Field, &str); 8] = [
    (Field::Id, "id"),
    (Field::Email, "email"),
    (Field::Phone, "phone"),
    (Field::Name, "name"),
    (Field::Locale, "locale"),
    (Field::Timezone, "timezone"),
    (Field::AllData, "data"),
    (Field::Skip, "skip"),
];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Column {
    pub header: String,
    pub field: Field,
}

/// Why a header is taken for a field. The first has the best claim.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Claim {
    Mapped,
    OwnName,
    Alias,
}

pub(super) fn mapping(pairs: Option<&str>) -> Checked<Vec<Column>> {
    let pair = |pair: &str| {
        let (header, field) =
            pair.rsplit_once(':').ok_or(format!("`{}` is not HEADER:FIELD", text::detail(pair)))?;
        Ok(Column { header: header.trim().into(), field: field.trim().parse()? })
    };
    let pairs = pairs.iter().flat_map(|pairs| pairs.split(',')).filter(|pair| !pair.trim().is_empty());
    pairs.map(pair).collect::<Result<_, String>>().map_err(|problem| Invalid::new("columns", problem))
}

pub(super) fn meaning(header: &str, mapping: &[Column]) -> Option<(Field, Claim)> {
    let folded = fold(header);
    let mapped =
        mapping.iter().find(|it| fold(&it.header) == folded).map(|it| (it.field.clone(), Claim::Mapped));
    let own = NAMES.into_iter().find(|(field, name)| *name == folded && *field != Field::Skip);
    let alias = ALIASES.into_iter().find(|(_, names)| names.split(' ').any(|name| name == folded));
    mapped.or(own.map(|(field, _)| (field, Claim::OwnName))).or(alias.map(|(field, _)| (field, Claim::Alias)))
}

pub(super) fn read(header: &csv::StringRecord, mapping: &[Column]) -> Checked<Vec<Column>> {
    let mut headers: Vec<_> = header.iter().map(spreadsheet::unguarded).collect();
    while headers.pop_if(|last| last.is_empty()).is_some() {}
    if headers.len() > MAX_COLUMNS {
        return Err(Invalid::new("file", format!("has more than {MAX_COLUMNS} columns")));
    }
    if let Some(absent) =
        mapping.iter().find(|it| headers.iter().all(|header| fold(header) != fold(&it.header)))
    {
        let (absent, known) = (text::detail(&absent.header), text::detail(&headers.join(", ")));
        return Err(Invalid::new(
            "columns",
            format!("names `{absent}`, but the file's columns are: {known}"),
        ));
    }
    let meanings: Vec<_> = headers.iter().map(|header| meaning(header, mapping)).collect();
    let mut columns: Vec<Column> = Vec::new();
    for (header, meaning) in headers.iter().zip(&meanings) {
        let is_best = |(field, claim): &&(Field, Claim)| {
            meanings.iter().flatten().all(|(other, theirs)| other != field || theirs >= claim)
        };
        let field = match (meaning.as_ref().filter(is_best), key(header)) {
            (Some((field, _)), _) => field.clone(),
            (None, key) if key.is_empty() || ERROR_COLUMNS.contains(&&*key) => Field::Skip,
            (None, key) => Field::Data(text::detail(&key)),
        };
        if let Some(twin) = columns.iter().find(|it| it.field == field && field != Field::Skip) {
            let (first, second) = (&twin.header, text::detail(header));
            let problem = format!(
                "has `{first}` and `{second}`, which both mean {field}; rename one, or map it with `columns`"
            );
            return Err(Invalid::new("file", problem));
        }
        columns.push(Column { header: text::detail(header), field });
    }
    Ok(columns)
}

/// A header as a template can name it: `First Name` becomes `first_name`.
pub(crate) fn key(header: &str) -> String {
    let lower = header.nfkc().collect::<String>().replace('#', " no ").to_lowercase();
    lower.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
}

fn fold(header: &str) -> String {
    key(header).replace('_', "")
}

impl FromStr for Field {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let own = NAMES.into_iter().find(|(_, name)| text.eq_ignore_ascii_case(name)).map(|(field, _)| field);
        let key =
            text.strip_prefix("data.").filter(|key| input::text("", key, 2048).is_ok() && !key.is_empty());
        own.or(key.map(|key| Self::Data(key.into()))).ok_or_else(|| {
            format!(
                "`{}` is not id, email, phone, name, locale, timezone, data, data.KEY or skip",
                text::detail(text)
            )
        })
    }
}

impl std::fmt::Display for Field {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Data(key) => write!(f, "data.{key}"),
            own => f.write_str(NAMES.iter().find(|(field, _)| field == own).map_or("", |(_, name)| name)),
        }
    }
}
