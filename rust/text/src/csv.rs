//! Escapes CSV fields so that a spreadsheet does not run a name or a path as a formula.

use std::borrow::Cow;

const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

/// `text`, after an apostrophe if it begins as a formula does.
pub fn guarded(text: &str) -> Cow<'_, str> {
    if text.starts_with(FORMULA_STARTS) { format!("'{text}").into() } else { text.into() }
}

/// Undoes [`guarded`].
pub fn unguarded(field: &[u8]) -> &[u8] {
    match field {
        [b'\'', first, ..] if FORMULA_STARTS.contains(&char::from(*first)) => &field[1..],
        _ => field,
    }
}

/// A guarded and quoted field.
pub fn field(text: &str) -> String {
    format!("\"{}\"", guarded(text).replace('"', "\"\""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_formula_is_guarded() {
        assert_eq!(field(r#"=cmd("a")"#), r#""'=cmd(""a"")""#);
        assert_eq!(field("a=b"), r#""a=b""#);
        for text in ["@sum", "-1", "'quoted'", ""] {
            assert_eq!(unguarded(guarded(text).as_bytes()), text.as_bytes());
        }
    }
}
