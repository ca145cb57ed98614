//! Turns a notification into a text message of a bounded number of parts.

use crate::content::Content;
use crate::text;

/// Ten parts hold 1,530 characters, within the 1,600 that Twilio takes.
pub const MAX_SEGMENTS: u32 = 10;
/// The default alphabet of GSM 03.38, beyond the ASCII that it shares.
const GSM_LETTERS: &str = "£¥èéùìòÇØøÅåΔΦΓΛΩΠΨΣΘΞÆæßÉ¤¡ÄÖÑÜ§¿äöñüà";
/// Its extension table: each takes an escape and a character.
const GSM_ESCAPED: &str = "\u{c}^{}\\[~]|€";

#[derive(Debug, Clone, PartialEq)]
pub struct Sms {
    pub text: String,
    /// UCS-2, because some character is outside GSM-7.
    pub unicode: bool,
    pub segments: u32,
}

impl Sms {
    /// The title, the body and the link, each on its line. The link is kept whole or left out.
    pub fn new(content: &Content, max_segments: u32) -> Self {
        let words = content
            .title
            .iter()
            .chain([&content.body])
            .map(|part| part.trim())
            .collect::<Vec<_>>()
            .join("\n");
        let ending_with = |link: &str| {
            // No part holds more than 160 characters of at most 3 bytes.
            text::longest(&words, "...", max_segments as usize * 480, |words| {
                Some(Self::measure(format!("{words}{link}"))).filter(|sms| sms.segments <= max_segments)
            })
        };
        let with_link = content.url.as_ref().and_then(|url| ending_with(&format!("\n{url}")));
        with_link.or_else(|| ending_with("")).expect("three dots fit in one part")
    }

    fn measure(text: String) -> Self {
        let unicode = text.chars().any(|c| septets(c).is_none());
        let (alone, per_part) = if unicode { (70, 67) } else { (160, 153) };
        let sizes = text.chars().map(|c| if unicode { c.len_utf16() } else { septets(c).unwrap_or(1) });
        let mut segments = 1;
        if sizes.clone().sum::<usize>() > alone {
            // A surrogate pair or an escape never straddles two parts.
            let mut used = 0;
            for size in sizes {
                used += size;
                if used > per_part {
                    (segments, used) = (segments + 1, size);
                }
            }
        }
        Self { text, unicode, segments }
    }
}

fn septets(c: char) -> Option<usize> {
    match c {
        'a'..='z' | ' '..='Z' | '_' | '\n' | '\r' => Some(1),
        _ if GSM_ESCAPED.contains(c) => Some(2),
        _ => GSM_LETTERS.contains(c).then_some(1),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn sms(body: &str, url: Option<&str>, max_segments: u32) -> Sms {
        Sms::new(
            &Content { body: body.into(), url: url.map(String::from), ..Content::default() },
            max_segments,
        )
    }

    #[test]
    fn the_alphabet_decides_the_number_of_parts() {
        for (body, unicode, segments) in [
            ("あ".repeat(70), true, 1),
            ("あ".repeat(71), true, 2),
            ("あ".repeat(69) + "🔥", true, 2),
            ("a".repeat(159) + "’", true, 3),
            ("é".repeat(160), false, 1),
            ("a".repeat(159) + "€", false, 2),
            ("a".repeat(152) + "[" + &"a".repeat(152), false, 3),
            ("あ".repeat(66) + "🔥" + &"あ".repeat(66), true, 3),
            ("`".into(), true, 1),
        ] {
            assert_eq!(sms(&body, None, 10), Sms { text: body, unicode, segments });
        }
    }

    #[test]
    fn a_link_that_cannot_fit_is_left_out() {
        assert_eq!(sms("hello", Some(&"u".repeat(200)), 1).text, "hello");
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, ..crate::seeded() })]
        #[test]
        fn a_long_text_fills_its_parts_and_keeps_its_link(body in "[a€]{1600}|[aあ🔥]{1600}", max in 1..=MAX_SEGMENTS) {
            let sms = sms(&body, Some("https://example.com/x"), max);
            let kept = sms.text.strip_suffix("...\nhttps://example.com/x").unwrap();
            prop_assert!(body.starts_with(kept));
            prop_assert_eq!(sms.segments, max);
        }
    }
}
