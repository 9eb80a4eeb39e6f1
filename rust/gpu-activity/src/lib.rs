//! HIP calls, kernels, copies and roctx ranges, from a roctracer that is found at run time.
//!
//! A process has one [`Tracer`], which passes events to a [`Listener`], on `CLOCK_MONOTONIC`.
//! Nothing is loaded, started or printed unless the program has loaded ROCm itself.

mod arguments;
mod callbacks;
mod clock;
mod drain;
mod libraries;
mod roctracer;
mod tracer;

use std::time::Duration;

pub use arguments::{LAYOUTS, Layout};
pub use libraries::has_roctx;
use rocprof_critical_path::{Role, Stream};
pub use roctracer::HsaLoad;
pub use tracer::Tracer;

/// What to record, besides HIP's calls and work and roctx's ranges.
#[derive(Clone, Debug)]
pub struct Options {
    /// The HSA calls of these names, or all if the list is empty.
    pub hsa_calls: Option<Vec<String>>,
    /// HSA's asynchronous copies.
    pub hsa_copies: bool,
    /// How long finished operations may stay in roctracer's buffer.
    pub flush_period: Duration,
}

/// Takes the records. Calls and markers come on the thread that made them.
pub trait Listener: Sync {
    /// A call has been entered.
    fn call_begins(&self, call: &Call);
    /// A call is about to return.
    fn call_ends(&self, call: &Call);
    /// The program has called roctx.
    fn marker(&self, marker: Marker);
    /// An operation has finished. These come one at a time, and possibly much later.
    fn operation(&self, operation: &Operation);
}

/// A layer of ROCm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Api {
    /// HIP.
    Hip,
    /// HSA, beneath it.
    Hsa,
}

/// A call of HIP or HSA.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    /// Whose function it is.
    pub api: Api,
    /// The function.
    pub name: &'static str,
    /// Unique in the process.
    pub correlation: u64,
    /// Whether the function is one that gives the GPU work.
    pub may_launch: bool,
    /// What it waits for.
    pub role: Role,
    /// Known at its end.
    pub stream: Stream,
    /// The value of [`Role::argument`]; likewise.
    pub argument: u64,
}

/// A call of roctx.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Marker<'a> {
    /// A moment.
    Mark(&'a [u8]),
    /// Opens a range on this thread.
    Push(&'a [u8]),
    /// Closes this thread's newest range.
    Pop,
    /// Opens a range that any thread may stop.
    Start(u64, &'a [u8]),
    /// Closes the range of this id.
    Stop(u64),
}

/// Work that a GPU has done.
#[derive(Clone, Copy, Debug)]
pub struct Operation<'a> {
    /// Who reported it.
    pub api: Api,
    /// The kernel, demangled, or the kind of copy.
    pub name: &'a str,
    /// That of its call.
    pub correlation: u64,
    /// When it began, on `CLOCK_MONOTONIC`.
    pub begin_ns: u64,
    /// Never before its beginning.
    pub end_ns: u64,
    /// The driver's node id. HSA reports none, and no queue.
    pub device: u32,
    /// HIP's number for the stream's queue.
    pub queue: u64,
    /// The size of a copy or fill, or 0 if that is not reported. `None` for a kernel.
    pub bytes: Option<u64>,
}
