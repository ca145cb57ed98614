//! Sorts the many wordings of mail servers' refusals into a few causes.

use std::collections::BTreeMap;

use serde::Deserialize;

named_enum! {
    /// Why a mail server refused or deferred a message.
    pub enum Cause {
        NoSuchUser = "no_such_user",
        MailboxFull = "mailbox_full",
        Spam = "spam",
        Blocklisted = "blocklisted",
        Throttled = "throttled",
        Authentication = "authentication",
    }
}

/// The first match wins. Words come before enhanced codes, which servers use loosely: Gmail
/// answers 5.2.1 both for a disabled mailbox and for one that gets mail too fast.
const WORDINGS: &[(Cause, &str)] = &[
    (
        Cause::MailboxFull,
        "mailbox full|mailbox is full|over quota|overquota|out of storage|mailbox size limit|mailfolder is full",
    ),
    (
        Cause::Authentication,
        "dmarc|dkim|spf|unauthenticated|authentication|not authenticated|ptr record|reverse dns|relay access denied|relaying denied",
    ),
    (
        Cause::Blocklisted,
        "blocklist|block list|blacklist|black list|spamhaus|spamcop|barracuda|dnsbl|listed at|listed in|listed by|banned sending ip|s3150",
    ),
    (
        Cause::Throttled,
        "rate limit|ratelimit|rate-limit|unusual rate|at a rate|too quickly|too many|throttl|greylist|graylist|server busy|sending limit|sending quota|unexpected volume",
    ),
    (Cause::Spam, "spam|unsolicited|junk|reputation|local policy|content rejected|phishing|virus"),
    (
        Cause::NoSuchUser,
        "no such user|no such recipient|no such mailbox|user unknown|unknown user|unknown recipient|recipient unknown|does not exist|doesn't exist|user not found|recipient not found|recipientnotfound|mailbox not found|invalid recipient|no mailbox|doesn't have a|account is disabled|mailbox is disabled",
    ),
];

pub const NO_MAILBOX: &str = "5.1.1|5.1.2|5.1.3|5.1.6|5.1.10|5.2.1";

const ENHANCED_CODES: &[(Cause, &str)] = &[
    (Cause::NoSuchUser, NO_MAILBOX),
    (Cause::MailboxFull, "4.2.2|5.2.2"),
    (Cause::Authentication, "5.7.8|5.1.7|5.1.8|5.7.20|5.7.23|5.7.25|5.7.26|5.7.27|5.7.509|5.7.515"),
    (Cause::Throttled, "4.7.0|4.7.1|4.7.28|4.7.500|4.7.650|4.3.2|4.4.5"),
];

/// The operator's own wordings, which are tried before ours.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(transparent)]
pub struct Causes(BTreeMap<Cause, Vec<String>>);

impl Causes {
    pub fn of(&self, reply: &str) -> Option<Cause> {
        // A quoted address such as spam@example.com says nothing about the cause.
        let words: Vec<_> = reply.split_whitespace().filter(|word| !word.contains('@')).collect();
        let text = words.join(" ").to_lowercase();
        let own = |wording: &String| !wording.is_empty() && text.contains(&wording.to_lowercase());
        let first = |table: &[(Cause, &str)], found: &dyn Fn(&str) -> bool| {
            table.iter().find(|(_, list)| list.split('|').any(found)).map(|&(cause, _)| cause)
        };
        (self.0.iter().find(|(_, wordings)| wordings.iter().any(own)).map(|(&cause, _)| cause))
            .or_else(|| first(WORDINGS, &|wording| text.contains(wording)))
            .or_else(|| first(ENHANCED_CODES, &|code| enhanced_code(reply) == Some(code)))
    }
}

/// The `5.1.1` that may follow a reply's basic code.
pub fn enhanced_code(reply: &str) -> Option<&str> {
    let is_code =
        |word: &&str| word.split('.').count() == 3 && word.split('.').all(|part| part.parse::<u16>().is_ok());
    reply.split([' ', '-']).take(2).find(is_code)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wordings_are_sorted_into_causes() {
        for (reply, cause) in [
            ("550 5.1.1 <spam@example.com>: Recipient address rejected", Some(Cause::NoSuchUser)),
            ("550 Unknown user a@docomo.ne.jp", Some(Cause::NoSuchUser)),
            ("452-4.2.2 The inbox is out of storage space", Some(Cause::MailboxFull)),
            ("550 5.2.1 This user is receiving mail at a rate that prevents more", Some(Cause::Throttled)),
            ("421 4.7.28 Unusual rate of unsolicited mail from your address", Some(Cause::Throttled)),
            ("554 5.7.1 Client host blocked using zen.spamhaus.org", Some(Cause::Blocklisted)),
            ("550 5.7.1 This message is likely UNSOLICITED mail", Some(Cause::Spam)),
            ("550 5.7.26 Rejected by the domain's DMARC policy", Some(Cause::Authentication)),
            ("554 Transaction failed at 10.5.1.1", None),
        ] {
            assert_eq!(Causes::default().of(reply), cause, "{reply}");
        }
    }

    #[test]
    fn the_operators_wordings_come_first() {
        let causes = Causes([(Cause::Throttled, vec!["Unknown User, for now".into()])].into());
        assert_eq!(causes.of("550 unknown  user, for now"), Some(Cause::Throttled));
    }
}
