//! The general types that a setting can have, and how users write them.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::time::Duration;

const MAX_LIST_LENGTH: usize = 1000;

/// A type that a setting can have.
pub trait Value: Sized {
    /// The type's name in the manual.
    const KIND: &'static str;

    /// The accepted forms, to follow the word "expected" in a message.
    const EXPECTED: &'static str;

    /// The accepted words, from which a correction is suggested.
    const WORDS: &'static [&'static str] = &[];

    /// Reads a value as a user wrote it.
    fn parse(text: &OsStr) -> Option<Self>;

    /// The text that [`Self::parse`] reads as this value.
    fn text(&self) -> OsString;
}

/// Declares an enum and its [`Value`]. Each row reads `Variant = "name" | "other name",`.
macro_rules! choice {
    (
        $(#[$attribute:meta])*
        pub enum $choice:ident, expected $expected:literal {
            $($(#[$doc:meta])* $variant:ident = $name:literal $(| $alias:literal)*,)+
        }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $choice {
            $(#[doc = concat!("`", $name, "`.")] $(#[$doc])* $variant,)+
        }

        impl $choice {
            /// The main name, as users write it.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)+
                }
            }
        }

        impl $crate::Value for $choice {
            const KIND: &'static str = "choice";
            const EXPECTED: &'static str = $expected;
            const WORDS: &'static [&'static str] = &[$($name),+];

            fn parse(text: &std::ffi::OsStr) -> Option<Self> {
                let normalized = $crate::value::normalized(text)?.replace('-', "_");
                let names: &[(Self, &[&str])] = &[$((Self::$variant, &[$name $(, $alias)*])),+];
                let is_word = |name: &&str| name.eq_ignore_ascii_case(&normalized);
                names.iter().find(|(_, names)| names.iter().any(is_word)).map(|found| found.0)
            }

            fn text(&self) -> std::ffi::OsString {
                self.name().into()
            }
        }
    };
}
pub(crate) use choice;

/// The text in lower case, without the spaces or carriage return around it.
pub(crate) fn normalized(text: &OsStr) -> Option<String> {
    Some(text.to_str()?.trim().to_ascii_lowercase())
}

fn parse_unsigned(text: &str) -> Option<u64> {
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
    const KIND: &'static str = "boolean";
    const WORDS: &'static [&'static str] = &["on", "off", "true", "false", "yes", "no"];
    const EXPECTED: &'static str = "on, off, 1 or 0";

    fn parse(text: &OsStr) -> Option<Self> {
        match normalized(text)?.as_str() {
            "on" | "true" | "yes" | "t" | "y" => Some(true),
            "off" | "false" | "no" | "f" | "n" => Some(false),
            number => Some(parse_unsigned(number)? != 0),
        }
    }

    fn text(&self) -> OsString {
        if *self { "on" } else { "off" }.into()
    }
}

impl Value for u64 {
    const KIND: &'static str = "number";
    const EXPECTED: &'static str = "a whole number";

    fn parse(text: &OsStr) -> Option<Self> {
        parse_unsigned(&normalized(text)?)
    }

    fn text(&self) -> OsString {
        self.to_string().into()
    }
}

impl Value for i64 {
    const KIND: &'static str = "number";
    const EXPECTED: &'static str = "a whole number";

    fn parse(text: &OsStr) -> Option<Self> {
        normalized(text)?.parse().ok()
    }

    fn text(&self) -> OsString {
        self.to_string().into()
    }
}

impl Value for Duration {
    const KIND: &'static str = "time";
    const EXPECTED: &'static str = "seconds, or a time such as 500ms, 30s or 5m";

    fn parse(text: &OsStr) -> Option<Self> {
        let units = [("us", 1e-6), ("ms", 1e-3), ("s", 1.0), ("m", 60.0), ("h", 3600.0)];
        let text = normalized(text)?;
        let (number, seconds) = split_unit(&text, &units, 1.0);
        Self::try_from_secs_f64(number.parse::<f64>().ok()? * seconds).ok()
    }

    fn text(&self) -> OsString {
        self.as_secs_f64().to_string().into()
    }
}

/// A buffer size in bytes. ROCm keeps sizes in 32 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ByteSize(pub u32);

impl Value for ByteSize {
    const KIND: &'static str = "size";
    const EXPECTED: &'static str = "a size above 0 and below 4G, such as 65536, 64K or 32M";

    fn parse(text: &OsStr) -> Option<Self> {
        let text = normalized(text)?;
        let (number, factor) = ["", "b", "ib"].iter().find_map(|suffix| {
            let units = [("k", 1 << 10), ("m", 1 << 20), ("g", 1 << 30)];
            let (number, factor) = split_unit(text.strip_suffix(suffix)?, &units, 1);
            Some((parse_unsigned(number)?, factor))
        })?;
        u32::try_from(number.checked_mul(factor)?).ok().filter(|&bytes| bytes > 0).map(Self)
    }

    fn text(&self) -> OsString {
        let units = [(30, "G"), (20, "M"), (10, "K")];
        let whole = units.into_iter().find(|(bits, _)| self.0.trailing_zeros() >= *bits);
        let (bits, unit) = whole.unwrap_or((0, ""));
        format!("{}{unit}", self.0 >> bits).into()
    }
}

impl Value for String {
    const KIND: &'static str = "text";
    const EXPECTED: &'static str = "UTF-8 text";

    fn parse(text: &OsStr) -> Option<Self> {
        text.to_str().map(Self::from)
    }

    fn text(&self) -> OsString {
        self.into()
    }
}

impl Value for PathBuf {
    const KIND: &'static str = "path";
    const EXPECTED: &'static str = "a path";

    fn parse(text: &OsStr) -> Option<Self> {
        Some(text.into())
    }

    fn text(&self) -> OsString {
        self.into()
    }
}

/// Names separated by spaces, commas, colons or semicolons.
impl Value for Vec<String> {
    const KIND: &'static str = "list";
    const EXPECTED: &'static str = "a list of at most 1000 names";

    fn parse(text: &OsStr) -> Option<Self> {
        let names = text.to_str()?.split(|c: char| c.is_whitespace() || ",;:".contains(c));
        let names = names.filter(|name| !name.is_empty()).take(MAX_LIST_LENGTH + 1);
        Some(names.map(String::from).collect::<Self>())
            .filter(|names| names.len() <= MAX_LIST_LENGTH)
    }

    fn text(&self) -> OsString {
        self.join(",").into()
    }
}

impl<T: Value> Value for Option<T> {
    const KIND: &'static str = T::KIND;
    const WORDS: &'static [&'static str] = T::WORDS;
    const EXPECTED: &'static str = T::EXPECTED;

    fn parse(text: &OsStr) -> Option<Self> {
        if text.is_empty() { Some(None) } else { T::parse(text).map(Some) }
    }

    fn text(&self) -> OsString {
        self.as_ref().map(T::text).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse<T: Value>(text: &str) -> Option<T> {
        T::parse(text.as_ref())
    }

    #[test]
    fn booleans() {
        for text in ["on", "ON", " True\r", "yes", "Y", "t", "1", "2"] {
            assert_eq!(parse(text), Some(true), "{text:?}");
        }
        for text in ["off", "Off", "false", "no", "n", "F", "0"] {
            assert_eq!(parse(text), Some(false), "{text:?}");
        }
        assert_eq!(parse::<bool>("maybe"), None);
    }

    #[test]
    fn sizes() {
        let good = [("4096", 4096), ("0x1b", 27), ("64K", 65536), ("2m", 2 << 20)];
        for (text, bytes) in good.into_iter().chain([("32 MB", 32 << 20), ("1GiB", 1 << 30)]) {
            assert_eq!(parse(text), Some(ByteSize(bytes)), "{text}");
            assert_eq!(ByteSize::parse(&ByteSize(bytes).text()), Some(ByteSize(bytes)));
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
