//! What a category adds to its mail: an unsubscribe link, a pixel, and redirects on the other links.

use html_escape::{decode_html_entities, encode_double_quoted_attribute};
use lol_html::{RewriteStrSettings, element, rewrite_str};
use noroshi_core::id::DeliveryId;
use noroshi_core::input::{self, Checked, Invalid};
use noroshi_core::link::{Links, Redirect};
use noroshi_core::message::{MailLinks, Message};

use super::Mail;

/// By language.
const UNSUBSCRIBE: [(&str, &str); 9] = [
    ("de", "Abmelden"),
    ("es", "Cancelar la suscripción"),
    ("fr", "Se désabonner"),
    ("it", "Annulla l'iscrizione"),
    ("ja", "配信停止"),
    ("ko", "수신 거부"),
    ("nl", "Afmelden"),
    ("pt", "Cancelar subscrição"),
    ("zh", "退订"),
];

pub(super) fn add(mail: &mut Mail, message: &Message) -> Checked {
    let MailLinks { unsubscribe, pixel, redirects } = &message.links;
    if let Some(links) = redirects {
        mail.html = redirected(&mail.html, links, message.id)
            .map_err(|error| Invalid::new("email.html", error.to_string()))?;
    }
    let mut footer = String::new();
    if let Some(url) = unsubscribe {
        let language = message.to.locale.as_deref().and_then(|locale| locale.split('-').next());
        let word = UNSUBSCRIBE
            .iter()
            .find(|(known, _)| Some(*known) == language)
            .map_or("Unsubscribe", |(_, word)| word);
        mail.headers.extend(unsubscribe_headers(url));
        if !mail.text.contains(url) {
            mail.text += &format!("\n\n{word}: {url}");
        }
        if !mail.html.contains(url) {
            let href = encode_double_quoted_attribute(url);
            footer = format!(
                "<p style=\"margin:24px 0 0;font:13px system-ui,sans-serif\"><a href=\"{href}\" style=\"color:#6b7280\">{word}</a></p>\n"
            );
        }
    }
    footer.extend(pixel.iter().map(|url| {
        format!("<img src=\"{}\" width=\"1\" height=\"1\" alt=\"\">\n", encode_double_quoted_attribute(url))
    }));
    if !footer.is_empty() {
        mail.html
            .insert_str(mail.html.to_ascii_lowercase().rfind("</body").unwrap_or(mail.html.len()), &footer);
    }
    Ok(())
}

/// RFC 8058.
pub(super) fn unsubscribe_headers(url: &str) -> [(&'static str, String); 2] {
    [("List-Unsubscribe", format!("<{url}>")), ("List-Unsubscribe-Post", "List-Unsubscribe=One-Click".into())]
}

fn redirected(
    html: &str,
    links: &Links,
    delivery: DeliveryId,
) -> Result<String, lol_html::errors::RewritingError> {
    let handler = element!("a[href]", |anchor| {
        let target =
            input::link("href", &decode_html_entities(&anchor.get_attribute("href").unwrap_or_default()));
        if let Some(target) = target.ok().filter(|target| !links.is_about_consent(target)) {
            anchor.set_attribute("href", &links.url(&Redirect(delivery, target)))?;
        }
        Ok(())
    });
    rewrite_str(html, RewriteStrSettings::new().append_element_content_handler(handler))
}
