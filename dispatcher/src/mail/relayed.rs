//! A mail from the relay on its way out: whole over SMTP, and in its parts for the mail services.

use std::borrow::Cow;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use lettre::message::Mailbox;
use mail_parser::decoders::base64::base64_decode;
use mail_parser::decoders::quoted_printable::quoted_printable_decode;
use mail_parser::{Address, Encoding, MessageParser, MessagePart, MimeHeaders};
use noroshi_core::attempt::Next;
use noroshi_core::delivery::Reason;
use noroshi_core::input::{Checked, Invalid};
use noroshi_core::message::Message;
use noroshi_core::panics::contained;
use noroshi_core::time::{Moment, Span};
use noroshi_store::{Call, Store};
use tokio::sync::Semaphore;

use super::{Mail, links};

/// The bytes of large mails that one app and lane may have in flight.
const ROOM: usize = 32 << 20;
/// Smaller ones are bounded by the provider's concurrency, and never wait behind large ones.
const LARGE: usize = 256 * 1024;
/// The mail services write the others themselves, or refuse them.
const PASSED_ON: [&str; 10] = [
    "Message-ID",
    "In-Reply-To",
    "References",
    "Auto-Submitted",
    "Precedence",
    "Importance",
    "X-Priority",
    "List-Id",
    "List-Unsubscribe",
    "List-Unsubscribe-Post",
];

pub(crate) struct Attachment {
    pub(crate) name: String,
    pub(crate) kind: String,
    /// For an image that the HTML shows.
    pub(crate) content_id: Option<String>,
    pub(crate) size: usize,
    pub(crate) base64: String,
}

pub(crate) struct Room(Arc<Semaphore>);

impl Room {
    pub(crate) fn new() -> Self {
        Self(Arc::new(Semaphore::new(ROOM)))
    }

    /// A later time if there is none, so that the delivery waits in the database and holds no permit.
    pub(crate) fn reserve(&self, call: &mut Call) -> Option<Moment> {
        let size = call.message.extras().relayed.as_ref().map(|it| it.size).filter(|&size| size > LARGE)?;
        call.room = self.0.clone().try_acquire_many_owned(size.min(ROOM) as u32).ok();
        call.room.is_none().then(|| call.claimed_at + Span(fastrand::i64(100..500)))
    }
}

/// Gives a relayed message its mail.
pub(crate) async fn fetch(store: &Store, message: &mut Message) -> Result<(), Next> {
    let Some(relayed) = &message.extras().relayed else { return Ok(()) };
    let bytes = store.relayed_mail(relayed.id).await.map_err(|_| Next::Again(store.now()))?;
    message.original = Some(bytes.ok_or(Next::Stop(Reason::TtlElapsed))?.into());
    Ok(())
}

/// As it came, but for its category's way to unsubscribe.
pub(crate) fn whole(message: &Message, original: &[u8]) -> Vec<u8> {
    let has_own = || {
        contained(|| MessageParser::default().parse_headers(original)?.header("List-Unsubscribe").map(drop))
            .flatten()
            .is_some()
    };
    let headers = message
        .links
        .unsubscribe
        .iter()
        .filter(|_| !has_own())
        .flat_map(|url| links::unsubscribe_headers(url));
    [String::from_iter(headers.map(|(name, value)| format!("{name}: {value}\r\n"))).as_bytes(), original]
        .concat()
}

pub(super) fn take_apart(mail: Mail, message: &Message, original: &[u8]) -> Checked<Mail> {
    let filled = contained(|| Some(fill(mail, message, &MessageParser::default().parse(original)?)));
    filled.flatten().ok_or_else(|| Invalid::new("the mail", "cannot be taken apart"))
}

fn fill(mut mail: Mail, message: &Message, parsed: &mail_parser::Message) -> Mail {
    let mailbox = |list: Option<&Address>| {
        let first = list?.first()?;
        Some(Mailbox { name: first.name().map(String::from), ..super::mailbox("", first.address()?).ok()? })
    };
    (mail.from, mail.reply_to) = (mailbox(parsed.from()).unwrap_or(mail.from), mailbox(parsed.reply_to()));
    mail.text =
        Vec::from_iter((0..parsed.text_body_count()).filter_map(|part| parsed.body_text(part))).join("\n");
    mail.html = match parsed.html_bodies().any(MessagePart::is_text_html) {
        true => (0..parsed.html_body_count()).filter_map(|part| parsed.body_html(part)).collect(),
        false => String::new(),
    };
    // A mail service wants some text.
    if mail.text.is_empty() {
        mail.text = " ".into();
    }
    let own = PASSED_ON.into_iter().filter_map(|name| {
        Some((name, Vec::from_iter(parsed.header_raw(name)?.split_whitespace()).join(" ")))
    });
    mail.headers = message
        .links
        .unsubscribe
        .iter()
        .filter(|_| parsed.header("List-Unsubscribe").is_none())
        .flat_map(|url| links::unsubscribe_headers(url))
        .chain(own)
        .collect();
    let attachments = (1..)
        .zip(parsed.attachments())
        .map(|(number, part)| attachment(number, part, parsed.raw_message(), &mail.html));
    mail.attachments = attachments.collect();
    mail
}

fn attachment(number: usize, part: &MessagePart, raw: &[u8], html: &str) -> Attachment {
    // The parser has turned a text file into UTF-8, and the recipient must get its own bytes.
    let own_bytes = || {
        let encoded = raw
            .get(part.raw_body_offset() as usize..part.raw_end_offset() as usize)
            .filter(|_| part.is_text())?;
        match part.encoding {
            Encoding::None => Some(Cow::Borrowed(encoded)),
            Encoding::Base64 => base64_decode(encoded).map(Cow::Owned),
            Encoding::QuotedPrintable => quoted_printable_decode(encoded).map(Cow::Owned),
        }
    };
    let bytes = own_bytes().unwrap_or(Cow::Borrowed(part.contents()));
    let kind = part
        .content_type()
        .and_then(|kind| Some(format!("{}/{}", kind.ctype(), kind.subtype()?)))
        .unwrap_or("text/plain".into());
    let extension = [("text/calendar", ".ics"), ("message/rfc822", ".eml")]
        .into_iter()
        .find(|it| it.0 == kind)
        .map_or("", |it| it.1);
    Attachment {
        name: part.attachment_name().map_or_else(|| format!("attachment-{number}{extension}"), String::from),
        content_id: part
            .content_id()
            .filter(|id| kind.starts_with("image/") && html.contains(&format!("cid:{id}")))
            .map(String::from),
        kind,
        size: bytes.len(),
        base64: BASE64_STANDARD.encode(bytes),
    }
}
