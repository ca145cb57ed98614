//! Jinja, set up so that a missing value is an error, and each field escapes as it must.

use std::io;

use minijinja::{AutoEscape, Environment, Error, ErrorKind, Output, State, UndefinedBehavior, Value};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Scope, Variant};
use crate::content::{MAX_BODY, MAX_HTML, MAX_TITLE};
use crate::input::{Checked, Invalid, MAX_URL};
use crate::panics::contained;

/// Steps for one field: a few hundred table rows.
const FUEL: u64 = 50_000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Field {
    Title,
    Body,
    Html,
    Url,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sink {
    Keep,
    /// For seeing only whether it renders.
    Discard,
}

impl Field {
    pub(super) const ALL: [Self; 4] = [Self::Title, Self::Body, Self::Html, Self::Url];

    pub(super) fn of(self, variant: &Variant) -> Option<&str> {
        [&variant.title, &variant.body, &variant.html, &variant.url][self as usize].as_deref()
    }

    /// Its place in the template's JSON, which is also its name in the environment.
    pub(super) fn path(self, variant: usize) -> std::borrow::Cow<'static, str> {
        let name = ["title", "body", "html", "url"][self as usize];
        variant.checked_sub(1).map_or(name.into(), |index| format!("variants[{index}].{name}").into())
    }
}

pub(super) fn environment() -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    environment.set_fuel(Some(FUEL));
    // This names the missing value. An error's full report would quote others, so it is never shown.
    environment.set_debug(true);
    environment.set_auto_escape_callback(|path| match path.rsplit('.').next() {
        Some("html") => AutoEscape::Html,
        Some("url") => AutoEscape::Custom("url".into()),
        _ => AutoEscape::None,
    });
    environment.set_formatter(format);
    // With it, a loop could nest a value in itself until printing it overflows the stack.
    environment.remove_global("namespace");
    super::filters::add(&mut environment);
    environment
}

pub(super) fn add(
    environment: &mut Environment<'static>,
    field: Field,
    variant: usize,
    source: &str,
) -> Checked {
    // A URL that is one value is that value, and not a piece to encode.
    let whole = source
        .trim()
        .strip_prefix("{{")
        .and_then(|rest| rest.strip_suffix("}}"))
        .filter(|inner| field == Field::Url && !inner.contains("{{"));
    let stored = whole.map_or(source.into(), |inner| {
        format!("{{% autoescape false %}}{{{{{inner}}}}}{{% endautoescape %}}")
    });
    let path = field.path(variant);
    if may_cycle_through_nothing(source) {
        return Err(Invalid::new(
            &*path,
            "loop.cycle needs its values written out, as in loop.cycle('odd', 'even')",
        ));
    }
    for text in [source.to_owned(), stored] {
        let added = contained(|| environment.add_template_owned(path.clone(), text));
        added.ok_or_else(|| Invalid::new(&*path, "cannot be compiled"))?.map_err(|error| {
            Invalid::new(
                &*path,
                format!("{}: {}", place(&error, source), error.detail().unwrap_or("syntax error")),
            )
        })?;
    }
    Ok(())
}

/// The engine would panic on that when it renders, and could not say where.
fn may_cycle_through_nothing(source: &str) -> bool {
    source.split('.').skip(1).any(|rest| {
        let arguments =
            rest.trim_start().strip_prefix("cycle").and_then(|rest| rest.trim_start().strip_prefix('('));
        arguments.is_some_and(|arguments| arguments.trim_start().starts_with([')', '*']))
    })
}

pub(super) fn render(
    environment: &Environment,
    field: Field,
    variant: usize,
    scope: &Scope,
    sink: Sink,
) -> Checked<String> {
    let (path, limit) = (field.path(variant), [MAX_TITLE, MAX_BODY, MAX_HTML, MAX_URL][field as usize]);
    let refuse = |problem: &dyn std::fmt::Display| Invalid::new("template", format!("its {path} {problem}"));
    let template = environment.get_template(&path).map_err(|error| refuse(&error))?;
    let mut output = Bounded { bytes: Vec::new(), room: limit, sink };
    let started = std::time::Instant::now();
    let rendered = contained(|| template.render_captured_to(scope.value(), &mut output));
    let error = match rendered.unwrap_or_else(|| Err(ErrorKind::InvalidOperation.into())) {
        Ok(done) => {
            scope.burn(done.state().fuel_levels().map_or(0, |(used, _)| used));
            // PostgreSQL stores no NUL, and JSON can bring one.
            return Ok(String::from_utf8_lossy(&output.bytes).replace('\0', ""));
        }
        Err(error) => error,
    };
    // A failure does not say how far it got. A step takes about a tenth of a microsecond.
    scope.burn(if error.kind() == ErrorKind::OutOfFuel {
        FUEL
    } else {
        FUEL.min(started.elapsed().as_micros() as u64 * 10)
    });
    let (place, expression) =
        (place(&error, template.source()), expression(&error, template.source()).unwrap_or_default());
    Err(match error.kind() {
        ErrorKind::OutOfFuel => refuse(&format_args!("takes more than {FUEL} steps")),
        ErrorKind::WriteFailure => refuse(&format_args!("comes to more than {limit} bytes")),
        ErrorKind::UndefinedError => {
            let name = error
                .detail()
                .map_or_else(|| format!("`{}` is missing", crate::text::detail(expression)), String::from);
            Invalid {
                field: ["data", "row"]
                    .into_iter()
                    .find(|root| name.contains(&format!("`{root}")))
                    .unwrap_or("template")
                    .into(),
                ..refuse(&format_args!("at {place}: {name}"))
            }
        }
        kind => refuse(&format_args!("at {place}: {kind} in `{}`", crate::text::detail(expression))),
    })
}

/// The engine points at the last step of a path such as `data.order.id`.
fn expression<'a>(error: &Error, source: &'a str) -> Option<&'a str> {
    let range = error.range()?;
    source.get(
        source.get(..range.start)?.trim_end_matches(|c: char| c.is_alphanumeric() || "._".contains(c)).len()
            ..range.end,
    )
}

fn place(error: &Error, source: &str) -> String {
    let before = error.range().and_then(|range| source.get(..range.start)).unwrap_or(source);
    format!(
        "line {}, column {}",
        before.split('\n').count(),
        before.rsplit('\n').next().unwrap_or_default().chars().count() + 1
    )
}

fn format(output: &mut Output, state: &mut State, value: &Value) -> Result<(), Error> {
    if value.is_none() {
        return Err(ErrorKind::UndefinedError.into());
    }
    let written = match state.auto_escape() {
        AutoEscape::Html if !value.is_safe() => output.write_str(&escape(&value.to_string())),
        AutoEscape::Custom(_) if !value.is_safe() => write!(
            output,
            "{}",
            utf8_percent_encode(
                &value.to_string(),
                &const { NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.') }
            )
        ),
        _ => write!(output, "{value}"),
    };
    Ok(written?)
}

/// Keeps the text's line breaks.
pub(super) fn escape(text: &str) -> String {
    html_escape::encode_quoted_attribute(text).replace("\r\n", "\n").replace('\n', "<br>\n")
}

struct Bounded {
    bytes: Vec<u8>,
    room: usize,
    sink: Sink,
}

impl io::Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.room = self.room.checked_sub(bytes.len()).ok_or(io::ErrorKind::FileTooLarge)?;
        if self.sink == Sink::Keep {
            self.bytes.extend_from_slice(bytes);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
