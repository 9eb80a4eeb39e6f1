//! Everything that a run recorded, joined up.

use std::path::PathBuf;

use rocprof_records::results::Times;
use rocprof_records::run_info::GpuInfo;

use crate::cells::{Block, Cell, RowPlace};
use crate::names::{IndexMap, IndexSet, NameId, Names, Texts};

/// A profiling run: all its passes, processes and traces.
#[derive(Debug, Default)]
pub struct Run {
    /// What was wrong with the raw files, and what was done about it.
    pub warnings: Vec<String>,
    /// A results CSV stands for a folder, being a pass or a set of processes as a folder is.
    pub(crate) folders: Vec<PathBuf>,
    /// The `R` of each folder that is named `rank<R>`, or is in one that is.
    pub(crate) folder_ranks: Vec<Option<u32>>,
    /// The pass that each folder belongs to, from 0.
    pub(crate) folder_passes: Vec<usize>,
    /// Every file that belongs to the run, and so must not be written over.
    pub(crate) raw_files: Vec<PathBuf>,
    pub(crate) names: Names,
    pub(crate) processes: IndexMap<Process, Option<Description>>,
    pub(crate) dispatches: Dispatches,
    /// `None` where there was no file of the kind.
    pub(crate) hip: Option<Calls>,
    pub(crate) hsa: Option<Calls>,
    /// The handle of stream 1, 2 and so on, as the trace spells it.
    pub(crate) streams: IndexSet<Box<str>>,
    pub(crate) operations: Option<Vec<Operation>>,
    pub(crate) hsa_copies: Option<Vec<Operation>>,
    pub(crate) ranges: Option<Vec<Range>>,
    /// From statistics files, for the kinds of which there are no timed records.
    pub(crate) totals: Vec<(TotalKind, Total)>,
}

/// A place in [`Run::processes`].
pub type ProcessId = u32;

/// What tells a process from all others. Two machines may use one pid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Process {
    pub folder: u32,
    pub pid: u32,
    /// How many others had taken the pid's file name before.
    pub namesakes: u32,
}

/// What our libraries say about a process.
#[derive(Debug)]
pub struct Description {
    pub host: String,
    pub rank: Option<u32>,
    pub command: Vec<String>,
    pub gpus: Vec<GpuInfo>,
}

/// A stretch of time in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub begin: u64,
    pub end: u64,
}

impl Span {
    /// `None` if it ends before it begins.
    pub fn duration(self) -> Option<u64> {
        self.end.checked_sub(self.begin)
    }
}

#[derive(Debug, Default)]
pub struct Dispatches {
    /// In order of process and index.
    pub rows: Vec<Dispatch>,
    /// Properties and counters, as they first appeared.
    pub columns: IndexSet<String>,
    pub blocks: Vec<Block>,
    /// For each later pass, where each row's counters are.
    pub later_passes: Vec<Vec<Option<RowPlace>>>,
    /// Whether each column is a property of the dispatch line.
    pub is_property: Vec<bool>,
    pub any_timed: bool,
    /// The rows again with the times of a better pass, if there is one. Otherwise empty.
    pub retimed: Vec<Dispatch>,
    /// A name that says what it adds up, for each accumulator whose column has the plain name.
    pub accumulators: Vec<(usize, String)>,
}

/// How the GPU's times for some work agree with the CPU's times around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    Consistent,
    /// They are from another pass or a clock that is off. The duration holds, but no latency does.
    Shifted,
    /// A spreadsheet had rounded them, so the span is made up from the duration.
    DurationOnly,
    /// They were never filled in, or the work cannot have taken so long.
    Impossible,
}

#[derive(Clone, Copy, Debug)]
pub struct Dispatch {
    pub index: u64,
    pub times: Times,
    pub is_timed: bool,
    /// If not, its times cannot be set against the other rows': they are from another pass, or
    /// only the duration is known.
    pub is_placed: bool,
    pub timing: Timing,
    pub counters: u16,
    pub place: RowPlace,
    pub name: NameId,
    pub process: ProcessId,
    pub tid: u32,
    pub gpu: u32,
    pub queue: u32,
    /// The low bits of the grid's size, to compare passes by.
    pub grid: u32,
}

impl Dispatch {
    pub fn span(&self) -> Span {
        Span { begin: self.times.begin, end: self.times.end }
    }

    /// `None` without times, or with bad ones.
    pub fn duration(&self) -> Option<u64> {
        self.span().duration().filter(|_| self.is_timed)
    }

    /// Whether the input says when it ran.
    pub fn has_timestamps(&self) -> bool {
        self.is_timed && self.timing != Timing::DurationOnly
    }

    /// This dispatch, with the times that another pass took of it.
    pub fn timed_as(&self, other: &Self) -> Self {
        let Self { times, is_timed, is_placed, timing, .. } = *other;
        Self { times, is_timed, is_placed, timing, ..*self }
    }

    /// Whether it has a duration that can be true.
    pub fn is_measured(&self) -> bool {
        self.duration().is_some() && self.timing != Timing::Impossible
    }

    /// When it was dispatched, if that time can be set against its beginning.
    pub fn comparable_dispatch_time(&self) -> Option<u64> {
        let is_comparable = self.is_placed && self.timing == Timing::Consistent;
        Some(self.times.dispatch).filter(|&time| time > 0 && is_comparable)
    }
}

impl Dispatches {
    /// The rows with the best times that the run has. rocprof's own files show [`Self::rows`].
    pub fn measured(&self) -> &[Dispatch] {
        if self.retimed.is_empty() { &self.rows } else { &self.retimed }
    }

    /// A column's name, which for an accumulator says what it adds up.
    pub fn full_name(&self, column: usize) -> &str {
        let accumulator = self.accumulators.iter().find(|(own, _)| *own == column);
        accumulator.map_or(&self.columns[column], |(_, name)| name)
    }

    /// The number of a column, which is added if it is new.
    pub fn column(&mut self, name: &str, is_property: bool) -> u32 {
        let column = self.columns.get_index_of(name).unwrap_or_else(|| {
            self.is_property.push(is_property);
            self.columns.insert_full(name.into()).0
        });
        column as u32
    }

    /// Hands over a row's cells with their columns. A later one replaces an earlier one.
    #[inline]
    pub fn read_row<'a>(&'a self, row: usize, mut visit: impl FnMut(usize, Cell<'a>)) {
        let RowPlace { block, offset } = self.rows[row].place;
        self.blocks[block as usize].read_row(offset, &mut visit);
        for place in self.later_passes.iter().filter_map(|pass| *pass.get(row)?) {
            self.blocks[place.block as usize].read_row(place.offset, |column, cell| {
                if !self.is_property[column] {
                    visit(column, cell);
                }
            });
        }
    }
}

/// The calls of one API, in file order.
#[derive(Debug, Default)]
pub struct Calls {
    pub rows: Vec<Call>,
    /// Each with its parentheses, and with the stream's number in place of its address.
    pub arguments: Texts,
    /// How many calls each process made.
    pub per_process: IndexMap<ProcessId, u64>,
}

#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub span: Span,
    pub correlation: u64,
    pub process: ProcessId,
    pub tid: u32,
    pub function: NameId,
    pub kernel: Option<NameId>,
    pub arguments: u32,
    /// Streams are numbered from 1 as they appear. 0 is for calls that name none.
    pub stream: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum OperationKind {
    Kernel,
    Copy,
    Barrier,
}

/// Work on a GPU, from a trace.
#[derive(Clone, Copy, Debug)]
pub struct Operation {
    pub span: Span,
    pub correlation: u64,
    pub queue: u64,
    /// HSA's copies have none.
    pub gpu: Option<u32>,
    pub process: ProcessId,
    pub name: NameId,
    pub kind: OperationKind,
    pub timing: Timing,
    /// The place of the call that launched it.
    pub call: Option<u32>,
    /// The innermost pushed range around that call.
    pub range: Option<NameId>,
}

impl Operation {
    /// Whether it has a duration that can be true.
    pub fn is_measured(&self) -> bool {
        self.span.duration().is_some() && self.timing != Timing::Impossible
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RangeKind {
    Mark,
    /// From a push to a pop on one thread.
    Pushed,
    /// From a start to a stop on any thread.
    Started,
}

/// A roctx range or mark.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    pub span: Span,
    pub process: ProcessId,
    pub tid: u32,
    pub name: NameId,
    pub kind: RangeKind,
    /// The database's `Index`: how many ranges had ended at its push, or else at its own end.
    pub index: u32,
    /// If not, it ends just after the last record of its process.
    pub is_finished: bool,
}

/// What a statistics file counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TotalKind {
    Kernel,
    Copy,
    HipCall,
    HsaCall,
}

/// Some calls of one name, of which only the sum is known.
#[derive(Clone, Copy, Debug)]
pub struct Total {
    pub name: NameId,
    pub process: ProcessId,
    pub calls: u64,
    pub nanoseconds: u64,
}

impl Run {
    pub(crate) fn totals_of(&self, kind: TotalKind) -> impl Iterator<Item = Total> {
        self.totals.iter().filter(move |(own, _)| *own == kind).map(|&(_, total)| total)
    }

    /// By rank, and otherwise by folder and pid.
    pub(crate) fn processes_in_order(&self) -> Vec<ProcessId> {
        let mut ids: Vec<_> = (0..self.processes.len() as ProcessId).collect();
        ids.sort_by_key(|&id| (self.rank(id).unwrap_or(u32::MAX), self.process(id).0));
        ids
    }

    pub(crate) fn process_id(&mut self, process: Process) -> ProcessId {
        let entry = self.processes.entry(process);
        let id = entry.index() as ProcessId;
        entry.or_default();
        id
    }

    pub(crate) fn process(&self, id: ProcessId) -> (&Process, Option<&Description>) {
        let (process, info) = self.processes.get_index(id as usize).expect("ids come from the map");
        (process, info.as_ref())
    }

    pub(crate) fn pid(&self, id: ProcessId) -> u32 {
        self.process(id).0.pid
    }

    pub(crate) fn rank(&self, id: ProcessId) -> Option<u32> {
        let (process, info) = self.process(id);
        info.and_then(|info| info.rank).or(self.folder_ranks[process.folder as usize])
    }

    /// A process as people know it.
    pub(crate) fn process_label(&self, id: ProcessId) -> String {
        let process = self.process(id).0;
        if process.pid == 0 {
            return self.folders[process.folder as usize].display().to_string();
        }
        let rank = self.rank(id).map(|rank| format!("rank {rank}, "));
        let host = self.machine(id).map(|machine| format!(" on {machine}"));
        format!("{}pid {}{}", rank.unwrap_or_default(), process.pid, host.unwrap_or_default())
    }

    /// The host's name or, failing that, whatever shows that the machine may be another.
    pub(crate) fn machine(&self, id: ProcessId) -> Option<String> {
        match self.process(id) {
            (_, Some(info)) => Some(info.host.clone()),
            (Process { namesakes: others @ 1.., .. }, _) => Some(format!("machine {}", others + 1)),
            (process, _) => (self.folders.len() > 1)
                .then(|| self.folders[process.folder as usize].display().to_string()),
        }
    }

    pub(crate) fn hip_operations(&self) -> &[Operation] {
        self.operations.as_deref().unwrap_or_default()
    }

    /// HSA's copies, then HIP's operations.
    pub(crate) fn all_operations(&self) -> impl Iterator<Item = &Operation> + Clone {
        self.hsa_copies.iter().flatten().chain(self.hip_operations())
    }

    /// The calls among which an operation's own is.
    pub(crate) fn calls_for(&self, operation: &Operation) -> Option<&Calls> {
        if operation.gpu.is_some() { &self.hip } else { &self.hsa }.as_ref()
    }

    pub(crate) fn call_of(&self, operation: &Operation) -> Option<&Call> {
        Some(&self.calls_for(operation)?.rows[operation.call? as usize])
    }

    /// Whether kernel times come from HIP's trace. Otherwise they come from the dispatches.
    pub(crate) fn has_traced_kernels(&self) -> bool {
        self.hip_operations().iter().any(|operation| operation.kind == OperationKind::Kernel)
    }

    pub(crate) fn has_host_trace(&self) -> bool {
        self.hip.is_some() || self.hsa.is_some() || self.ranges.is_some()
    }

    pub(crate) fn has_trace(&self) -> bool {
        self.has_host_trace() || self.operations.is_some() || self.hsa_copies.is_some()
    }

    pub(crate) fn record_count(&self) -> usize {
        let calls = [&self.hip, &self.hsa].into_iter().flatten().map(|calls| calls.rows.len());
        let ranges = self.ranges.as_ref().map_or(0, Vec::len);
        self.dispatches.rows.len() + calls.sum::<usize>() + self.all_operations().count() + ranges
    }
}
