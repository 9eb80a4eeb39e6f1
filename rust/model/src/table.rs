//! A list of records that takes a fraction of the memory of a `Vec`.
//!
//! Records are packed in blocks. In each block, a field is stored as its distance from the block's
//! smallest value, in as few bits as the greatest distance needs. Neighbouring records are alike,
//! so a field mostly takes a few bits, or none. Any record can be read in constant time, and the
//! compiler leaves out the fields that a caller does not use.

use std::cmp::Reverse;
use std::collections::binary_heap::{BinaryHeap, PeekMut};
use std::convert::identity;
use std::ops::Range;

use crate::Packed;

const BLOCK_ROWS: usize = 1024;
const MAX_BLOCKS: usize = u32::MAX as usize / BLOCK_ROWS;
const MAX_FIELDS: usize = 24;
/// A field is one 8-byte load at a `u8` offset, so a window this long needs no bounds checks.
const WINDOW_BYTES: usize = 256 + 8;
/// A wider field starts on a byte, or its shifted bits would not fit in one load.
const MAX_UNALIGNED_BITS: usize = 56;

/// One field of each row of a block. Without the spare cache line, all of a block's columns would
/// compete for one set of the cache.
type Column = [u64; BLOCK_ROWS + 8];

struct Block {
    bytes: Box<[u8]>,
    row_bytes: usize,
    fields: [Field; MAX_FIELDS],
}

/// A stored 0 stands for `if_zero`, and any other value is added to `base`. A field with zeros
/// among large values, such as an optional handle, then needs bits only for the large ones' range.
#[derive(Clone, Copy, Default)]
struct Field {
    if_zero: u64,
    base: u64,
    mask: u64,
    offset: u8,
    shift: u8,
}

impl Block {
    /// `columns` is a buffer for the work.
    fn of<T: Packed>(rows: &[T], columns: &mut Vec<Column>) -> Self {
        let mut count = 0;
        rows[0].pack(&mut |_| count += 1);
        assert!(count <= MAX_FIELDS, "a record has too many fields");
        columns.resize(count, [0; _]);
        let columns = &mut columns[..count];
        for (at, row) in rows[..BLOCK_ROWS].iter().enumerate() {
            let mut field = 0;
            row.pack(&mut |word| {
                columns[field][at] = word;
                field += 1;
            });
        }
        let (mut fields, mut bit) = ([Field::default(); MAX_FIELDS], 0_usize);
        for (field, column) in fields.iter_mut().zip(&*columns) {
            *field = Field::fitting(&column[..BLOCK_ROWS]);
            let width = field.mask.count_ones() as usize;
            if width > MAX_UNALIGNED_BITS {
                bit = bit.next_multiple_of(8);
            }
            (field.offset, field.shift) = ((bit / 8) as u8, (bit % 8) as u8);
            bit += width;
        }
        let row_bytes = bit.div_ceil(8);
        let mut bytes = vec![0; BLOCK_ROWS * row_bytes + WINDOW_BYTES].into_boxed_slice();
        for (field, column) in fields.iter().zip(&*columns).filter(|(field, _)| field.mask != 0) {
            let starts = (usize::from(field.offset)..).step_by(row_bytes);
            for (start, &word) in starts.zip(&column[..BLOCK_ROWS]) {
                let place = bytes[start..].first_chunk_mut().expect("the block is padded");
                let bits = word.saturating_sub(field.base) << field.shift;
                *place = (u64::from_le_bytes(*place) | bits).to_le_bytes();
            }
        }
        Self { bytes, row_bytes, fields }
    }

    #[inline(always)]
    fn get<T: Packed>(&self, row: usize) -> T {
        let window: &[u8; WINDOW_BYTES] =
            self.bytes[row * self.row_bytes..].first_chunk().expect("the block is padded");
        let mut next = 0;
        // An attribute is allowed on a closure only where it is an argument.
        T::unpack(&mut identity(
            #[inline(always)]
            || {
                let Field { if_zero, base, mask, offset, shift } = self.fields[next];
                next += 1;
                let bytes = window[offset.into()..].first_chunk().expect("the window is padded");
                match u64::from_le_bytes(*bytes) >> shift & mask {
                    0 => if_zero,
                    distance => base + distance,
                }
            },
        ))
    }
}

impl Field {
    fn fitting(column: &[u64]) -> Self {
        // Most columns are constant, and this test of that is vectorised.
        if column.iter().fold(0, |differences, word| differences | (word ^ column[0])) == 0 {
            return Self { if_zero: column[0], ..Self::default() };
        }
        // Subtracting one turns a zero into the greatest value, so it does not lower the base.
        let (base, max) = column.iter().fold((u64::MAX, 0), |(base, max), &word| {
            (base.min(word.wrapping_sub(1)), max.max(word))
        });
        Self { base, mask: u64::MAX >> (max - base).leading_zeros(), ..Self::default() }
    }
}

/// A list of bit-packed records, which are read by value. Rows are numbered with 32 bits.
pub struct Table<T> {
    blocks: Vec<Block>,
    /// The last rows, which do not fill a block yet.
    tail: Vec<T>,
    /// A buffer for packing blocks. A new one for each block would cost page faults.
    columns: Vec<Column>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { blocks: Vec::new(), tail: Vec::new(), columns: Vec::new() }
    }
}

impl<T: Packed> Table<T> {
    /// The number of rows.
    #[inline]
    pub fn len(&self) -> u32 {
        (self.blocks.len() * BLOCK_ROWS + self.tail.len()) as u32
    }

    /// Whether there is no row.
    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty() && self.tail.is_empty()
    }

    /// Appends a row.
    #[inline]
    pub fn push(&mut self, row: T) {
        self.tail.push(row);
        if self.tail.len() == BLOCK_ROWS {
            assert!(self.blocks.len() < MAX_BLOCKS, "a table holds fewer than 2^32 rows");
            self.blocks.push(Block::of(&self.tail, &mut self.columns));
            self.tail.clear();
        }
    }

    /// Removes the last row. The table's memory is freed as it shrinks.
    #[inline]
    pub fn pop(&mut self) -> Option<T> {
        if self.tail.is_empty() {
            let block = self.blocks.pop()?;
            self.tail.extend((0..BLOCK_ROWS).map(|row| block.get::<T>(row)));
        }
        self.tail.pop()
    }

    /// The row with this number. Panics if there is none.
    #[inline(always)]
    pub fn get(&self, row: u32) -> T {
        match self.blocks.get(row as usize / BLOCK_ROWS) {
            Some(block) => block.get(row as usize % BLOCK_ROWS),
            None => self.tail[row as usize - self.blocks.len() * BLOCK_ROWS],
        }
    }

    /// The rows with these numbers.
    #[inline]
    pub fn range(&self, rows: Range<u32>) -> impl DoubleEndedIterator<Item = T> + Clone {
        scan(
            rows,
            #[inline(always)]
            |row| Some(self.get(row)),
        )
    }

    /// All rows.
    #[inline]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = T> + Clone {
        self.range(0..self.len())
    }

    /// All rows, each with its number.
    #[inline]
    pub fn numbered(&self) -> impl Iterator<Item = (u32, T)> + Clone {
        scan(
            0..self.len(),
            #[inline(always)]
            |row| Some((row, self.get(row))),
        )
    }

    /// The numbers of the rows that satisfy `keep`.
    pub fn select(&self, mut keep: impl FnMut(&T) -> bool) -> Vec<u32> {
        (0..self.len()).filter(|&row| keep(&self.get(row))).collect()
    }

    /// The numbers of each run of consecutive rows that have the same key.
    pub fn runs_by<K: PartialEq>(&self, key: impl Fn(&T) -> K) -> Vec<Range<u32>> {
        let (mut runs, mut previous) = (Vec::<Range<u32>>::new(), None);
        for row in 0..self.len() {
            let key = Some(key(&self.get(row)));
            match runs.last_mut() {
                Some(run) if key == previous => run.end += 1,
                _ => runs.push(row..row + 1),
            }
            previous = key;
        }
        runs
    }

    /// The number of the first row that fails `is_before`, in a table where all such rows are last.
    pub fn partition_point(&self, is_before: impl Fn(&T) -> bool) -> u32 {
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low.midpoint(high);
            if is_before(&self.get(middle)) { low = middle + 1 } else { high = middle }
        }
        low
    }

    /// Changes each row in turn. Only one block is unpacked at a time.
    pub fn update(&mut self, mut change: impl FnMut(&mut T)) {
        let mut rows = Vec::with_capacity(BLOCK_ROWS);
        for block in &mut self.blocks {
            rows.clear();
            rows.extend((0..BLOCK_ROWS).map(|row| block.get::<T>(row)));
            rows.iter_mut().for_each(&mut change);
            *block = Block::of(&rows, &mut self.columns);
        }
        self.tail.iter_mut().for_each(change);
    }
}

impl<T: Packed> Extend<T> for Table<T> {
    fn extend<I: IntoIterator<Item = T>>(&mut self, rows: I) {
        rows.into_iter().for_each(|row| self.push(row));
    }
}

impl<T: Packed> FromIterator<T> for Table<T> {
    fn from_iter<I: IntoIterator<Item = T>>(rows: I) -> Self {
        let mut table = Self::default();
        table.extend(rows);
        table
    }
}

impl<T: Packed + PartialEq> PartialEq for Table<T> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl<T: Packed + std::fmt::Debug> std::fmt::Debug for Table<T> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_list().entries(self.iter()).finish()
    }
}

/// `rows.filter_map(read)`, but always inlined. The compiler can leave out a record's unused fields
/// only then, and it does not inline std's adapters where several loops share one.
#[inline(always)]
pub(crate) fn scan<T, F: Fn(u32) -> Option<T>>(rows: Range<u32>, read: F) -> Scan<F> {
    Scan { rows, read }
}

#[derive(Clone)]
pub(crate) struct Scan<F> {
    rows: Range<u32>,
    read: F,
}

impl<T, F: Fn(u32) -> Option<T>> Iterator for Scan<F> {
    type Item = T;

    #[inline(always)]
    fn next(&mut self) -> Option<T> {
        loop {
            if let found @ Some(_) = (self.read)(self.rows.next()?) {
                return found;
            }
        }
    }
}

impl<T, F: Fn(u32) -> Option<T>> DoubleEndedIterator for Scan<F> {
    #[inline(always)]
    fn next_back(&mut self) -> Option<T> {
        loop {
            if let found @ Some(_) = (self.read)(self.rows.next_back()?) {
                return found;
            }
        }
    }
}

/// `rows.partition_point(is_before)`, but quicker if the answer is shortly after `hint`, as it is
/// for searches that come in about the order of the rows.
#[inline(always)]
pub fn partition_point_near(rows: &[u32], hint: usize, is_before: impl Fn(&u32) -> bool) -> usize {
    const NEARBY_ROWS: usize = 16;
    match rows.get(hint..hint + NEARBY_ROWS) {
        Some(near @ [first, .., last]) if is_before(first) && !is_before(last) => {
            hint + near.partition_point(is_before)
        }
        _ => rows.partition_point(is_before),
    }
}

/// A stable sort of row numbers by a key that is read from a table.
///
/// `slice::sort_by_key` would unpack two keys for each comparison, and `sort_by_cached_key` would
/// hold all keys at once. This sorts chunks with cached keys, and merges them.
pub fn sort_by_key<T: Copy, K: Ord>(rows: &mut Vec<T>, key: impl Fn(T) -> K) {
    const CHUNK: usize = 1 << 14;
    rows.chunks_mut(CHUNK).for_each(|chunk| chunk.sort_by_cached_key(|&row| key(row)));
    let starts = (0..rows.len()).step_by(CHUNK);
    if starts.clone().skip(1).all(|at| key(rows[at - 1]) <= key(rows[at])) {
        return;
    }
    let mut heads: BinaryHeap<_> = starts.map(|at| Reverse((key(rows[at]), at))).collect();
    let mut merged = Vec::with_capacity(rows.len());
    while let Some(mut head) = heads.peek_mut() {
        let next = head.0.1 + 1;
        merged.push(rows[next - 1]);
        match rows.get(next).filter(|_| !next.is_multiple_of(CHUNK)) {
            Some(&row) => *head = Reverse((key(row), next)),
            None => drop(PeekMut::pop(head)),
        }
    }
    *rows = merged;
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::Span;

    #[derive(Clone, Copy, Debug, PartialEq)]
    struct Row(u64, Option<u32>, Span, u64);
    crate::packed_struct!(Row: 0, 1, 2, 3);

    proptest! {
        #![proptest_config(rocprof_test_support::seeded(64))]

        #[test]
        fn rows_of_any_widths_come_back(
            bases: [u64; 5], widths in prop::array::uniform5(0..=64_u32), seed: u64, zeros in 2..9_u64,
        ) {
            let word = |row: u64, field: usize| {
                let random = (seed ^ row).wrapping_mul(0x9e37_79b9_7f4a_7c15 + 2 * field as u64);
                let step = random.checked_shr(64 - widths[field]).unwrap_or(0);
                if field == 4 && row.is_multiple_of(zeros) { 0 } else { bases[field].wrapping_add(step) }
            };
            let row = |n| {
                let span = Span { begin: word(n, 2), end: word(n, 3) };
                Row(word(n, 0), (n % zeros > 0).then(|| word(n, 1) as u32), span, word(n, 4))
            };
            let mut rows: Vec<_> = (0..2 * BLOCK_ROWS as u64 + 7).map(row).collect();
            let mut table: Table<_> = rows.iter().copied().collect();
            prop_assert!(table.iter().eq(rows.iter().copied()));

            let change = |row: &mut Row| row.3 ^= row.0;
            table.update(change);
            rows.iter_mut().for_each(change);
            prop_assert!(std::iter::from_fn(|| table.pop()).eq(rows.into_iter().rev()));
        }
    }

    #[test]
    fn alike_rows_take_a_few_bytes() {
        let row = |n: u64| {
            let begin = (1 << 50) + n * 10_000;
            Row(7, Some(n as u32 % 200), Span { begin, end: begin + n % 4000 }, (n % 2) << 46)
        };
        let table: Table<_> = (0..4 * BLOCK_ROWS as u64).map(row).collect();
        assert!(table.blocks.iter().all(|block| block.row_bytes == 6));
        assert_eq!(table.partition_point(|row| row.2.begin < (1 << 50) + 15_000_001), 1501);
    }

    #[test]
    fn the_sort_is_stable_across_chunks() {
        let key = |row: u32| row.wrapping_mul(2_654_435_761) % 1000;
        let mut rows: Vec<_> = (0..50_000).collect();
        let mut expected = rows.clone();
        expected.sort_by_key(|&row| key(row));
        sort_by_key(&mut rows, key);
        assert_eq!(rows, expected);
    }
}
