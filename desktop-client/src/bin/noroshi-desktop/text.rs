//! Other people's text, made harmless.

use std::fmt::Display;
use std::io::Write;

use url::Url;

/// A terminal would obey control characters, and D-Bus refuses a NUL.
pub(crate) fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\t', "\u{fffd}")
}

/// At most `limit` characters, and an ellipsis if there were more.
pub(crate) fn one_line(text: &str, limit: usize) -> String {
    let line = printable(&text.split_whitespace().collect::<Vec<_>>().join(" "));
    match line.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", line[..end].trim_end()),
        None => line,
    }
}

/// The system's opener would also run files and hand other schemes to any program that claims them.
pub(crate) fn web_link(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// One line on standard error, which may be closed, as it is once a terminal has gone.
pub(crate) fn log(message: impl Display) {
    let _ = std::io::stderr().write_all((printable(&message.to_string()) + "\n").as_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_web_links_open() {
        for text in ["file:///etc/passwd", "javascript:alert(1)", "smb://host/x", "--help", "calc.exe", ""] {
            assert_eq!(web_link(text), None, "{text}");
        }
        let link = web_link(" HTTPS://example.com/a b\"c").unwrap();
        assert_eq!(link.as_str(), "https://example.com/a%20b%22c");
    }

    #[test]
    fn a_line_is_cut_between_characters() {
        assert_eq!(one_line("狼煙\r\n  が上がった", 4), "狼煙 が…");
        assert_eq!(one_line("a\0b", 3), "a\u{fffd}b");
    }
}
