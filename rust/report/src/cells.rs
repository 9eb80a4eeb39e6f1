//! The properties and counters of dispatches, packed to about a quarter of their text.
//!
//! A cell is a varint of its column and kind, then its numbers. A zero ends a row. A number's low
//! three bits say how many further bytes it has, so that it is read without a loop.

use rocprof_records::cursor::Cursor;
use rocprof_text::number::{push_decimals, push_integer};

const DECIMALS: usize = 10;
/// The length code of a number that follows in eight whole bytes.
const WIDE: u8 = 7;

/// A value, from which the text that it was read from can be written again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cell<'a> {
    Integer(u64),
    /// A number with ten decimals, as its whole part and those decimals.
    Fixed(u64, u64),
    Hex(u64),
    /// Anything else, such as `-1.5` or `nan`.
    Text(&'a str),
}

impl<'a> Cell<'a> {
    /// `text` is ASCII.
    #[inline]
    pub fn parse(text: &'a [u8]) -> Self {
        Self::parse_number(text)
            .unwrap_or_else(|| Self::Text(str::from_utf8(text).unwrap_or_default()))
    }

    #[inline]
    fn parse_number(text: &[u8]) -> Option<Self> {
        match text {
            [b'0', b'x', b'0', _, ..] => return None,
            [b'0', b'x', digits @ ..] if (1..=16).contains(&digits.len()) => {
                let value = digits.iter().try_fold(0, |value: u64, &digit| match digit {
                    b'0'..=b'9' => Some(value << 4 | u64::from(digit - b'0')),
                    b'a'..=b'f' => Some(value << 4 | u64::from(digit - b'a' + 10)),
                    _ => None,
                });
                return value.map(Self::Hex);
            }
            _ => {}
        }
        let mut text = Cursor::new(text);
        Self::take_decimal(&mut text).filter(|_| text.rest().is_empty())
    }

    /// Takes an `Integer` or a `Fixed`.
    #[inline(always)]
    pub fn take_decimal(text: &mut Cursor) -> Option<Self> {
        if matches!(text.rest(), [b'0', b'0'..=b'9', ..]) {
            return None;
        }
        let whole = text.number()?;
        let Some(before) = text.skip(b".").map(|text| text.rest().len()) else {
            return Some(Self::Integer(whole));
        };
        let decimals = text.number()?;
        (before - text.rest().len() == DECIMALS).then_some(Self::Fixed(whole, decimals))
    }

    /// Appends the text that it was read from.
    #[inline(always)]
    pub fn write(self, out: &mut Vec<u8>) {
        match self {
            Self::Integer(value) => push_integer(out, value),
            Self::Fixed(whole, decimals) => {
                push_integer(out, whole);
                push_decimals(out, decimals);
            }
            Self::Hex(value) => {
                out.extend_from_slice(b"0x");
                let digits = (0..=value.checked_ilog2().unwrap_or(0) / 4).rev();
                out.extend(digits.map(|at| b"0123456789abcdef"[(value >> (4 * at)) as usize & 15]));
            }
            Self::Text(text) => out.extend_from_slice(text.as_bytes()),
        }
    }
}

/// The rows of one piece of a file.
#[derive(Debug, Default)]
pub struct Block {
    pub bytes: Vec<u8>,
    /// The run's number for each of the block's own columns.
    pub columns: Vec<u32>,
}

/// Where a row is. Rows that were read later compare as greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RowPlace {
    pub block: u32,
    pub offset: u32,
}

impl Block {
    #[inline]
    fn push_varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.bytes.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.bytes.push(value as u8);
    }

    #[inline(always)]
    fn push_number(&mut self, value: u64) {
        let further = ((value | 1).ilog2() + 3) / 8;
        if further >= WIDE.into() {
            self.bytes.push(WIDE);
            return self.bytes.extend_from_slice(&value.to_le_bytes());
        }
        let end = self.bytes.len() + further as usize + 1;
        self.bytes.extend_from_slice(&(value << 3 | u64::from(further)).to_le_bytes());
        self.bytes.truncate(end);
    }

    #[inline(always)]
    pub fn push(&mut self, column: usize, cell: Cell) {
        let (kind, first) = match cell {
            Cell::Integer(value) => (0, value),
            Cell::Fixed(whole, _) => (1, whole),
            Cell::Hex(value) => (2, value),
            Cell::Text(text) => (3, text.len() as u64),
        };
        self.push_varint((column as u64 + 1) << 2 | kind);
        self.push_number(first);
        match cell {
            Cell::Fixed(_, decimals) => self.push_number(decimals),
            Cell::Text(text) => self.bytes.extend_from_slice(text.as_bytes()),
            _ => {}
        }
    }

    pub fn end_row(&mut self) {
        self.bytes.push(0);
    }

    /// Gives back spare memory, but for the bytes that reading the last number may touch.
    pub fn seal(&mut self) {
        self.bytes = [&self.bytes[..], &[0; 8]].concat();
    }

    /// Hands over each cell of the row at `offset`, with the run's number for its column.
    #[inline]
    pub fn read_row<'a>(&'a self, offset: u32, mut visit: impl FnMut(usize, Cell<'a>)) {
        let mut rest = &self.bytes[offset as usize..];
        while let header @ 1.. = take_varint(&mut rest) {
            let first = take_number(&mut rest);
            let cell = match header & 3 {
                0 => Cell::Integer(first),
                1 => Cell::Fixed(first, take_number(&mut rest)),
                2 => Cell::Hex(first),
                _ => {
                    let text;
                    (text, rest) = rest.split_at(first as usize);
                    Cell::Text(str::from_utf8(text).expect("it was pushed as text"))
                }
            };
            visit(self.columns[(header >> 2) as usize - 1] as usize, cell);
        }
    }
}

#[inline(always)]
fn take_number(bytes: &mut &[u8]) -> u64 {
    let word =
        |bytes: &[u8]| u64::from_le_bytes(*bytes.first_chunk().expect("the block is sealed"));
    let (value, length) = match bytes[0] & 7 {
        WIDE => (word(&bytes[1..]), 9),
        further => ((word(bytes) & u64::MAX >> (56 - 8 * further)) >> 3, further + 1),
    };
    *bytes = &bytes[length.into()..];
    value
}

#[inline(always)]
fn take_varint(bytes: &mut &[u8]) -> u64 {
    let (mut value, mut shift) = (0, 0);
    while let Some(&byte) = bytes.split_off_first() {
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            break;
        }
        shift += 7;
    }
    value
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(rocprof_test_support::seeded(256))]

        #[test]
        fn a_row_gives_back_its_text(texts in prop::collection::vec(
            "-?[0-9]{1,21}(\\.[0-9]{9,11})?|0x[0-9a-fA]{0,17}|nan|0|", 0..40
        )) {
            let mut block = Block { columns: (0..40).collect(), ..Block::default() };
            for (column, text) in texts.iter().enumerate() {
                block.push(column, Cell::parse(text.as_bytes()));
            }
            block.end_row();
            block.seal();
            let mut read = vec![Vec::new(); texts.len()];
            block.read_row(0, |column, cell| cell.write(&mut read[column]));
            prop_assert_eq!(read, texts.into_iter().map(String::into_bytes).collect::<Vec<_>>());
        }
    }
}
