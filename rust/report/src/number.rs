//! Writes numbers. Doubles are as `tblextr.py` gives them: stored by SQLite, printed by Python.

const TEN_DECIMALS: u64 = 10_000_000_000;

const EIGHT_DIGITS: u64 = 100_000_000;

/// The digits of a number below 10^8, one in each byte and the first in the lowest.
#[inline(always)]
fn eight_digits(value: u64) -> u64 {
    let fours = (value / 10_000) | ((value % 10_000) << 32);
    // Each multiplication and shift divides all parts at once, by 100 and then by 10.
    let high = ((fours * 10_486) >> 20) & 0x0000_007f_0000_007f;
    let pairs = high | ((fours - high * 100) << 16);
    let high = ((pairs * 103) >> 10) & 0x000f_000f_000f_000f;
    high | ((pairs - high * 10) << 8)
}

#[inline(always)]
fn as_text(digits: u64) -> [u8; 8] {
    (digits | u64::from_le_bytes([b'0'; 8])).to_le_bytes()
}

/// Appends a number by copies of a fixed size, which need no call to `memcpy` as `itoa`'s text does.
#[inline(always)]
pub fn push_integer(out: &mut Vec<u8>, value: u64) {
    if value >= EIGHT_DIGITS {
        return push_long_integer(out, value);
    }
    let digits = eight_digits(value);
    let zeros = (digits | 1 << 56).trailing_zeros() / 8;
    let end = out.len() + 8 - zeros as usize;
    out.extend_from_slice(&as_text(digits >> (8 * zeros)));
    out.truncate(end);
}

fn push_long_integer(out: &mut Vec<u8>, value: u64) {
    push_integer(out, value / EIGHT_DIGITS);
    out.extend_from_slice(&as_text(eight_digits(value % EIGHT_DIGITS)));
}

#[inline(always)]
pub fn push_signed(out: &mut Vec<u8>, value: i64) {
    if value < 0 {
        out.push(b'-');
    }
    push_integer(out, value.unsigned_abs());
}

/// Appends a point and ten decimals.
#[inline(always)]
pub fn push_decimals(out: &mut Vec<u8>, decimals: u64) {
    let first = (decimals / EIGHT_DIGITS) as u8;
    out.extend_from_slice(&[b'.', b'0' + first / 10, b'0' + first % 10]);
    out.extend_from_slice(&as_text(eight_digits(decimals % EIGHT_DIGITS)));
}

/// The double that SQLite 3.40 on x86-64 makes of a number with ten decimals.
///
/// It keeps 18 or 19 digits and divides in 80 bits, so it rounds twice. About one value in two
/// thousand is then not the nearest double, and `tblextr.py`'s CSV shows that in its last digits.
pub fn stored_double(whole: u64, decimals: u64) -> f64 {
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
        #![proptest_config(crate::seeded())]

        #[test]
        fn integers_print_as_std_prints_them(value in any::<i64>(), shift in 0..64_u32) {
            let mut out = Vec::new();
            push_signed(&mut out, value >> shift);
            prop_assert_eq!(out, (value >> shift).to_string().into_bytes());
        }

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
