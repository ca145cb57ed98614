//! A template, saved and rendered.

#![no_main]

use std::cell::Cell;

use noroshi_core::channel::Channel;
use noroshi_core::template::{Facts, Stencil, Template};
use serde_json::json;

libfuzzer_sys::fuzz_target!(|source: &str| {
    let template: Template = serde_json::from_value(json!({"body": source, "html": source})).unwrap();
    let Ok(template) = template.compile() else { return };
    let content = r#"{"priority": "low", "data": {"n": 3, "text": "é <b>", "none": [], "list": [{"a": 1.5}, {"a": -2}]}}"#;
    let content = serde_json::from_str(content).unwrap();
    let user = serde_json::from_value(json!({"id": "a", "timezone": "Asia/Tokyo"})).unwrap();
    let stencil = Stencil { template: template.into(), layout: None };
    let _ = stencil.render(Channel::Email, &Facts::new(&content).scope(&user, &Cell::new(0)));
});
