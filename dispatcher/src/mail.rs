//! Turns a notification into an email. Users' text stays text in every part.

mod links;
pub(crate) mod relayed;
mod sender;
mod settings;

use std::collections::BTreeMap;
use std::fmt::Write;

use html_escape::{encode_double_quoted_attribute, encode_text};
use lettre::message::Mailbox;
use noroshi_core::address;
use noroshi_core::content::{Content, EmailExtras};
use noroshi_core::input::{Checked, Invalid};
use noroshi_core::message::Message;

pub(crate) use self::sender::{Dkim, Sender};
pub use self::settings::MailSettings;

/// For a subject taken from the body. Mail programs show no more than this.
const SUBJECT_CHARS: usize = 78;

pub(crate) struct Mail {
    pub(crate) from: Mailbox,
    pub(crate) to: Mailbox,
    pub(crate) reply_to: Option<Mailbox>,
    pub(crate) subject: String,
    pub(crate) text: String,
    /// Empty only in a relayed mail.
    pub(crate) html: String,
    pub(crate) attachments: Vec<relayed::Attachment>,
    pub(crate) headers: BTreeMap<&'static str, String>,
}

impl Mail {
    pub(crate) fn new(message: &Message, Sender { from: sender, .. }: &Sender) -> Checked<Self> {
        let (content, extras) = &*message.says;
        let no_extras = EmailExtras::default();
        let extras = extras.email.as_ref().unwrap_or(&no_extras);
        let mut mail = Self {
            from: extras
                .from
                .as_deref()
                .map_or_else(|| Ok(sender.clone()), |from| mailbox("email.from", from))?,
            to: Mailbox { name: message.to.name.clone(), ..mailbox("email", &message.to.address)? },
            reply_to: extras.reply_to.as_deref().map(|to| mailbox("email.reply_to", to)).transpose()?,
            subject: subject(content),
            text: text(content),
            html: extras.html.clone().filter(|html| !html.is_empty()).unwrap_or_else(|| html(content)),
            attachments: Vec::new(),
            headers: BTreeMap::from([
                // The same on every attempt, so that receivers can drop a repeat.
                (
                    "Message-ID",
                    format!("<{}.{:x}@{}>", message.notification, message.id.0, sender.email.domain()),
                ),
                // RFC 3834: keeps out-of-office replies from coming back.
                ("Auto-Submitted", "auto-generated".into()),
            ]),
        };
        if let Some(original) = &message.original {
            return relayed::take_apart(mail, message, original);
        }
        links::add(&mut mail, message)?;
        Ok(mail)
    }
}

pub(crate) fn mailbox(field: &str, text: &str) -> Checked<Mailbox> {
    let (name, address) = address::mailbox(field, text)?;
    Ok(Mailbox::new(
        name,
        address::for_transport(address).parse().map_err(|error| Invalid::new(field, format!("{error}")))?,
    ))
}

fn subject(content: &Content) -> String {
    let one_line = |text: &str| {
        text.split(char::is_control).filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
    };
    if let Some(title) = &content.title {
        return one_line(title.trim());
    }
    let line = one_line(content.body.trim().lines().next().unwrap_or_default());
    match line.char_indices().nth(SUBJECT_CHARS) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}

/// Each link with its label, if it has one.
fn links(content: &Content) -> impl Iterator<Item = (Option<&str>, &str)> {
    let actions =
        content.actions.iter().filter_map(|action| Some((Some(&*action.label), action.url.as_deref()?)));
    content.url.as_deref().map(|url| (None, url)).into_iter().chain(actions)
}

fn text(content: &Content) -> String {
    let links =
        links(content).map(|(label, url)| label.map_or(url.into(), |label| format!("{label}: {url}")));
    [content.body.clone()].into_iter().chain(links).collect::<Vec<_>>().join("\n\n")
}

fn html(content: &Content) -> String {
    let mut page = String::from(
        "<!doctype html>\n<html><body style=\"margin:0;padding:24px;font:16px/1.5 system-ui,sans-serif\">\n\
         <div style=\"max-width:560px;overflow-wrap:anywhere\">\n",
    );
    if let Some(title) = &content.title {
        let _ = writeln!(
            page,
            "<h1 style=\"margin:0 0 12px;font-size:20px\" dir=\"auto\">{}</h1>",
            encode_text(title)
        );
    }
    let body = encode_text(&content.body).lines().collect::<Vec<_>>().join("<br>\n");
    let _ = writeln!(page, "<p style=\"margin:0 0 20px\" dir=\"auto\">{body}</p>");
    for (label, url) in links(content) {
        let style = match label {
            Some(_) => {
                "display:inline-block;margin:0 8px 8px 0;padding:8px 16px;border-radius:6px;background:#c2410c;color:#fff;text-decoration:none"
            }
            None => "display:block;margin:0 0 20px;color:#c2410c",
        };
        let (href, label) = (encode_double_quoted_attribute(url), encode_text(label.unwrap_or(url)));
        let _ = writeln!(page, "<a href=\"{href}\" style=\"{style}\">{label}</a>");
    }
    page + "</div>\n</body></html>\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    fn content(title: Option<&str>, body: &str) -> Content {
        Content { title: title.map(String::from), body: body.into(), ..Content::default() }
    }

    #[test]
    fn markup_is_escaped_once_and_line_breaks_are_kept() {
        assert!(
            html(&content(None, "stock <min> & falling\nreorder"))
                .contains("stock &lt;min&gt; &amp; falling<br>\nreorder")
        );
    }

    #[test]
    fn a_subject_is_one_line() {
        assert_eq!(subject(&content(Some("Hi\r\nBcc: x@example.com"), "b")), "Hi Bcc: x@example.com");
        assert_eq!(subject(&content(None, "\nfirst\nsecond")), "first");
        assert_eq!(subject(&content(None, &"あ".repeat(100))), "あ".repeat(SUBJECT_CHARS) + "…");
    }
}
