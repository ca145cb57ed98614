//! The lines that follow SMTP's `DATA`.
//!
//! Only CRLF, a dot and CRLF end them, and every line is kept with CRLF. So no server after us can
//! find an end of the mail where we found none, and take the rest as commands.

#[derive(Default)]
pub struct Incoming {
    pub bytes: Vec<u8>,
    /// The unfinished line.
    line: Vec<u8>,
    after_bare_lf: bool,
}

impl Incoming {
    /// Gives how much it has used, once the mail has ended.
    pub fn take(&mut self, input: &[u8]) -> Option<usize> {
        let mut used = 0;
        for piece in input.split_inclusive(|&byte| byte == b'\n') {
            used += piece.len();
            self.line.extend_from_slice(piece);
            let Some(line) = self.line.strip_suffix(b"\n") else { break };
            if line == b".\r" && !self.after_bare_lf {
                return Some(used);
            }
            self.after_bare_lf = !line.ends_with(b"\r");
            let line = line.strip_suffix(b"\r").unwrap_or(line);
            for part in line
                .strip_prefix(b".")
                .filter(|rest| !rest.is_empty())
                .unwrap_or(line)
                .split(|&byte| byte == b'\r')
            {
                self.bytes.extend_from_slice(part);
                self.bytes.extend_from_slice(b"\r\n");
            }
            self.line.clear();
        }
        None
    }

    pub fn size(&self) -> usize {
        self.bytes.len() + self.line.len()
    }

    /// For a mail that will be refused. Its end is still found.
    pub fn discard(&mut self) {
        self.bytes = Vec::new();
        self.line = self.line.split_off(self.line.len().saturating_sub(3));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_dot_beside_a_bare_line_ending_ends_nothing() {
        let mut incoming = Incoming::default();
        assert_eq!(incoming.take(b"a\n.\r\nb\r\n.\nc\r.\r\n.\r\nQUIT"), Some(18));
        assert_eq!(incoming.bytes, b"a\r\n.\r\nb\r\n.\r\nc\r\n.\r\n");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn lines_arrive_whole_however_they_are_cut(lines in prop::collection::vec("[.a ]{0,4}", 0..8), size in 1..9_usize) {
            let stuffed: String = lines.iter().map(|line| format!("{}{line}\r\n", if line.starts_with('.') { "." } else { "" })).collect();
            let (wire, mut incoming, mut discarded) = (stuffed + ".\r\n", Incoming::default(), Incoming::default());
            let ends: Vec<_> = wire.as_bytes().chunks(size).map(|piece| {
                discarded.discard();
                (incoming.take(piece).is_some(), discarded.take(piece).is_some())
            }).collect();
            prop_assert!(ends.iter().rev().enumerate().all(|(index, &end)| end == (index == 0, index == 0)));
            prop_assert_eq!(incoming.bytes, lines.iter().flat_map(|line| format!("{line}\r\n").into_bytes()).collect::<Vec<_>>());
        }
    }
}
