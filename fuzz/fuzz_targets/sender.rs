//! What other systems' clients send: mail, and the calls of ntfy, Gotify and Alertmanager.

#![no_main]

use noroshi_core::publish::To;
use noroshi_core::senders::alerts::AlertGroup;
use noroshi_core::senders::gotify::GotifyMessage;
use noroshi_core::senders::ntfy;
use noroshi_core::senders::smtp::{Incoming, Submission};
use noroshi_core::time::Moment;

const NOW: Moment = Moment(1_800_000_000_000);

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut incoming = Incoming::default();
    incoming.take(bytes);
    let (recipients, mail) = (vec!["a@example.com".into()], incoming.bytes);
    let sender = Some("b@example.com".into());
    let _ = Submission { id: 1, sender, recipients, mail, host: "h".into(), category: None }.into_drafts(NOW);

    let mut lines = bytes.split(|&byte| byte == b'\n');
    let mut message: ntfy::Message = serde_json::from_slice(lines.next().unwrap()).unwrap_or_default();
    let header = |name: &str| {
        lines
            .clone()
            .find_map(|line| line.strip_prefix(name.as_bytes())?.strip_prefix(b":"))
            .map(ntfy::header_text)
    };
    let _ = message.add_options(header).and_then(|()| message.publish(NOW)?.into_draft(NOW));

    if let Ok(mut message) = serde_json::from_slice::<GotifyMessage>(bytes) {
        let _ = message.publish(To::Id("a".into()), None).and_then(|it| it.into_draft(NOW));
    }
    if let Ok(group) = serde_json::from_slice::<AlertGroup>(bytes) {
        let _ = group.into_publish(To::Id("a".into())).into_draft(NOW);
    }
});
