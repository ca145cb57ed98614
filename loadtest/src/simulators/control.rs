//! Lets a person or a script look at the simulators and change how they behave.

use std::time::Duration;

use clap::ValueEnum;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::exchange::{Answer, Request};
use super::{Event, Fault, Kind, Script, Shared, web_push};

const LISTED: usize = 100;

/// What is left out returns to normal.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Behaviour {
    latency_ms: u64,
    hang: bool,
    /// An HTTP status or SMTP code for every message.
    fail: Option<u16>,
    per_second: Option<u32>,
    receipts: Option<Event>,
}

pub(super) fn answer(request: &Request, shared: &Shared) -> Answer {
    let path: Vec<_> = request.head.uri.path().split('/').skip(1).collect();
    let script =
        path.get(1).and_then(|name| Kind::from_str(name, false).ok()).map(|kind| shared.script(kind));
    match (request.head.method.as_str(), &path[..], script) {
        ("GET", ["control"], _) => {
            let counts = Kind::value_variants()
                .iter()
                .map(|&kind| (kind.to_string(), shared.script(kind).count().into()));
            Answer::new(200, Value::Object(Map::from_iter(counts)))
        }
        ("GET", ["control", "browsers", name], _) => Answer::new(200, web_push::subscription(shared, name)),
        ("GET", ["control", _], Some(script)) => {
            let newest = script.received().into_iter().rev().take(LISTED);
            Answer::new(200, Value::from_iter(newest.map(|it| json!({"to": it.to, "headers": it.headers, "body": String::from_utf8_lossy(&it.body)}))))
        }
        ("PUT", ["control", _], Some(script)) => match serde_json::from_slice(&request.body) {
            Ok(behaviour) => behave(script, behaviour),
            Err(error) => Answer::new(400, json!({"error": error.to_string()})),
        },
        _ => Answer::new(404, json!({"error": "no simulator has this path; see GET /control"})),
    }
}

fn behave(script: &Script, Behaviour { latency_ms, hang, fail, per_second, receipts }: Behaviour) -> Answer {
    if fail.is_some_and(|code| !(400..600).contains(&code)) {
        return Answer::new(400, json!({"error": "fail must be from 400 to 599"}));
    }
    script.set_latency(Duration::from_millis(latency_ms));
    script.fail_all(fail.map(|code| Fault::Refuse(code, String::new())));
    script.limit_rate(per_second);
    script.send_receipts(receipts);
    script.stall(hang);
    Answer::new(204, "")
}
