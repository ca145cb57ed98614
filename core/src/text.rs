//! Shortening text without breaking a character.

use unicode_segmentation::UnicodeSegmentation;

const MAX_DETAIL_CHARS: usize = 300;

/// A third party's words, fit for a timeline or a log: one short line.
pub fn detail(words: &str) -> String {
    words.trim().chars().take(MAX_DETAIL_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect()
}

/// What `fits` makes of the whole text, or else of its longest beginning that ends with `mark`.
/// Nothing longer than `max_bytes` is tried.
pub fn longest<T>(text: &str, mark: &str, max_bytes: usize, fits: impl Fn(&str) -> Option<T>) -> Option<T> {
    if let Some(whole) = Some(text).filter(|text| text.len() <= max_bytes).and_then(&fits) {
        return Some(whole);
    }
    let ends: Vec<_> =
        text.grapheme_indices(true).map(|(end, _)| end).take_while(|&end| end <= max_bytes).collect();
    let cut_at = |end: usize| fits(&format!("{}{mark}", &text[..end]));
    let fitting = ends.partition_point(|&end| cut_at(end).is_some());
    cut_at(ends[fitting.checked_sub(1)?])
}
