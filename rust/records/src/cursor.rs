//! Takes numbers and words off the front of a line.

/// The unread part of a line.
#[derive(Clone, Copy, Debug)]
pub struct Cursor<'a>(&'a [u8]);

/// Which bytes are letters, digits, `-` or `_`.
const IN_WORD: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0_u8;
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_';
        byte += 1;
    }
    table
};

const POWERS_OF_TEN: [u64; 9] =
    [1, 10, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];

/// The value and the count of the digits that begin `text`, worked out for all eight at once.
#[inline(always)]
fn leading_digits(text: [u8; 8]) -> (u64, usize) {
    let each = |byte| u64::from_le_bytes([byte; 8]);
    let digits = u64::from_le_bytes(text) ^ each(b'0');
    let above_nine = (digits | digits.wrapping_add(each(0x80 - 10))) & each(0x80);
    let count = above_nine.trailing_zeros() / 8;
    let digits = digits.unbounded_shl(64 - 8 * count);
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    (fours.wrapping_mul(10_000).wrapping_add(fours >> 32) & 0xffff_ffff, count as usize)
}

#[cold]
fn checked_number(digits: &[u8]) -> Option<u64> {
    str::from_utf8(digits).ok()?.parse().ok()
}

impl<'a> Cursor<'a> {
    /// Starts at the beginning of `text`.
    #[inline]
    pub fn new(text: &'a [u8]) -> Self {
        Self(text)
    }

    /// What is still unread.
    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.0
    }

    /// Passes `text`, if that comes next.
    #[inline(always)]
    pub fn skip(&mut self, text: &[u8]) -> Option<&mut Self> {
        let (next, rest) = self.0.split_at_checked(text.len())?;
        // For the few bytes of a key, a call to `memcmp` costs more than the comparison.
        let ends = |text: &[u8]| Some((*text.first_chunk::<4>()?, *text.last_chunk::<4>()?));
        let long_ends = |text: &[u8]| Some((*text.first_chunk::<8>()?, *text.last_chunk::<8>()?));
        let is_same = match text.len() {
            0..4 => next.iter().eq(text),
            4..8 => ends(next) == ends(text),
            8..=16 => long_ends(next) == long_ends(text),
            _ => next == text,
        };
        is_same.then(|| {
            self.0 = rest;
            self
        })
    }

    /// Takes the letters, digits, `-` and `_` that come next.
    #[inline]
    pub fn word(&mut self) -> &'a [u8] {
        let length = self.0.iter().take_while(|&&byte| IN_WORD[usize::from(byte)]).count();
        let (word, rest) = self.0.split_at(length);
        self.0 = rest;
        word
    }

    /// Takes an unsigned decimal number, unless it is too large for `T`.
    #[inline(always)]
    pub fn number<T: TryFrom<u64>>(&mut self) -> Option<T> {
        let (mut value, mut length) = (0_u64, 0);
        while let Some(&eight) = self.0[length..].first_chunk() {
            let (part, digits) = leading_digits(eight);
            value = value.wrapping_mul(POWERS_OF_TEN[digits]).wrapping_add(part);
            length += digits;
            if digits < 8 {
                break;
            }
        }
        while let Some(digit @ 0..10) = self.0.get(length).map(|byte| byte.wrapping_sub(b'0')) {
            value = value.wrapping_mul(10).wrapping_add(digit.into());
            length += 1;
        }
        let (digits, rest) = self.0.split_at(length);
        // Nineteen digits cannot overflow.
        if !(1..=19).contains(&length) {
            value = checked_number(digits)?;
        }
        self.0 = rest;
        value.try_into().ok()
    }

    /// Takes a number and the `separator` that must follow it.
    #[inline(always)]
    pub fn number_before<T: TryFrom<u64>>(&mut self, separator: &[u8]) -> Option<T> {
        let number = self.number()?;
        self.skip(separator).map(|_| number)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(rocprof_test_support::seeded(2000))]

        #[test]
        fn only_the_same_text_is_skipped(text in "[ab]{0,20}", change in 0..40_usize) {
            let mut other = text.clone().into_bytes();
            other.iter_mut().skip(change).take(1).for_each(|byte| *byte = b'c');
            let is_skipped = super::Cursor::new(text.as_bytes()).skip(&other).is_some();
            prop_assert_eq!(is_skipped, change >= text.len());
        }

        #[test]
        fn numbers_read_as_std_reads_them(digits in "[0-9]{0,21}", after in "[0-9/:é]{0,9}") {
            let text = format!("{digits}:{after}");
            let read = super::Cursor::new(text.as_bytes()).number_before::<u64>(b":");
            prop_assert_eq!(read, digits.parse().ok());
        }
    }
}
