//! What ran on the GPUs, whether a trace or the dispatches tell of it.

use crate::Run;
use crate::model::{Dispatch, OperationKind, ProcessId, Span};
use crate::names::NameId;

/// A kernel or copy with good times.
#[derive(Clone, Copy)]
pub struct Job {
    pub name: NameId,
    pub is_kernel: bool,
    pub process: ProcessId,
    pub gpu: Option<u32>,
    pub span: Span,
    /// The thread that launched it, and when.
    pub launch: Option<(u32, u64)>,
}

impl Job {
    pub fn nanoseconds(&self) -> u64 {
        self.span.end - self.span.begin
    }
}

/// Times that were never filled in, which would stretch the GPU's span back to 0.
fn has_zero_times(row: &Dispatch) -> bool {
    row.is_timed && row.span() == Span { begin: 0, end: 0 }
}

/// A warning about the dispatches that the kernel times leave out.
pub fn omissions(run: &Run) -> Option<String> {
    let mut is_traced = vec![false; run.processes.len()];
    for kernel in run.hip_operations().iter().filter(|row| row.kind == OperationKind::Kernel) {
        is_traced[kernel.process as usize] = true;
    }
    let from_trace = run.has_traced_kernels();
    let mut rows = run.dispatches.rows.iter().filter(|row| {
        if from_trace { !is_traced[row.process as usize] } else { has_zero_times(row) }
    });
    let problem = if from_trace {
        "kernel times come from the HIP trace, so the kernel statistics and the summary leave out \
         the dispatches of processes without traced kernels"
    } else {
        "the summary leaves out dispatches that begin and end at 0"
    };
    let first = rows.next()?;
    let (process, count) = (run.process_label(first.process), rows.count() + 1);
    Some(format!("{process}: dispatch {}: {problem} ({count} in all)", first.index))
}

pub struct Work<'a> {
    pub run: &'a Run,
    /// Empty if the trace has the same kernels.
    pub dispatches: &'a [Dispatch],
}

impl<'a> Work<'a> {
    pub fn of(run: &'a Run) -> Self {
        Self { run, dispatches: if run.has_traced_kernels() { &[] } else { &run.dispatches.rows } }
    }

    /// Barriers only wait, so they are not among them.
    pub fn jobs(&self) -> impl Iterator<Item = Job> {
        let dispatches = self.dispatches.iter().filter(|row| row.is_timed && !has_zero_times(row));
        let dispatches = dispatches.map(|row| Job {
            name: row.name,
            is_kernel: true,
            process: row.process,
            gpu: Some(row.gpu),
            span: row.span(),
            launch: Some((row.tid, row.times.dispatch)),
        });
        let operations = self.run.all_operations().filter(|row| row.kind != OperationKind::Barrier);
        let operations = operations.map(|row| Job {
            name: row.name,
            is_kernel: row.kind == OperationKind::Kernel,
            process: row.process,
            gpu: row.gpu,
            span: row.span,
            launch: self.run.call_of(row).map(|call| (call.tid, call.span.begin)),
        });
        dispatches.chain(operations).filter(|job| job.span.duration().is_some())
    }

    pub fn kernels(&self) -> impl Iterator<Item = Job> {
        self.jobs().filter(|job| job.is_kernel)
    }
}
