//! Numbers as C's `printf` writes them, appended to a buffer.

use std::io::Write;

const SCALE: u64 = 10_000_000_000;

/// `%lu`
#[inline]
pub fn push_integer(out: &mut Vec<u8>, value: impl itoa::Integer) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

/// `%lx`
pub fn push_hex(out: &mut Vec<u8>, value: u64) {
    let digits = value.checked_ilog2().unwrap_or(0) / 4 + 1;
    let digit = |place: u32| b"0123456789abcdef"[(value >> (4 * place)) as usize & 15];
    out.extend((0..digits).rev().map(digit));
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
    // The leading 1 keeps the fraction's zeros, and the point takes its place.
    let point = out.len();
    push_integer(out, SCALE + fraction % SCALE);
    out[point] = b'.';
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
        let mut ours = Vec::new();
        push_fixed(&mut ours, value);
        assert_eq!(str::from_utf8(&ours), str::from_utf8(&expected[..length as usize]));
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
        #![proptest_config(crate::seeded())]

        #[test]
        fn fixed_equals_printf(bits: u64, exponent in -45..70_i32, odd in 0..1_u32 << 20) {
            assert_as_printf(f64::from_bits(bits));
            assert_as_printf((bits >> 11) as f64 * 2_f64.powi(exponent - 53));
            assert_as_printf(f64::from(odd) / 2048.0);
        }

        #[test]
        fn hex_equals_std(value: u64, shift in 0..64_u32) {
            let mut ours = Vec::new();
            push_hex(&mut ours, value >> shift);
            prop_assert_eq!(ours, format!("{:x}", value >> shift).into_bytes());
        }
    }
}
