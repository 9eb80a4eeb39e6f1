//! Which kernel each dispatch is, in a run that has both a trace and the dispatches.

use foldhash::HashMap;

use crate::{Operation, Run};

/// Pairs rows of [`Run::kernel_table`] with rows of [`Run::dispatches`].
pub struct Pairs(
    /// `None` if the two are the same table.
    Option<Rows>,
);

struct Rows {
    dispatch_of_kernel: Vec<Option<u32>>,
    kernel_of_dispatch: Vec<Option<u32>>,
}

impl Pairs {
    /// A kernel and a dispatch that cannot be paired for certain are left alone.
    pub(crate) fn of(run: &Run) -> Self {
        if !run.has_traced_kernels() {
            return Self(None);
        }
        let mut rows = Rows { dispatch_of_kernel: vec![], kernel_of_dispatch: vec![] };
        if !run.dispatches.is_empty() {
            rows.dispatch_of_kernel = vec![None; run.operations.len() as usize];
            rows.kernel_of_dispatch = vec![None; run.dispatches.len() as usize];
            let pair = |kernel: u32, dispatch: u32| {
                rows.dispatch_of_kernel[kernel as usize] = Some(dispatch);
                rows.kernel_of_dispatch[dispatch as usize] = Some(kernel);
            };
            if run.traced.dispatches { by_index(run, pair) } else { by_launch(run, pair) }
        }
        Self(Some(rows))
    }

    /// The dispatch's row for a row of the kernels' table.
    pub fn dispatch_of(&self, kernel: u32) -> Option<u32> {
        let Some(rows) = &self.0 else { return Some(kernel) };
        *rows.dispatch_of_kernel.get(kernel as usize)?
    }

    /// The row in the kernels' table for a dispatch's row.
    pub fn kernel_of(&self, dispatch: u32) -> Option<u32> {
        let Some(rows) = &self.0 else { return Some(dispatch) };
        rows.kernel_of_dispatch[dispatch as usize]
    }
}

fn kernels(run: &Run) -> impl Iterator<Item = (u32, Operation)> {
    run.operations.numbered().filter(|(_, operation)| operation.is_kernel())
}

/// For a source whose trace gives each kernel's dispatch index.
fn by_index(run: &Run, mut pair: impl FnMut(u32, u32)) {
    let key = |operation: Operation| (operation.process, operation.kernel().index);
    let mut dispatches = run.dispatches.numbered().map(|(row, it)| (key(it), row)).peekable();
    let mut kernels = kernels(run).peekable();
    // Both tables are usually in the same order, which saves a map of all dispatches.
    while let Some(&(row, kernel)) = kernels.peek() {
        let Some((_, dispatch)) = dispatches.next_if(|it| it.0 == key(kernel)) else { break };
        pair(row, dispatch);
        kernels.next();
    }
    let mut rows: HashMap<_, _> = dispatches.collect();
    for (row, kernel) in kernels {
        if let Some(dispatch) = rows.remove(&key(kernel)) {
            pair(row, dispatch);
        }
    }
}

/// rocprof v1's trace has no dispatch index, but a kernel is dispatched during the call that
/// launches it. A call with several kernels or dispatches, such as a graph's, gives no pair.
fn by_launch(run: &Run, mut pair: impl FnMut(u32, u32)) {
    let launch = |(row, it): (u32, Operation)| Some(((it.process, it.thread?, it.launched?), row));
    let mut launches: Vec<_> = run.dispatches.numbered().filter_map(launch).collect();
    launches.sort_unstable();
    let mut calls: Vec<_> = kernels(run).filter_map(|(row, it)| Some((it.call?, row))).collect();
    calls.sort_unstable();
    for same_call in calls.chunk_by(|a, b| a.0 == b.0) {
        let &[(call, kernel)] = same_call else { continue };
        let call = run.calls.get(call);
        let key = |time| (call.process, call.thread, time);
        // A dispatch that got its times from the trace was launched as its call began.
        let first = launches.partition_point(|launch| launch.0 < key(call.span.begin));
        let end = launches.partition_point(|launch| launch.0 < key(call.span.end));
        if let Some(&[(_, dispatch)]) = launches.get(first..end) {
            pair(kernel, dispatch);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Builder, Kernel, Span, Work};

    /// For each traced kernel, the index of the dispatch that it is paired with.
    fn paired(dispatches: &[u64], traced: &[u64]) -> Vec<Option<u64>> {
        let mut run = Builder::default();
        let source = run.source("test".into(), None);
        let (process, name) = (run.process(source, 1, 0), run.name("kernel"));
        let kernel = |index, begin| {
            let work = Work::Kernel(Kernel { index, ..Kernel::default() });
            Operation::new(work, name, process, Span { begin, end: begin + 1 })
        };
        for (begin, &index) in (1..).zip(dispatches) {
            run.dispatches.push(kernel(index, begin));
        }
        for (begin, &index) in (1..).zip(traced) {
            run.operation(kernel(index, begin));
        }
        run.traced.dispatches = true;
        let run = run.finish();
        let pairs = Pairs::of(&run);
        let index = |row| run.dispatches.get(row).kernel().index;
        kernels(&run).map(|(row, _)| pairs.dispatch_of(row).map(index)).collect()
    }

    #[test]
    fn a_kernel_finds_its_dispatch_in_any_order() {
        assert_eq!(paired(&[1, 2, 3], &[1, 2, 3]), [Some(1), Some(2), Some(3)]);
        assert_eq!(paired(&[1, 2, 3, 4], &[1, 4, 2]), [Some(1), Some(4), Some(2)]);
        assert_eq!(paired(&[1, 3], &[1, 2, 3, 4]), [Some(1), None, Some(3), None]);
    }
}
