//! A mail that was handed to the relay. It is kept as it came, and each recipient gets a
//! notification that points to it and holds nothing of its body.

mod incoming;

use std::sync::Arc;
use std::time::UNIX_EPOCH;

use mail_parser::MessageParser;
use serde::{Deserialize, Serialize};

pub use self::incoming::Incoming;
use crate::address;
use crate::content::EmailExtras;
use crate::credential::Hash;
use crate::input::{Checked, Invalid};
use crate::publish::{Draft, Idempotency, Publish, To};
use crate::time::{Moment, Span};
use crate::user::Profile;

const MAX_HEADER: usize = 256 * 1024;
/// More `Received` lines than this mean that the mail goes in circles.
const MAX_HOPS: usize = 50;
const CATEGORY: &str = "X-Noroshi-Category";
const PRIORITY: &str = "X-Noroshi-Priority";
/// What recipients must not see, and what only the last server may add.
const DROPPED: [&str; 5] = ["Bcc", "Resent-Bcc", "Return-Path", CATEGORY, PRIORITY];

/// Stored once for all of its recipients.
#[derive(Debug)]
pub struct Original {
    pub id: i64,
    pub bytes: Vec<u8>,
}

/// What a notification keeps of it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Relayed {
    pub id: i64,
    pub size: usize,
    /// Where bounces go.
    pub sender: Option<String>,
}

pub struct Submission {
    pub id: i64,
    /// `None` for a bounce.
    pub sender: Option<String>,
    pub recipients: Vec<String>,
    /// With CRLF after each line.
    pub mail: Vec<u8>,
    /// The relay's name.
    pub host: String,
    pub category: Option<String>,
}

impl Submission {
    pub fn into_drafts(self, now: Moment) -> Checked<Vec<Draft>> {
        let (fields, body) = split(&self.mail)?;
        let header = &self.mail[..self.mail.len() - body.len()];
        let parsed = crate::panics::contained(|| MessageParser::default().parse_headers(header));
        let parsed = parsed.flatten().ok_or_else(|| refuse("has a header that cannot be read"))?;
        let count = |name: &str| fields.iter().filter(|field| field.0.eq_ignore_ascii_case(name)).count();
        let ours = |name: &'static str| parsed.header_raw(name).map(|value| value.trim().to_owned());
        if count("Received") > MAX_HOPS {
            return Err(refuse("has passed too many servers; is this relay its own provider?"));
        }
        let author = parsed.from().and_then(|from| address::email("", from.first()?.address()?).ok());
        let from = author.or(self.sender.clone()).ok_or_else(|| refuse("has no address in From"))?;

        let date = httpdate::fmt_http_date(UNIX_EPOCH + Span(now.0).duration()).replace("GMT", "+0000");
        let mut head =
            format!("Received: by {} (Noroshi) with ESMTPA id {:x};\r\n\t{date}\r\n", self.host, self.id);
        let id = format!("<relay.{:x}@{}>", self.id, address::domain(&from));
        for (name, value) in [("From", &from), ("Date", &date), ("Message-ID", &id)] {
            head.extend((count(name) == 0).then(|| format!("{name}: {value}\r\n")));
        }
        let kept =
            fields.iter().filter(|field| !DROPPED.iter().any(|name| name.eq_ignore_ascii_case(field.0)));
        let pieces: Vec<_> =
            [head.as_bytes()].into_iter().chain(kept.map(|field| field.1)).chain([body]).collect();
        let original = Arc::new(Original { id: self.id, bytes: pieces.concat() });

        // A client that missed our 250 sends the same bytes again. Without an id, they may be a new mail.
        let fingerprint = (count("Message-ID") > 0).then(|| Hash::of(&self.mail).to_hex());
        let priority = ours(PRIORITY)
            .map(|name| name.to_lowercase().parse())
            .transpose()
            .map_err(|problem: String| Invalid::new(PRIORITY, problem))?;
        let draft = |recipient: &String| {
            let publish = Publish {
                to: To::Profile(Box::new(Profile {
                    email: Some(Some(recipient.clone())),
                    ..Profile::default()
                })),
                title: super::title(
                    parsed.subject().filter(|text| !text.trim().is_empty()).unwrap_or("(no subject)"),
                ),
                body: Some(format!("A relayed mail of {} bytes", self.mail.len())),
                category: ours(CATEGORY).or(self.category.clone()),
                priority,
                email: Some(EmailExtras { from: Some(from.clone()), ..EmailExtras::default() }),
                relayed: Some(Relayed {
                    id: self.id,
                    size: original.bytes.len(),
                    sender: self.sender.clone(),
                }),
                ..Publish::default()
            };
            let idempotency = fingerprint.as_ref().map(|mail| {
                let hash = Hash::of(format!("{mail}{recipient}").as_bytes());
                Idempotency { key: format!("\u{1f}{}", &hash.to_hex()[..32]), hash }
            });
            Ok(Draft { original: Some(original.clone()), idempotency, ..publish.into_draft(now)? })
        };
        self.recipients.iter().map(draft).collect()
    }
}

/// A header's name, and all of its lines.
type Field<'a> = (&'a str, &'a [u8]);

/// Gives the fields, and the rest from the empty line on.
fn split(mail: &[u8]) -> Checked<(Vec<Field<'_>>, &[u8])> {
    let (mut fields, mut start, mut end) = (Vec::<Field>::new(), 0, 0);
    for (number, line) in
        (1..).zip(mail.split_inclusive(|&byte| byte == b'\n').take_while(|&line| line != b"\r\n"))
    {
        let name = line
            .iter()
            .position(|&byte| byte == b':')
            .and_then(|colon| str::from_utf8(line[..colon].trim_ascii_end()).ok());
        match (
            name.filter(|name| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_graphic())),
            fields.last_mut(),
        ) {
            (_, Some(field)) if matches!(line[0], b' ' | b'\t') => field.1 = &mail[start..end + line.len()],
            (Some(name), _) => {
                start = end;
                fields.push((name, line));
            }
            _ => {
                return Err(refuse(&format!(
                    "has no header on line {number}; an empty line must come before the body"
                )));
            }
        }
        end += line.len();
        if end > MAX_HEADER {
            return Err(refuse("has a header of over 256 KiB"));
        }
    }
    if fields.is_empty() { Err(refuse("has no header")) } else { Ok((fields, &mail[end..])) }
}

fn refuse(problem: &str) -> Invalid {
    Invalid::new("the mail", problem)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drafts(mail: &str) -> Checked<Vec<Draft>> {
        let (sender, recipients) =
            (Some("app@example.com".into()), vec!["a@example.com".into(), "b@example.com".into()]);
        Submission { id: 255, sender, recipients, mail: mail.into(), host: "relay".into(), category: None }
            .into_drafts(Moment(0))
    }

    #[test]
    fn blind_copies_are_hidden_and_what_is_missing_is_added() {
        let drafts = drafts("Subject: =?UTF-8?B?54u854WZ?=\r\nBCC: b@example.com,\r\n c@example.com\r\nx-noroshi-category: bills\r\n\r\nBcc: text\r\n").unwrap();
        assert_eq!(
            str::from_utf8(&drafts[1].original.as_ref().unwrap().bytes).unwrap(),
            "Received: by relay (Noroshi) with ESMTPA id ff;\r\n\tThu, 01 Jan 1970 00:00:00 +0000\r\nFrom: app@example.com\r\n\
             Date: Thu, 01 Jan 1970 00:00:00 +0000\r\nMessage-ID: <relay.ff@example.com>\r\nSubject: =?UTF-8?B?54u854WZ?=\r\n\r\nBcc: text\r\n"
        );
        assert!(drafts[0].content.contains("狼煙") && !drafts[0].content.contains("text"));
        assert_eq!((drafts[0].category.as_deref(), drafts[0].idempotency.is_none()), (Some("bills"), true));
    }

    #[test]
    fn what_is_no_mail_is_refused_with_its_cause() {
        let circling = "Received: by relay\r\n".repeat(51);
        for (mail, cause) in [
            ("", "no header"),
            ("Subject: a\r\nhello there\r\n", "line 2"),
            (" folded\r\n", "line 1"),
            (&circling, "too many"),
        ] {
            assert!(drafts(mail).unwrap_err().problem.contains(cause), "{mail}");
        }
    }
}
