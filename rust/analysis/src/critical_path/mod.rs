//! The chain of CPU work, launches, GPU work and waits that sets the length of a process.
//!
//! One sweep over the HIP calls finds what each operation and each waiting call had to wait for.
//! A walk back from the end then always follows what finished last. Every nanosecond of the
//! process is in exactly one [`Part`].
//!
//! ```
//! use rocprof_analysis::critical_path::{self, Kind};
//! use rocprof_model::{Api, Builder, Call, Kernel, Operation, Role, Span, Stream, Work};
//!
//! let mut builder = Builder::default();
//! let source = builder.source("example".into(), None);
//! let process = builder.process(source, 7, 0);
//! let calls = [("hipLaunchKernel", 0, 10), ("hipDeviceSynchronize", 20, 100)];
//! for (correlation, (function, begin, end)) in (0..).zip(calls) {
//!     let call = Call::new(Api::Hip, builder.name(function), process, 7, Span { begin, end });
//!     builder.call(Call { correlation, role: Role::of(function), stream: Stream::Null, ..call });
//! }
//! let (solve, span) = (builder.name("solve"), Span { begin: 10, end: 90 });
//! builder.operation(Operation::new(Work::Kernel(Kernel::default()), solve, process, span));
//!
//! let path = critical_path::of_process(&builder.finish(), process, 1);
//! let first = &path.chains[path.ranking[0]];
//! assert_eq!((first.kind, first.name, path.share(first.own_ns)), (Kind::Kernel, Some(solve), 0.8));
//! ```

mod chains;
mod dependencies;
mod path;
mod records;
mod text;
mod timeline;
mod walk;

pub use path::{Chain, Kind, Part, Parts, Path, Place};
use records::Records;
use rocprof_model::{Api, ProcessId, Run, Span, timing};

/// The path of one process, found on at most `workers` threads.
pub fn of_process(run: &Run, process: ProcessId, workers: usize) -> Path {
    find(&Records::of_each_process(run).swap_remove(process as usize), workers)
}

/// The path of each process that has HIP calls, in order of rank. Nothing else says what waited for
/// what. A process is left out if its GPU's clock is off by more than 1% of its length.
pub fn of_run(run: &Run) -> Vec<(ProcessId, Path)> {
    let mut spans = vec![None::<Span>; run.processes.len()];
    for call in run.calls_of(Api::Hip) {
        call.span.add_to(&mut spans[call.process as usize]);
    }
    let offsets = timing::offsets(run);
    let mut processes = run.processes_in_order();
    processes.retain(|&id| {
        spans[id as usize].is_some_and(|span| offsets[id as usize] <= span.nanoseconds() / 100)
    });
    if processes.is_empty() {
        return Vec::new();
    }
    let records = Records::of_each_process(run);
    let workers = std::thread::available_parallelism().map_or(1, usize::from);
    processes.into_iter().map(|id| (id, find(&records[id as usize], workers))).collect()
}

fn find(records: &Records, workers: usize) -> Path {
    let dependencies = dependencies::Dependencies::of(records);
    let timelines = timeline::of_threads(records, workers);
    let steps = walk::back_from_the_end(records, &timelines, &dependencies);
    chains::group(records, &timelines, &dependencies, steps)
}
