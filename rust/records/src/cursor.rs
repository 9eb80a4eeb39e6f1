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
    #[inline]
    pub fn skip(&mut self, text: &[u8]) -> Option<&mut Self> {
        self.0 = self.0.strip_prefix(text)?;
        Some(self)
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
    #[inline]
    pub fn number<T: TryFrom<u64>>(&mut self) -> Option<T> {
        let (mut value, mut length) = (0_u64, 0);
        while let Some(digit @ 0..10) = self.0.get(length).map(|byte| byte.wrapping_sub(b'0')) {
            value = value.wrapping_mul(10).wrapping_add(digit.into());
            length += 1;
        }
        let (digits, rest) = self.0.split_at(length);
        // Nineteen digits cannot overflow.
        if !(1..=19).contains(&length) {
            value = str::from_utf8(digits).ok()?.parse().ok()?;
        }
        self.0 = rest;
        value.try_into().ok()
    }

    /// Takes a number and the `separator` that must follow it.
    #[inline]
    pub fn number_before<T: TryFrom<u64>>(&mut self, separator: &[u8]) -> Option<T> {
        let number = self.number()?;
        self.skip(separator).map(|_| number)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn numbers_read_as_std_reads_them(digits in "[0-9]{0,21}") {
            let text = format!("{digits}:");
            let read = super::Cursor::new(text.as_bytes()).number_before::<u64>(b":");
            prop_assert_eq!(read, digits.parse().ok());
        }
    }
}
