//! Numbers as spreadsheets save them: with a decimal comma, in groups of three, or rounded.

/// A number's text without grouping, and with a decimal point.
#[derive(Debug, PartialEq, Eq)]
pub enum Reading {
    /// The text, and the file's decimal mark if this number shows which it is.
    Clear(String, Option<char>),
    /// `1,234` or `1.234`: the mark, the value if that is a decimal mark, and the value if not.
    Ambiguous(char, String, String),
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The digits of a whole part, if any marks in it stand between groups of three.
fn ungrouped(whole: &str) -> Option<String> {
    let Some(mark) = whole.chars().find(|c| !c.is_ascii_digit()) else { return Some(whole.into()) };
    let (first, rest) = whole.split_once(mark)?;
    let is_grouped = ",. '’\u{a0}\u{202f}".contains(mark)
        && (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && rest.split(mark).all(|group| group.len() == 3 && is_digits(group));
    is_grouped.then(|| whole.replace(mark, ""))
}

/// `None` if it is no number.
pub fn read(text: &str) -> Option<Reading> {
    let (sign, text) = match text.strip_prefix(['-', '−']) {
        Some(rest) => ("-", rest),
        None => ("", text.strip_prefix('+').unwrap_or(text)),
    };
    let (digits, exponent) = text.split_at(text.find(['e', 'E']).unwrap_or(text.len()));
    let checked = |digits: String| {
        Some(format!("{sign}{digits}{exponent}")).filter(|plain| plain.parse::<f64>().is_ok())
    };
    let mark = digits.chars().rfind(|c| matches!(c, '.' | ','));
    let as_decimal = mark.and_then(|mark| {
        let (whole, fraction) = digits.split_once(mark).filter(|parts| is_digits(parts.1))?;
        checked(format!("{}.{fraction}", ungrouped(whole)?))
    });
    let as_whole = ungrouped(digits).filter(|_| mark.is_none() || exponent.is_empty());
    match (as_decimal, as_whole.and_then(checked)) {
        (Some(decimal), Some(whole)) => Some(Reading::Ambiguous(mark?, decimal, whole)),
        (Some(decimal), None) => Some(Reading::Clear(decimal, mark)),
        (None, whole) => {
            Some(Reading::Clear(whole?, mark.map(|m| if m == '.' { ',' } else { '.' })))
        }
    }
}

/// A count or a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Whole {
    Exact(u64),
    /// Such as `1.20736E+16`, which is how spreadsheets save long numbers.
    Rounded(u64),
}

impl Whole {
    /// `plain` comes from a [`Reading`]. `None` if it is negative, too great or has a fraction.
    pub fn of(plain: &str) -> Option<Self> {
        let (digits, exponent) = plain.split_once(['e', 'E']).unwrap_or((plain, "0"));
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let digits: u128 = [whole, fraction].concat().parse().ok()?;
        let zeros = exponent.parse::<i64>().ok()?.checked_sub(fraction.len() as i64)?;
        let scale = 10_u128.checked_pow(zeros.unsigned_abs().try_into().ok()?)?;
        if zeros > 0 {
            return Some(Self::Rounded(digits.checked_mul(scale)?.try_into().ok()?));
        }
        digits.is_multiple_of(scale).then_some(Self::Exact((digits / scale).try_into().ok()?))
    }

    pub fn value(self) -> u64 {
        let (Self::Exact(value) | Self::Rounded(value)) = self;
        value
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn each_form_is_read_or_known_to_be_ambiguous() {
        for (text, plain, mark) in [
            ("1,5", "1.5", Some(',')),
            ("0,125", "0.125", Some(',')),
            ("1234.567", "1234.567", Some('.')),
            ("1,234,567", "1234567", Some('.')),
            ("−1.234,5", "-1234.5", Some(',')),
            ("1\u{a0}234", "1234", None),
            ("1,207E+16", "1.207E+16", Some(',')),
        ] {
            assert_eq!(read(text), Some(Reading::Clear(plain.into(), mark)), "{text}");
        }
        assert_eq!(read("1,234"), Some(Reading::Ambiguous(',', "1.234".into(), "1234".into())));
        for text in ["", "-", ".", "e5", "1,23,4", "25.12.2026", "1 2", "12x", "1e"] {
            assert_eq!(read(text), None, "{text}");
        }
    }

    #[test]
    fn lost_digits_are_noticed() {
        assert_eq!(Whole::of("1.20736E+16"), Some(Whole::Rounded(12_073_600_000_000_000)));
        assert_eq!(Whole::of("5.573E+03"), Some(Whole::Exact(5573)));
        assert_eq!(Whole::of("7.00"), Some(Whole::Exact(7)));
        assert_eq!(["7.5", "-7", "1e20", "1e99999999999"].map(Whole::of), [None; 4]);
    }

    proptest! {
        #![proptest_config(rocprof_test_support::seeded(256))]

        #[test]
        fn whatever_is_read_is_a_number(text in "[-+0-9,. eE’é]{0,12}") {
            if let Some(Reading::Clear(plain, _) | Reading::Ambiguous(_, plain, _)) = read(&text) {
                let value: f64 = plain.parse().unwrap();
                prop_assert!(Whole::of(&plain).is_none_or(|whole| whole.value() as f64 == value));
            }
        }
    }
}
