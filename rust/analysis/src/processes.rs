//! The kernel time of each process.

use rocprof_model::{NameId, Operation, ProcessId, Run, TotalKind};

use crate::statistics::sum;

/// A process's kernels, with their time in `N` categories.
#[derive(Clone, Copy, Debug)]
pub struct KernelTime<const N: usize> {
    /// The process.
    pub process: ProcessId,
    /// How many timed kernels it ran.
    pub calls: u64,
    /// Their time by category.
    pub times_ns: [u64; N],
}

impl<const N: usize> KernelTime<N> {
    /// The time of all categories.
    pub fn total_ns(&self) -> u64 {
        sum(self.times_ns)
    }
}

/// The processes that ran timed kernels, in order of rank. `category` gives a number below `N`.
pub fn kernel_times<const N: usize>(
    run: &Run,
    category: impl Fn(NameId) -> usize,
) -> Vec<KernelTime<N>> {
    let new = |process| KernelTime { process, calls: 0, times_ns: [0; N] };
    let mut all: Vec<_> = (0..run.processes.len() as ProcessId).map(new).collect();
    let mut add = |process: ProcessId, name, calls, nanoseconds| {
        let entry = &mut all[process as usize];
        let time = &mut entry.times_ns[category(name)];
        (entry.calls, *time) = (sum([entry.calls, calls]), sum([*time, nanoseconds]));
    };
    for kernel in run.gpu_work().filter(Operation::is_kernel) {
        add(kernel.process, kernel.name, 1, kernel.span.nanoseconds());
    }
    for total in run.totals_of(TotalKind::Kernel) {
        add(total.process, total.name, total.calls, total.nanoseconds);
    }
    // A rank that launched nothing is listed too, because it is the greatest imbalance of all.
    let any_timed = all.iter().any(|entry| entry.calls > 0);
    let is_rank = |id| any_timed && run.process(id).rank.is_some() && run.source_of(id).pass == 0;
    let in_order = run.processes_in_order().into_iter().map(|id| all[id as usize]);
    in_order.filter(|entry| entry.calls > 0 || is_rank(entry.process)).collect()
}
