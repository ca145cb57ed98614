//! Cutting a stretch of a file into rows, so that every line is imported, rejected or blank.

use std::io::{Cursor, SeekFrom};
use std::ops::Range;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{ERROR_COLUMNS, Layout, MAX_LINE};
use crate::input::Invalid;
use crate::spreadsheet;
use crate::user::Profile;

/// A point in the file's text.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Place {
    pub byte: usize,
    pub line: u32,
}

pub struct Chunk {
    text: String,
    pub rows: Vec<Row>,
    pub rejected: Vec<Rejection>,
    pub next: Place,
    pub is_last: bool,
}

pub struct Row {
    pub line: u32,
    pub profile: Profile,
    source: Range<usize>,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Rejection {
    /// In the file, counted from 1.
    pub line: u32,
    pub reason: String,
    /// As it stood in the file.
    pub row: String,
}

impl Place {
    pub(super) fn past(self, text: &[u8], range: Range<usize>) -> Self {
        let is_break = |&at: &usize| {
            text[at] == b'\n' || text[at] == b'\r' && text.get(at + 1).is_some_and(|&next| next != b'\n')
        };
        Self { byte: self.byte + range.len(), line: self.line + range.filter(is_break).count() as u32 }
    }
}

impl Chunk {
    pub fn reject(&self, row: &Row, fault: &Invalid) -> Rejection {
        Rejection { line: row.line, reason: fault.to_string(), row: self.text[row.source.clone()].into() }
    }
}

pub(super) fn reader(text: &str, delimiter: u8) -> csv::Reader<Cursor<&str>> {
    csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter)
        .from_reader(Cursor::new(text))
}

impl Layout {
    /// `text` begins at `from`. Unless it reaches the file's end, it must be longer than two lines can be.
    pub fn read(&self, text: String, from: Place, reaches_end: bool, limit: usize) -> Chunk {
        let (mut rows, mut rejected, mut next) = (Vec::new(), Vec::new(), from);
        let (mut reader, mut record) = (reader(&text, self.delimiter as u8), csv::StringRecord::new());
        // A row that begins before this ends within the text, with a byte to spare.
        let safe_end = if reaches_end { text.len() } else { text.len().saturating_sub(MAX_LINE + 2) };
        let (mut at, mut stray_quotes) = (0, 0);
        // Each stray quote may cost a read to the end of the text.
        while rows.len() + rejected.len() < limit && stray_quotes < 64 {
            let start =
                (text.len() - text[at..].trim_start_matches(['\r', '\n']).len()).min(safe_end.max(at));
            (next, at) = (next.past(text.as_bytes(), at..start), start);
            if start >= safe_end || !reader.read_record(&mut record).unwrap_or(false) {
                break;
            }
            let mut source = text[start..reader.position().byte() as usize].trim_end_matches(['\r', '\n']);
            let result = if source.len() > MAX_LINE || has_stray_quote(source, &record) {
                source = source.split(['\r', '\n']).next().unwrap_or(source);
                stray_quotes += 1;
                let mut position = csv::Position::new();
                position.set_byte((start + source.len()) as u64);
                let _ = reader.seek_raw(SeekFrom::Start(position.byte()), position);
                Some(Err(Invalid::new(
                    "row",
                    "opens a quote that it does not close; write a quote within a cell as \"\"",
                )))
            } else {
                let is_blank = record.iter().all(|cell| spreadsheet::unguarded(cell).is_empty());
                (!is_blank && !self.is_header(&record)).then(|| self.profile(&record))
            };
            at = start + source.len();
            match result {
                Some(Ok(profile)) => rows.push(Row { line: next.line, profile, source: start..at }),
                Some(Err(fault)) => rejected.push(Rejection {
                    line: next.line,
                    reason: fault.to_string(),
                    row: source.into(),
                }),
                None => {}
            }
            next = next.past(text.as_bytes(), start..at);
        }
        let is_last = reaches_end && text[at..].trim_start_matches(['\r', '\n']).is_empty();
        Chunk { text, rows, rejected, next, is_last }
    }

    /// Files that were joined repeat it.
    fn is_header(&self, record: &csv::StringRecord) -> bool {
        let mut pairs = record.iter().map(spreadsheet::unguarded).zip(&self.columns);
        record.len() >= self.columns.len()
            && pairs.all(|(cell, column)| cell.eq_ignore_ascii_case(&column.header))
    }

    /// The header of a download of rejected rows, which can be mended and imported as it is.
    pub fn write_error_header(&self, out: &mut String) {
        out.push_str(spreadsheet::BOM);
        spreadsheet::write_row(
            out,
            ERROR_COLUMNS.into_iter().chain(self.columns.iter().map(|it| &*it.header)),
        );
    }

    pub fn write_rejections(&self, out: &mut String, rejections: &[Rejection]) {
        for Rejection { line, reason, row } in rejections {
            let cells =
                reader(row, self.delimiter as u8).records().next().and_then(Result::ok).unwrap_or_default();
            spreadsheet::write_row(
                out,
                [&*line.to_string(), reason].into_iter().chain(cells.iter().map(spreadsheet::unguarded)),
            );
        }
    }
}

/// A cell of several lines is one only if it stands in proper quotes. Otherwise it has swallowed other rows.
fn has_stray_quote(source: &str, record: &csv::StringRecord) -> bool {
    let swallows = |cell: &str| {
        cell.contains(['\r', '\n']) && !source.contains(&format!("\"{}\"", cell.replace('"', "\"\"")))
    };
    source.contains('"') && record.iter().any(swallows)
}
