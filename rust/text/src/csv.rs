//! Escapes CSV fields so that a spreadsheet does not run a name or a path as a formula.

use std::borrow::Cow;

const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

/// `text`, after an apostrophe if it begins as a formula does.
pub fn escape_formula(text: &str) -> Cow<'_, str> {
    if text.starts_with(FORMULA_STARTS) { format!("'{text}").into() } else { text.into() }
}

/// Undoes [`escape_formula`].
pub fn unescape_formula(field: &[u8]) -> &[u8] {
    match field {
        [b'\'', first, ..] if FORMULA_STARTS.contains(&char::from(*first)) => &field[1..],
        _ => field,
    }
}

/// Whether `text` must be written as a [`field`] to stay one piece of text.
pub fn needs_quotes(text: &str) -> bool {
    text.starts_with(FORMULA_STARTS) || text.contains([',', '"', '\n', '\r'])
}

/// A quoted field, with a leading formula character escaped.
pub fn field(text: &str) -> String {
    format!("\"{}\"", escape_formula(text).replace('"', "\"\""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_formula_is_escaped() {
        assert_eq!(field(r#"=cmd("a")"#), r#""'=cmd(""a"")""#);
        assert_eq!(field("a=b"), r#""a=b""#);
        for text in ["@sum", "-1", "'quoted'", ""] {
            assert_eq!(unescape_formula(escape_formula(text).as_bytes()), text.as_bytes());
        }
    }
}
