//! Doubles as `tblextr.py` gives them: stored by SQLite, printed by Python.

const TEN_DECIMALS: u64 = 10_000_000_000;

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
