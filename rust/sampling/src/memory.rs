//! Reads the process's memory through the kernel, so that a wild address is an error and no fault.
//!
//! Those system calls are most of a sample's cost. A thread's next sample mostly needs the same
//! bytes as its last one, so they are all fetched in one call, and only the rest page by page.

use std::ops::Range;

use arrayvec::ArrayVec;

use crate::os;

const PAGE_BYTES: u64 = 4096;
const MAX_PIECES: usize = os::MAX_RANGES;
const BUFFER_BYTES: usize = 128 << 10;
/// Copying this many bytes between two pieces costs less than fetching them apart.
const MAX_GAP_BYTES: u64 = 2048;

/// A part of one page, of which the buffer has a copy.
struct Piece {
    addresses: Range<u64>,
    /// Where the copy begins in the buffer.
    offset: usize,
    /// The addresses that have been read, in this sample or in those just before it.
    needed: Range<u64>,
    is_used: bool,
}

/// A view of the memory at one moment. Reading does not allocate.
///
/// [`Self::clear`] or [`Self::refresh`] must come before the first read, on the reading thread.
pub struct LiveMemory {
    buffer: Box<[u8]>,
    filled: usize,
    /// These are boxed, because the collector is moved on threads of the program with small stacks.
    pieces: Box<ArrayVec<Piece, MAX_PIECES>>,
    /// The index of the piece that was read last.
    latest: usize,
    tid: os::Tid,
}

impl Default for LiveMemory {
    fn default() -> Self {
        let buffer = vec![0; BUFFER_BYTES].into();
        Self { buffer, filled: 0, pieces: Box::default(), latest: 0, tid: 0 }
    }
}

impl LiveMemory {
    /// Begins a new moment, and forgets all copies.
    pub fn clear(&mut self) {
        self.pieces.clear();
        (self.filled, self.tid) = (0, os::thread_id());
    }

    /// Begins a new moment, with fresh copies of what was read in the last one.
    pub fn refresh(&mut self) {
        self.pieces.retain(|piece| piece.is_used);
        self.pieces.sort_unstable_by_key(|piece| piece.needed.start);
        (self.filled, self.tid) = (0, os::thread_id());
        let mut ranges = ArrayVec::<Range<u64>, MAX_PIECES>::new();
        for piece in self.pieces.iter_mut() {
            let Range { start, end } = piece.needed;
            let gap = ranges.last().map(|last| start - last.end).filter(|&it| it <= MAX_GAP_BYTES);
            let offset = self.filled + gap.unwrap_or(0) as usize;
            (piece.addresses, piece.offset, piece.is_used) = (start..end, offset, false);
            self.filled = offset + (end - start) as usize;
            match ranges.last_mut().filter(|_| gap.is_some()) {
                Some(last) => last.end = end,
                None => ranges.push(start..end),
            }
        }
        // The kernel stops when the buffer is full, or at the first page that is gone.
        self.filled = os::read_ranges(self.tid, &ranges, &mut self.buffer).unwrap_or(0);
        let end_of = |it: &Piece| it.offset + (it.addresses.end - it.addresses.start) as usize;
        self.pieces.retain(|piece| end_of(piece) <= self.filled);
    }

    /// Bytes that are all in one page.
    #[inline]
    pub fn bytes<const N: usize>(&mut self, address: u64) -> Option<&[u8; N]> {
        let wanted = address..address.checked_add(N as u64)?;
        if !self.pieces.get(self.latest).is_some_and(|piece| piece.holds(&wanted)) {
            self.latest = self.find(&wanted)?;
        }
        let piece = &mut self.pieces[self.latest];
        piece.needed = piece.needed.start.min(wanted.start)..piece.needed.end.max(wanted.end);
        piece.is_used = true;
        self.buffer[piece.offset + (address - piece.addresses.start) as usize..].first_chunk()
    }

    /// The index of the piece that has these addresses. It copies their page if there is none.
    fn find(&mut self, wanted: &Range<u64>) -> Option<usize> {
        let page = wanted.start & !(PAGE_BYTES - 1);
        let addresses =
            Some(page..page.checked_add(PAGE_BYTES)?).filter(|it| wanted.end <= it.end)?;
        let known = self.pieces.iter().position(|it| addresses.contains(&it.addresses.start));
        if known.is_some_and(|index| self.pieces[index].holds(wanted)) {
            return known;
        }
        let needed = known.map_or(wanted.clone(), |index| self.pieces.swap_remove(index).needed);
        if self.pieces.is_full() || self.filled + PAGE_BYTES as usize > BUFFER_BYTES {
            self.pieces.clear();
            self.filled = 0;
        }
        let (offset, end) = (self.filled, self.filled + PAGE_BYTES as usize);
        os::read_ranges(self.tid, std::slice::from_ref(&addresses), &mut self.buffer[offset..end])
            .ok()?;
        self.filled = end;
        self.pieces.push(Piece { addresses, offset, needed, is_used: false });
        Some(self.pieces.len() - 1)
    }

    #[inline]
    pub fn read(&mut self, address: u64) -> Option<u64> {
        self.bytes(address).copied().map(u64::from_ne_bytes)
    }

    /// The bytes from a field of a structure to the end of their word, as the low ones of a number.
    pub fn read_at(&mut self, structure: u64, offset: u64) -> Option<u64> {
        let address = structure.checked_add(offset)?;
        Some(self.read(address & !7)? >> (address % 8 * 8))
    }
}

impl Piece {
    #[inline]
    fn holds(&self, wanted: &Range<u64>) -> bool {
        self.addresses.start <= wanted.start && wanted.end <= self.addresses.end
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    const WORDS: usize = 100 * 512;

    proptest! {
        #![proptest_config(rocprof_test_support::seeded(24))]

        #[test]
        fn each_moment_has_its_own_values(
            usual in vec(0..WORDS, 0..60),
            moments in vec(vec(0..WORDS, 0..40), 1..6),
        ) {
            let (mut words, mut memory) = (vec![0_u64; WORDS], LiveMemory::default());
            for (moment, others) in (1..).zip(moments) {
                let indexes = || usual.iter().chain(&others).copied();
                indexes().for_each(|index| words[index] = moment << 32 | index as u64);
                memory.refresh();
                prop_assert_eq!(memory.read(8), None);
                for index in indexes() {
                    let address = std::ptr::from_ref(&words[index]).expose_provenance() as u64;
                    prop_assert_eq!(memory.read(address), Some(words[index]));
                }
            }
        }
    }

    #[test]
    fn what_the_last_moment_needed_is_fetched_at_once() {
        let (words, mut memory) = (vec![7_u64; WORDS], LiveMemory::default());
        let addresses = [0, 600, 9000].map(|at| words[at..].as_ptr().expose_provenance() as u64);
        memory.clear();
        assert_eq!(addresses.map(|address| memory.read(address)), [Some(7); 3]);
        memory.refresh();
        // No thread has this id, so any further system call would fail.
        memory.tid = -1;
        assert_eq!(addresses.map(|address| memory.read(address)), [Some(7); 3]);
        assert_eq!(memory.read(addresses[2] + 2 * PAGE_BYTES), None);
    }
}
