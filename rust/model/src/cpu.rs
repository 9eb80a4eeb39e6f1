//! What a process's threads did.

use crate::{NameId, ProcessId, Role, Span, Stream, TextId, packed_enum, packed_struct};

/// A library whose calls are traced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Api {
    /// The HIP runtime.
    Hip,
    /// The HSA runtime, ROCr, which HIP calls in turn.
    Hsa,
    /// MPI.
    Mpi,
    /// RCCL, the library of collectives between GPUs.
    Rccl,
}
packed_enum!(Api: Hip, Hsa, Mpi, Rccl);

/// A call of a traced function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Call {
    /// The library.
    pub api: Api,
    /// The function.
    pub name: NameId,
    /// The calling process.
    pub process: ProcessId,
    /// The calling thread's id.
    pub thread: u32,
    /// From entry to return.
    pub span: Span,
    /// The id that it shares with the operations that it launched, within its process and API.
    pub correlation: u64,
    /// How it waits for GPU work, or orders it.
    pub role: Role,
    /// The stream that it uses or creates.
    pub stream: Stream,
    /// The number under which its stream is shown, from 1. It is 0 if the call names no stream.
    pub stream_number: u32,
    /// Its event, device or flags, as [`Role::argument`] says. Otherwise 0.
    pub argument: u64,
    /// How many bytes it copies or fills, if its arguments say.
    pub bytes: Option<u64>,
    /// The kernel that it launches, if the trace says.
    pub kernel: Option<NameId>,
    /// That kernel's [`grid`](crate::Kernel::grid) if the arguments say, and otherwise 0.
    pub grid: u64,
    /// That kernel's [`shape`](crate::Kernel::shape).
    pub shape: Option<u32>,
    /// All its arguments, with their parentheses, for people to read. No analysis parses this.
    pub text: Option<TextId>,
}
packed_struct!(Call: api, name, process, thread, span, correlation, role, stream, stream_number,
    argument, bytes, kernel, grid, shape, text);

impl Call {
    /// A call of which nothing else is known.
    pub fn new(api: Api, name: NameId, process: ProcessId, thread: u32, span: Span) -> Self {
        Self {
            api,
            name,
            process,
            thread,
            span,
            correlation: 0,
            role: Role::Plain,
            stream: Stream::Unknown,
            stream_number: 0,
            argument: 0,
            bytes: None,
            kernel: None,
            grid: 0,
            shape: None,
            text: None,
        }
    }
}

/// How a range was opened and closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RangeKind {
    /// A single moment.
    Mark,
    /// From a push to a pop on one thread. These nest.
    Pushed,
    /// From a start to a stop on any thread.
    Started,
    /// A framework's operator, such as `aten::addmm`. These nest.
    Operator,
    /// A call of a Python function. These nest.
    Function,
}
packed_enum!(RangeKind: Mark, Pushed, Started, Operator, Function);

/// An interval that the program named: a roctx range or mark, a region, or a framework's operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    /// How it was opened and closed.
    pub kind: RangeKind,
    /// Its name.
    pub name: NameId,
    /// Its process.
    pub process: ProcessId,
    /// The id of the thread that closed it.
    pub thread: u32,
    /// When it was open.
    pub span: Span,
    /// The number that its source gives it, or 0.
    pub index: u32,
    /// Whether the program closed it. If not, and its end is [`Span::OPEN`], the builder ends it
    /// just after the last record of its process.
    pub is_finished: bool,
    /// An operator's inputs, as an index into [`Run::inputs`](crate::Run::inputs).
    pub inputs: Option<u32>,
}
packed_struct!(Range: kind, name, process, thread, span, index, is_finished, inputs);

impl Range {
    /// A finished range.
    pub fn new(kind: RangeKind, name: NameId, process: ProcessId, thread: u32, span: Span) -> Self {
        Self { kind, name, process, thread, span, index: 0, is_finished: true, inputs: None }
    }
}

/// What an operator was called with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Inputs {
    /// The dimensions of each input, as JSON such as `[[512,1024],[]]`.
    pub shapes: Option<NameId>,
    /// The type of each input, as JSON such as `["float","Scalar"]`.
    pub types: Option<NameId>,
    /// The collective that it starts.
    pub collective: Option<Collective>,
}

/// A call of a collective, as one rank sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Collective {
    /// Such as `allreduce`.
    pub name: NameId,
    /// The size of this rank's input.
    pub bytes: Option<u64>,
    /// How many ranks take part.
    pub group_size: Option<u32>,
}

/// The clock that triggered a sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Timer {
    /// The thread's CPU time.
    Cpu,
    /// Real time, which also passes while the thread is blocked.
    Real,
}
packed_enum!(Timer: Cpu, Real);

/// Where a thread was when a timer fired.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    /// The clock that triggered it.
    pub timer: Timer,
    /// Its process.
    pub process: ProcessId,
    /// The sampled thread's id.
    pub thread: u32,
    /// The time that it stands for. Consecutive samples with one stack may be one record.
    pub span: Span,
    /// If not, it is the total of its stack in a profile, and only the length of `span` is true.
    pub is_on_timeline: bool,
    /// The innermost frame of its stack, as an index into [`Run::frames`](crate::Run::frames).
    pub frame: u32,
}
packed_struct!(Sample: timer, process, thread, span, is_on_timeline, frame);

/// A function in a sampled stack. Stacks share their outer frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    /// The function.
    pub name: NameId,
    /// The frame that called it, which comes earlier in [`Run::frames`](crate::Run::frames).
    pub caller: Option<u32>,
}
