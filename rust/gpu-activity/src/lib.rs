//! HIP calls, kernels, copies and roctx ranges, from a roctracer or rocprofiler-sdk that is found
//! at run time.
//!
//! A process has one [`Tracer`], which passes events to a [`Listener`], on `CLOCK_MONOTONIC`.
//! Nothing is loaded, started or printed unless the program has loaded ROCm itself.

mod clock;
mod functions;
mod libraries;
mod roctracer;
mod sdk;
mod session;
mod tracer;

use std::time::Duration;

pub use libraries::has_roctx;
use rocprof_model::{Api, Role, Span};
pub use roctracer::{HsaLoad, LAYOUTS, Layout};
pub use sdk::register::Registration;
pub use tracer::Tracer;

/// What to record, besides HIP's calls and work and roctx's ranges.
#[derive(Clone, Debug)]
pub struct Options {
    /// The HSA calls of these names, or all if the list is empty.
    pub hsa_calls: Option<Vec<String>>,
    /// HSA's asynchronous copies.
    pub hsa_copies: bool,
    /// How long finished operations may stay in a buffer.
    pub flush_period: Duration,
}

impl Options {
    fn asks_for_hsa_call(&self, function: &str) -> bool {
        let has = |names: &Vec<String>| names.is_empty() || names.iter().any(|it| it == function);
        self.hsa_calls.as_ref().is_some_and(has)
    }
}

/// Takes the records. Calls and markers come on the thread that made them.
pub trait Listener: Sync {
    /// A call has been entered.
    fn call_begins(&self, call: &ApiCallback);
    /// A call is about to return.
    fn call_ends(&self, call: &ApiCallback);
    /// The program has called roctx.
    fn marker(&self, marker: Marker);
    /// An operation has finished. These come one at a time, and possibly much later.
    fn operation(&self, record: &ActivityRecord);
}

/// The entry into a HIP or HSA function, or the return from it. The two become one
/// [`Call`](rocprof_model::Call) of the model when the trace is read.
#[derive(Clone, Copy, Debug)]
pub struct ApiCallback {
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
    /// The handle of the stream that it uses or creates. This is set on return, if it can be read.
    pub stream: Option<u64>,
    /// The value of the parameter that [`Role::argument`] names. This too is set on return.
    pub argument: Option<u64>,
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

impl<'a> Marker<'a> {
    /// roctracer and the sdk give roctx's functions the same ids.
    fn of(function: u32, range: u64, message: &'a [u8]) -> Option<Self> {
        Some(match function {
            0 => Self::Mark(message),
            1 => Self::Push(message),
            2 => Self::Pop,
            3 => Self::Start(range, message),
            4 => Self::Stop(range),
            _ => return None,
        })
    }
}

/// A kernel or copy as ROCm reports it. It becomes an [`Operation`](rocprof_model::Operation)
/// of the model when the trace is read.
#[derive(Clone, Copy, Debug)]
pub struct ActivityRecord<'a> {
    /// Who reported it.
    pub api: Api,
    /// The kernel, demangled, or the kind of copy.
    pub name: &'a str,
    /// That of its call.
    pub correlation: u64,
    /// When it ran, on `CLOCK_MONOTONIC`. It never ends before it begins.
    pub span: Span,
    /// The driver's node id. HSA reports none, and no queue.
    pub gpu: u32,
    /// A number for the stream's queue.
    pub queue: u64,
    /// The size of a copy or fill, or 0 if that is not reported. `None` for a kernel.
    pub bytes: Option<u64>,
}

impl ActivityRecord<'_> {
    /// The name of its track, as in omnitrace. The reader takes the GPU and the queue from it.
    pub fn track_name(&self) -> String {
        match self.api {
            Api::Hip => format!("HIP Activity Device {}, Queue {}", self.gpu, self.queue),
            _ => "HSA Activity".into(),
        }
    }
}
