//! Finds the range or the operator around a call.

use std::cmp::Reverse;

use foldhash::HashMap;

use crate::{Call, ProcessId, Range, RangeKind, Table, sort_by_key};

struct Pushed {
    begin: u64,
    row: u32,
    /// The index of the range around it, or its own place if there is none.
    outer: u32,
}

/// Each thread's ranges of one kind, in order of beginning.
pub struct Nesting<'a> {
    ranges: &'a Table<Range>,
    threads: HashMap<(ProcessId, u32), Vec<Pushed>>,
}

impl<'a> Nesting<'a> {
    pub fn of(ranges: &'a Table<Range>, kind: RangeKind) -> Self {
        let mut threads = HashMap::<_, Vec<u32>>::default();
        for (row, range) in ranges.numbered() {
            if range.kind == kind && range.span.duration().is_some() {
                threads.entry((range.process, range.thread)).or_default().push(row);
            }
        }
        let nest = |mut rows: Vec<u32>| {
            sort_by_key(&mut rows, |row| {
                let span = ranges.get(row).span;
                (span.begin, Reverse((span.end, row)))
            });
            let mut open = Vec::<(u32, u64)>::new();
            let pushed = (0..).zip(rows).map(|(at, row)| {
                let span = ranges.get(row).span;
                while open.pop_if(|&mut (_, end)| end < span.end).is_some() {}
                let outer = open.last().map_or(at, |&(outer, _)| outer);
                open.push((at, span.end));
                Pushed { begin: span.begin, row, outer }
            });
            pushed.collect()
        };
        let threads = threads.into_iter().map(|(thread, rows)| (thread, nest(rows))).collect();
        Self { ranges, threads }
    }

    /// The row of the innermost range that holds the whole call.
    pub fn around(&self, call: &Call) -> Option<u32> {
        let pushed = self.threads.get(&(call.process, call.thread))?;
        let mut at =
            pushed.partition_point(|range| range.begin <= call.span.begin).checked_sub(1)?;
        loop {
            if call.span.end < self.ranges.get(pushed[at].row).span.end {
                return Some(pushed[at].row);
            }
            at = Some(pushed[at].outer as usize).filter(|&outer| outer != at)?;
        }
    }
}
