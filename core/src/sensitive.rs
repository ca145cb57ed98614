//! Content that only its recipients may see, such as a login code or a reset link.

use crate::content::Content;
use crate::time::{Moment, Span};

const SHORTEST_WAIT: Span = Span(500);
const LONGEST_WAIT: Span = Span::minutes(1);

/// What an app key may read of it, which is also all that erasing leaves.
pub fn redacted(content: Content) -> Content {
    if !content.sensitive {
        return content;
    }
    let Content { category, priority, collapse_key, sensitive, .. } = content;
    Content { category, priority, collapse_key, sensitive, ..Content::default() }
}

/// When to look again at one that is still on its way. Most are final within seconds of their
/// start, and one that waits for days must not cost a look each second.
pub fn next_look(start: Moment, now: Moment) -> Moment {
    let wait = if now < start { start - now } else { Span((now - start).0 / 4) };
    now + wait.clamp(SHORTEST_WAIT, LONGEST_WAIT)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_labels_are_left() {
        let json = r#"{"title":"t","body":"b","url":"https://example.com/","actions":[{"id":"a","label":"A"}],
            "data":{"code":1},"category":"login","priority":"high","sensitive":true}"#;
        assert_eq!(
            crate::to_json(&redacted(serde_json::from_str(json).unwrap())),
            r#"{"body":"","category":"login","priority":"high","sensitive":true}"#
        );
        assert_eq!(redacted(Content { body: "b".into(), ..Content::default() }).body, "b");
    }

    #[test]
    fn looks_thin_out_but_are_never_over_a_minute_apart() {
        let start = Moment(0) + Span::days(1);
        for (age, wait) in
            [(0, 500), (20_000, 5000), (3_600_000, 60_000), (-2000, 2000), (-3_600_000, 60_000)]
        {
            assert_eq!(next_look(start, start + Span(age)), start + Span(age + wait));
        }
    }
}
