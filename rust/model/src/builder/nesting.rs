//! Finds the range or the operator around a call, or around any other interval of a thread.

use std::cmp::Reverse;

use foldhash::HashMap;

use crate::{Call, Process, ProcessId, Range, RangeKind, Span, Table, sort_by_key};

struct Pushed {
    begin: u64,
    row: u32,
    /// The index of the range around it, or its own place if there is none.
    outer: u32,
    /// The index of a range further out, whose depth is this one's with its lowest set bit cleared.
    /// As in a Fenwick tree, a search then takes few steps however deep the ranges nest.
    far_outer: u32,
}

/// Each thread's ranges of one kind, in order of beginning.
pub struct Nesting<'a> {
    ranges: &'a Table<Range>,
    kind: RangeKind,
    threads: HashMap<(ProcessId, u32), Vec<Pushed>>,
}

/// A sort key that puts each range before those inside it.
#[inline]
fn order(ranges: &Table<Range>, row: u32) -> (u64, Reverse<(u64, u32)>) {
    let span = ranges.get(row).span;
    (span.begin, Reverse((span.end, row)))
}

impl<'a> Nesting<'a> {
    /// Prepares the search among the ranges of one kind, which must be a kind that nests.
    pub fn of(ranges: &'a Table<Range>, kind: RangeKind) -> Self {
        let mut threads = HashMap::<_, Vec<u32>>::default();
        for (row, range) in ranges.numbered() {
            if range.kind == kind && range.span.duration().is_some() {
                threads.entry((range.process, range.thread)).or_default().push(row);
            }
        }
        let nest = |mut rows: Vec<u32>| {
            sort_by_key(&mut rows, |row| order(ranges, row));
            let mut open = Vec::<(u32, u64)>::new();
            let pushed = (0..).zip(rows).map(|(at, row)| {
                let span = ranges.get(row).span;
                while open.pop_if(|&mut (_, end)| end < span.end).is_some() {}
                let outer = open.last().map_or(at, |&(outer, _)| outer);
                let depth = open.len();
                let far_outer = open.get(depth & depth.wrapping_sub(1)).map_or(at, |it| it.0);
                open.push((at, span.end));
                Pushed { begin: span.begin, row, outer, far_outer }
            });
            pushed.collect()
        };
        let threads = threads.into_iter().map(|(thread, rows)| (thread, nest(rows))).collect();
        Self { ranges, kind, threads }
    }

    /// The row of the innermost range that holds the whole call.
    pub fn around_call(&self, call: &Call) -> Option<u32> {
        self.around(call.process, call.thread, call.span)
    }

    /// As [`Self::around`], but a worker thread is also inside the ranges of the thread that it works
    /// for. See [`Process::workers`].
    pub fn around_work(
        &self,
        processes: &[Process],
        process: ProcessId,
        thread: u32,
        span: Span,
    ) -> Option<u32> {
        self.around(process, thread, span).or_else(|| {
            self.around(process, *processes[process as usize].workers.get(&thread)?, span)
        })
    }

    /// The row of the innermost other range that holds the whole of the range at `row`.
    pub fn around_range(&self, row: u32) -> Option<u32> {
        let Range { kind, process, thread, span, .. } = self.ranges.get(row);
        if kind != self.kind {
            return self.around(process, thread, span);
        }
        let pushed = self.threads.get(&(process, thread))?;
        let order = |row| order(self.ranges, row);
        let at = pushed.binary_search_by_key(&order(row), |range| order(range.row)).ok()?;
        Some(pushed[pushed[at].outer as usize].row).filter(|&outer| outer != row)
    }

    /// The row of the thread's innermost range that holds the whole span, and ends after it.
    pub fn around(&self, process: ProcessId, thread: u32, span: Span) -> Option<u32> {
        let pushed = self.threads.get(&(process, thread))?;
        let mut at = pushed.partition_point(|range| range.begin <= span.begin).checked_sub(1)?;
        let holds = |at: usize| {
            let end = self.ranges.get(pushed[at].row).span.end;
            // Old traces have whole microseconds, in which an operator may end with its last call.
            span.end < end || span.end == end && self.kind == RangeKind::Operator
        };
        while !holds(at) {
            let [outer, far] = [pushed[at].outer, pushed[at].far_outer].map(|it| it as usize);
            if outer == at {
                return None;
            }
            // No range ends after one around it, so none of those that are skipped holds the span.
            at = if far == outer || holds(far) { outer } else { far };
        }
        Some(pushed[at].row)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Builder;

    #[test]
    fn the_range_around_a_moment_is_found_at_any_depth() {
        const DEPTH: u64 = 3000;
        let (name, mut ranges) = (Builder::default().name("range"), Table::<Range>::default());
        for depth in 0..DEPTH {
            let span = Span { begin: depth + 1, end: 2 * DEPTH - depth + 1 };
            ranges.push(Range::new(RangeKind::Pushed, name, 0, 1, span));
        }
        let nesting = Nesting::of(&ranges, RangeKind::Pushed);
        let around = |time| nesting.around(0, 1, Span { begin: time, end: time });
        assert!((0..DEPTH).all(|depth| around(2 * DEPTH - depth) == Some(depth as u32)));
        assert_eq!(around(2 * DEPTH + 1), None);
    }
}
