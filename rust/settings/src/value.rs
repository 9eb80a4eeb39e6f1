//! The general types that a setting can have, and how users write them.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::time::Duration;

/// A type that a setting can have.
pub trait Value: Sized {
    /// The accepted forms, to follow the word "expected" in a message.
    const EXPECTED: &'static str;

    /// Reads a value as a user wrote it.
    fn parse(text: &OsStr) -> Option<Self>;
}

/// The text in lower case, without the spaces or carriage return around it.
pub(crate) fn word(text: &OsStr) -> Option<String> {
    Some(text.to_str()?.trim().to_ascii_lowercase())
}

fn whole_number(text: &str) -> Option<u64> {
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}

/// Splits off the first of `units` that ends the text; without one, the factor is `plain`.
fn split_unit<'a, F: Copy>(text: &'a str, units: &[(&str, F)], plain: F) -> (&'a str, F) {
    let with_unit = |&(unit, factor)| Some((text.strip_suffix(unit)?.trim_end(), factor));
    units.iter().find_map(with_unit).unwrap_or((text, plain))
}

impl Value for bool {
    const EXPECTED: &'static str = "on, off, 1 or 0";

    fn parse(text: &OsStr) -> Option<Self> {
        match word(text)?.as_str() {
            "on" | "true" | "yes" => Some(true),
            "off" | "false" | "no" => Some(false),
            number => Some(whole_number(number)? != 0),
        }
    }
}

impl Value for u64 {
    const EXPECTED: &'static str = "a whole number";

    fn parse(text: &OsStr) -> Option<Self> {
        whole_number(&word(text)?)
    }
}

impl Value for Duration {
    const EXPECTED: &'static str = "seconds, or a time such as 500ms, 30s or 5m";

    fn parse(text: &OsStr) -> Option<Self> {
        let units = [("us", 1e-6), ("ms", 1e-3), ("s", 1.0), ("m", 60.0), ("h", 3600.0)];
        let text = word(text)?;
        let (number, seconds) = split_unit(&text, &units, 1.0);
        Self::try_from_secs_f64(number.parse::<f64>().ok()? * seconds).ok()
    }
}

/// A buffer size in bytes. ROCm keeps sizes in 32 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ByteSize(pub u32);

impl Value for ByteSize {
    const EXPECTED: &'static str = "a size above 0 and below 4G, such as 65536, 64K or 32M";

    fn parse(text: &OsStr) -> Option<Self> {
        let text = word(text)?;
        let (number, factor) = ["", "b", "ib"].iter().find_map(|ending| {
            let units = [("k", 1 << 10), ("m", 1 << 20), ("g", 1 << 30)];
            let (number, factor) = split_unit(text.strip_suffix(ending)?, &units, 1);
            Some((whole_number(number)?, factor))
        })?;
        u32::try_from(number.checked_mul(factor)?).ok().filter(|&bytes| bytes > 0).map(Self)
    }
}

impl Value for String {
    const EXPECTED: &'static str = "UTF-8 text";

    fn parse(text: &OsStr) -> Option<Self> {
        text.to_str().map(Self::from)
    }
}

impl Value for PathBuf {
    const EXPECTED: &'static str = "a path";

    fn parse(text: &OsStr) -> Option<Self> {
        Some(text.into())
    }
}

impl<T: Value> Value for Option<T> {
    const EXPECTED: &'static str = T::EXPECTED;

    fn parse(text: &OsStr) -> Option<Self> {
        if text.is_empty() { Some(None) } else { T::parse(text).map(Some) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse<T: Value>(text: &str) -> Option<T> {
        T::parse(text.as_ref())
    }

    #[test]
    fn switches() {
        for text in ["on", "ON", " True\r", "yes", "1", "2"] {
            assert_eq!(parse(text), Some(true), "{text:?}");
        }
        for text in ["off", "Off", "false", "no", "0"] {
            assert_eq!(parse(text), Some(false), "{text:?}");
        }
        assert_eq!(parse::<bool>("maybe"), None);
    }

    #[test]
    fn sizes() {
        let good = [("4096", 4096), ("0x1b", 27), ("64K", 65536), ("2m", 2 << 20)];
        for (text, bytes) in good.into_iter().chain([("32 MB", 32 << 20), ("1GiB", 1 << 30)]) {
            assert_eq!(parse(text), Some(ByteSize(bytes)), "{text}");
        }
        for text in ["4G", "0", "-1", "M", "1.5M", "99999999999999999999K"] {
            assert_eq!(parse::<ByteSize>(text), None, "{text}");
        }
    }

    #[test]
    fn times() {
        for (text, millis) in [("2", 2000), ("0.5", 500), ("250ms", 250), ("2 M", 120_000)] {
            assert_eq!(parse(text), Some(Duration::from_millis(millis)), "{text}");
        }
        for text in ["-1", "nan", "inf", "soon", "1,5"] {
            assert_eq!(parse::<Duration>(text), None, "{text}");
        }
    }
}
