//! Takes a reader's records, and works out how they relate.

mod launches;
mod nesting;

use std::ops::{Deref, DerefMut};
use std::path::PathBuf;

use foldhash::HashMap;
use rocprof_text::shorten;

use crate::timing::{self, Fit, LEFT_OUT};
use crate::{
    Api, Call, Frame, IndexSet, NameId, Operation, Process, ProcessId, Range, RangeKind, Run,
    Sample, Shape, Source, Span, Timing,
};
use launches::Launches;
pub use nesting::Nesting;

/// A run that is being read. It dereferences to the [`Run`], for the fields that have no method.
#[derive(Default)]
pub struct Builder {
    run: Run,
    process_ids: HashMap<(u32, u32, u32), ProcessId>,
    launches: Launches,
    has_open_ranges: bool,
}

impl Deref for Builder {
    type Target = Run;

    fn deref(&self) -> &Run {
        &self.run
    }
}

impl DerefMut for Builder {
    fn deref_mut(&mut self) -> &mut Run {
        &mut self.run
    }
}

impl Builder {
    /// Adds an input of the first pass, and returns its number.
    pub fn source(&mut self, path: PathBuf, rank: Option<u32>) -> u32 {
        self.run.sources.push(Source { path, rank, pass: 0 });
        self.run.sources.len() as u32 - 1
    }

    /// The id of a process, which is added if it is new. See [`Process`] for the arguments.
    pub fn process(&mut self, source: u32, pid: u32, pid_collisions: u32) -> ProcessId {
        *self.process_ids.entry((source, pid, pid_collisions)).or_insert_with(|| {
            let rank = self.run.sources[source as usize].rank;
            self.run.processes.push(Process {
                source,
                pid,
                pid_collisions,
                rank,
                ..Default::default()
            });
            self.run.processes.len() as ProcessId - 1
        })
    }

    /// The id of a name, which is added if it is new.
    pub fn name(&mut self, name: &str) -> NameId {
        self.run.names.id(name)
    }

    /// The index of a stack frame, which is added if it is new.
    pub fn frame(&mut self, name: NameId, caller: Option<u32>) -> u32 {
        self.run.frames.insert_full(Frame { name, caller }).0 as u32
    }

    /// The index of a launch's shape, which is added if it is new.
    pub fn shape(&mut self, shape: Shape) -> u32 {
        self.run.shapes.insert_full(shape).0 as u32
    }

    /// Gives a kernel its mangled name, which may end in `.kd`.
    pub fn mangled_name(&mut self, kernel: NameId, symbol: &str) {
        let symbol = Some(self.name(symbol.strip_suffix(".kd").unwrap_or(symbol)));
        let known = self.run.mangled_names.entry(kernel).or_insert(symbol);
        *known = known.filter(|_| *known == symbol);
    }

    /// Adds a call.
    #[inline]
    pub fn call(&mut self, call: Call) {
        self.run.traced.hip_calls |= call.api == Api::Hip;
        self.run.traced.hsa_calls |= call.api == Api::Hsa;
        self.run.calls.push(call);
    }

    /// Adds a range or a mark. Ranges must come in the order in which they closed.
    #[inline]
    pub fn range(&mut self, range: Range) {
        self.run.traced.ranges = true;
        self.has_open_ranges |= is_open(&range);
        self.run.ranges.push(range);
    }

    /// Adds a sample. A thread's samples must come in order of time.
    pub fn sample(&mut self, sample: Sample) {
        self.run.samples.push(sample);
    }

    /// Adds a traced operation. Its call may be added before or after it.
    #[inline]
    pub fn operation(&mut self, operation: Operation) {
        self.run.traced.hip_operations |= operation.api == Api::Hip;
        self.run.traced.hsa_copies |= operation.api == Api::Hsa;
        self.run.has_traced_kernels |= operation.is_kernel();
        self.run.operations.push(operation);
    }

    /// The row of the call that launched an operation named `name`, for a reader that needs the
    /// call to tell what the operation is. Calls that are added between two searches are costly.
    pub fn find_call(&mut self, operation: &Operation, name: &str) -> Option<u32> {
        self.launches.find((&self.run.calls, &self.run.names), operation, name)
    }

    /// Ties each operation to its call and range, checks its times, and ends open ranges.
    pub fn finish(self) -> Run {
        let Self { mut run, launches, has_open_ranges, .. } = self;
        let mut machines = IndexSet::default();
        for id in run.processes_in_order() {
            run.processes[id as usize].clock = machines.insert_full(run.machine(id)).0 as u32;
        }
        if has_open_ranges {
            end_open_ranges(&mut run);
        }
        if !run.operations.is_empty() && !run.calls.is_empty() {
            link_operations(&mut run, launches);
        }
        if timing::check(&mut run.operations) {
            warn_of_bad_times(&mut run);
        }
        warn_of_unused_dispatches(&mut run);
        run
    }
}

fn is_open(range: &Range) -> bool {
    !range.is_finished && range.span.end == Span::OPEN
}

fn end_open_ranges(run: &mut Run) {
    let operations = run.operations.iter().chain(run.dispatches.iter());
    let range_end = |range: Range| {
        if is_open(&range) { range.span.begin.saturating_add(1) } else { range.span.end }
    };
    let ends = (run.calls.iter().map(|call| (call.process, call.span.end)))
        .chain(operations.map(|operation| (operation.process, operation.span.end)))
        .chain(run.ranges.iter().map(|range| (range.process, range_end(range))));
    let mut last = vec![0; run.processes.len()];
    ends.for_each(|(process, end)| last[process as usize] = end.max(last[process as usize]));
    run.ranges.update(|range| {
        if is_open(range) {
            range.span.end = last[range.process as usize].saturating_add(1);
        }
    });
}

fn link_operations(run: &mut Run, mut launches: Launches) {
    let (ranges, calls, names) = (&run.ranges, &run.calls, &run.names);
    let [pushed, operators] =
        [RangeKind::Pushed, RangeKind::Operator].map(|kind| Nesting::of(ranges, kind));
    run.operations.update(|operation| {
        let find = || launches.find((calls, names), operation, &names[operation.name]);
        if let Some(row) = operation.call.or_else(find) {
            let call = calls.get(row);
            operation.link(row, &call);
            let range = pushed.around_work(&run.processes, call.process, call.thread, call.span);
            operation.range = range.map(|row| ranges.get(row).name);
            operation.operator = operators.around_call(&call);
        }
    });
}

fn warn_of_bad_times(run: &mut Run) {
    let shifted = "the GPU's clock is off, so this process has no launch latency, and no critical \
                   path unless the offset is under 1% of its run";
    for api in [Api::Hsa, Api::Hip] {
        for (timing, effect) in [(Timing::Impossible, LEFT_OUT), (Timing::Shifted, shifted)] {
            let mut misfits = (run.operations.iter()).filter(|row| {
                (row.api, row.timing) == (api, timing) && Fit::of(row) != Fit::Inside
            });
            let Some(first) = misfits.next() else { continue };
            let warning = format!(
                "{}: operation {} ({}) begins before its call ({} in all); {effect}",
                run.process_label(first.process),
                first.correlation,
                shorten(&run.names[first.name], 60),
                misfits.count() + 1
            );
            run.warnings.push(warning);
        }
    }
}

fn warn_of_unused_dispatches(run: &mut Run) {
    if !run.has_traced_kernels || run.dispatches.is_empty() {
        return;
    }
    let mut is_traced = vec![false; run.processes.len()];
    for kernel in run.operations.iter().filter(Operation::is_kernel) {
        is_traced[kernel.process as usize] = true;
    }
    let mut unused = run.dispatches.iter().filter(|row| !is_traced[row.process as usize]);
    let Some(first) = unused.next() else { return };
    let warning = format!(
        "{}: dispatch {}: kernel times come from the HIP trace, so the kernel statistics and the \
         summary leave out the dispatches of processes without traced kernels ({} in all)",
        run.process_label(first.process),
        first.kernel().index,
        unused.count() + 1
    );
    run.warnings.push(warning);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_range_without_an_end_lasts_until_the_last_record() {
        let mut builder = Builder::default();
        let source = builder.source("test".into(), None);
        let (process, name) = (builder.process(source, 1, 0), builder.name("step"));
        for (end, is_finished) in [(900, true), (20, false), (Span::OPEN, false)] {
            let range = Range::new(RangeKind::Pushed, name, process, 1, Span { begin: 10, end });
            builder.range(Range { is_finished, ..range });
        }
        assert!(builder.finish().ranges.iter().map(|range| range.span.end).eq([900, 20, 901]));
    }
}
