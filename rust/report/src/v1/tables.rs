//! The model as `tblextr.py`'s tables, which its database, JSON and statistics all show.

use foldhash::HashMap;
use rocprof_analysis::waits::orders_work;
use rocprof_model::{
    Api, BARRIER_NAME, Call, NameId, Operation, Range, RangeKind, Run, Span, Work, sort_by_key,
};

use super::field::Field;

pub const HSA_DISPATCH: &str = "hsa_dispatch";
pub const TIME_COLUMNS: [&str; 4] = ["DispatchNs", "BeginNs", "EndNs", "CompleteNs"];

/// The JSON's `pid` of each kind of event, which the tables call a section.
pub mod section {
    pub const ROCTX: u64 = 0;
    pub const COPY: u64 = 1;
    pub const HIP: u64 = 2;
    pub const HSA: u64 = 3;

    pub fn gpu(gpu: u32) -> u64 {
        6 + u64::from(gpu)
    }

    pub fn barriers(gpu: u32) -> u64 {
        518 + u64::from(gpu)
    }
}

/// A section, and a lane in it: the JSON's `pid` and `tid`.
pub type Track = (u64, i64);

/// The dispatches with the times as recorded, from the first pass that has any.
pub fn dispatches(run: &Run) -> &rocprof_model::Table<Operation> {
    run.first_pass.as_ref().unwrap_or(&run.dispatches)
}

pub fn has_timed_dispatches(run: &Run) -> bool {
    dispatches(run).iter().any(|row| row.is_timed())
}

/// The values of [`TIME_COLUMNS`], if the dispatch has them. rocprof writes an unknown one as 0.
#[inline]
pub fn times(dispatch: &Operation) -> [Option<u64>; 4] {
    let [launched, completed] =
        [dispatch.launched, dispatch.kernel().completed].map(|time| time.unwrap_or(0));
    let times = [launched, dispatch.span.begin, dispatch.span.end, completed];
    times.map(|time| dispatch.has_timestamps().then_some(time))
}

/// The operations in the tables. `tblextr.py` leaves out the barriers that order no work.
pub fn listed_operations(run: &Run) -> impl Iterator<Item = Operation> {
    run.operations.iter().filter(|operation| orders_work(run, operation))
}

/// The thread and stream of an operation's call, or what stands for none.
fn origin(operation: &Operation) -> (i64, u32) {
    let unknown = if operation.gpu.is_some() { 0 } else { -1 };
    (operation.thread.map_or(unknown, i64::from), operation.stream_number.unwrap_or(0))
}

pub fn track_of(operation: &Operation) -> Track {
    let (tid, stream) = origin(operation);
    match (operation.gpu, operation.work) {
        (None, _) => (section::COPY, tid),
        (_, Work::Copy(_)) => (section::COPY, stream.into()),
        (Some(gpu), Work::Kernel(_)) => (section::gpu(gpu), stream.into()),
        (Some(gpu), Work::Barrier) => (section::barriers(gpu), stream.into()),
    }
}

pub fn dispatch_track(dispatch: &Operation) -> Track {
    (section::gpu(dispatch.gpu.unwrap_or(0)), origin(dispatch).0)
}

/// A row as a slice of the timeline.
#[derive(Clone, Copy)]
pub struct Event<'a> {
    /// A `Name` or a `Text`.
    pub name: Field<'a>,
    /// The range around a kernel's launch.
    pub range: Option<NameId>,
    pub track: Track,
    pub span: Option<Span>,
    /// Whether the span says when it was, and not only for how long.
    pub has_timestamps: bool,
}

impl<'a> Event<'a> {
    fn new(name: Field<'a>, track: Track, span: Span) -> Self {
        Self { name, range: None, track, span: Some(span), has_timestamps: true }
    }
}

/// Which rows of the run's tables a table shows.
enum Rows {
    Ranges {
        any_unfinished: bool,
    },
    /// HSA's table ends with a row, and its index, for each timed dispatch.
    Calls {
        calls: Vec<u32>,
        section: u64,
        dispatches: Vec<(u32, u32)>,
    },
    Operations {
        operations: Vec<u32>,
        has_queues: bool,
    },
    Dispatches,
}

pub struct Table<'a> {
    pub name: &'static str,
    pub columns: Vec<&'a str>,
    run: &'a Run,
    rows: Rows,
    has_durations: bool,
}

/// The tables of a run, in the order of the JSON's events.
pub fn tables(run: &Run) -> Vec<Table<'_>> {
    let new = |name, columns: &'static str, rows, has_durations: bool| {
        let columns = columns.split(' ').chain(has_durations.then_some("DurationNs")).collect();
        Table { name, columns, run, rows, has_durations }
    };
    let calls = |name, api, section, dispatches| {
        let calls = run.calls.select(|call| call.api == api);
        let columns = "BeginNs EndNs pid tid Name args Index Data __section __lane";
        new(name, columns, Rows::Calls { calls, section, dispatches }, true)
    };
    let operations = |name, copies: bool, has_durations| {
        let operations =
            run.operations.select(|row| row.is_copy() == copies && orders_work(run, row));
        let has_queues = run.traced.hip_operations;
        let columns = if has_queues {
            "BeginNs EndNs dev-id queue-id Name pid tid roctx-range stream-id Index Data __section __lane"
        } else {
            "BeginNs EndNs Name pid tid Index Data __section __lane"
        };
        new(name, columns, Rows::Operations { operations, has_queues }, has_durations)
    };

    let mut tables = Vec::new();
    if run.traced.ranges {
        let any_unfinished = run.ranges.iter().any(|range| !range.is_finished);
        let columns = "BeginNs EndNs pid tid Name Index __section __lane";
        let mut table = new("rocTX", columns, Rows::Ranges { any_unfinished }, false);
        table.columns.extend(any_unfinished.then_some("unfinished"));
        tables.push(table);
    }
    tables.push(dispatch_table(run));
    tables.extend(
        run.traced.hsa_calls.then(|| calls("HSA", Api::Hsa, section::HSA, hsa_dispatches(run))),
    );
    if run.traced.hsa_copies || run.traced.hip_operations {
        tables.push(operations("COPY", true, has_copy_statistics(run)));
    }
    tables.extend(run.traced.hip_calls.then(|| calls("HIP", Api::Hip, section::HIP, Vec::new())));
    tables.extend(
        run.traced.hip_operations.then(|| operations("OPS", false, has_listed_operations(run))),
    );
    tables
}

pub fn has_copy_statistics(run: &Run) -> bool {
    run.traced.hsa_copies || has_listed_operations(run)
}

pub fn has_listed_operations(run: &Run) -> bool {
    listed_operations(run).any(|operation| operation.api == Api::Hip)
}

pub fn dispatch_table(run: &Run) -> Table<'_> {
    let has_durations = has_timed_dispatches(run);
    let mut columns = vec!["Index", "KernelName"];
    columns.extend(run.counters.columns.keys().map(String::as_str));
    columns.extend(TIME_COLUMNS.iter().chain(&["DurationNs"]).filter(|_| has_durations));
    Table { name: "KERN", columns, run, rows: Rows::Dispatches, has_durations }
}

/// The timed dispatches in file order, numbered on from their process's calls.
fn hsa_dispatches(run: &Run) -> Vec<(u32, u32)> {
    let (table, mut counts) = (dispatches(run), HashMap::<_, u32>::default());
    let mut rows = table.select(|row| row.is_timed() && !run.traced.dispatches);
    sort_by_key(&mut rows, |row| {
        table.get(row).kernel().counters.map(|id| run.counters.first_of(id))
    });
    run.calls_of(Api::Hsa).for_each(|call| *counts.entry(call.process).or_default() += 1);
    let numbered = |row| {
        let count = counts.entry(table.get(row).process).or_default();
        *count += 1;
        (row, *count)
    };
    rows.into_iter().map(numbered).collect()
}

impl<'a> Table<'a> {
    pub fn len(&self) -> usize {
        match &self.rows {
            Rows::Ranges { .. } => self.run.ranges.len() as usize,
            Rows::Calls { calls, dispatches, .. } => calls.len() + dispatches.len(),
            Rows::Operations { operations, .. } => operations.len(),
            Rows::Dispatches => self.run.dispatches.len() as usize,
        }
    }

    pub fn has_dispatches(&self) -> bool {
        matches!(self.rows, Rows::Dispatches)
    }

    /// Whether a column is one of those that the format declares, rather than one from a raw file.
    pub fn is_declared(&self, column: usize) -> bool {
        let from_files = 2..2 + self.run.counters.columns.len();
        !(self.has_dispatches() && from_files.contains(&column))
    }

    /// Replaces `fields` with those of a row.
    pub fn row(&self, row: usize, fields: &mut Vec<Field<'a>>) -> Event<'a> {
        let run = self.run;
        fields.clear();
        let event = match &self.rows {
            Rows::Ranges { any_unfinished } => {
                let range = run.ranges.get(row as u32);
                let event = self.range(range, fields);
                fields
                    .extend(any_unfinished.then_some(Field::Integer((!range.is_finished).into())));
                event
            }
            Rows::Calls { calls, section, dispatches } => match calls.get(row) {
                Some(&row) => {
                    let call = run.calls.get(row);
                    let arguments = call.text.map_or(&[][..], |text| run.texts.bytes(text));
                    let text = [Field::Name(call.name), Field::Arguments(arguments, call.kernel)];
                    self.call(call, text, *section, fields)
                }
                None => self.hsa_dispatch(dispatches[row - calls.len()], fields),
            },
            Rows::Operations { operations, has_queues } => {
                self.operation(run.operations.get(operations[row]), *has_queues, fields)
            }
            Rows::Dispatches => self.dispatch(dispatches(run).get(row as u32), fields),
        };
        if self.has_durations {
            fields.push(event.span.and_then(Span::duration).into());
        }
        event
    }

    #[inline]
    fn range(&self, range: Range, fields: &mut Vec<Field<'a>>) -> Event<'a> {
        let Range { span, process, thread, name, kind, index, .. } = range;
        let (name, lane) = (Field::Name(name), if kind == RangeKind::Started { 0 } else { thread });
        let pid = self.run.process(process).pid;
        fields.extend([span.begin, span.end, pid.into(), thread.into()].map(Field::from));
        fields.extend([name, index.into(), section::ROCTX.into(), lane.into()]);
        Event::new(name, (section::ROCTX, lane.into()), span)
    }

    #[inline]
    fn call(
        &self,
        call: Call,
        text: [Field<'a>; 2],
        section: u64,
        fields: &mut Vec<Field<'a>>,
    ) -> Event<'a> {
        let Call { span, process, thread, correlation, .. } = call;
        let pid = self.run.process(process).pid;
        fields.extend([span.begin, span.end, pid.into(), thread.into()].map(Field::from));
        fields.extend(text);
        fields.extend([correlation.into(), Field::Text(""), section.into(), thread.into()]);
        Event::new(text[0], (section, thread.into()), span)
    }

    fn hsa_dispatch(&self, (row, index): (u32, u32), fields: &mut Vec<Field<'a>>) -> Event<'a> {
        let Operation { name, process, thread, launched, .. } = dispatches(self.run).get(row);
        let time = launched.unwrap_or(0);
        let call = Call::new(
            Api::Hsa,
            name,
            process,
            thread.unwrap_or(0),
            Span { begin: time, end: time },
        );
        let text = [Field::Text(HSA_DISPATCH), Field::Text("")];
        self.call(Call { correlation: index.into(), ..call }, text, section::HSA, fields)
    }

    #[inline]
    fn operation(
        &self,
        operation: Operation,
        has_queues: bool,
        fields: &mut Vec<Field<'a>>,
    ) -> Event<'a> {
        let Operation { span, gpu, name, work, process, .. } = operation;
        let (run, track) = (self.run, track_of(&operation));
        let is_marker = work == Work::Barrier && &run.names[name] == BARRIER_NAME;
        let stored_name = if is_marker { Field::Quoted(name) } else { Field::Name(name) };
        let range = operation.range.filter(|&range| !run.names[range].is_empty());
        let (tid, stream) = origin(&operation);
        fields.extend([span.begin, span.end].map(Field::from));
        if has_queues {
            fields.extend::<[Field; 2]>([gpu.into(), gpu.map(|_| operation.queue).into()]);
        }
        fields.extend([stored_name, run.process(process).pid.into(), Field::Integer(tid)]);
        if has_queues {
            fields.extend([range.map_or(stored_name, Field::Name), gpu.map(|_| stream).into()]);
        }
        let index = operation.correlation.into();
        fields.extend([index, Field::Text(""), track.0.into(), Field::Integer(track.1)]);
        let range = range.filter(|_| !operation.is_copy());
        Event { range, ..Event::new(Field::Name(name), track, span) }
    }

    #[inline]
    fn dispatch(&self, dispatch: Operation, fields: &mut Vec<Field<'a>>) -> Event<'a> {
        let counters = &self.run.counters;
        fields.extend([dispatch.kernel().index.into(), Field::Quoted(dispatch.name)]);
        fields.resize(2 + counters.columns.len(), Field::Null);
        counters.read_dispatch(&dispatch, |column, cell| fields[2 + column] = cell.into());
        if self.has_durations {
            fields.extend(times(&dispatch).map(Field::from));
        }
        Event {
            name: Field::Name(dispatch.name),
            range: None,
            track: dispatch_track(&dispatch),
            span: dispatch.is_timed().then_some(dispatch.span),
            has_timestamps: dispatch.has_timestamps(),
        }
    }
}
