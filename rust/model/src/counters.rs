//! The properties and counter values of dispatches, packed to about a quarter of their text.
//!
//! A cell is a varint of its column and kind, then its numbers. A zero ends a row. A number's low
//! three bits say how many further bytes it has, so that it is read without a loop.

use rocprof_text::number::{push_decimals, push_hex, push_integer};

use crate::spill::Spill;
use crate::{IndexMap, Operation, Packed};

const TEN_DECIMALS: u64 = 10_000_000_000;
/// The length code of a number that follows in eight whole bytes.
const WIDE: u8 = 7;
/// The first byte of a row that only lists other rows. No cell starts with it.
const JOINED: u8 = 1;
/// Reading the last number of a row may touch this many bytes after it.
const PADDING: [u8; 8] = [0; 8];

/// A value, from which the text that it was read from can be written again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cell<'a> {
    /// A count.
    Integer(u64),
    /// A number with ten decimals, as its whole part and those decimals.
    Fixed(u64, u64),
    /// An address or a handle.
    Hex(u64),
    /// Anything else, such as `-1.5` or `nan`.
    Text(&'a str),
}

impl Cell<'_> {
    /// The nearest double, or `None` for an address or anything that is no finite number.
    #[inline]
    pub fn number(self) -> Option<f64> {
        match self {
            Self::Integer(value) => Some(value as f64),
            // Both operands are exact, so the quotient is rounded once.
            Self::Fixed(whole @ ..900_000, decimals) => {
                Some((whole * TEN_DECIMALS + decimals) as f64 / TEN_DECIMALS as f64)
            }
            Self::Fixed(whole, 0) => Some(whole as f64),
            Self::Fixed(whole, decimals) => format!("{whole}.{decimals:010}").parse().ok(),
            Self::Hex(_) => None,
            Self::Text(text) => text.parse().ok().filter(|number: &f64| number.is_finite()),
        }
    }

    /// Appends the text that the value was read from.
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
                push_hex(out, value);
            }
            Self::Text(text) => out.extend_from_slice(text.as_bytes()),
        }
    }
}

/// Stands for a row in [`Counters`]. Rows that were added later compare as greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RowId(u64);
crate::packed_struct!(RowId: 0);

impl RowId {
    /// The id of a row at `offset` in the batch that starts with this row.
    pub fn plus(self, offset: u32) -> Self {
        Self(self.0 + u64::from(offset))
    }
}

/// Rows that a reader packs on any thread, with column numbers of its own.
#[derive(Debug, Default)]
pub struct RowBatch(Vec<u8>);

impl RowBatch {
    /// An empty batch with room for the rows of a text of the given size.
    pub fn for_text(bytes: usize) -> Self {
        Self(Vec::with_capacity(bytes / 4))
    }

    /// The offset of whatever is pushed next.
    #[inline]
    pub fn offset(&self) -> u32 {
        self.0.len() as u32
    }

    /// Takes back all that was pushed from `offset` on.
    pub fn truncate(&mut self, offset: u32) {
        self.0.truncate(offset as usize);
    }

    /// Adds a cell to the open row.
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
            Cell::Text(text) => self.0.extend_from_slice(text.as_bytes()),
            _ => {}
        }
    }

    /// Ends the open row.
    #[inline]
    pub fn end_row(&mut self) {
        self.0.push(0);
    }

    #[inline]
    fn push_varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }

    #[inline(always)]
    fn push_number(&mut self, value: u64) {
        let further = ((value | 1).ilog2() + 3) / 8;
        if further >= WIDE.into() {
            self.0.push(WIDE);
            return self.0.extend_from_slice(&value.to_le_bytes());
        }
        let end = self.0.len() + further as usize + 1;
        self.0.extend_from_slice(&(value << 3 | u64::from(further)).to_le_bytes());
        self.0.truncate(end);
    }
}

/// What is known of a column, apart from its name.
#[derive(Clone, Debug, Default)]
pub struct Column {
    /// Whether it describes the dispatch, as a grid size does. Otherwise it is a counter.
    pub is_property: bool,
    /// A fuller name, for a counter whose meaning depends on the counter collected before it.
    pub full_name: Option<String>,
}

/// A sparse table with a row for each dispatch.
#[derive(Default)]
pub struct Counters {
    /// The properties and counters by name, in order of first appearance.
    pub columns: IndexMap<String, Column>,
    bytes: Spill,
    /// From each of these rows on, the table's number for each of a batch's own columns.
    numberings: Vec<(RowId, Vec<u32>)>,
}

impl Counters {
    /// The number of a column, which is added if it is new.
    pub fn column(&mut self, name: &str, is_property: bool) -> u32 {
        let known = self.columns.get_index_of(name);
        let new = Column { is_property, full_name: None };
        known.unwrap_or_else(|| self.columns.insert_full(name.into(), new).0) as u32
    }

    /// The name of a column.
    pub fn name(&self, column: usize) -> &str {
        self.columns.get_index(column).expect("the column exists").0
    }

    /// The name under which a column can be compared between runs.
    pub fn full_name(&self, column: usize) -> &str {
        self.columns[column].full_name.as_deref().unwrap_or(self.name(column))
    }

    /// Puts the columns in this order, which lists each once. Returns their new numbers.
    pub fn reorder(&mut self, order: &[usize]) -> Vec<u32> {
        let mut numbers = vec![0; order.len()];
        (0..).zip(order).for_each(|(new, &old)| numbers[old] = new);
        let column = |&old: &usize| (self.name(old).to_owned(), self.columns[old].clone());
        self.columns = order.iter().map(column).collect();
        // A batch may list a column that it never used, although the table has none.
        for column in self.numberings.iter_mut().flat_map(|(_, columns)| columns) {
            *column = numbers.get(*column as usize).copied().unwrap_or(0);
        }
        numbers
    }

    /// Adds rows, and returns the id of the first. `columns` has the table's number for each of
    /// the batch's columns.
    pub fn append(&mut self, batch: &RowBatch, columns: &[u32]) -> RowId {
        let first = RowId(self.bytes.push(&[&batch.0, &PADDING]));
        if self.numberings.last().is_none_or(|(_, latest)| latest != columns) {
            self.numberings.push((first, columns.into()));
        }
        first
    }

    /// Adds a row with all cells of `first`, and then the counters of each of `later`. These are
    /// one dispatch's rows from several passes, and none of them is itself joined.
    pub fn join(&mut self, first: RowId, later: impl Iterator<Item = RowId>) -> RowId {
        let mut list = RowBatch(vec![JOINED]);
        for row in [first].into_iter().chain(later) {
            Some(row).pack(&mut |word| list.push_number(word));
        }
        RowId(self.bytes.push(&[&list.0, &[0], &PADDING]))
    }

    /// The first row that a joined row lists, or any other row itself. It orders dispatches as
    /// their files do.
    pub fn first_of(&self, row: RowId) -> RowId {
        let [JOINED, list @ ..] = self.bytes.from(row.0) else { return row };
        Option::unpack(&mut || take_number(&mut &*list)).unwrap_or(row)
    }

    /// As [`Self::read_row`], for an operation's row if it has one.
    #[inline]
    pub fn read_dispatch<'a>(&'a self, dispatch: &Operation, visit: impl FnMut(usize, Cell<'a>)) {
        if let Some(row) = dispatch.kernel().counters {
            self.read_row(row, visit);
        }
    }

    /// Calls `visit` with each cell of a row and its column. A column may come twice, and then the
    /// later cell counts.
    #[inline]
    pub fn read_row<'a>(&'a self, row: RowId, mut visit: impl FnMut(usize, Cell<'a>)) {
        let mut list = match self.bytes.from(row.0) {
            [JOINED, list @ ..] => list,
            cells => return self.read_cells(row, cells, visit),
        };
        let mut is_first = true;
        while let Some(row) = Option::<RowId>::unpack(&mut || take_number(&mut list)) {
            self.read_cells(row, self.bytes.from(row.0), |column, cell| {
                if is_first || !self.columns[column].is_property {
                    visit(column, cell);
                }
            });
            is_first = false;
        }
    }

    #[inline(always)]
    fn read_cells<'a>(
        &self,
        row: RowId,
        mut rest: &'a [u8],
        mut visit: impl FnMut(usize, Cell<'a>),
    ) {
        let numbering = self.numberings.partition_point(|&(first, _)| first <= row) - 1;
        let columns = &self.numberings[numbering].1;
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
            visit(columns[(header >> 2) as usize - 1] as usize, cell);
        }
    }
}

#[inline(always)]
fn take_number(bytes: &mut &[u8]) -> u64 {
    let word = |bytes: &[u8]| u64::from_le_bytes(*bytes.first_chunk().expect("rows are padded"));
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

    #[test]
    fn a_joined_row_has_the_first_pass_and_the_later_counters() {
        let mut counters = Counters::default();
        let rows = [("SQ_WAVES", 1), ("TCC_HIT", 2)].map(|(name, value)| {
            let mut batch = RowBatch::default();
            [0, 1].into_iter().for_each(|column| batch.push(column, Cell::Integer(value)));
            batch.end_row();
            let columns = [counters.column("grd", true), counters.column(name, false)];
            counters.append(&batch, &columns)
        });
        let (joined, mut cells) = (counters.join(rows[0], [rows[1]].into_iter()), Vec::new());
        counters.read_row(joined, |column, cell| cells.push((counters.name(column), cell)));
        let expected = [("grd", 1), ("SQ_WAVES", 1), ("TCC_HIT", 2)];
        assert_eq!(cells, expected.map(|(name, value)| (name, Cell::Integer(value))));
    }

    proptest! {
        #![proptest_config(rocprof_test_support::seeded(256))]

        #[test]
        fn a_number_is_the_nearest_double(whole: u64, shift in 0..64, decimals in 0..TEN_DECIMALS) {
            let text = format!("{}.{decimals:010}", whole >> shift);
            prop_assert_eq!(Cell::Fixed(whole >> shift, decimals).number(), text.parse().ok());
        }
    }
}
