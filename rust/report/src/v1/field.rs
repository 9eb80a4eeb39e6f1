//! Values as `tblextr.py` gives them: stored by SQLite, and printed by Python.

use std::borrow::Cow;

use rocprof_model::{Cell, NameId, Run};
use rocprof_text::number::push_signed;

/// Python's word for a missing value, which readers of these files know.
pub const MISSING: &[u8] = b"None";
const TEN_DECIMALS: u64 = 10_000_000_000;

/// One value of a row.
#[derive(Clone, Copy, Debug)]
pub enum Field<'a> {
    Null,
    Integer(i64),
    Real(f64),
    /// NaN or an infinity, as it was written.
    NotFinite(&'a str),
    Hex(u64),
    Text(&'a str),
    Name(NameId),
    /// A name that the database keeps in double quotes.
    Quoted(NameId),
    /// A call's arguments, and the kernel that it launches.
    Arguments(&'a [u8], Option<NameId>),
}

impl From<u64> for Field<'_> {
    #[inline]
    fn from(value: u64) -> Self {
        i64::try_from(value).map_or(Self::Real(value as f64), Self::Integer)
    }
}

impl From<u32> for Field<'_> {
    #[inline]
    fn from(value: u32) -> Self {
        Self::Integer(value.into())
    }
}

impl<T: Into<Self>> From<Option<T>> for Field<'_> {
    #[inline]
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl<'a> From<Cell<'a>> for Field<'a> {
    /// What SQLite makes of the text in an INTEGER column.
    #[inline]
    fn from(cell: Cell<'a>) -> Self {
        let real = match cell {
            Cell::Integer(value) => return value.into(),
            Cell::Hex(value) => return Self::Hex(value),
            Cell::Fixed(whole, 0) => whole as f64,
            Cell::Fixed(whole, decimals) => stored_double(whole, decimals),
            Cell::Text(text) => match (text.parse::<i64>(), text.parse::<f64>()) {
                (Ok(value), _) => return Self::Integer(value),
                (_, Ok(real)) if real.is_finite() => real,
                (_, Ok(_)) => return Self::NotFinite(text),
                _ => return Self::Text(text),
            },
        };
        let is_whole = real.abs() < i64::MAX as f64 && real as i64 as f64 == real;
        if is_whole { Self::Integer(real as i64) } else { Self::Real(real) }
    }
}

/// Appends a call's arguments as the tables have them. HIP's `(a=1, b=2)` is `( a(1) b(2))`.
///
/// The database has a backslash before each of their quotes and backslashes.
pub fn push_arguments(
    out: &mut Vec<u8>,
    run: &Run,
    text: &[u8],
    kernel: Option<NameId>,
    backslashes: bool,
) {
    let Some(inside) = text.strip_prefix(b"(").and_then(|text| text.strip_suffix(b")")) else {
        return out.extend_from_slice(text);
    };
    out.extend_from_slice(b"( ");
    if let Some(kernel) = kernel {
        ["kernel(", &run.names[kernel], ") "].iter().for_each(|part| out.extend(part.as_bytes()));
    }
    let mut inside = Cow::from(inside.trim_ascii_start());
    if backslashes && memchr::memchr2(b'"', b'\\', &inside).is_some() {
        let escaped = |&byte| b"\"\\".contains(&byte).then_some(b'\\').into_iter().chain([byte]);
        inside = inside.iter().flat_map(escaped).collect();
    }
    out.extend(inside.iter().map(|&byte| match byte {
        b'=' => b'(',
        b',' => b')',
        other => other,
    }));
    out.extend_from_slice(b"))");
}

/// Appends a field that is not text as Python prints it.
#[inline]
pub fn push_number(out: &mut Vec<u8>, field: Field) {
    match field {
        Field::Integer(value) => push_signed(out, value),
        Field::Real(value) => push_double(out, value),
        Field::Hex(value) => Cell::Hex(value).write(out),
        Field::NotFinite(text) => out.extend_from_slice(text.as_bytes()),
        _ => out.extend_from_slice(MISSING),
    }
}

/// The double that SQLite 3.40 on x86-64 makes of a number with ten decimals.
///
/// It keeps 18 or 19 digits and divides in 80 bits, so it rounds twice. About one value in two
/// thousand is then not the nearest double, and `tblextr.py`'s CSV shows that in its last digits.
fn stored_double(whole: u64, decimals: u64) -> f64 {
    const FULL: u128 = (i64::MAX as u128 - 9) / 10;
    let mut digits = u128::from(whole) * u128::from(TEN_DECIMALS) + u128::from(decimals);
    if u128::from(whole) >= FULL || digits == 0 {
        return whole as f64;
    }
    let mut scale = TEN_DECIMALS;
    while digits >= FULL * 10 {
        (digits, scale) = (digits / 10, scale / 10);
    }
    // The quotient's first 64 bits, rounded. No tie can occur, as the divisor's odd part is > 1.
    let digits = digits as u64;
    let (top, bottom) = (digits << digits.leading_zeros(), scale << scale.leading_zeros());
    let shift = if top >= bottom { 63 } else { 64 };
    let quotient = ((u128::from(top) << shift) + u128::from(bottom / 2)) / u128::from(bottom);
    let exponent = scale.leading_zeros() as i32 - digits.leading_zeros() as i32 - shift;
    let power_of_two = f64::from_bits(((1023 + exponent) as u64) << 52);
    u64::try_from(quotient).unwrap_or(u64::MAX) as f64 * power_of_two
}

/// Appends a finite double as Python's `repr` does.
pub fn push_double(out: &mut Vec<u8>, value: f64) {
    if value == 0.0 || (1e-4..1e16).contains(&value.abs()) {
        out.extend_from_slice(ryu::Buffer::new().format_finite(value).as_bytes());
        return;
    }
    let text = format!("{value:e}");
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    out.extend(format!("{digits}e{:+03}", exponent.parse::<i32>().unwrap_or(0)).bytes());
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn doubles_print_as_in_python() {
        for text in ["0.0", "100.0", "0.0001", "1e-05", "-2.5e-10", "1e+16", "33.333333333333336"] {
            let mut out = Vec::new();
            push_double(&mut out, text.parse().unwrap());
            assert_eq!(str::from_utf8(&out), Ok(text));
        }
    }

    proptest! {
        #![proptest_config(rocprof_test_support::seeded(256))]

        #[test]
        fn a_stored_double_is_the_nearest_or_its_neighbour(
            whole: u64, shift in 0..64, decimals in 0..TEN_DECIMALS
        ) {
            let whole = whole >> shift;
            let nearest: f64 = format!("{whole}.{decimals:010}").parse().unwrap();
            prop_assert!(stored_double(whole, decimals).to_bits().abs_diff(nearest.to_bits()) <= 1);
        }
    }
}
