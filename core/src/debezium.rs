//! Debezium's change events, as changes to users.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use crate::address::{self, Region};
use crate::import::Field;
use crate::input::{self, Checked, Invalid};
use crate::time::Span;
use crate::user::Profile;

/// In place of a large value that an update did not touch.
const UNAVAILABLE: &str = "__debezium_unavailable_value";
/// An event this much later than the last is new even if its log position is lower, as after a
/// failover. A shorter gap proves nothing: a statement may wait for a lock.
const NEW_LOG_AFTER: Span = Span::minutes(60);
/// By connector, the fields of `source` that order its events, most significant first.
const LOG_POSITIONS: [&[&str]; 4] =
    [&["lsn"], &["file", "pos", "row"], &["commit_lsn", "change_lsn", "event_serial_no"], &["scn"]];

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = SourceSettings)]
pub struct Mapping {
    /// Events of other tables are ignored. It may begin with its schema or database and a dot.
    pub table: String,
    /// What each column holds. Those that are not named are never stored.
    pub columns: BTreeMap<String, Field>,
    /// The country of phone numbers that have no +.
    pub region: Option<Region>,
}

/// Where an event stands in its database's history.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Position {
    /// In a form that sorts as text.
    log: Option<String>,
    micros: i64,
    stage: Stage,
}

/// The order of events at one place in the log. A change of a row's key is a delete and then a create.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
enum Stage {
    Snapshot,
    Delete,
    Write,
}

#[derive(Debug, Clone)]
pub struct UserChange {
    pub id: String,
    pub position: Position,
    /// `None` deletes the user.
    pub profile: Option<Profile>,
    /// Values that we cannot use. Their fields are cleared, and the rest of the row applies.
    pub faults: Vec<Invalid>,
}

impl Position {
    pub fn follows(&self, last: &Self) -> bool {
        let is_near = self.micros.saturating_sub(last.micros).saturating_abs() / 1000 <= NEW_LOG_AFTER.0;
        // A transaction that was open when a snapshot was taken is earlier in the log, and commits later.
        let outdates =
            |change: &Self, snapshot: &Self| change.log >= snapshot.log || change.micros >= snapshot.micros;
        match (self.stage == Stage::Snapshot, last.stage == Stage::Snapshot) {
            _ if self.log.is_none() || last.log.is_none() || !is_near => {
                (self.micros, self.stage) > (last.micros, last.stage)
            }
            (false, true) => outdates(self, last),
            (true, false) => !outdates(last, self),
            _ => (&self.log, self.stage, self.micros) > (&last.log, last.stage, last.micros),
        }
    }
}

impl Mapping {
    pub fn check(&self) -> Checked {
        input::name("table", &self.table)?;
        self.columns.keys().try_for_each(|column| input::name("columns", column))?;
        let fields: Vec<_> = self.columns.values().filter(|field| **field != Field::Skip).collect();
        if let Some((_, twice)) =
            fields.iter().enumerate().find(|(index, field)| fields[..*index].contains(field))
        {
            return Err(Invalid::new("columns", format!("has several columns for {twice}")));
        }
        if fields.contains(&&Field::AllData) {
            return Err(Invalid::new(
                "columns",
                "cannot give a column all of data, whose other members would stay; use data.KEY",
            ));
        }
        self.id_column().map(drop)
    }

    /// Heartbeats, tombstones, truncations and other tables' events give nothing.
    pub fn read(&self, event: &Value) -> Checked<Vec<UserChange>> {
        let event = event.get("payload").filter(|_| event.get("op").is_none()).unwrap_or(event);
        let (Some(operation), Some(source)) = (event["op"].as_str(), event.get("source")) else {
            // The mark of a transaction has an `id` too.
            let is_row =
                row_value(event, self.id_column()?).is_some() && event.get("data_collections").is_none();
            return match event.is_null() || event.is_object() && !is_row && event.get("specversion").is_none()
            {
                true => Ok(Vec::new()),
                false => Err(Invalid::new(
                    "op",
                    "is missing; send whole JSON change events, without ExtractNewRecordState",
                )),
            };
        };
        if !matches!(operation, "c" | "u" | "r" | "d") || !self.is_for(source) {
            return Ok(Vec::new());
        }
        let position = position(source, operation)?;
        let change = |id, profile, faults| UserChange { id, position: position.clone(), profile, faults };
        let before = self.id_in(&event["before"], "before");
        if operation == "d" {
            return Ok(vec![change(before?, None, Vec::new())]);
        }
        let (id, (profile, faults)) = (self.id_in(&event["after"], "after")?, self.profile(&event["after"])?);
        let renamed = before.ok().filter(|old| *old != id).map(|old| change(old, None, Vec::new()));
        Ok(renamed.into_iter().chain([change(id, Some(profile), faults)]).collect())
    }

    fn id_column(&self) -> Checked<&str> {
        let column = self.columns.iter().find(|(_, field)| **field == Field::Id);
        column.map(|(column, _)| &**column).ok_or_else(|| Invalid::new("columns", "needs a column for id"))
    }

    fn is_for(&self, source: &Value) -> bool {
        let is =
            |part: &str, name: &str| source[part].as_str().is_some_and(|it| it.eq_ignore_ascii_case(name));
        let qualified = self.table.rsplit_once('.');
        is("table", &self.table)
            || qualified.is_some_and(|(within, table)| {
                is("table", table) && (is("schema", within) || is("db", within))
            })
    }

    /// Where the id is not the table's key, a delete has null or an empty text in its place.
    fn id_in(&self, row: &Value, side: &str) -> Checked<String> {
        let column = self.id_column()?;
        let id = row_value(row, column).and_then(text).filter(|id| input::name("id", id).is_ok());
        let problem = format!(
            "has no usable `{column}`; if that is not the primary key, set REPLICA IDENTITY FULL on the table"
        );
        id.ok_or_else(|| Invalid::new(side, problem))
    }

    fn profile(&self, row: &Value) -> Checked<(Profile, Vec<Invalid>)> {
        let (mut profile, mut data, mut faults) = (Profile::default(), Map::new(), Vec::new());
        for (column, field) in
            self.columns.iter().filter(|(_, field)| !matches!(field, Field::Id | Field::Skip))
        {
            let value = row_value(row, column).ok_or_else(|| {
                Invalid::new("after", format!("has no column `{column}`; mend the source's mapping"))
            })?;
            let mut checked = |rule: &dyn Fn(&str) -> Checked<String>| {
                let given = text(value).filter(|text| !text.trim().is_empty());
                Some(given.and_then(|text| rule(text.trim()).map_err(|fault| faults.push(fault)).ok()))
            };
            match field {
                _ if value == UNAVAILABLE => {}
                Field::Email => profile.email = checked(&|text| address::email(column, text)),
                Field::Phone => {
                    profile.phone = checked(&|text| address::national_phone(column, text, self.region))
                }
                Field::Name => {
                    profile.name = checked(&|text| input::name(column, text).map(|()| text.into()))
                }
                Field::Locale => profile.locale = checked(&crate::user::locale),
                Field::Timezone => profile.timezone = checked(&|text| crate::zone::checked(column, text)),
                Field::Data(key) => drop(data.insert(key.clone(), value.clone())),
                Field::Id | Field::Skip | Field::AllData => {}
            }
        }
        profile.data = serde_json::value::to_raw_value(&data).ok().filter(|_| !data.is_empty()).map(Some);
        Ok((profile, faults))
    }
}

fn row_value<'a>(row: &'a Value, column: &str) -> Option<&'a Value> {
    row.as_object()?.iter().find(|(name, _)| name.eq_ignore_ascii_case(column)).map(|(_, value)| value)
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(String::from).or_else(|| value.as_number().map(ToString::to_string))
}

fn position(source: &Value, operation: &str) -> Checked<Position> {
    let micros = source["ts_us"].as_i64().or_else(|| source["ts_ms"].as_i64()?.checked_mul(1000));
    let micros = micros.ok_or_else(|| {
        Invalid::new("source.ts_ms", "is missing, so stale events could not be told from new ones")
    })?;

    let fields =
        LOG_POSITIONS.into_iter().find(|fields| text(&source[fields[0]]).is_some_and(|it| !it.is_empty()));
    let log = fields.map(|fields| {
        fields
            .iter()
            .map(|field| {
                format!(
                    "{:0>40.200}",
                    text(&source[field]).unwrap_or_default().rsplit('.').next().unwrap_or_default()
                )
            })
            .collect()
    });
    let stage = match operation {
        "r" => Stage::Snapshot,
        "d" => Stage::Delete,
        _ => Stage::Write,
    };
    Ok(Position { log, micros, stage })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_log_decides_what_is_stale_unless_it_has_begun_again() {
        let at = |source: Value, operation| position(&source, operation).unwrap();
        let mysql = |file: &str, pos: u32, seconds: i64| {
            at(json!({"file": file, "pos": pos, "row": 0, "ts_ms": seconds * 1000}), "u")
        };
        let in_order = [
            [at(json!({"lsn": 9, "ts_ms": 8}), "r"), at(json!({"lsn": 7, "ts_ms": 9}), "u")],
            [at(json!({"lsn": 7, "ts_ms": 8}), "d"), at(json!({"lsn": 7, "ts_ms": 8}), "c")],
            [mysql("bin.000009", 900, 10), mysql("bin.000009", 1000, 10)],
            [mysql("bin.999999", 900, 10), mysql("bin.1000000", 4, 9)],
            [mysql("bin.000009", 900, 10), mysql("bin.000001", 4, 4000)],
            [at(json!({"lsn": 7, "ts_ms": 9}), "r"), at(json!({"lsn": 7, "ts_ms": 8}), "u")],
            [at(json!({"lsn": 7, "ts_ms": 8}), "u"), at(json!({"lsn": null, "ts_ms": 9}), "r")],
        ];
        for [earlier, later] in in_order {
            assert!(
                later.follows(&earlier) && !earlier.follows(&later) && !later.follows(&later),
                "{later:?}"
            );
        }
    }
}
