//! Ties operations to their calls by the arrows of rocprof's `.json`, which has no correlation ids.
//!
//! An arrow runs from the middle of a call to the beginning of its operation.

use rocprof_model::{Call, Operation, Run, Table};

use crate::arguments;

const COPY_SECTION: u32 = 1;
const HIP_SECTION: u32 = 2;
const HSA_SECTION: u32 = 3;

/// A place on the timeline: an event's `pid`, `tid` and `ts`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Point {
    pub section: u32,
    pub lane: i64,
    pub time: u64,
}

impl Point {
    fn track(self) -> (u32, i64) {
        (self.section, self.lane)
    }
}

#[derive(Default)]
pub struct Arrows {
    /// The beginning of each call that may launch work, and its row.
    calls: Vec<(Point, u32)>,
    /// The beginning of each operation, and its row.
    operations: Vec<(Point, u32)>,
    /// The ends of each arrow.
    arrows: Vec<[Point; 2]>,
    /// An arrow's end follows its beginning in the file.
    begun: Option<(Option<u64>, Point)>,
}

impl Arrows {
    pub fn add_call(&mut self, point: Point, row: u32, function: &str) {
        // AMD's times are whole microseconds, within which a launch has such calls around it.
        let is_query =
            ["hipGet", "hipPeek", "__hip"].iter().any(|start| function.starts_with(start));
        if point.section == HIP_SECTION && !is_query || function.contains("async_copy") {
            self.calls.push((point, row));
        }
    }

    pub fn add_operation(&mut self, point: Point) {
        self.operations.push((point, self.operations.len() as u32));
    }

    pub fn begin(&mut self, id: Option<u64>, point: Point) {
        self.begun = Some((id, point));
    }

    /// The arrows of dispatches and of waits are left out.
    pub fn end(&mut self, id: Option<u64>, to: Point) {
        let Some((_, from)) = self.begun.take().filter(|begun| begun.0 == id) else { return };
        let is_launch = match from.section {
            HIP_SECTION => to.section != HIP_SECTION,
            section => section == HSA_SECTION && to.section == COPY_SECTION,
        };
        self.arrows.extend(is_launch.then_some([from, to]));
    }

    /// Gives each operation that an arrow ends at the correlation id of its call.
    pub fn link(mut self, run: &Run, operations: &mut Table<Operation>) {
        self.calls.sort_unstable();
        self.operations.sort_unstable();
        let mut calls = vec![None::<u32>; self.operations.len()];
        // Several operations can begin at one point, so this counts those that have been taken.
        let mut taken = vec![0; self.operations.len()];
        for &[from, to] in &self.arrows {
            let first = self.operations.partition_point(|&(point, _)| point < to);
            let next = taken.get(first).and_then(|count| self.operations.get(first + count));
            let next = next.filter(|&&(point, _)| point == to);
            if let (Some(&(_, row)), Some(call)) = (next, self.call_at(from, to, &run.calls)) {
                calls[row as usize] = Some(call);
                taken[first] += 1;
            }
        }
        // Where a copy or a graph has several operations, AMD's file has an arrow only to the last.
        for pair in self.operations.windows(2).rev().filter(|it| it[0].0.track() == it[1].0.track())
        {
            let [row, next] = [pair[0].1, pair[1].1];
            let may_be_shared = |&call: &u32| {
                let call = run.calls.get(call);
                let function = &run.names[call.name];
                (arguments::is_transfer(function) || function.contains("GraphLaunch"))
                    && call.span.begin <= operations.get(row).span.begin
            };
            calls[row as usize] =
                calls[row as usize].or(calls[next as usize].filter(may_be_shared));
        }
        let mut correlations =
            calls.into_iter().map(|call| call.map_or(0, |row| run.calls.get(row).correlation));
        operations.update(|operation| operation.correlation = correlations.next().unwrap_or(0));
    }

    /// The row of the call at which an arrow begins.
    fn call_at(&self, from: Point, to: Point, calls: &Table<Call>) -> Option<u32> {
        const ROUNDING_NS: u64 = 1000;
        let after = self.calls.partition_point(|&(point, _)| point <= from);
        let on_track =
            |at: usize| self.calls.get(at).filter(|(point, _)| point.track() == from.track());
        let around = after.checked_sub(1).and_then(on_track).filter(|&&(point, row)| {
            from.time - point.time <= calls.get(row).span.nanoseconds().saturating_add(ROUNDING_NS)
        });
        // If the GPU's clock is behind, the arrow begins with the operation, before the call.
        let later = || on_track(after).filter(|_| from.time == to.time);
        around.or_else(later).map(|&(_, row)| row)
    }
}
