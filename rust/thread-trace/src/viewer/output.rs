//! A buffered file that is fast at writing small numbers, which make up most of the output.

use std::fs::File;
use std::io::{self, Write};

use rocprof_text::number::push_signed;

const CAPACITY: usize = 1 << 16;

/// Dropping it does not flush it.
pub struct Output<W = File> {
    file: W,
    buffer: Vec<u8>,
}

impl<W: Write> Output<W> {
    pub fn new(file: W) -> Self {
        Self { file, buffer: Vec::new() }
    }

    #[inline(always)]
    fn flush_if_full(&mut self) -> io::Result<()> {
        if self.buffer.len() >= CAPACITY { self.flush() } else { Ok(()) }
    }

    #[inline(always)]
    pub fn byte(&mut self, byte: u8) -> io::Result<()> {
        self.buffer.push(byte);
        self.flush_if_full()
    }

    /// The number, then one more byte.
    #[inline(always)]
    pub fn number(&mut self, number: impl Into<i64>, then: u8) -> io::Result<()> {
        push_signed(&mut self.buffer, number.into());
        self.byte(then)
    }

    pub fn finish(mut self) -> io::Result<W> {
        self.flush().map(|()| self.file)
    }
}

impl<W: Write> Write for Output<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.buffer.extend_from_slice(bytes);
        self.flush_if_full().map(|()| bytes.len())
    }

    #[cold]
    fn flush(&mut self) -> io::Result<()> {
        let written = self.file.write_all(&self.buffer);
        self.buffer.clear();
        written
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
