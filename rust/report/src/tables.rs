//! The model as `tblextr.py`'s tables, which its database, JSON and statistics all show.

use std::borrow::Cow;

use crate::Run;
use crate::cells::Cell;
use crate::model::{Call, Calls, Operation, OperationKind, Range, RangeKind, Span};
use crate::names::NameId;
use crate::number::stored_double;

pub const BARRIER: &str = "<barrier packet>";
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

/// One value of a row.
#[derive(Clone, Copy, Debug)]
pub enum Field<'a> {
    Null,
    Integer(i64),
    Real(f64),
    /// NaN or an infinity, as it was written.
    NotFinite(&'a str),
    Hex(u64),
    Text(&'a str),
    Name(NameId),
    /// A name that the database keeps in double quotes.
    Quoted(NameId),
    Arguments(&'a Calls, &'a Call),
}

impl From<u64> for Field<'_> {
    #[inline]
    fn from(value: u64) -> Self {
        i64::try_from(value).map_or(Self::Real(value as f64), Self::Integer)
    }
}

impl From<u32> for Field<'_> {
    #[inline]
    fn from(value: u32) -> Self {
        Self::Integer(value.into())
    }
}

impl<T: Into<Self>> From<Option<T>> for Field<'_> {
    #[inline]
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl<'a> From<Cell<'a>> for Field<'a> {
    /// What SQLite makes of the text in an INTEGER column.
    #[inline]
    fn from(cell: Cell<'a>) -> Self {
        let real = match cell {
            Cell::Integer(value) => return value.into(),
            Cell::Hex(value) => return Self::Hex(value),
            Cell::Fixed(whole, 0) => whole as f64,
            Cell::Fixed(whole, decimals) => stored_double(whole, decimals),
            Cell::Text(text) => match (text.parse::<i64>(), text.parse::<f64>()) {
                (Ok(value), _) => return Self::Integer(value),
                (_, Ok(real)) if real.is_finite() => real,
                (_, Ok(_)) => return Self::NotFinite(text),
                _ => return Self::Text(text),
            },
        };
        let is_whole = real.abs() < i64::MAX as f64 && real as i64 as f64 == real;
        if is_whole { Self::Integer(real as i64) } else { Self::Real(real) }
    }
}

/// Appends a call's arguments as the tables have them. HIP's `(a=1, b=2)` is `( a(1) b(2))`.
///
/// The database has a backslash before each of their quotes and backslashes.
pub fn push_arguments(out: &mut Vec<u8>, run: &Run, calls: &Calls, call: &Call, backslashes: bool) {
    let text = calls.arguments.get(call.arguments);
    let Some(inside) = text.strip_prefix('(').and_then(|text| text.strip_suffix(')')) else {
        return out.extend_from_slice(text.as_bytes());
    };
    out.extend_from_slice(b"( ");
    if let Some(kernel) = call.kernel {
        ["kernel(", &run.names[kernel], ") "].iter().for_each(|part| out.extend(part.as_bytes()));
    }
    let mut inside = Cow::from(inside.trim_start());
    if backslashes && memchr::memchr2(b'"', b'\\', inside.as_bytes()).is_some() {
        inside = inside.replace('\\', r"\\").replace('"', r#"\""#).into();
    }
    out.extend(inside.as_bytes().iter().map(|&byte| match byte {
        b'=' => b'(',
        b',' => b')',
        other => other,
    }));
    out.extend_from_slice(b"))");
}

/// The thread and stream of an operation's call, or what stands for none.
fn origin(run: &Run, operation: &Operation) -> (i64, u32) {
    let unknown = (if operation.gpu.is_some() { 0 } else { -1 }, 0);
    run.call_of(operation).map_or(unknown, |call| (call.tid.into(), call.stream))
}

/// False for the barriers that the runtime adds to calls which order no work, such as
/// `hipStreamDestroy`. `tblextr.py` leaves those out, so only the Perfetto trace shows them.
pub fn is_listed(run: &Run, operation: &Operation) -> bool {
    const ORDERING: [&str; 8] = [
        "hipMemcpy",
        "hipMemset",
        "hipGraphLaunch",
        "WaitEvent",
        "hipStreamSynchronize",
        "hipDeviceSynchronize",
        "hipStreamWaitValue",
        "hipStreamWriteValue",
    ];
    let orders_work = |call: &Call| {
        call.kernel.is_some() || ORDERING.iter().any(|part| run.names[call.function].contains(part))
    };
    operation.kind != OperationKind::Barrier || run.call_of(operation).is_none_or(orders_work)
}

pub fn track_of(run: &Run, operation: &Operation) -> Track {
    let (tid, stream) = origin(run, operation);
    match (operation.gpu, operation.kind) {
        (None, _) => (section::COPY, tid),
        (_, OperationKind::Copy) => (section::COPY, stream.into()),
        (Some(gpu), OperationKind::Kernel) => (section::gpu(gpu), stream.into()),
        (Some(gpu), OperationKind::Barrier) => (section::barriers(gpu), stream.into()),
    }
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
}

enum Rows<'a> {
    Ranges {
        ranges: &'a [Range],
        any_unfinished: bool,
    },
    /// HSA's table ends with a row, and its index, for each timed dispatch.
    Calls {
        calls: &'a Calls,
        section: u64,
        dispatches: Vec<(u32, u64)>,
    },
    Operations {
        operations: Vec<&'a Operation>,
        has_queues: bool,
    },
    Dispatches,
}

pub struct Table<'a> {
    pub name: &'static str,
    pub columns: Vec<&'a str>,
    run: &'a Run,
    rows: Rows<'a>,
    has_durations: bool,
}

/// The tables of a run, in the order of the JSON's events.
pub fn tables(run: &Run) -> Vec<Table<'_>> {
    let new = |name, columns: &'static str, rows, has_durations: bool| {
        let columns = columns.split(' ').chain(has_durations.then_some("DurationNs")).collect();
        Table { name, columns, run, rows, has_durations }
    };
    let calls = |name, calls, section, dispatches| {
        let columns = "BeginNs EndNs pid tid Name args Index Data __section __lane";
        new(name, columns, Rows::Calls { calls, section, dispatches }, true)
    };
    let operations = |name, copies: bool, has_durations| {
        let is_wanted =
            |row: &&Operation| (row.kind == OperationKind::Copy) == copies && is_listed(run, row);
        let (operations, has_queues) =
            (run.all_operations().filter(is_wanted).collect(), run.operations.is_some());
        let columns = if has_queues {
            "BeginNs EndNs dev-id queue-id Name pid tid roctx-range stream-id Index Data __section __lane"
        } else {
            "BeginNs EndNs Name pid tid Index Data __section __lane"
        };
        new(name, columns, Rows::Operations { operations, has_queues }, has_durations)
    };

    let mut tables = Vec::new();
    if let Some(ranges) = &run.ranges {
        let any_unfinished = ranges.iter().any(|range| !range.is_finished);
        let columns = "BeginNs EndNs pid tid Name Index __section __lane";
        let mut table = new("rocTX", columns, Rows::Ranges { ranges, any_unfinished }, false);
        table.columns.extend(any_unfinished.then_some("unfinished"));
        tables.push(table);
    }
    tables.push(dispatch_table(run));
    tables.extend(
        run.hsa.as_ref().map(|hsa| calls("HSA", hsa, section::HSA, hsa_dispatches(run, hsa))),
    );
    if run.hsa_copies.is_some() || run.operations.is_some() {
        tables.push(operations("COPY", true, has_copy_statistics(run)));
    }
    tables.extend(run.hip.as_ref().map(|hip| calls("HIP", hip, section::HIP, Vec::new())));
    tables.extend(
        run.operations.as_ref().map(|_| operations("OPS", false, has_listed_operations(run))),
    );
    tables
}

pub fn has_copy_statistics(run: &Run) -> bool {
    run.hsa_copies.is_some() || has_listed_operations(run)
}

pub fn has_listed_operations(run: &Run) -> bool {
    run.hip_operations().iter().any(|operation| is_listed(run, operation))
}

pub fn dispatch_table(run: &Run) -> Table<'_> {
    let has_durations = run.dispatches.any_timed;
    let mut columns = vec!["Index", "KernelName"];
    columns.extend(run.dispatches.columns.iter().map(String::as_str));
    columns.extend(TIME_COLUMNS.iter().chain(&["DurationNs"]).filter(|_| has_durations));
    Table { name: "KERN", columns, run, rows: Rows::Dispatches, has_durations }
}

/// The timed dispatches in file order, numbered on from their process's calls.
fn hsa_dispatches(run: &Run, calls: &Calls) -> Vec<(u32, u64)> {
    let rows = &run.dispatches.rows;
    let timed = rows.iter().enumerate().filter(|(_, row)| row.is_timed);
    let mut dispatches: Vec<_> = timed.map(|(at, _)| (at as u32, 0)).collect();
    dispatches.sort_by_key(|&(at, _)| rows[at as usize].place);
    let mut counts = calls.per_process.clone();
    for (at, index) in &mut dispatches {
        let count = counts.entry(rows[*at as usize].process).or_default();
        *count += 1;
        *index = *count;
    }
    dispatches
}

impl<'a> Table<'a> {
    pub fn len(&self) -> usize {
        match &self.rows {
            Rows::Ranges { ranges, .. } => ranges.len(),
            Rows::Calls { calls, dispatches, .. } => calls.rows.len() + dispatches.len(),
            Rows::Operations { operations, .. } => operations.len(),
            Rows::Dispatches => self.run.dispatches.rows.len(),
        }
    }

    /// Whether a column is one of those that the format declares, rather than one from a raw file.
    pub fn is_declared(&self, column: usize) -> bool {
        let from_files = 2..2 + self.run.dispatches.columns.len();
        !(matches!(self.rows, Rows::Dispatches) && from_files.contains(&column))
    }

    /// Whether a row's span says when it was, and not only for how long.
    pub fn has_timestamps(&self, row: usize) -> bool {
        !matches!(self.rows, Rows::Dispatches) || self.run.dispatches.rows[row].has_timestamps()
    }

    /// Replaces `fields` with those of a row.
    pub fn row(&self, row: usize, fields: &mut Vec<Field<'a>>) -> Event<'a> {
        fields.clear();
        let event = match &self.rows {
            Rows::Ranges { ranges, any_unfinished } => {
                let event = self.range(&ranges[row], fields);
                fields.extend(
                    any_unfinished.then_some(Field::Integer((!ranges[row].is_finished).into())),
                );
                event
            }
            Rows::Calls { calls, section, dispatches } => match calls.rows.get(row) {
                Some(call) => {
                    let text = [Field::Name(call.function), Field::Arguments(calls, call)];
                    self.call(call, text, *section, fields)
                }
                None => self.hsa_dispatch(dispatches[row - calls.rows.len()], fields),
            },
            Rows::Operations { operations, has_queues } => {
                self.operation(operations[row], *has_queues, fields)
            }
            Rows::Dispatches => self.dispatch(row, fields),
        };
        if self.has_durations {
            fields.push(event.span.and_then(Span::duration).into());
        }
        event
    }

    fn range(&self, range: &Range, fields: &mut Vec<Field<'a>>) -> Event<'a> {
        let &Range { span, process, tid, name, kind, index, .. } = range;
        let (name, lane) = (Field::Name(name), if kind == RangeKind::Started { 0 } else { tid });
        fields.extend(
            [span.begin, span.end, self.run.pid(process).into(), tid.into()].map(Field::from),
        );
        fields.extend([name, index.into(), section::ROCTX.into(), lane.into()]);
        Event { name, range: None, track: (section::ROCTX, lane.into()), span: Some(span) }
    }

    fn call(
        &self,
        call: &Call,
        text: [Field<'a>; 2],
        section: u64,
        fields: &mut Vec<Field<'a>>,
    ) -> Event<'a> {
        let &Call { span, process, tid, correlation, .. } = call;
        fields.extend(
            [span.begin, span.end, self.run.pid(process).into(), tid.into()].map(Field::from),
        );
        fields.extend(text);
        fields.extend([correlation.into(), Field::Text(""), section.into(), tid.into()]);
        Event { name: text[0], range: None, track: (section, tid.into()), span: Some(span) }
    }

    fn hsa_dispatch(&self, (row, index): (u32, u64), fields: &mut Vec<Field<'a>>) -> Event<'a> {
        let row = &self.run.dispatches.rows[row as usize];
        let call = Call {
            span: Span { begin: row.times.dispatch, end: row.times.dispatch },
            correlation: index,
            process: row.process,
            tid: row.tid,
            function: row.name,
            kernel: None,
            arguments: 0,
            stream: 0,
        };
        self.call(&call, [Field::Text(HSA_DISPATCH), Field::Text("")], section::HSA, fields)
    }

    fn operation(
        &self,
        operation: &Operation,
        has_queues: bool,
        fields: &mut Vec<Field<'a>>,
    ) -> Event<'a> {
        let &Operation { span, gpu, name, kind, .. } = operation;
        let (run, track) = (self.run, track_of(self.run, operation));
        let is_marker = kind == OperationKind::Barrier && &run.names[name] == BARRIER;
        let stored_name = if is_marker { Field::Quoted(name) } else { Field::Name(name) };
        let range = operation.range.filter(|&range| !run.names[range].is_empty());
        let (tid, stream) = origin(run, operation);
        fields.extend([span.begin, span.end].map(Field::from));
        if has_queues {
            fields.extend::<[Field; 2]>([gpu.into(), gpu.map(|_| operation.queue).into()]);
        }
        fields.extend([stored_name, run.pid(operation.process).into(), Field::Integer(tid)]);
        if has_queues {
            fields.extend([range.map_or(stored_name, Field::Name), gpu.map(|_| stream).into()]);
        }
        let index = operation.correlation.into();
        fields.extend([index, Field::Text(""), track.0.into(), Field::Integer(track.1)]);
        let range = range.filter(|_| kind != OperationKind::Copy);
        Event { name: Field::Name(name), range, track, span: Some(span) }
    }

    fn dispatch(&self, at: usize, fields: &mut Vec<Field<'a>>) -> Event<'a> {
        let dispatches = &self.run.dispatches;
        let row = &dispatches.rows[at];
        fields.extend([row.index.into(), Field::Quoted(row.name)]);
        fields.resize(2 + dispatches.columns.len(), Field::Null);
        dispatches.read_row(at, |column, cell| fields[2 + column] = cell.into());
        if dispatches.any_timed {
            let times = [row.times.dispatch, row.times.begin, row.times.end, row.times.complete];
            fields.extend(times.map(|time| Field::from(row.has_timestamps().then_some(time))));
        }
        let (track, span) =
            ((section::gpu(row.gpu), row.tid.into()), row.is_timed.then(|| row.span()));
        Event { name: Field::Name(row.name), range: None, track, span }
    }
}
