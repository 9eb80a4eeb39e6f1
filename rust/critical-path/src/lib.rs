//! The chain of CPU work, launches, GPU work and waits that sets the length of a run.
//!
//! One sweep over the HIP calls finds what each operation and each waiting call had to wait for.
//! A walk back from the run's end then always follows what finished last. Every nanosecond of the
//! run is in exactly one [`Part`].
//!
//! ```
//! use rocprof_critical_path::{Call, Kind, Operation, Role, Run, Span, Stream, Thread, analyse};
//!
//! let names = ["hipLaunchKernel", "hipDeviceSynchronize", "solve"];
//! let call = |name: u32, begin, end| Call {
//!     span: Span { begin, end },
//!     name,
//!     correlation: name.into(),
//!     role: Role::of(names[name as usize]),
//!     stream: Stream::Null,
//!     argument: 0,
//! };
//! let span = Span { begin: 10, end: 90 };
//! let run = Run {
//!     threads: vec![Thread { regions: vec![], calls: vec![call(0, 0, 10), call(1, 20, 100)] }],
//!     operations: vec![Operation { span, name: 2, correlation: 0, is_copy: false, gpu: 0, queue: 0 }],
//! };
//! let path = analyse(&run, 1);
//! let first = &path.chains[path.ranking[0]];
//! assert_eq!((first.kind, first.name, path.share(first.own_ns)), (Kind::Kernel, Some(2), 0.8));
//! ```

mod chains;
mod dependencies;
mod hip;
mod path;
mod run;
mod table;
mod timeline;
mod walk;

pub use hip::{Role, Stream};
pub use path::{Chain, Kind, Part, Path, Place};
pub use run::{Call, Name, Operation, Region, Run, Span, Thread};

/// Finds the critical path on at most `workers` threads. Records may come in any order.
pub fn analyse(run: &Run, workers: usize) -> Path {
    let timelines = timeline::of_threads(&run.threads, workers);
    let dependencies = dependencies::Dependencies::of(run);
    let steps = walk::back_from_the_end(run, &timelines, &dependencies);
    chains::group(run, &timelines, &dependencies, &steps)
}
