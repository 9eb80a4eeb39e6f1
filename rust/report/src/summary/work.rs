//! What ran on the GPUs, whether a trace or the dispatches tell of it.

use std::collections::BTreeMap;

use crate::Run;
use crate::model::{Dispatch, OperationKind, ProcessId, Span, Timing, Total, TotalKind};
use crate::names::{IndexSet, NameId};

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
    /// From then to its beginning, if the two times can be compared.
    pub latency: Option<u64>,
}

impl Job {
    pub fn nanoseconds(&self) -> u64 {
        self.span.end - self.span.begin
    }
}

/// A warning about the dispatches that the kernel times leave out.
pub fn omissions(run: &Run) -> Option<String> {
    let mut is_traced = vec![false; run.processes.len()];
    for kernel in run.hip_operations().iter().filter(|row| row.kind == OperationKind::Kernel) {
        is_traced[kernel.process as usize] = true;
    }
    let from_trace = run.has_traced_kernels();
    let mut rows =
        run.dispatches.rows.iter().filter(|row| from_trace && !is_traced[row.process as usize]);
    let problem = "kernel times come from the HIP trace, so the kernel statistics and the summary \
                   leave out the dispatches of processes without traced kernels";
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
        Self {
            run,
            dispatches: if run.has_traced_kernels() { &[] } else { run.dispatches.measured() },
        }
    }

    /// Barriers only wait, so they are not among them.
    pub fn jobs(&self) -> impl Iterator<Item = Job> {
        let dispatches = self.dispatches.iter().filter(|row| row.is_measured());
        let dispatches = dispatches.map(|row| Job {
            name: row.name,
            is_kernel: true,
            process: row.process,
            gpu: row.is_placed.then_some(row.gpu),
            span: row.span(),
            launch: (row.is_placed && row.times.dispatch > 0)
                .then_some((row.tid, row.times.dispatch)),
            latency: row.comparable_dispatch_time().map(|at| row.times.begin.saturating_sub(at)),
        });
        let operations = self
            .run
            .all_operations()
            .filter(|row| row.kind != OperationKind::Barrier && row.is_measured());
        let operations = operations.map(|row| Job {
            name: row.name,
            is_kernel: row.kind == OperationKind::Kernel,
            process: row.process,
            gpu: row.gpu,
            span: row.span,
            launch: self.run.call_of(row).map(|call| (call.tid, call.span.begin)),
            latency: (self.run.call_of(row).filter(|_| row.timing == Timing::Consistent))
                .map(|call| row.span.begin.saturating_sub(call.span.begin)),
        });
        dispatches.chain(operations)
    }

    pub fn kernels(&self) -> impl Iterator<Item = Job> {
        self.jobs().filter(|job| job.is_kernel)
    }

    /// Each timed kernel call, and the sums from statistics files.
    pub fn kernel_totals(&self) -> impl Iterator<Item = Total> {
        let one = |job: Job| Total {
            name: job.name,
            process: job.process,
            calls: 1,
            nanoseconds: job.nanoseconds(),
        };
        self.kernels().map(one).chain(self.run.totals_of(TotalKind::Kernel))
    }

    /// Each process's kernel calls and their time.
    pub fn by_process(&self) -> BTreeMap<ProcessId, (u64, u64)> {
        let mut totals: BTreeMap<_, (u64, u64)> = BTreeMap::new();
        for Total { process, calls, nanoseconds, .. } in self.kernel_totals() {
            let total = totals.entry(process).or_default();
            *total = (total.0.saturating_add(calls), total.1.saturating_add(nanoseconds));
        }
        // A rank that launched nothing is the most uneven of all.
        let is_timed = !totals.is_empty();
        for (id, process) in (0..).zip(self.run.processes.keys()) {
            if is_timed
                && self.run.rank(id).is_some()
                && self.run.folder_passes[process.folder as usize] == 0
            {
                totals.entry(id).or_default();
            }
        }
        totals
    }
}

/// A GPU, with something about each of its jobs.
pub struct Gpu<T> {
    pub name: String,
    /// GPUs with the same number here share a clock.
    pub machine: usize,
    pub jobs: Vec<T>,
}

impl<T> Gpu<T> {
    /// Those that ran something, machine by machine.
    pub fn all(work: &Work, keep: impl Fn(Job) -> T) -> Vec<Self> {
        let mut machines = IndexSet::default();
        let mut machine_of = vec![0; work.run.processes.len()];
        for id in work.run.processes_in_order() {
            machine_of[id as usize] = machines.insert_full(work.run.machine(id)).0;
        }
        let mut gpus: BTreeMap<_, Vec<T>> = BTreeMap::new();
        for job in work.jobs() {
            if let Some(gpu) = job.gpu {
                gpus.entry((machine_of[job.process as usize], gpu)).or_default().push(keep(job));
            }
        }
        let several = gpus.keys().next().map(|key| key.0) != gpus.keys().last().map(|key| key.0);
        let named = |((machine, gpu), jobs): ((usize, u32), _)| {
            let on =
                machines[machine].as_ref().filter(|_| several).map(|name| format!(" on {name}"));
            Self { name: format!("GPU {gpu}{}", on.unwrap_or_default()), machine, jobs }
        };
        gpus.into_iter().map(named).collect()
    }
}
