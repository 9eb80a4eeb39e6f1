//! One model of a profiling run, whichever tool recorded it.
//!
//! A reader fills a [`Builder`], and analyses and writers take the finished [`Run`]. It holds the
//! [`Call`]s, [`Range`]s and [`Sample`]s of the CPU, and the [`Operation`]s of the GPUs, each of
//! which is a [`Kernel`], a [`MemoryCopy`] or a barrier. Every record names its [`Process`], which
//! has the rank and the clock. Times are in nanoseconds.
//!
//! ```
//! use rocprof_model::{Api, Builder, Call, Kernel, Operation, Span, Work};
//!
//! let mut builder = Builder::default();
//! let source = builder.source("example".into(), None);
//! let process = builder.process(source, 4711, 0);
//! let (launch, gemm) = (builder.name("hipLaunchKernel"), builder.name("gemm"));
//! let call = Call::new(Api::Hip, launch, process, 4711, Span { begin: 100, end: 120 });
//! builder.call(Call { correlation: 1, ..call });
//! let work = Work::Kernel(Kernel::default());
//! let kernel = Operation::new(work, gemm, process, Span { begin: 130, end: 900 });
//! builder.operation(Operation { gpu: Some(0), correlation: 1, ..kernel });
//!
//! let run = builder.finish();
//! let kernel = run.gpu_work().next().unwrap();
//! assert_eq!((&run.names[kernel.name], kernel.latency()), ("gemm", Some(30)));
//! ```
//!
//! A run can have tens of millions of records, so they are kept bit-packed in [`Table`]s and read
//! by value. Counter values and the text of calls' arguments spill to a temporary file.

mod builder;
mod counters;
mod cpu;
mod gpu;
mod hip;
mod names;
mod packed;
mod pairs;
mod process;
mod run;
mod selection;
mod span;
mod spill;
mod table;
pub mod timing;

pub use builder::{Builder, Nesting};
pub use counters::{Cell, Column, Counters, RowBatch, RowId};
pub use cpu::{Api, Call, Collective, Frame, Inputs, Range, RangeKind, Sample, Timer};
pub use gpu::{
    BARRIER_NAME, Dimensions, Direction, Kernel, MemoryCopy, Operation, Shape, Timing, Work,
};
pub use hip::{Role, Stream};
pub use names::{IndexMap, IndexSet, NameId, Names};
pub use packed::Packed;
pub use pairs::Pairs;
pub use process::{Description, Gpu, Process, ProcessId, Source, Specification};
pub use run::{Run, Total, TotalKind, Traced};
pub use selection::{Kept, Periods, Selection};
pub use span::Span;
pub use spill::{TextId, Texts};
pub use table::{Table, partition_point_near, sort_by_key};
