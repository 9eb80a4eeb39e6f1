//! Reversible escaping of a name that would otherwise break its line.
//!
//! rocprof's `tblextr.py` loses a record whose name holds a double quote or a line break, and the
//! whole file if it is not UTF-8. Such bytes are written as `\xNN`. So is a backslash before an
//! `x`, which keeps the escaping reversible. Every other name is written as it came.

use std::borrow::Cow;

/// Appends `name`, escaped.
pub fn push_name(out: &mut Vec<u8>, name: &[u8]) {
    let escape = |out: &mut Vec<u8>, byte: u8| out.extend(format!("\\x{byte:02x}").bytes());
    for chunk in name.utf8_chunks() {
        let valid = chunk.valid().as_bytes();
        for (at, &byte) in valid.iter().enumerate() {
            if b"\"\n\r".contains(&byte) || valid[at..].starts_with(b"\\x") {
                escape(out, byte);
            } else {
                out.push(byte);
            }
        }
        chunk.invalid().iter().for_each(|&byte| escape(out, byte));
    }
}

/// Undoes [`push_name`].
pub fn restore(text: &[u8]) -> Cow<'_, [u8]> {
    if memchr::memchr(b'\\', text).is_none() {
        return text.into();
    }
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    let mut restored = Vec::with_capacity(text.len());
    let mut rest = text;
    while let Some((&first, tail)) = rest.split_first() {
        if let [b'\\', b'x', high, low, after @ ..] = rest
            && let (Some(high), Some(low)) = (digit(high), digit(low))
        {
            restored.push((high * 16 + low) as u8);
            rest = after;
        } else {
            restored.push(first);
            rest = tail;
        }
    }
    restored.into()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn escaped(name: &[u8]) -> String {
        let mut out = Vec::new();
        push_name(&mut out, name);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn only_what_breaks_a_line_changes() {
        assert_eq!(escaped("naïve<'\\0'>(a\tb)".as_bytes()), "naïve<'\\0'>(a\tb)");
        assert_eq!(escaped(b"a\"b\n\xff\\x22"), r"a\x22b\x0a\xff\x5cx22");
    }

    proptest! {
        #![proptest_config(rocprof_test_support::seeded(2000))]

        #[test]
        fn escaping_is_reversible(
            name in prop::collection::vec(prop::sample::select(&b"\\x2a\"\n\r\xc3\xa9"[..]), 0..12)
        ) {
            let text = escaped(&name);
            prop_assert!(!text.contains(['"', '\n', '\r']));
            prop_assert_eq!(restore(text.as_bytes()), name);
        }
    }
}
