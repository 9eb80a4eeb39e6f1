//! A buffered file that is quick at small numbers, which are most of what is written.

use std::fs::File;
use std::io::{self, Write};

const CAPACITY: usize = 1 << 16;

pub struct Output<W = File> {
    file: W,
    /// With room for one word past the end.
    buffer: Box<[u8; CAPACITY + 8]>,
    length: usize,
}

/// The eight decimal digits of a number below 10^8, one in each byte from the lowest. Each step
/// halves all groups of digits at once, by a multiplication that is exact for their range.
#[inline(always)]
fn digits(number: u64) -> u64 {
    let fours = (number / 10_000) | ((number % 10_000) << 32);
    let hundreds = ((fours * 10_486) >> 20) & 0x7f_0000_007f;
    let twos = hundreds | ((fours - 100 * hundreds) << 16);
    let tens = ((twos * 103) >> 10) & 0x000f_000f_000f_000f;
    tens | ((twos - 10 * tens) << 8)
}

impl<W: Write> Output<W> {
    pub fn new(file: W) -> Self {
        let buffer = vec![0; CAPACITY + 8].try_into().expect("it has that length");
        Self { file, buffer, length: 0 }
    }

    /// Appends the first `length` bytes of the word. Storing all eight needs no call to `memcpy`.
    #[inline(always)]
    fn word(&mut self, word: u64, length: usize) -> io::Result<()> {
        if self.length > CAPACITY {
            self.flush()?;
        }
        self.buffer[self.length..][..8].copy_from_slice(&word.to_le_bytes());
        self.length += length;
        Ok(())
    }

    #[inline(always)]
    pub fn byte(&mut self, byte: u8) -> io::Result<()> {
        self.word(byte.into(), 1)
    }

    /// The number, then one more byte.
    #[inline(always)]
    pub fn number(&mut self, number: impl Into<i64>, then: u8) -> io::Result<()> {
        const ZEROS: u64 = u64::from_le_bytes(*b"00000000");
        let number = number.into();
        let leading = match number {
            0..10 => return self.word(u64::from(then) << 8 | u64::from(b'0' + number as u8), 2),
            10..100_000_000 => number as u64,
            100_000_000..10_000_000_000_000_000 => number as u64 / 100_000_000,
            _ => return write!(self, "{number}{}", char::from(then)),
        };
        let text = digits(leading);
        let zeros = text.trailing_zeros() / 8;
        self.word((text | ZEROS) >> (8 * zeros), 8 - zeros as usize)?;
        if number >= 100_000_000 {
            self.word(digits(number as u64 % 100_000_000) | ZEROS, 8)?;
        }
        self.byte(then)
    }

    /// Nothing is written on a drop.
    pub fn finish(mut self) -> io::Result<W> {
        self.flush().map(|()| self.file)
    }
}

impl<W: Write> Write for Output<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.length >= CAPACITY {
            self.flush()?;
        }
        let taken = (&mut self.buffer[self.length..CAPACITY]).write(bytes)?;
        self.length += taken;
        Ok(taken)
    }

    #[cold]
    fn flush(&mut self) -> io::Result<()> {
        self.file.write_all(&self.buffer[..std::mem::take(&mut self.length)])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_as_std_writes_them() {
        let powers = (0..19).map(|exponent| 10_i64.pow(exponent));
        let edges = powers.flat_map(|power| [power - 1, power, power + 1, -power]);
        let every_group =
            (0..10_000).flat_map(|group| [1, 10_001, 1_000_100_010_001].map(|n| n * group));
        let (mut output, mut expected) = (Output::new(Vec::new()), String::new());
        for number in edges.chain(every_group).chain([i64::MIN, i64::MAX]) {
            output.number(number, b',').unwrap();
            output.write_all(b"text").unwrap();
            expected += &format!("{number},text");
        }
        assert!(output.finish().unwrap() == expected.as_bytes());
    }
}
