//! Everything that a run recorded.

use std::path::PathBuf;
use std::sync::OnceLock;

use crate::table::scan;
use crate::{
    Api, Call, Counters, Dimensions, Frame, IndexMap, IndexSet, Inputs, Kernel, NameId, Names,
    Operation, Pairs, Process, ProcessId, Range, Sample, Selection, Shape, Source, Span, Table,
    Texts, Work,
};

/// A profiling run, with all its passes, processes and traces.
#[derive(Default)]
pub struct Run {
    /// What was wrong with the input, and what was done about it.
    pub warnings: Vec<String>,
    /// The folders and files that were read.
    pub sources: Vec<Source>,
    /// Every file that belongs to the input, and so must not be overwritten.
    pub input_files: Vec<PathBuf>,
    /// What was traced, even if no record came of it.
    pub traced: Traced,
    /// The names that the records refer to.
    pub names: Names,
    /// The texts that the calls refer to.
    pub texts: Texts,
    /// The processes that the records refer to.
    pub processes: Vec<Process>,
    /// The calls of all APIs, in the order of their sources.
    pub calls: Table<Call>,
    /// The ranges and marks, in order of closing. Of two with one span, the later is the outer.
    pub ranges: Table<Range>,
    /// The different inputs of the operators among the ranges.
    pub inputs: IndexSet<Inputs>,
    /// The samples, each thread's in order of time.
    pub samples: Table<Sample>,
    /// The frames of the samples' stacks.
    pub frames: IndexSet<Frame>,
    /// For a frame that is not itself a function of the program, such as the C library's `read`: the
    /// program's function that it works for.
    pub own_functions: IndexMap<u32, NameId>,
    /// The traced operations, in the order of their sources.
    pub operations: Table<Operation>,
    /// The kernels that counter collection saw, by process and index, with the times of the best
    /// pass. If `operations` has kernels too, they are the same ones: see [`Self::gpu_work`].
    pub dispatches: Table<Operation>,
    /// The same rows with the times of the first pass that has any, if that is not the best.
    pub first_pass: Option<Table<Operation>>,
    /// For a dispatch whose passes all collected counters, by process and index: its typical duration
    /// in them. Rates are more exact with that than with one pass's time.
    pub typical_durations: IndexMap<(ProcessId, u64), u64>,
    /// The dispatches' properties and counter values.
    pub counters: Counters,
    /// Whether sets of counters took turns, so that each dispatch has only a part of them.
    pub has_rotating_counters: bool,
    /// The different shapes of launches.
    pub shapes: IndexSet<Shape>,
    /// Each kernel's mangled name, by its readable one. It is `None` if several share that.
    pub mangled_names: IndexMap<NameId, Option<NameId>>,
    /// Sums from statistics files, for what has no single records.
    pub totals: Vec<Total>,
    /// Set if the records are only a part of those that were read.
    pub selection: Option<Selection>,
    pub(crate) has_traced_kernels: bool,
    pub(crate) pairs: OnceLock<Pairs>,
}

/// The kinds of trace that a run has.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traced {
    /// HIP's calls.
    pub hip_calls: bool,
    /// HSA's calls.
    pub hsa_calls: bool,
    /// The operations that HIP launched.
    pub hip_operations: bool,
    /// HSA's copies.
    pub hsa_copies: bool,
    /// Ranges.
    pub ranges: bool,
    /// The dispatches. Each traced kernel then has the index and the counters of its dispatch, so a
    /// timeline must show only one of the two.
    pub dispatches: bool,
}

impl Traced {
    /// Whether calls or ranges were traced.
    pub fn any_on_cpu(self) -> bool {
        self.hip_calls || self.hsa_calls || self.ranges
    }

    /// Whether anything was traced.
    pub fn any(self) -> bool {
        self.any_on_cpu() || self.hip_operations || self.hsa_copies
    }
}

/// What a [`Total`] counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TotalKind {
    /// Kernels.
    Kernel,
    /// Copies.
    Copy,
    /// The calls of an API.
    Call(Api),
    /// Ranges, with the time of those inside them.
    Range,
    /// The kernels and copies that were launched inside ranges. The name is that of the ranges.
    GpuWorkInRange,
}

/// Some records of one name, of which only the sum is known.
#[derive(Clone, Copy, Debug)]
pub struct Total {
    /// What it counts.
    pub kind: TotalKind,
    /// The records' name.
    pub name: NameId,
    /// Their process.
    pub process: ProcessId,
    /// How many there were.
    pub calls: u64,
    /// The sum of their durations.
    pub nanoseconds: u64,
}

#[inline(always)]
fn is_work(operation: &Operation) -> bool {
    operation.work != Work::Barrier && operation.is_measured()
}

impl Run {
    /// Whether the kernels' times come from a trace. Otherwise they come from the dispatches.
    pub fn has_traced_kernels(&self) -> bool {
        self.has_traced_kernels
    }

    /// The table that has each kernel once. It may have copies and barriers too.
    pub fn kernel_table(&self) -> &Table<Operation> {
        if self.has_traced_kernels { &self.operations } else { &self.dispatches }
    }

    /// Each kernel and copy that has a valid duration, once. Barriers are left out.
    #[inline]
    pub fn gpu_work(&self) -> impl Iterator<Item = Operation> {
        self.scan_gpu_work(|_, operation| operation)
    }

    /// As [`Self::gpu_work`], each with the number by which [`Self::gpu_work_at`] finds it.
    #[inline]
    pub fn numbered_gpu_work(&self) -> impl Iterator<Item = (u32, Operation)> {
        self.scan_gpu_work(|number, operation| (number, operation))
    }

    #[inline(always)]
    fn scan_gpu_work<T>(&self, item: impl Fn(u32, Operation) -> T) -> impl Iterator<Item = T> {
        let first = if self.has_traced_kernels { self.dispatches.len() } else { 0 };
        scan(
            first..self.dispatches.len() + self.operations.len(),
            #[inline(always)]
            move |number| {
                let operation = self.gpu_work_at(number);
                is_work(&operation).then_some(item(number, operation))
            },
        )
    }

    /// The operation with a number from [`Self::numbered_gpu_work`].
    #[inline(always)]
    pub fn gpu_work_at(&self, number: u32) -> Operation {
        let (table, row) = match number.checked_sub(self.dispatches.len()) {
            Some(row) => (&self.operations, row),
            None => (&self.dispatches, number),
        };
        table.get(row)
    }

    /// The dimensions of a kernel's launch, if its source has them.
    pub fn dimensions(&self, kernel: &Kernel) -> Option<Dimensions> {
        let Shape { grid_yz, workgroup } = self.shapes[kernel.shape? as usize];
        let [y, z] = grid_yz.map(u64::from);
        let x = kernel.grid.checked_div(y * z).filter(|&x| x > 0)?;
        Some(Dimensions { grid: [x, y, z], workgroup: workgroup.map(u64::from) })
    }

    /// A kernel's mangled name, if its source has it.
    pub fn mangled_name_of(&self, name: NameId) -> Option<NameId> {
        *self.mangled_names.get(&name)?
    }

    /// The calls of one API.
    pub fn calls_of(&self, api: Api) -> impl Iterator<Item = Call> {
        scan(
            0..self.calls.len(),
            #[inline(always)]
            move |row| Some(self.calls.get(row)).filter(|call| call.api == api),
        )
    }

    /// The totals of one kind.
    pub fn totals_of(&self, kind: TotalKind) -> impl Iterator<Item = Total> {
        self.totals.iter().copied().filter(move |total| total.kind == kind)
    }

    /// The frames of a stack, from the innermost outwards.
    pub fn stack(&self, frame: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(frame), |&frame| self.frames[frame as usize].caller)
    }

    /// The number of single records.
    pub fn record_count(&self) -> u64 {
        let cpu = [self.calls.len(), self.ranges.len(), self.samples.len()];
        cpu.into_iter().chain([self.operations.len(), self.dispatches.len()]).map(u64::from).sum()
    }

    /// The process with this id.
    #[inline]
    pub fn process(&self, id: ProcessId) -> &Process {
        &self.processes[id as usize]
    }

    /// The length of a process's span, less what a [`Selection`] leaves out of it.
    pub fn selected_ns(&self, id: ProcessId, span: Span) -> u64 {
        match &self.selection {
            Some(it) => it.periods[id as usize].within(span).map(Span::nanoseconds).sum(),
            None => span.nanoseconds(),
        }
    }

    /// The input that a process came from.
    pub fn source_of(&self, id: ProcessId) -> &Source {
        &self.sources[self.process(id).source as usize]
    }

    /// The processes by rank, and otherwise by source and pid.
    pub fn processes_in_order(&self) -> Vec<ProcessId> {
        let mut ids: Vec<_> = (0..self.processes.len() as ProcessId).collect();
        ids.sort_by_key(|&id| self.process(id).order());
        ids
    }

    /// A process as people know it, such as `rank 3, pid 4711 on node7`.
    pub fn process_label(&self, id: ProcessId) -> String {
        let Process { pid, rank, .. } = self.process(id);
        if *pid == 0 {
            return self.source_of(id).path.display().to_string();
        }
        let rank = rank.map(|rank| format!("rank {rank}, "));
        let host = self.machine(id).map(|machine| format!(" on {machine}"));
        format!("{}pid {pid}{}", rank.unwrap_or_default(), host.unwrap_or_default())
    }

    /// Which kernel each dispatch is. After the first call, only [`Self::narrow`] may change the
    /// tables.
    pub fn pairs(&self) -> &Pairs {
        self.pairs.get_or_init(|| Pairs::of(self))
    }

    /// The name of a process's machine or, failing that, whatever shows that it may be another.
    pub fn machine(&self, id: ProcessId) -> Option<String> {
        match self.process(id) {
            Process { host: Some(host), .. } => Some(host.clone()),
            Process { pid_collisions: others @ 1.., .. } => Some(format!("machine {}", others + 1)),
            _ => (self.sources.len() > 1).then(|| self.source_of(id).path.display().to_string()),
        }
    }
}
