//! Adds rocprofv3's records to a run, whichever of its formats they come from.

use rocprof_model::{
    Api, Builder, Call, Direction, IndexMap, IndexSet, Kernel, MemoryCopy, NameId, Operation,
    ProcessId, Range, RangeKind, Role, Span, Stream, Table, Timing, Work,
};

use crate::dispatch_rows::{DispatchRows, Launch};
use crate::{arguments, ranges};

/// What the records of a domain such as `HIP_RUNTIME_API` are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Domain {
    Call(Api),
    /// roctx's ranges and marks.
    Marker,
    /// roctx's other functions, which name a thread or pause the profiler.
    MarkerControl,
}

impl Domain {
    /// `None` for a library whose calls are not read.
    pub fn of(name: &str) -> Option<Self> {
        let name = name.to_ascii_uppercase();
        let has = |word| name.split('_').any(|own| own == word);
        let apis = [("HIP", Api::Hip), ("HSA", Api::Hsa), ("RCCL", Api::Rccl), ("MPI", Api::Mpi)];
        match apis.into_iter().find(|&(word, _)| has(word)) {
            Some((_, api)) => Some(Self::Call(api)),
            None if !has("MARKER") && !has("ROCTX") => None,
            None if has("CONTROL") || has("NAME") => Some(Self::MarkerControl),
            None => Some(Self::Marker),
        }
    }
}

/// What every record has.
#[derive(Clone, Copy)]
pub struct Common {
    pub process: ProcessId,
    pub thread: Option<u32>,
    pub correlation: u64,
    /// `None` for a dispatch in a file without times.
    pub span: Option<Span>,
}

/// Where a kernel ran.
#[derive(Clone, Copy)]
pub struct Dispatch {
    pub index: u64,
    pub gpu: Option<u32>,
    pub queue: u64,
    pub stream: Option<u32>,
}

/// A copy, apart from its name.
#[derive(Clone, Copy)]
pub struct Transfer {
    /// The agents that it reads and writes.
    pub agents: [Option<u32>; 2],
    pub stream: Option<u32>,
    pub bytes: Option<u64>,
}

/// The records of one source.
pub struct Records<'a> {
    pub run: &'a mut Builder,
    pub source: u32,
    /// The copies of all sources. They are added once their calls can be searched.
    copies: &'a mut Table<Operation>,
    /// How many processes have had each pid.
    pids: foldhash::HashMap<u32, u32>,
    ranges: Table<Range>,
    rows: DispatchRows,
    /// The latest dispatch. A file has a row for each of its counters.
    open: Option<(Operation, Launch)>,
    values: Vec<(u32, f64)>,
    /// For each column, where `values` had it last.
    places: Vec<usize>,
    streams: IndexSet<u64>,
    /// By a function's name, what is known of a call without its arguments.
    meanings: foldhash::HashMap<NameId, (Role, Stream)>,
    /// The number of records in each domain that is not read.
    unread: IndexMap<String, u64>,
}

impl<'a> Records<'a> {
    pub fn new(run: &'a mut Builder, source: u32, copies: &'a mut Table<Operation>) -> Self {
        let (pids, ranges, rows, open, values, places) = Default::default();
        let (streams, meanings, unread) = Default::default();
        Self {
            run,
            source,
            copies,
            pids,
            ranges,
            rows,
            open,
            values,
            places,
            streams,
            meanings,
            unread,
        }
    }

    /// Adds a process. A file may have one pid twice, from two machines.
    pub fn new_process(&mut self, pid: u32) -> ProcessId {
        let count = self.pids.entry(pid).or_default();
        self.run.process(self.source, pid, std::mem::replace(count, *count + 1))
    }

    /// Adds a call. `text` has its arguments as `a=1, b=2`, if they were recorded.
    pub fn call(&mut self, common: Common, api: Api, name: NameId, text: Option<&str>) {
        let Common { process, thread, correlation, span } = common;
        let mut call = Call::new(api, name, process, thread.unwrap_or(0), span.unwrap_or_default());
        let function = &self.run.names[name];
        (call.role, call.stream) =
            *self.meanings.entry(name).or_insert_with(|| arguments::when_unknown(function));
        if let Some(text) = text {
            let text = format!("({})", text.replace("=(null)", "=0"));
            let handle = arguments::stream(&text);
            call = arguments::apply(call, function, &text, handle);
            call.stream_number = handle.map_or(0, |it| self.streams.insert_full(it).0 as u32 + 1);
            call.text = Some(self.run.texts.push(&text));
        }
        self.run.call(Call { correlation, ..call });
    }

    /// Adds a range or a mark. `function` is roctx's, if the file names it.
    pub fn marker(&mut self, common: Common, domain: Domain, message: NameId, function: &str) {
        let (thread, mut span) = (common.thread.unwrap_or(0), common.span.unwrap_or_default());
        let is_started = ["ProcessRange", "RangeStart", "RangeStop"];
        let kind = if domain == Domain::MarkerControl || span.end == span.begin {
            span.end = span.begin.saturating_add(1);
            RangeKind::Mark
        } else if thread == 0 || is_started.iter().any(|part| function.contains(part)) {
            RangeKind::Started
        } else {
            RangeKind::Pushed
        };
        // Ids are given out as ranges open, so of two with one span the outer has the lower.
        let index = common.correlation as u32;
        self.ranges
            .push(Range { index, ..Range::new(kind, message, common.process, thread, span) });
    }

    /// Counts a record of a domain that is not read.
    pub fn skip(&mut self, domain: &str, count: u64) {
        *self.unread.entry(domain.into()).or_default() += count;
    }

    /// Adds a copy named like `MEMORY_COPY_HOST_TO_DEVICE`.
    pub fn copy(&mut self, common: Common, name: NameId, transfer: Transfer) {
        let Transfer { agents: [from, to], stream, bytes } = transfer;
        let text = &self.run.names[name];
        let (direction, gpu) = match text.strip_prefix("MEMORY_COPY_").unwrap_or(text) {
            "HOST_TO_DEVICE" => (Some(Direction::HostToDevice), to),
            "DEVICE_TO_HOST" => (Some(Direction::DeviceToHost), from),
            "DEVICE_TO_DEVICE" => (Some(Direction::DeviceToDevice), from),
            "HOST_TO_HOST" => (Some(Direction::HostToHost), None),
            _ => (None, None),
        };
        let work = Work::Copy(MemoryCopy { bytes, direction, is_size_of_call: false });
        self.copies.push(Operation { gpu, stream_number: stream, ..operation(common, work, name) });
    }

    /// Adds a kernel, unless it is the latest one again.
    #[inline]
    pub fn dispatch(&mut self, common: Common, name: NameId, dispatch: Dispatch, launch: Launch) {
        let Dispatch { index, gpu, queue, stream } = dispatch;
        let work = Work::Kernel(Kernel { index, ..Kernel::default() });
        let new = Operation { gpu, queue, stream_number: stream, ..operation(common, work, name) };
        if self.open.is_none() {
            // The columns of the properties come before those of the counters, as rocprof's do.
            self.rows.properties(self.run, &new, launch);
        }
        if self.open.as_ref().is_none_or(|(open, _)| *open != new) {
            self.close_dispatch();
            self.open = Some((new, launch));
        }
    }

    /// Adds a counter to the latest dispatch. A counter's instances are added up, as in
    /// rocprofv3's CSV.
    #[inline]
    pub fn counter(&mut self, column: u32, value: f64) {
        self.places.resize(self.places.len().max(column as usize + 1), 0);
        let place = &mut self.places[column as usize];
        match self.values.get_mut(*place) {
            Some((known, sum)) if *known == column => *sum += value,
            _ => {
                *place = self.values.len();
                self.values.push((column, value));
            }
        }
    }

    #[inline]
    fn close_dispatch(&mut self) {
        if let Some((dispatch, launch)) = self.open.take() {
            self.rows.add(self.run, dispatch, launch, &self.values);
            self.values.clear();
        }
    }

    /// The number of records so far, those of earlier sources included.
    pub fn count(&self) -> u64 {
        // Each dispatch goes into the trace too.
        let pending = [self.copies.len(), self.ranges.len(), self.run.dispatches.len()];
        self.run.record_count() + pending.into_iter().map(u64::from).sum::<u64>()
    }

    pub fn finish(mut self) {
        self.close_dispatch();
        self.rows.flush(self.run);
        ranges::add_in_order(self.run, self.ranges);
        self.unread.retain(|_, count| *count > 0);
        let path = self.run.sources[self.source as usize].path.display().to_string();
        for (domain, count) in self.unread.into_iter().take(crate::warnings::MAX_WARNINGS) {
            let domain = rocprof_text::shorten(&domain, 60);
            self.run.warnings.push(format!("{path}: {count} records of {domain} are not read"));
        }
    }
}

#[inline]
fn operation(common: Common, work: Work, name: NameId) -> Operation {
    let Common { process, thread, correlation, span } = common;
    let timing = if span.is_some() { Timing::Consistent } else { Timing::Untimed };
    let new = Operation::new(work, name, process, span.unwrap_or_default());
    Operation { thread, correlation, timing, ..new }
}
