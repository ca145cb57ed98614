//! What spreadsheets do to a cell, on the way in and on the way out.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

/// Without it, Excel reads UTF-8 in the machine's own charset.
pub const BOM: &str = "\u{feff}";

/// Appends a row of CSV in which no cell is taken for a formula or a number to tidy.
pub fn write_row<'a>(out: &mut String, cells: impl IntoIterator<Item = &'a str>) {
    for (index, cell) in cells.into_iter().enumerate() {
        let (comma, guard) = (if index == 0 { "" } else { "," }, if is_at_risk(cell) { "'" } else { "" });
        // Where the separator is a semicolon or a tab, those would start a cell of their own.
        match cell.contains([',', ';', '\t', '"', '\r', '\n']) {
            true => out.extend([comma, "\"", guard, &cell.replace('"', "\"\""), "\""]),
            false => out.extend([comma, guard, cell]),
        }
    }
    out.push_str("\r\n");
}

/// A cell's text, without the marks that people and exports add to keep it text.
pub(crate) fn unguarded(cell: &str) -> &str {
    let cell = cell.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}'));
    let as_formula =
        cell.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"')).filter(|it| !it.contains('"'));
    let after_mark = cell.strip_prefix('\'').filter(|rest| is_at_risk(rest) || is_digits(rest));
    as_formula.or(after_mark).unwrap_or(cell)
}

fn is_at_risk(cell: &str) -> bool {
    let cell = cell.trim_start_matches('\'');
    let keeps_its_form = is_digits(cell) && cell.len() <= 11 && (cell == "0" || !cell.starts_with('0'));
    cell.starts_with(['\t', '\r'])
        || cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
        || is_numeric(cell) && !keeps_its_form
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// A number, a date or a time.
pub(crate) fn is_numeric(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_digit() || ".,:/-+eE% ".contains(c))
}

/// As `8.19012E+11`, which has lost its last digits for good.
pub(crate) fn is_rounded(text: &str) -> bool {
    text.split_once("E+").or_else(|| text.split_once("e+")).is_some_and(|(mantissa, exponent)| {
        is_digits(exponent) && mantissa.splitn(2, ['.', ',']).all(is_digits)
    })
}

/// Full-width letters, digits and signs as ASCII.
pub(crate) fn narrow(text: &str) -> Cow<'_, str> {
    let is_wide = |c: &char| matches!(c, '！'..='～' | '\u{3000}');
    match text.is_ascii() {
        true => text.into(),
        false => {
            text.chars().map(|c| Some(c).filter(is_wide).and_then(|c| c.nfkc().next()).unwrap_or(c)).collect()
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_written_cell_is_no_formula_and_reads_back(cell in "[-=+@'0-9a][-=+@'\",;\n0-9aE.あ]{0,6}[0-9a]") {
            let mut row = String::new();
            write_row(&mut row, ["x", &cell]);
            let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(row.as_bytes());
            let record = reader.records().next().unwrap().unwrap();
            prop_assert!(record.len() == 2 && !record[1].starts_with(['=', '+', '-', '@']));
            prop_assume!(!cell.starts_with('\''));
            prop_assert_eq!(unguarded(&record[1]), cell);
        }
    }
}
