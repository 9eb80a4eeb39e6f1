//! Carries records of words from one signal handler to the collector, without locks.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

/// One thread may push while another pops. Each record is stored after its length.
pub struct Ring<const WORDS: usize> {
    words: Box<[AtomicU64]>,
    written: AtomicUsize,
    read: AtomicUsize,
}

impl<const WORDS: usize> Ring<WORDS> {
    pub fn new() -> Self {
        let words = (0..WORDS).map(|_| AtomicU64::new(0)).collect();
        Self { words, written: 0.into(), read: 0.into() }
    }

    pub fn free_words(&self) -> usize {
        WORDS - (self.written.load(Relaxed) - self.read.load(Acquire))
    }

    /// Adds the whole record, or nothing if there is no room.
    pub fn push(&self, record: impl Iterator<Item = u64>) -> bool {
        let (start, free, mut length) = (self.written.load(Relaxed), self.free_words(), 0);
        for word in record {
            length += 1;
            if length >= free {
                return false;
            }
            self.words[(start + length) % WORDS].store(word, Relaxed);
        }
        if length > 0 {
            self.words[start % WORDS].store(length as u64, Relaxed);
            self.written.store(start + length + 1, Release);
        }
        true
    }

    /// Moves the oldest record into `record`, if there is one.
    pub fn pop(&self, record: &mut Vec<u64>) -> bool {
        let start = self.read.load(Relaxed);
        if start == self.written.load(Acquire) {
            return false;
        }
        let word = |index: usize| self.words[(start + index) % WORDS].load(Relaxed);
        record.clear();
        record.extend((1..=word(0) as usize).map(word));
        self.read.store(start + record.len() + 1, Release);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_ring_refuses_a_record_and_keeps_the_others() {
        let (ring, mut record) = (Ring::<8>::new(), vec![]);
        for round in 0..20 {
            assert!(ring.push(round..round + 4));
            assert!(!ring.push(0..3));
            assert!(ring.push(7..9));
            assert!(!ring.push(0..1));
            assert!(ring.pop(&mut record) && record.iter().copied().eq(round..round + 4));
            assert!(ring.push(5..6));
            assert!(ring.pop(&mut record) && record == [7, 8]);
            assert!(ring.pop(&mut record) && record == [5]);
            assert!(!ring.pop(&mut record));
        }
    }
}
