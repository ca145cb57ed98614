//! A mail from the relay on its way out: whole over SMTP, and in its parts for the mail services.

use std::borrow::Cow;
use std::time::Duration;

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
use noroshi_store::Store;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::{Mail, links};

/// The bytes of large mails that one provider may have in flight.
pub(crate) const ROOM: usize = 64 << 20;
/// Smaller ones are bounded by the provider's concurrency, and never wait behind large ones.
const LARGE: usize = 256 * 1024;
/// Within the margin of the claim's lease.
const WAIT_FOR_ROOM: Duration = Duration::from_secs(15);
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

/// Gives a relayed message its mail. The permit is for as long as that is in memory.
pub(crate) async fn fetch<'a>(
    store: &Store,
    message: &mut Message,
    room: &'a Semaphore,
) -> Result<Option<SemaphorePermit<'a>>, Next> {
    let Some(relayed) = &message.extras().relayed else { return Ok(None) };
    let wanted = if relayed.size > LARGE { relayed.size.min(ROOM) } else { 0 };
    let permit = tokio::time::timeout(WAIT_FOR_ROOM, room.acquire_many(wanted as u32))
        .await
        .map_err(|_| Next::Again(store.now()))?;
    let bytes = store.relayed_mail(relayed.id).await.map_err(|_| Next::Again(store.now()))?;
    message.original = Some(bytes.ok_or(Next::Stop(Reason::TtlElapsed))?.into());
    Ok(permit.ok())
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
