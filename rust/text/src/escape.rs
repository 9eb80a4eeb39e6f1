//! Makes users' text safe to quote in a message.

use std::borrow::Cow;
use std::str::Utf8Chunk;

/// Escapes control characters, invisible characters and bidirectional overrides, so that `text`
/// prints safely on one line.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| {
        let is_hidden = matches!(c, '\u{200b}' | '\u{feff}');
        let moves_text = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        c.is_control() || is_hidden || moves_text
    };
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let escape = |c: char| if is_unsafe(c) { c.escape_default().collect() } else { c.to_string() };
    text.chars().map(escape).collect::<String>().into()
}

/// Bytes as text. Those that are not UTF-8 become `\xNN`, so that different names stay different.
pub fn from_bytes(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.into();
    }
    let escaped = |chunk: Utf8Chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii());
    bytes.utf8_chunks().map(escaped).collect::<String>().into()
}

/// The first `max_chars` characters of `text`, followed by `...` if there are more.
pub fn truncate(text: &str, max_chars: usize) -> Cow<'_, str> {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}...", &text[..end]).into(),
        None => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_unsafe_characters_are_escaped() {
        assert_eq!(printable("a\n\x1b[2J\u{202e}\u{feff}"), r"a\n\u{1b}[2J\u{202e}\u{feff}");
        assert_eq!(printable(r#"it's "é" \ 図"#), r#"it's "é" \ 図"#);
    }
}
