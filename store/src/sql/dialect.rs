//! The differences between the engines that a query may mark with braces.
//!
//! | Written | PostgreSQL, once for all rows | SQLite, once per row |
//! |---|---|---|
//! | `INSERT INTO t {VALUES a, b}` | `(a, b) SELECT * FROM unnest($1, $2)` | `(a, b) VALUES (?1, ?2)` |
//! | `{FROM v(a, b)}` or `{v(a, b),}`, then `v.a` | joins `unnest($1, $2) AS v(a, b)` | `v.a` becomes `?1` |
//! | anything else, such as `{FOR UPDATE}` | kept | left out |

pub(super) struct ForPostgres {
    pub(super) sql: String,
    /// Each parameter is an array with one element per row.
    pub(super) bulk: bool,
}

pub(super) fn for_postgres(sql: &str) -> ForPostgres {
    let mut bulk = false;
    let sql = replace_marks(sql, |mark| {
        bulk |= !matches!(mark, Mark::Clause(_));
        match mark {
            Mark::Values(columns) => {
                format!("({columns}) SELECT * FROM unnest({})", parameters('$', columns))
            }
            Mark::Rows { before, columns, after } => {
                format!("{before}unnest({}) AS v({columns}){after}", parameters('$', columns))
            }
            Mark::Clause(clause) => clause.into(),
        }
    });
    ForPostgres { sql, bulk }
}

pub(super) fn for_sqlite(sql: &str) -> String {
    let mut names = Vec::new();
    let mut sql = replace_marks(sql, |mark| match mark {
        Mark::Values(columns) => format!("({columns}) VALUES ({})", parameters('?', columns)),
        Mark::Rows { columns, .. } => {
            names = columns.split(',').map(str::trim).zip(1..).collect();
            String::new()
        }
        Mark::Clause(_) => String::new(),
    });
    // Longest first, since one name may begin with another.
    names.sort_by_key(|(name, _)| std::cmp::Reverse(name.len()));
    for (name, position) in names {
        sql = sql.replace(&format!("v.{name}"), &format!("?{position}"));
    }
    sql.replace('$', "?")
}

enum Mark<'a> {
    Values(&'a str),
    Rows { before: &'a str, columns: &'a str, after: &'a str },
    Clause(&'a str),
}

fn replace_marks<'a>(mut sql: &'a str, mut replace: impl FnMut(Mark<'a>) -> String) -> String {
    let mut out = String::new();
    while let Some((text, (mark, rest))) =
        sql.split_once('{').and_then(|(text, rest)| Some((text, rest.split_once('}')?)))
    {
        let rows = mark.split_once("v(").and_then(|(before, rest)| Some((before, rest.split_once(')')?)));
        out += text;
        out += &replace(match (mark.strip_prefix("VALUES"), rows) {
            (Some(columns), _) => Mark::Values(columns.trim()),
            (None, Some((before, (columns, after)))) => Mark::Rows { before, columns, after },
            (None, None) => Mark::Clause(mark),
        });
        sql = rest;
    }
    out + sql
}

fn parameters(sign: char, columns: &str) -> String {
    (1..=columns.split(',').count())
        .map(|position| format!("{sign}{position}"))
        .collect::<Vec<_>>()
        .join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_mark_has_a_form_per_engine() {
        for (written, postgres, sqlite) in [
            (
                "INSERT INTO t {VALUES a, b}",
                "INSERT INTO t (a, b) SELECT * FROM unnest($1, $2)",
                "INSERT INTO t (a, b) VALUES (?1, ?2)",
            ),
            (
                "UPDATE t SET x = v.ab {FROM v(a, ab)} WHERE id = v.a",
                "UPDATE t SET x = v.ab FROM unnest($1, $2) AS v(a, ab) WHERE id = v.a",
                "UPDATE t SET x = ?2  WHERE id = ?1",
            ),
            ("SELECT $2, $1 {FOR UPDATE}", "SELECT $2, $1 FOR UPDATE", "SELECT ?2, ?1 "),
        ] {
            assert_eq!(
                (for_postgres(written).sql.as_str(), for_sqlite(written).as_str()),
                (postgres, sqlite)
            );
        }
    }
}
