//! Values in Chrome traces, whose writers quote numbers or not as they please.

use serde_json::value::RawValue;

/// The text of a number or of a string without escapes.
pub fn unquoted(value: &RawValue) -> &str {
    let text = value.get();
    text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(text)
}

/// A whole number that is not negative.
#[inline]
pub fn whole<T: std::str::FromStr>(value: Option<&RawValue>) -> Option<T> {
    unquoted(value?).parse().ok()
}

/// Microseconds as nanoseconds. A double would lose the last digits of a timestamp.
#[inline]
pub fn nanoseconds(microseconds: Option<&RawValue>) -> Option<u64> {
    let text = unquoted(microseconds?);
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let exact = whole.parse::<u64>().ok().filter(|_| fraction.bytes().all(|c| c.is_ascii_digit()));
    let Some(whole) = exact else {
        let value = text.parse::<f64>().ok()? * 1000.0;
        return (0.0..u64::MAX as f64).contains(&value).then(|| value.round() as u64);
    };
    let digit = |at| fraction.as_bytes().get(at).map_or(0, |digit: &u8| u64::from(digit - b'0'));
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
