//! Checks on what callers send. Whatever passes can be stored by both database engines.

use serde_json::value::RawValue;

/// A value that was refused, and the field that held it.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{field}: {problem}")]
pub struct Invalid {
    pub field: String,
    pub problem: String,
}

pub type Checked<T = ()> = Result<T, Invalid>;

impl Invalid {
    pub fn new(field: impl Into<String>, problem: impl Into<String>) -> Self {
        Self { field: field.into(), problem: problem.into() }
    }

    /// The same fault, seen from the object that contains the field.
    pub fn within(self, parent: &str) -> Self {
        Self { field: format!("{parent}.{}", self.field), ..self }
    }
}

pub const MAX_NAME: usize = 255;
pub(crate) const MAX_URL: usize = 8 * 1024;
pub(crate) const MAX_DATA: usize = 64 * 1024;

/// Free text of any number of lines.
pub fn text(field: &str, value: &str, max_bytes: usize) -> Checked {
    if value.len() > max_bytes {
        return Err(Invalid::new(field, format!("is {} bytes long; the limit is {max_bytes}", value.len())));
    }
    if value.contains('\0') {
        return Err(Invalid::new(field, "contains a NUL character"));
    }
    Ok(())
}

/// An identifier or label that the caller chose: one short line.
pub fn name(field: &str, value: &str) -> Checked {
    text(field, value, MAX_NAME)?;
    if value.trim().is_empty() {
        return Err(Invalid::new(field, "is empty"));
    }
    if value.contains(char::is_control) {
        return Err(Invalid::new(field, "contains a control character"));
    }
    Ok(())
}

/// A link that a person may click. Other schemes could run programs on their machine.
pub fn link(field: &str, value: &str) -> Checked<String> {
    text(field, value, MAX_URL)?;
    url::Url::parse(value)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .map(String::from)
        .ok_or_else(|| Invalid::new(field, "must be an http or https URL"))
}

/// The caller's own JSON object, kept to the digit but on one line, as QUIC framing needs.
pub fn data(field: &str, value: Box<RawValue>) -> Checked<Box<RawValue>> {
    let json = value.get();
    text(field, json, MAX_DATA)?;
    if !json.starts_with('{') {
        return Err(Invalid::new(field, "must be an object"));
    }
    // Raw values skip the checks on escapes and depth that every later reader applies.
    serde_json::from_str::<serde_json::Value>(json)
        .map_err(|error| Invalid::new(field, error.to_string()))?;
    if !json.contains(['\n', '\r']) {
        return Ok(value);
    }
    // JSON allows a raw line break only between tokens.
    RawValue::from_string(json.replace(['\n', '\r'], " "))
        .map_err(|error| Invalid::new(field, error.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_web_links_pass() {
        assert_eq!(link("url", "HTTPS://Example.com/a b").unwrap(), "https://example.com/a%20b");
        for value in ["javascript:alert(1)", "file:///etc/passwd", "example.com", ""] {
            assert_eq!(link("url", value).unwrap_err().field, "url");
        }
    }

    #[test]
    fn indented_data_becomes_one_line_and_keeps_its_strings() {
        let raw = RawValue::from_string("{\r\n \"a\": \"x\\ny\"\n}".into()).unwrap();
        assert_eq!(data("data", raw).unwrap().get(), "{   \"a\": \"x\\ny\" }");
    }
}
