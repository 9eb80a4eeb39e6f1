//! Spreads slices over lanes: Perfetto pairs each end with the latest beginning on its track, so
//! two slices that partly overlap would swap their ends.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// A stretch of time. One of no length is shown as an instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slice {
    /// Its beginning.
    pub begin_ns: u64,
    /// Its end, which is not earlier.
    pub end_ns: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Lanes {
    nests: bool,
    /// The ends of the open slices of lane 0, the innermost last.
    first: Vec<u64>,
    /// The end and lane of each open slice of the other lanes, which hold one at a time.
    busy: BinaryHeap<Reverse<(u64, usize)>>,
    free: BinaryHeap<Reverse<usize>>,
}

impl Lanes {
    pub fn nesting() -> Self {
        Self { nests: true, ..Self::default() }
    }

    pub fn flat() -> Self {
        Self::default()
    }

    /// Takes one slice that has ended by `time_ns`, as its lane and end.
    pub fn pop_ended(&mut self, time_ns: u64) -> Option<(usize, u64)> {
        if let Some(end_ns) = self.first.pop_if(|end_ns| *end_ns <= time_ns) {
            return Some((0, end_ns));
        }
        let &Reverse((end_ns, lane)) = self.busy.peek().filter(|next| next.0.0 <= time_ns)?;
        self.busy.pop();
        self.free.push(Reverse(lane));
        Some((lane, end_ns))
    }

    /// The lane for a slice, once all that ended by its beginning are taken.
    pub fn place(&mut self, Slice { begin_ns, end_ns }: Slice) -> usize {
        if begin_ns == end_ns {
            return 0;
        }
        if self.first.last().is_none_or(|&outer_end| self.nests && end_ns <= outer_end) {
            self.first.push(end_ns);
            return 0;
        }
        let lane = self.free.pop().map_or(self.busy.len() + 1, |Reverse(lane)| lane);
        self.busy.push(Reverse((end_ns, lane)));
        lane
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(rocprof_test_support::seeded(256))]

        #[test]
        fn each_end_closes_its_own_slice(
            nests: bool, mut slices in prop::collection::vec((0..30_u64, 1..12_u64), 0..30)
        ) {
            slices.sort_by_key(|&(begin, length)| (begin, Reverse(length)));
            let mut lanes = Lanes { nests, ..Lanes::default() };
            let mut stacks = vec![Vec::new(); slices.len() + 1];
            for (begin_ns, length) in slices.into_iter().chain([(u64::MAX, 0)]) {
                while let Some((lane, end_ns)) = lanes.pop_ended(begin_ns) {
                    prop_assert_eq!(stacks[lane].pop(), Some(end_ns));
                }
                let end_ns = begin_ns + length;
                let stack = &mut stacks[lanes.place(Slice { begin_ns, end_ns })];
                prop_assert!(stack.last().is_none_or(|&outer| nests && end_ns <= outer));
                stack.extend((length > 0).then_some(end_ns));
            }
            prop_assert!(stacks.iter().all(Vec::is_empty));
        }
    }
}
