//! Mail as its reader gets it.

use mail_parser::MessageParser;

use super::{Api, World, eventually};

#[derive(Debug)]
pub(crate) struct Letter {
    pub(crate) subject: String,
    pub(crate) text: String,
    pub(crate) html: String,
    /// From the `List-Unsubscribe` header, if it offers one click.
    pub(crate) unsubscribe: Option<String>,
}

impl Letter {
    /// The first address in its HTML that has this in it.
    pub(crate) fn link(&self, part: &str) -> &str {
        self.html.split('"').find(|it| it.starts_with("http") && it.contains(part)).unwrap()
    }
}

impl World {
    /// Waits until the user has that many.
    pub(crate) async fn letters(&self, user: &str, count: usize) -> Vec<Letter> {
        let address = format!("{user}@example.com");
        let arrived = async || {
            let all = self.mail.received().into_iter().filter(|mail| mail.to == address);
            Some(all.map(|mail| read(&mail.body)).collect::<Vec<_>>()).filter(|all| all.len() >= count)
        };
        let letters = eventually("mail", arrived).await;
        assert_eq!(letters.len(), count, "{letters:?}");
        letters
    }
}

impl Api {
    /// As a mail program does.
    pub(crate) async fn unsubscribe(&self, letter: &Letter) {
        let request =
            self.client.post(letter.unsubscribe.as_ref().unwrap()).body("List-Unsubscribe=One-Click");
        assert_eq!(request.send().await.unwrap().status(), 200);
    }
}

fn read(raw: &[u8]) -> Letter {
    let mail = MessageParser::new().parse(raw).unwrap();
    let one_click =
        mail.header_raw("List-Unsubscribe-Post").map(str::trim) == Some("List-Unsubscribe=One-Click");
    let unsubscribe = mail.header_raw("List-Unsubscribe").filter(|_| one_click);
    Letter {
        subject: mail.subject().unwrap_or_default().into(),
        text: mail.body_text(0).unwrap().replace("\r\n", "\n"),
        html: mail.body_html(0).unwrap().into(),
        unsubscribe: unsubscribe.map(|it| it.trim().trim_matches(['<', '>']).into()),
    }
}
