//! What one process recorded, on one clock.

use crate::{Role, Stream};

/// A number that the caller has for a text.
pub type Name = u32;

/// A stretch of time in nanoseconds. A record that ends before it begins is ignored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    /// Its first moment.
    pub begin: u64,
    /// The first moment after it.
    pub end: u64,
}

impl Span {
    /// Its length.
    pub fn nanoseconds(self) -> u64 {
        self.end.saturating_sub(self.begin)
    }
}

/// The records of a process.
#[derive(Clone, Debug, Default)]
pub struct Run {
    /// The main thread comes first.
    pub threads: Vec<Thread>,
    /// Kernels and copies. Barriers are left out: they wait, and the calls say what for.
    pub operations: Vec<Operation>,
}

/// The records of a thread.
#[derive(Clone, Debug, Default)]
pub struct Thread {
    /// They need not nest.
    pub regions: Vec<Region>,
    /// Its HIP calls.
    pub calls: Vec<Call>,
}

/// Something that the program marked.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    /// When it was open.
    pub span: Span,
    /// Its name.
    pub name: Name,
}

/// A HIP call.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    /// From entry to return.
    pub span: Span,
    /// The function.
    pub name: Name,
    /// What its operations have too.
    pub correlation: u64,
    /// What the function does.
    pub role: Role,
    /// The stream that it names or creates.
    pub stream: Stream,
    /// The value of [`Role::argument`].
    pub argument: u64,
}

/// Work on a GPU.
#[derive(Clone, Copy, Debug)]
pub struct Operation {
    /// When it ran.
    pub span: Span,
    /// The kernel, or the kind of copy.
    pub name: Name,
    /// That of the call that launched it.
    pub correlation: u64,
    /// If not, it is a kernel.
    pub is_copy: bool,
    /// The GPU, in any numbering.
    pub gpu: u32,
    /// The queue on that GPU.
    pub queue: u64,
}

/// A thread's place in the run, and a call's place in that thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct CallId {
    pub thread: u32,
    pub call: u32,
}

impl Run {
    pub(crate) fn call(&self, id: CallId) -> &Call {
        &self.threads[id.thread as usize].calls[id.call as usize]
    }

    pub(crate) fn span_of(&self, operation: u32) -> Span {
        self.operations[operation as usize].span
    }
}
