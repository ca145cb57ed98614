//! Short texts: addresses, times, cron lines and change events.

#![no_main]

use noroshi_core::address;
use noroshi_core::cron::Cron;
use noroshi_core::debezium::Mapping;
use noroshi_core::id::NotificationId;
use noroshi_core::quiet::WallTime;
use noroshi_core::time::{Moment, Span};
use serde_json::json;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = (address::email("", text), address::mailbox("", text));
    let _ = (address::phone("", text), address::national_phone("", text, "JP".parse().ok()));
    let _ = (text.parse::<Moment>(), text.parse::<Span>(), text.parse::<WallTime>());
    let _ = (text.parse::<NotificationId>(), noroshi_core::zone::checked("", text));
    if let Ok(cron) = text.parse::<Cron>() {
        let now = Moment(1_800_000_000_000);
        assert!(cron.next(Some("America/New_York"), now).is_none_or(|next| next > now));
    }
    if let Ok(event) = serde_json::from_str(text) {
        let mapping = json!({"table": "t", "columns": {"id": "id", "mail": "email", "v": "data.v"}});
        let _ = serde_json::from_value::<Mapping>(mapping).unwrap().read(&event);
    }
});
