//! A critical path: its parts, and their sums.

use rocprof_model::{NameId, Packed, Span, Table, packed_struct};

/// What time on the path was spent on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// The program's own code.
    Cpu,
    /// A HIP call that launched nothing and was not kept waiting.
    Call,
    /// A call that launched work, and the time until that work began.
    Launch,
    /// A kernel.
    Kernel,
    /// A copy or a fill.
    Copy,
    /// The gap between an operation and the one that it had to wait for.
    Queue,
    /// From the end of what a thread waited for until the thread went on.
    Synchronisation,
}

impl Kind {
    /// Every kind.
    pub const ALL: [Self; 7] = [
        Self::Cpu,
        Self::Call,
        Self::Launch,
        Self::Kernel,
        Self::Copy,
        Self::Queue,
        Self::Synchronisation,
    ];

    /// Its name in files.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::Call => "call",
            Self::Launch => "launch",
            Self::Kernel => "kernel",
            Self::Copy => "copy",
            Self::Queue => "queue",
            Self::Synchronisation => "sync",
        }
    }

    /// Whether it is the GPU's time.
    pub fn is_on_gpu(self) -> bool {
        matches!(self, Self::Kernel | Self::Copy | Self::Queue)
    }
}

/// Where a part took place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The thread with this id.
    Thread(u32),
    /// The operation in this row of the run's traced operations.
    Operation(u32),
}

impl Packed for Place {
    fn pack(self, put: &mut impl FnMut(u64)) {
        let (thread, operation) = match self {
            Self::Thread(thread) => (thread, None),
            Self::Operation(row) => (0, Some(row)),
        };
        thread.pack(put);
        operation.pack(put);
    }

    fn unpack(take: &mut impl FnMut() -> u64) -> Self {
        let thread = Self::Thread(u32::unpack(take));
        Option::unpack(take).map_or(thread, Self::Operation)
    }
}

/// A piece of the path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    /// It begins where the one before ends.
    pub span: Span,
    /// An index into [`Path::chains`].
    pub chain: usize,
    /// The thread or operation.
    pub place: Place,
}

/// A part without its beginning.
#[derive(Clone, Copy, Debug, PartialEq)]
struct StoredPart(u64, usize, Place);
packed_struct!(StoredPart: 0, 1, 2);

/// The parts of a path, in order of time.
#[derive(Debug, Default, PartialEq)]
pub struct Parts {
    begin: u64,
    stored: Table<StoredPart>,
}

impl Parts {
    /// Appends a part, which must begin where the last one ends.
    pub(super) fn push(&mut self, Part { span, chain, place }: Part) {
        if self.is_empty() {
            self.begin = span.begin;
        }
        self.stored.push(StoredPart(span.end, chain, place));
    }

    /// How many there are.
    pub fn len(&self) -> u32 {
        self.stored.len()
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.stored.is_empty()
    }

    /// Each part.
    pub fn iter(&self) -> impl Iterator<Item = Part> {
        let mut time = self.begin;
        self.stored.iter().map(move |StoredPart(end, chain, place)| {
            let begin = std::mem::replace(&mut time, end);
            Part { span: Span { begin, end }, chain, place }
        })
    }
}

/// All the parts of one kind and name that have the same ranges and calls around them. The
/// surroundings of GPU work are those of its launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chain {
    /// The chain without its last link. It comes earlier in [`Path::chains`].
    pub parent: Option<usize>,
    /// How many links come before the last.
    pub depth: u32,
    /// The kind of the last link.
    pub kind: Kind,
    /// Its name; none outside all ranges.
    pub name: Option<NameId>,
    /// How many parts it has.
    pub parts: u64,
    /// Their time.
    pub own_ns: u64,
    /// Their time, and that of all longer chains that start with this one.
    pub total_ns: u64,
    /// From the first to the last moment of that total.
    pub span: Span,
}

/// The critical path of a process.
#[derive(Debug, Default, PartialEq)]
pub struct Path {
    /// From the process's first record to its last.
    pub span: Span,
    /// They fill the span.
    pub parts: Parts,
    /// A tree, in order of first appearance.
    pub chains: Vec<Chain>,
    /// The chains that have time of their own, the longest first.
    pub ranking: Vec<usize>,
}

impl Path {
    /// The fraction of the run that this is.
    pub fn share(&self, nanoseconds: u64) -> f64 {
        nanoseconds as f64 / self.span.nanoseconds().max(1) as f64
    }

    /// The time of all parts of a kind.
    pub fn time_of(&self, kind: Kind) -> u64 {
        self.chains.iter().filter(|chain| chain.kind == kind).map(|chain| chain.own_ns).sum()
    }

    /// The links of a chain, from the last to the outermost.
    pub fn links(&self, chain: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(chain), |&link| self.chains[link].parent)
    }
}
