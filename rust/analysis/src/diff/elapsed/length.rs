//! A run's length: as a whole, and from its first kernel to its last.

use rocprof_model::{Operation, ProcessId, Run, Span};

use super::margin::Measurement;
use crate::families::Purposes;
use crate::idle::Cause;
use crate::overview::Overview;

/// Where the processes of one run, and their kernels, lie in time.
///
/// A run is as long as its longest process. That has one clock, and does not depend on when the
/// launcher started the others.
pub struct Timeline<'a, 'b> {
    pub run: &'a Run,
    pub overview: &'b Overview<'a>,
    purposes: Purposes,
    /// For each process, the span from its first own kernel to its last, and how many it has.
    kernels: Vec<Option<(Span, usize)>>,
}

impl<'a, 'b> Timeline<'a, 'b> {
    pub fn of(run: &'a Run, overview: &'b Overview<'a>) -> Self {
        let (purposes, mut kernels) = (Purposes::of(run), vec![None; run.processes.len()]);
        for Operation { process, span, .. } in
            run.gpu_work().filter(|it| purposes.is_own_kernel(it))
        {
            let (whole, count) = kernels[process as usize].get_or_insert((span, 0));
            (*whole, *count) = (span.union(*whole), *count + 1);
        }
        Self { run, overview, purposes, kernels }
    }

    /// How many of the program's own kernels a process ran.
    pub fn kernel_count(&self, process: ProcessId) -> usize {
        self.kernels[process as usize].map_or(0, |(_, count)| count)
    }

    fn longest(&self, span: impl Fn(usize) -> Option<Span>) -> Option<(ProcessId, Span)> {
        let length = |&(process, span): &(ProcessId, Span)| self.run.selected_ns(process, span);
        let all = self.run.processes_in_order().into_iter().rev();
        let all = all.filter_map(|process| Some((process, span(process as usize)?)));
        all.max_by_key(length).filter(|longest| length(longest) > 0)
    }

    /// The longest process, from its first record to its last. Its GPUs' times and its CPU's must
    /// be from one clock.
    pub fn whole(&self) -> Option<(ProcessId, Span)> {
        let extents = &self.overview.extents;
        self.longest(|at| extents.offsets[at].and(extents.processes[at]))
    }

    /// The process whose kernels span the longest time, and that span.
    pub fn first_to_last_kernel(&self) -> Option<(ProcessId, Span)> {
        self.longest(|at| Some(self.kernels[at]?.0))
    }

    /// How much of `span` lies in the process's start-up, or after its last kernel.
    pub fn outside_ns(&self, process: ProcessId, span: Span) -> u64 {
        let begin = self.overview.startups[process as usize].span.end;
        let end = self.kernels[process as usize].map_or(u64::MAX, |(kernels, _)| kernels.end);
        let inside = span.intersection(Span { begin, end });
        let length = |span| self.run.selected_ns(process, span);
        length(span) - inside.map_or(0, length)
    }

    /// A process's span in `count` batches, each of which launches equally many kernels.
    pub fn measure(&self, (process, span): (ProcessId, Span), count: usize) -> Measurement {
        let is_own =
            |work: &Operation| work.process == process && self.purposes.is_own_kernel(work);
        let mut begins: Vec<_> =
            self.run.gpu_work().filter(is_own).map(|it| it.span.begin).collect();
        begins.sort_unstable();
        let edge = |batch| match batch {
            0 => span.begin,
            _ if batch == count => span.end,
            _ => begins[batch * (begins.len() - 1) / count],
        };
        let length = |batch| {
            self.run.selected_ns(process, Span { begin: edge(batch), end: edge(batch + 1) })
        };
        // Libraries may load their kernels long after the first iteration.
        let gpus = self.overview.gpus.iter().filter(|gpu| gpu.processes.contains(&process));
        let loading_ns = gpus.map(|gpu| gpu.idle.by_cause[Cause::Startup]).min().unwrap_or(0);
        let before_ns = self.overview.extents.processes[process as usize].map_or(0, |whole| {
            self.run.selected_ns(process, Span { begin: whole.begin, end: span.begin })
        });
        let outside_ns = self.outside_ns(process, span).max(loading_ns.saturating_sub(before_ns));
        Measurement {
            batches: (0..count).map(|batch| length(batch) as f64).collect(),
            outside_ns: outside_ns as f64,
        }
    }
}
