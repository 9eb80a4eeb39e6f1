//! Reversible escaping of the text that would break a trace line.
//!
//! Other tools run regular expressions over these lines, so only these are changed: line feeds,
//! carriage returns, bytes that are not UTF-8 (at which `tblextr.py` stops), and a backslash that
//! would read as one of these escapes. They are written in JSON's notation, because `tblextr.py`
//! pastes the text into its JSON: `\u000a`, `\u000d`, `\udc80` to `\udcff`, and `\u005c`.

use std::borrow::Cow;
use std::io::Write;

/// Which escapes a text may hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Text {
    /// A kernel's name or a call's arguments, where `\xNN` is HIP's own notation and stays.
    Call,
    /// A roctx message, which may also hold `\x0a`, `\x0d`, `\x22` and `\x5c`.
    Message,
}

impl Text {
    /// The byte that the escape at the start of `text` stands for, and what follows the escape.
    fn read_escape(self, text: &[u8]) -> Option<(u8, &[u8])> {
        let (digits, rest) = match text {
            [b'\\', b'u', b'0', b'0', b'0', low @ (b'a' | b'd'), rest @ ..] => ([b'0', *low], rest),
            [b'\\', b'u', b'0', b'0', b'5', b'c', rest @ ..] => (*b"5c", rest),
            [b'\\', b'u', b'd', b'c', high @ b'8'..=b'f', low, rest @ ..] => ([*high, *low], rest),
            [b'\\', b'x', high @ b'0'..=b'7', low, rest @ ..] if self == Self::Message => {
                ([*high, *low], rest)
            }
            _ => return None,
        };
        let [high, low] = digits.map(|digit| b"0123456789abcdef".iter().position(|&d| d == digit));
        let byte = (high? * 16 + low?) as u8;
        matches!(byte, b'\n' | b'\r' | b'"' | b'\\' | 0x80..).then_some((byte, rest))
    }

    /// Appends `text`, escaped.
    #[inline]
    pub(super) fn push(self, out: &mut Vec<u8>, text: &[u8]) {
        // There is no early exit, so that the loop is vectorised. Non-ASCII bytes are negative as `i8`.
        let is_suspect = |byte: u8| (byte as i8 <= b'\r' as i8) | (byte == b'\\');
        if text.iter().fold(false, |found, &byte| found | is_suspect(byte)) {
            self.push_escaped(out, text);
        } else {
            out.extend_from_slice(text);
        }
    }

    fn push_escaped(self, out: &mut Vec<u8>, text: &[u8]) {
        let escape = |out: &mut Vec<u8>, unit: u16| {
            write!(out, "\\u{unit:04x}").expect("writing to a Vec cannot fail");
        };
        for chunk in text.utf8_chunks() {
            let valid = chunk.valid().as_bytes();
            for (at, &byte) in valid.iter().enumerate() {
                if byte == b'\n' || byte == b'\r' || self.read_escape(&valid[at..]).is_some() {
                    escape(out, byte.into());
                } else {
                    out.push(byte);
                }
            }
            chunk.invalid().iter().for_each(|&byte| escape(out, 0xdc00 | u16::from(byte)));
        }
    }

    /// Undoes the escapes.
    pub fn restore(self, text: &[u8]) -> Cow<'_, [u8]> {
        if memchr::memchr(b'\\', text).is_none() {
            return text.into();
        }
        let mut restored = Vec::with_capacity(text.len());
        let mut rest = text;
        while let Some((&first, tail)) = rest.split_first() {
            let (byte, after) = self.read_escape(rest).unwrap_or((first, tail));
            restored.push(byte);
            rest = after;
        }
        restored.into()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn escaped(kind: Text, text: &[u8]) -> String {
        let mut out = Vec::new();
        kind.push(&mut out, text);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn only_what_breaks_a_line_changes() {
        let harmless = "naïve \"a\"\tC:\\x64\\xfer\\new \\u00e9 \\udc7f \\\\ \\";
        assert_eq!(escaped(Text::Message, harmless.as_bytes()), harmless);
        assert_eq!(Text::Message.restore(harmless.as_bytes()), harmless.as_bytes());
        assert_eq!(escaped(Text::Call, br#"(fname="\xc3\xa9")"#), r#"(fname="\xc3\xa9")"#);
        assert_eq!(
            escaped(Text::Message, b"a\r\n\xff\\u000a\\x0a"),
            r"a\u000d\u000a\udcff\u005cu000a\u005cx0a"
        );
    }

    #[test]
    fn a_message_may_hold_the_escapes_of_dispatch_names() {
        let (mut out, message) = (Vec::new(), b"a\"\r\n\\x41");
        crate::escape::push_name(&mut out, message);
        assert_eq!(Text::Message.restore(&out), &message[..]);
    }

    proptest! {
        #![proptest_config(rocprof_test_support::seeded(2000))]

        #[test]
        fn escaping_is_reversible(
            pieces in prop::collection::vec(prop::sample::select(vec![
                &b"\\"[..], b"u00", b"udc", b"x", b"0a", b"0d", b"5c", b"22", b"ff", b"7f", b"\n",
                b"\r", b"\xc3", b"\xa9",
            ]), 0..10)
        ) {
            for kind in [Text::Call, Text::Message] {
                let text = escaped(kind, &pieces.concat());
                prop_assert!(!text.contains(['\n', '\r']));
                prop_assert_eq!(kind.restore(text.as_bytes()), pieces.concat());
            }
        }
    }
}
