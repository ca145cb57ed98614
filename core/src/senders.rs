//! What programs send in other systems' formats, turned into publishes.

pub mod alerts;
pub mod gotify;
pub mod ntfy;
pub mod smtp;

use crate::content::{MAX_BODY, MAX_TITLE};

/// These senders cannot shorten a text, and an alert that is cut is better than none.
fn fit(text: &str, max_bytes: usize) -> String {
    let mut text = text.replace('\0', "");
    if text.len() > max_bytes {
        text.truncate(text.floor_char_boundary(max_bytes - '…'.len_utf8()));
        text.push('…');
    }
    text
}

fn title(text: &str) -> Option<String> {
    Some(fit(text, MAX_TITLE))
}

fn body(text: &str) -> Option<String> {
    Some(fit(text, MAX_BODY))
}

/// A link that we would refuse is left out, for the same reason.
fn link(url: &str) -> Option<String> {
    crate::input::link("url", url).ok()
}

fn button(id: String, label: &str, url: &str) -> Option<crate::content::Action> {
    let label = fit(label, crate::input::MAX_NAME).replace(char::is_control, " ");
    Some(crate::content::Action { id, url: Some(link(url).filter(|_| !label.trim().is_empty())?), label })
}

/// Without its nulls.
fn data(mut fields: serde_json::Value) -> Option<Box<serde_json::value::RawValue>> {
    let fields = fields.as_object_mut()?;
    fields.retain(|_, value| !value.is_null());
    serde_json::value::to_raw_value(fields)
        .ok()
        .filter(|json| !fields.is_empty() && json.get().len() <= crate::input::MAX_DATA)
}
