//! ntfy's buttons. Only those that open a link are shown: the others would have a recipient's
//! machine make requests for the sender.

use serde::{Deserialize, Serialize};

use crate::input::{Checked, Invalid};

const MAX_ACTIONS: usize = 3;
const KINDS: [&str; 4] = ["view", "http", "broadcast", "copy"];

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Action {
    action: String,
    label: String,
    url: Option<String>,
}

/// A JSON list, or groups such as `view, Open, https://example.com, clear=true` between semicolons.
pub(super) fn parse(text: &str) -> Checked<Vec<Action>> {
    if text.trim_start().starts_with('[') {
        return serde_json::from_str(text).map_err(|error| Invalid::new("actions", error.to_string()));
    }
    let (mut actions, mut action, mut place, mut rest) = (Vec::new(), Action::default(), 0, text.trim());
    while !rest.is_empty() {
        let is_key =
            |key: &str| key.trim_end().chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
        let (key, after) = rest
            .split_once('=')
            .filter(|(key, _)| is_key(key))
            .map_or((None, rest), |(key, after)| (Some(key.trim_end().to_lowercase()), after));
        let (value, after) = next_value(after.trim_start())?;
        match key.as_deref().or(["action", "label", "url"].get(place).copied()) {
            Some("action") => action.action = value.to_lowercase(),
            Some("label") => action.label = value.into(),
            Some("url") => action.url = Some(value.into()),
            _ => {}
        }
        (place, rest) = (place + 1, after.get(1..).unwrap_or_default().trim_start());
        if after.starts_with(';') || rest.is_empty() {
            actions.push(std::mem::take(&mut action));
            place = 0;
        }
    }
    Ok(actions)
}

/// Gives it, and the rest from the separator on.
fn next_value(text: &str) -> Checked<(&str, &str)> {
    let Some(quote) = text.chars().next().filter(|c| ['"', '\''].contains(c)) else {
        let (value, rest) = text.split_at(text.find([',', ';']).unwrap_or(text.len()));
        return Ok((value.trim_end(), rest));
    };
    let closed =
        text[1..].match_indices(quote).map(|(end, _)| (&text[1..=end], text[end + 2..].trim_start()));
    closed
        .into_iter()
        .find(|(value, rest)| !value.ends_with('\\') && (rest.is_empty() || rest.starts_with([',', ';'])))
        .ok_or_else(|| Invalid::new("actions", "has a quote that is not closed"))
}

pub(super) fn buttons(actions: &[Action]) -> Checked<Vec<crate::content::Action>> {
    if actions.len() > MAX_ACTIONS
        || actions.iter().any(|it| !KINDS.contains(&&*it.action) || it.label.is_empty())
    {
        return Err(Invalid::new(
            "actions",
            format!("takes up to {MAX_ACTIONS}, each with a label and one of {}", KINDS.join(", ")),
        ));
    }
    let links = (1..).zip(actions).filter(|(_, it)| it.action == "view");
    Ok(links
        .filter_map(|(number, it)| {
            crate::senders::button(format!("view-{number}"), &it.label, it.url.as_ref()?)
        })
        .collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_give_the_links_and_no_requests() {
        let short = r#"http, Close, https://example.com/door, body='{"a": 1, "b": ";"}'; action=view, label="Open, now", https://example.com/?a=b, clear=true;"#;
        let json = r#"[{"action":"http","label":"Close","url":"https://example.com/door"},{"action":"view","label":"Open, now","url":"https://example.com/?a=b"}]"#;
        assert_eq!(parse(short), parse(json));
        let [button] = &buttons(&parse(short).unwrap()).unwrap()[..] else { panic!("not one button") };
        assert_eq!((&*button.label, button.url.as_deref()), ("Open, now", Some("https://example.com/?a=b")));
        assert!(parse("view, 'Open").is_err() && buttons(&parse("jump, High").unwrap()).is_err());
    }
}
