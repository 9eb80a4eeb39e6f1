//! Numbers as C's `printf` writes them, appended to a buffer.

use std::io::Write;

const SCALE: u64 = 10_000_000_000;

/// `0000` to `9999`.
static FOUR_DIGITS: [[u8; 4]; 10_000] = {
    let mut table = [[0; 4]; 10_000];
    let mut n = 0;
    while n < table.len() {
        let digits = [(n / 1000) as u8, (n / 100 % 10) as u8, (n / 10 % 10) as u8, (n % 10) as u8];
        table[n] = (u32::from_le_bytes(digits) | ZEROS).to_le_bytes();
        n += 1;
    }
    table
};
const ZEROS: u32 = u32::from_le_bytes(*b"0000");

/// The last four digits.
#[inline(always)]
fn group(value: u64) -> [u8; 4] {
    FOUR_DIGITS[(value % 10_000) as usize]
}

/// `%lu`. Formatting numbers is most of a record's cost. Fixed-length copies make this faster than
/// `itoa`, whose result needs a call to `memcpy`.
#[inline(always)]
pub fn push_integer(out: &mut Vec<u8>, value: impl Into<u64>) {
    match value.into() {
        digit @ 0..10 => out.push(b'0' + digit as u8),
        short @ 10..10_000 => push_first_group(out, short),
        long => push_groups(out, long),
    }
}

/// `%ld`
#[inline(always)]
pub fn push_signed(out: &mut Vec<u8>, value: i64) {
    if value < 0 {
        out.push(b'-');
    }
    push_integer(out, value.unsigned_abs());
}

/// A number from 1 to 9999.
#[inline(always)]
fn push_first_group(out: &mut Vec<u8>, value: u64) {
    let text = u32::from_le_bytes(FOUR_DIGITS[value as usize]);
    let leading_zeros = (text ^ ZEROS).trailing_zeros() / 8;
    out.extend_from_slice(&(text >> (8 * leading_zeros)).to_le_bytes());
    out.truncate(out.len() - leading_zeros as usize);
}

/// A number from 10000 on. A timestamp takes one call: its upper half is done in place.
fn push_groups(out: &mut Vec<u8>, value: u64) {
    let (upper, lower) = (value / 100_000_000, value % 100_000_000);
    match upper {
        0 => {
            push_first_group(out, lower / 10_000);
            return out.extend_from_slice(&group(lower));
        }
        1..10_000 => push_first_group(out, upper),
        10_000..100_000_000 => {
            push_first_group(out, upper / 10_000);
            out.extend_from_slice(&group(upper));
        }
        _ => push_groups(out, upper),
    }
    out.extend_from_slice([group(lower / 10_000), group(lower)].as_flattened());
}

/// `%lx`
#[inline]
pub fn push_hex(out: &mut Vec<u8>, value: u64) {
    if value < 10 {
        return out.push(b'0' + value as u8);
    }
    let leading_zeros = value.leading_zeros() / 4;
    let value = value << (4 * leading_zeros);
    out.extend_from_slice(
        [hex_digits((value >> 32) as u32), hex_digits(value as u32)].as_flattened(),
    );
    out.truncate(out.len() - leading_zeros as usize);
}

/// Converts all eight digits at once, because most arguments in a trace are addresses.
#[inline(always)]
fn hex_digits(value: u32) -> [u8; 8] {
    const EACH_BYTE: u64 = u64::MAX / 0xff;
    // Spread the digits out, one to a byte.
    let mut digits = u64::from(value);
    digits = (digits << 16 | digits) & 0x0000_ffff_0000_ffff;
    digits = (digits << 8 | digits) & 0x00ff_00ff_00ff_00ff;
    digits = (digits << 4 | digits) & 0x0f0f_0f0f_0f0f_0f0f;
    // Adding 6 carries into the upper half of a byte exactly for the digits from 10 on.
    let letters = (digits + 6 * EACH_BYTE) >> 4 & EACH_BYTE;
    (digits + u64::from(b'0') * EACH_BYTE + u64::from(b'a' - b'0' - 10) * letters).to_be_bytes()
}

/// `%.10f`, exactly, in integer arithmetic: std's formatter takes over twice as long.
pub fn push_fixed(out: &mut Vec<u8>, value: f64) {
    if value.is_sign_negative() {
        out.push(b'-');
    }
    let size = value.abs();
    if size.is_nan() {
        return out.extend_from_slice(b"nan");
    }
    if size >= (1_u64 << 52) as f64 {
        return write!(out, "{size:.10}").expect("writing to a Vec cannot fail");
    }

    // size = mantissa / 2^shift. Beyond a shift of 127, subnormals included, all digits are zero.
    let bits = size.to_bits();
    let mantissa = u128::from(bits & ((1 << 52) - 1) | 1 << 52);
    let shift = (1075 - (bits >> 52)).min(127);
    let below_point = (1_u128 << shift) - 1;
    let scaled = (mantissa & below_point) * u128::from(SCALE);
    let (fraction, remainder) = ((scaled >> shift) as u64, scaled & below_point);
    let half = 1_u128 << (shift - 1);
    let fraction = fraction + u64::from(remainder > half || remainder == half && fraction % 2 == 1);

    push_integer(out, (mantissa >> shift) as u64 + fraction / SCALE);
    push_decimals(out, fraction % SCALE);
}

/// A point and ten decimals, from a number below 10^10.
#[inline(always)]
pub fn push_decimals(out: &mut Vec<u8>, decimals: u64) {
    let [.., tenths, hundredths] = group(decimals / 100_000_000);
    out.extend_from_slice(&[b'.', tenths, hundredths]);
    out.extend_from_slice([group(decimals / 10_000), group(decimals)].as_flattened());
}

#[cfg(test)]
#[allow(unsafe_code)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn assert_as_printf(value: f64) {
        let mut expected = [0_u8; 400];
        // SAFETY: the buffer's length is passed with it, and the format takes one double.
        let length = unsafe {
            libc::snprintf(expected.as_mut_ptr().cast(), expected.len(), c"%.10f".as_ptr(), value)
        };
        let mut actual = Vec::new();
        push_fixed(&mut actual, value);
        assert_eq!(str::from_utf8(&actual), str::from_utf8(&expected[..length as usize]));
    }

    #[test]
    fn edges_equal_printf() {
        let tie = 1.0 / 2048.0;
        for value in [0.0, 0.999_999_999_96, tie, 3.0 * tie, 5e-11, 5e-324, 4503599627370495.5] {
            assert_as_printf(value);
            assert_as_printf(-value);
        }
        for value in [u64::MAX as f64, f64::MAX, f64::INFINITY, f64::NAN] {
            assert_as_printf(value);
            assert_as_printf(-value);
        }
    }

    proptest! {
        #![proptest_config(rocprof_test_support::seeded(2000))]

        #[test]
        fn fixed_equals_printf(bits: u64, exponent in -45..70_i32, odd in 0..1_u32 << 20) {
            assert_as_printf(f64::from_bits(bits));
            assert_as_printf((bits >> 11) as f64 * 2_f64.powi(exponent - 53));
            assert_as_printf(f64::from(odd) / 2048.0);
        }

        #[test]
        fn integers_equal_std(value: u64, shift in 0..64_u32, power in 0..20_u32) {
            for value in [value >> shift, 10_u64.pow(power), 10_u64.pow(power) - 1] {
                let mut actual = b"x".to_vec();
                push_integer(&mut actual, value);
                prop_assert_eq!(actual, format!("x{value}").into_bytes());
            }
        }

        #[test]
        fn signed_integers_equal_std(value: i64, shift in 0..64_u32) {
            let mut actual = Vec::new();
            push_signed(&mut actual, value >> shift);
            prop_assert_eq!(actual, (value >> shift).to_string().into_bytes());
        }

        #[test]
        fn hex_equals_std(value: u64, shift in 0..64_u32) {
            let mut actual = Vec::new();
            push_hex(&mut actual, value >> shift);
            prop_assert_eq!(actual, format!("{:x}", value >> shift).into_bytes());
        }
    }
}
