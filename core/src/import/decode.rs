//! Turning an upload into text as it arrives, and refusing what would come out garbled.

use encoding_rs::{DecoderResult, Encoding, UTF_8};

use super::{MAX_FILE, MAX_LINE, Place};
use crate::input::{Checked, Invalid};

/// How the files of Excel and LibreOffice begin.
const WORKBOOKS: [&[u8]; 2] = [b"PK\x03\x04", b"\xd0\xcf\x11\xe0"];

pub struct Decoder {
    inner: encoding_rs::Decoder,
    place: Place,
    line_length: usize,
    /// Whether all so far is also UTF-8, and if so whether that shows anything.
    as_utf8: Option<(encoding_rs::Decoder, bool)>,
}

impl Decoder {
    /// A byte order mark stands before the label.
    pub fn new(label: Option<&str>) -> Checked<Self> {
        // What Windows users call these.
        let label = label.map(|label| if label.eq_ignore_ascii_case("cp932") { "shift_jis" } else { label });
        let encoding =
            label.map_or(Some(UTF_8), |label| Encoding::for_label_no_replacement(label.as_bytes()));
        let encoding = encoding
            .ok_or_else(|| Invalid::new("encoding", "is not a charset such as shift_jis or windows-1252"))?;
        Ok(Self {
            inner: encoding.new_decoder(),
            place: Place { byte: 0, line: 1 },
            line_length: 0,
            as_utf8: (encoding != UTF_8).then(|| (UTF_8.new_decoder_without_bom_handling(), false)),
        })
    }

    pub fn decode(&mut self, bytes: &[u8], last: bool) -> Checked<String> {
        let refuse = |problem: String| Err(Invalid::new("file", problem));
        if self.place.byte == 0 && WORKBOOKS.iter().any(|magic| bytes.starts_with(magic)) {
            return refuse("is a workbook or an archive; save it as CSV UTF-8".into());
        }
        let (text, whole) = run(&mut self.inner, bytes, last);
        let before = self.place;
        let line_at = |end| before.past(text.as_bytes(), 0..end).line;
        if let Some(at) = text.find('\0').or((!whole).then_some(text.len())) {
            return refuse(format!(
                "is not {} text at line {}; save it as CSV UTF-8, or name its charset with `encoding`: Excel's is \
                 shift_jis in Japan and windows-1252 in western Europe",
                self.inner.encoding().name(),
                line_at(at)
            ));
        }
        let mut end = 0;
        for (index, line) in text.as_bytes().split(|&byte| byte == b'\n' || byte == b'\r').enumerate() {
            self.line_length = line.len() + if index == 0 { self.line_length } else { 0 };
            if self.line_length > MAX_LINE {
                return refuse(format!("has over {} KiB in line {}", MAX_LINE / 1024, line_at(end)));
            }
            end += line.len() + 1;
        }
        self.place = before.past(text.as_bytes(), 0..text.len());
        if self.place.byte > MAX_FILE {
            return refuse("is over 1 GiB as UTF-8; split it".into());
        }
        self.as_utf8.take_if(|(decoder, shows)| {
            let (text, whole) = run(decoder, bytes, last);
            *shows |= !text.is_ascii();
            !whole
        });
        match self.as_utf8 {
            Some((_, true)) if last && self.inner.encoding() != UTF_8 => {
                Err(Invalid::new("encoding", "would garble this file, which is UTF-8; leave it out"))
            }
            _ => Ok(text),
        }
    }
}

/// Gives the text up to any fault, and whether there was none.
fn run(decoder: &mut encoding_rs::Decoder, bytes: &[u8], last: bool) -> (String, bool) {
    let mut text =
        String::with_capacity(decoder.max_utf8_buffer_length_without_replacement(bytes.len()).unwrap_or(0));
    let (result, _) = decoder.decode_to_string_without_replacement(bytes, &mut text, last);
    (text, result == DecoderResult::InputEmpty)
}
