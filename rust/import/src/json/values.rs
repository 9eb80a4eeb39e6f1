//! Values in Chrome traces, whose writers quote numbers or not as they please.

use rocprof_records::cursor::Cursor;
use serde::Deserialize;
use serde_json::value::RawValue;

/// What C++, Python and PyTorch write for a number that is not finite. JSON allows none of them.
const NOT_FINITE: [&str; 8] = ["NaN", "nan", "-nan", "inf", "-inf", "Infinity", "-Infinity", "N/A"];

/// A number that need not be finite.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a number")]
pub enum Real {
    Finite(f64),
    /// See [`without_infinities`].
    NotFinite([u8; 0]),
}

impl From<Real> for f64 {
    fn from(real: Real) -> Self {
        match real {
            Real::Finite(value) => value,
            Real::NotFinite([]) => Self::NAN,
        }
    }
}

/// The text with `[]` for each key's value that is not finite, or `None` if it has none. That fits
/// in the place of `NaN`, as `null` would not, so the positions in messages stay right.
pub fn without_infinities(text: &str) -> Option<String> {
    let mut mended = None;
    for (at, _) in text.match_indices("\":").filter(|&(at, _)| !text[..at].ends_with('\\')) {
        let value = text[at + 2..].trim_ascii_start();
        let is_whole = |rest: &str| rest.trim_ascii_start().starts_with([',', '}']);
        let word = NOT_FINITE.iter().find(|&word| value.strip_prefix(word).is_some_and(is_whole));
        if let Some(length) = word.map(|word| word.len()) {
            let start = text.len() - value.len();
            let mended = mended.get_or_insert_with(|| text.to_owned());
            mended.replace_range(start..start + length, &format!("{:length$}", "[]"));
        }
    }
    mended
}

/// The text of a number or of a string without escapes.
pub fn unquoted(value: &RawValue) -> &str {
    let text = value.get();
    text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(text)
}

/// A whole number. A script that has rewritten the trace may have given it a `.0`.
#[inline]
pub fn whole<T: std::str::FromStr>(value: Option<&RawValue>) -> Option<T> {
    let text = unquoted(value?);
    text.strip_suffix(".0").unwrap_or(text).parse().ok()
}

/// Microseconds as nanoseconds. A double would lose the last digits of a timestamp.
#[inline]
pub fn nanoseconds(microseconds: Option<&RawValue>) -> Option<u64> {
    let text = unquoted(microseconds?);
    let mut digits = Cursor::new(text.as_bytes());
    let whole = digits.number::<u64>();
    let fraction = digits.rest().strip_prefix(b".").unwrap_or(digits.rest());
    let Some(whole) = whole.filter(|_| fraction.iter().all(u8::is_ascii_digit)) else {
        let value = text.parse::<f64>().ok()? * 1000.0;
        return (0.0..u64::MAX as f64).contains(&value).then(|| value.round() as u64);
    };
    let digit = |at| fraction.get(at).map_or(0, |digit: &u8| u64::from(digit - b'0'));
    let rest = 100 * digit(0) + 10 * digit(1) + digit(2) + u64::from(digit(3) >= 5);
    whole.checked_mul(1000)?.checked_add(rest)
}

#[cfg(test)]
mod tests {
    #[test]
    fn microseconds_keep_every_nanosecond() {
        for (text, expected) in [
            ("1751410836123456.789", Some(1_751_410_836_123_456_789)),
            ("\"12\"", Some(12_000)),
            ("0.76", Some(760)),
            ("2.9996", Some(3000)),
            ("1.5e-2", Some(15)),
            ("-1", None),
            ("null", None),
            ("18446744073709552", None),
        ] {
            assert_eq!(super::nanoseconds(serde_json::from_str(text).ok()), expected, "{text}");
        }
    }
}
