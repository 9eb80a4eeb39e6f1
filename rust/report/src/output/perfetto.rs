//! The Perfetto trace: under each process its threads, its ranges, its GPUs with their streams,
//! and on request its critical path.

use std::cmp::Reverse;
use std::io;

use foldhash::{HashMap, HashSet};
use rocprof_perfetto::{Label, Slice, Trace, Track, TrackId, Value};

use super::file::OutputFile;
use crate::cells::Cell;
use crate::model::{Call, Calls, Operation, OperationKind, ProcessId, RangeKind, Span};
use crate::names::{IndexMap, IndexSet};
use crate::{CriticalPaths, Run, arrows};

/// Added to the ids of a process whose pid another has, as it is to its file's number.
const NAMESAKE_STEP: i32 = 10_000_000;
const PROGRESS_STEP: usize = 4096;

/// A track within a process, in the order in which they are declared.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Lane {
    Thread(u32),
    Ranges,
    Copies,
    Gpu(u32, GpuLane),
    CriticalPath,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum GpuLane {
    /// With whether it is for the stream's barriers.
    Stream(u32, bool),
    Queue(u64, bool),
}

/// A record, by its place. Of two with one span, the earlier variant is the outer slice.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Item {
    /// Ranges are listed as they end, so the later is the outer.
    Range(Reverse<u32>),
    HipCall(u32),
    HsaCall(u32),
    Launch(u32),
    Dispatch(u32),
    HipOperation(u32),
    HsaCopy(u32),
}

/// What a slice is: where its record is, and which arrows it has.
struct Slices<'a> {
    run: &'a Run,
    /// Each item with the number of one of its arrows, in order.
    arrows: Vec<(Item, u32)>,
    /// The name and column of each of a dispatch's arguments.
    keys: Vec<(&'a str, usize)>,
}

/// A block's instances, `NAME[0]` to `NAME[n]`, come together under `NAME`, and so form an array.
fn argument_keys(columns: &IndexSet<String>) -> Vec<(&str, usize)> {
    let mut groups: IndexMap<&str, Vec<(Option<usize>, usize)>> = IndexMap::default();
    for (column, name) in columns.iter().enumerate() {
        let indexed = name.strip_suffix(']').and_then(|name| name.rsplit_once('['));
        let (key, instance) = indexed.map_or((&**name, None), |(key, at)| (key, at.parse().ok()));
        groups.entry(key).or_default().push((instance, column));
    }
    // The tracks already say these, and addresses mean nothing after the run.
    groups.retain(|key, _| !matches!(*key, "gpu-id" | "queue-id" | "pid" | "tid" | "sig" | "obj"));
    let keys = groups.into_iter().flat_map(|(key, mut group)| {
        group.sort_unstable();
        let is_array = group.len() > 1 && group.iter().zip(0..).all(|(own, at)| own.0 == Some(at));
        group
            .into_iter()
            .map(move |(_, column)| (if is_array { key } else { &*columns[column] }, column))
    });
    keys.collect()
}

fn value(cell: Option<Cell>) -> Value {
    match cell {
        Some(Cell::Integer(count) | Cell::Hex(count)) => Value::Count(count),
        Some(Cell::Fixed(whole, decimals)) => Value::Real(whole as f64 + decimals as f64 / 1e10),
        Some(Cell::Text(text)) => {
            let finite = text.parse().ok().filter(|real: &f64| real.is_finite());
            finite.map_or(Value::Text(text), Value::Real)
        }
        None => Value::Text("None"),
    }
}

impl<'a> Slices<'a> {
    fn new(run: &'a Run) -> Self {
        let mut slices =
            Self { run, arrows: Vec::new(), keys: argument_keys(&run.dispatches.columns) };
        let hip = (run.hip_operations().iter().zip(0..))
            .filter_map(|(row, at)| Some([Item::HipCall(row.call?), Item::HipOperation(at)]));
        let hsa = (run.hsa_copies.iter().flatten().zip(0..))
            .filter_map(|(row, at)| Some([Item::HsaCall(row.call?), Item::HsaCopy(at)]));
        let waits = (arrows::waits(run).into_iter()).map(|(operation, call)| {
            [Item::HipOperation(operation as u32), Item::HipCall(call as u32)]
        });
        // Perfetto draws an arrow from the slice that begins first, which must be the cause.
        let is_forward =
            |[from, to]: &[Item; 2]| slices.locate(*from).2.begin < slices.locate(*to).2.begin;
        let all = hip.chain(hsa).chain(waits.filter(is_forward)).zip(0..);
        let mut arrows: Vec<_> = all.flat_map(|(ends, id)| ends.map(|item| (item, id))).collect();
        arrows.sort_unstable();
        slices.arrows = arrows;
        slices
    }

    fn items(&self) -> impl Iterator<Item = Item> {
        let run = self.run;
        let all =
            |count: Option<usize>, item: fn(u32) -> Item| (0..count.unwrap_or(0) as u32).map(item);
        let dispatches = run
            .dispatches
            .measured()
            .iter()
            .zip(0..)
            .filter(|row| row.0.is_measured() && row.0.has_timestamps());
        let dispatches = dispatches.flat_map(|(row, at)| {
            let launch = row.comparable_dispatch_time().map(|_| Item::Launch(at));
            launch.into_iter().chain([Item::Dispatch(at)])
        });
        let operations = |rows: &'a Option<Vec<Operation>>, item: fn(u32) -> Item| {
            let rows = rows.iter().flatten().zip(0..);
            rows.filter(|(row, _)| row.is_measured()).map(move |(_, at)| item(at))
        };
        all(run.ranges.as_ref().map(Vec::len), |at| Item::Range(Reverse(at)))
            .chain(all(run.hip.as_ref().map(|calls| calls.rows.len()), Item::HipCall))
            .chain(all(run.hsa.as_ref().map(|calls| calls.rows.len()), Item::HsaCall))
            .chain(operations(&run.operations, Item::HipOperation))
            .chain(operations(&run.hsa_copies, Item::HsaCopy))
            .chain(dispatches)
    }

    fn call(calls: &'a Option<Calls>, at: u32) -> (&'a Calls, &'a Call) {
        let calls = calls.as_ref().expect("an item is a record of the run");
        (calls, &calls.rows[at as usize])
    }

    fn record<T>(rows: &'a Option<Vec<T>>, at: u32) -> &'a T {
        &rows.as_deref().unwrap_or_default()[at as usize]
    }

    fn locate(&self, item: Item) -> (ProcessId, Lane, Span) {
        let run = self.run;
        let of_call = |(_, call): (_, &Call)| (call.process, Lane::Thread(call.tid), call.span);
        let of_operation = |operation: &Operation| {
            let is_barrier = operation.kind == OperationKind::Barrier;
            let lane = match run.call_of(operation) {
                Some(call) => GpuLane::Stream(call.stream, is_barrier),
                None => GpuLane::Queue(operation.queue, is_barrier),
            };
            let lane = operation.gpu.map_or(Lane::Copies, |gpu| Lane::Gpu(gpu, lane));
            (operation.process, lane, operation.span)
        };
        match item {
            Item::Range(Reverse(at)) => {
                let range = Self::record(&run.ranges, at);
                let lane = if range.kind == RangeKind::Started {
                    Lane::Ranges
                } else {
                    Lane::Thread(range.tid)
                };
                let end =
                    if range.kind == RangeKind::Mark { range.span.begin } else { range.span.end };
                (range.process, lane, Span { end, ..range.span })
            }
            Item::HipCall(at) => of_call(Self::call(&run.hip, at)),
            Item::HsaCall(at) => of_call(Self::call(&run.hsa, at)),
            Item::HipOperation(at) => of_operation(Self::record(&run.operations, at)),
            Item::HsaCopy(at) => of_operation(Self::record(&run.hsa_copies, at)),
            Item::Launch(at) => {
                let row = &run.dispatches.measured()[at as usize];
                let time = row.times.dispatch.min(row.times.begin);
                (row.process, Lane::Thread(row.tid), Span { begin: time, end: time })
            }
            Item::Dispatch(at) => {
                let row = &run.dispatches.measured()[at as usize];
                (
                    row.process,
                    Lane::Gpu(row.gpu, GpuLane::Queue(row.queue.into(), false)),
                    row.span(),
                )
            }
        }
    }

    /// Gives the name, and adds the arguments.
    fn describe(&self, item: Item, arguments: &mut Vec<(&'a str, Value<'a>)>) -> &'a str {
        let run = self.run;
        let mut of_call = |(calls, call): (&'a Calls, &'a Call)| {
            arguments.extend(call.kernel.map(|kernel| ("kernel", Value::Text(&run.names[kernel]))));
            arguments.push(("arguments", Value::Text(calls.arguments.get(call.arguments))));
            &run.names[call.function]
        };
        let operation = match item {
            Item::HipCall(at) => return of_call(Self::call(&run.hip, at)),
            Item::HsaCall(at) => return of_call(Self::call(&run.hsa, at)),
            Item::Launch(_) => return "dispatch",
            Item::Dispatch(at) => return self.describe_dispatch(at as usize, arguments),
            Item::Range(Reverse(at)) => {
                let range = Self::record(&run.ranges, at);
                arguments.extend((!range.is_finished).then_some(("unfinished", Value::Count(1))));
                return &run.names[range.name];
            }
            Item::HipOperation(at) => Self::record(&run.operations, at),
            Item::HsaCopy(at) => Self::record(&run.hsa_copies, at),
        };
        arguments.extend(operation.range.map(|range| ("range", Value::Text(&run.names[range]))));
        let bytes = crate::summary::copied_bytes(run, operation);
        arguments.extend(bytes.map(|bytes| ("bytes", Value::Count(bytes))));
        &run.names[operation.name]
    }

    fn describe_dispatch(&self, at: usize, arguments: &mut Vec<(&'a str, Value<'a>)>) -> &'a str {
        let dispatches = &self.run.dispatches;
        let mut cells = vec![None; dispatches.columns.len()];
        dispatches.read_row(at, |column, cell| cells[column] = Some(cell));
        arguments.push(("Index", Value::Count(dispatches.rows[at].index)));
        for same in self.keys.chunk_by(|a, b| a.0 == b.0) {
            if same.iter().any(|&(_, column)| cells[column].is_some()) {
                arguments.extend(same.iter().map(|&(key, column)| (key, value(cells[column]))));
            }
        }
        &self.run.names[dispatches.rows[at].name]
    }

    fn flows(&self, item: Item, flows: &mut Vec<u64>) {
        if let Item::Launch(at) | Item::Dispatch(at) = item {
            let launch = self.run.dispatches.measured()[at as usize].comparable_dispatch_time();
            return flows.extend(launch.map(|_| 1 << 32 | u64::from(at)));
        }
        let first = self.arrows.partition_point(|&(other, _)| other < item);
        let own = self.arrows[first..].iter().take_while(|&&(other, _)| other == item);
        flows.extend(own.map(|&(_, id)| u64::from(id) + 1));
    }
}

/// Declares tracks, and those above them when first needed.
#[derive(Default)]
struct Tracks {
    /// Each with what is added to its ids.
    processes: HashMap<ProcessId, (TrackId, i32)>,
    pids: HashSet<i32>,
    gpus: HashMap<(ProcessId, u32), TrackId>,
}

impl Tracks {
    fn add(
        &mut self,
        trace: &mut Trace<impl io::Write>,
        run: &Run,
        id: ProcessId,
        lane: Lane,
    ) -> io::Result<Track> {
        let pid = run.pid(id) as i32;
        if !self.processes.contains_key(&id) {
            // To Perfetto, pid 0 is the idle task.
            let mut shift = if pid == 0 { NAMESAKE_STEP } else { 0 };
            while !self.pids.insert(pid.wrapping_add(shift)) {
                shift = shift.wrapping_add(NAMESAKE_STEP + 1);
            }
            let program = run.process(id).1.and_then(|info| info.command.first());
            let label = run.process_label(id);
            let name = program.map_or(label.clone(), |program| format!("{program} ({label})"));
            self.processes.insert(id, (trace.process(pid.wrapping_add(shift), &name)?, shift));
        }
        let (process, shift) = self.processes[&id];
        let (gpu, lane) = match lane {
            Lane::Thread(tid) => {
                let [pid, shown] = [pid, tid as i32].map(|id| id.wrapping_add(shift));
                return trace.thread(process, pid, shown, &format!("Thread {tid}"));
            }
            Lane::Ranges => return trace.flat_track(process, "Ranges"),
            Lane::Copies => return trace.flat_track(process, "Copies"),
            Lane::CriticalPath => return trace.flat_track(process, "Critical path"),
            Lane::Gpu(gpu, lane) => (gpu, lane),
        };
        let group = match self.gpus.get(&(id, gpu)) {
            Some(&group) => group,
            None => trace.group(process, &format!("GPU {gpu}"))?,
        };
        self.gpus.insert((id, gpu), group);
        let (name, is_barrier) = match lane {
            GpuLane::Stream(stream, is_barrier) => (format!("stream {stream}"), is_barrier),
            GpuLane::Queue(queue, is_barrier) => (format!("queue {queue}"), is_barrier),
        };
        trace.flat_track(
            group,
            &format!("GPU {gpu} {name}{}", if is_barrier { " barriers" } else { "" }),
        )
    }
}

pub fn write(file: &mut OutputFile, run: &Run, paths: Option<&CriticalPaths>) -> io::Result<()> {
    let (slices, progress) = (Slices::new(run), file.progress);
    let mut lanes: IndexMap<_, Vec<Item>> = IndexMap::default();
    for item in slices.items() {
        let (process, lane, span) = slices.locate(item);
        if span.duration().is_some() {
            lanes.entry((process, lane)).or_default().push(item);
        }
    }
    // Threads come first, so that an arrow's cause precedes an effect of the same nanosecond.
    lanes.sort_keys();

    let (mut trace, mut tracks) = (Trace::new(file), Tracks::default());
    let (mut arguments, mut flows) = (Vec::new(), Vec::new());
    for ((process, lane), mut items) in lanes {
        items.sort_by_key(|&item| {
            let span = slices.locate(item).2;
            (span.begin, Reverse(span.end), item)
        });
        let mut track = tracks.add(&mut trace, run, process, lane)?;
        for batch in items.chunks(PROGRESS_STEP) {
            for &item in batch {
                arguments.clear();
                flows.clear();
                let (name, span) = (slices.describe(item, &mut arguments), slices.locate(item).2);
                slices.flows(item, &mut flows);
                let slice = Slice { begin_ns: span.begin, end_ns: span.end };
                trace.slice(
                    &mut track,
                    slice,
                    Label { name, arguments: &arguments, flows: &flows },
                )?;
            }
            progress.advance(
                batch.iter().filter(|item| !matches!(item, Item::Launch(_))).count() as u64
            );
        }
        trace.close(track)?;
    }
    for (process, parts) in paths.into_iter().flat_map(CriticalPaths::parts) {
        let mut track = tracks.add(&mut trace, run, process, Lane::CriticalPath)?;
        for part in parts {
            let slice = Slice { begin_ns: part.span.begin, end_ns: part.span.end };
            let arguments = &[
                ("kind", Value::Text(part.kind.word())),
                ("chain_share", Value::Real(part.chain_share)),
            ];
            trace.slice(&mut track, slice, Label { name: part.name, arguments, flows: &[] })?;
        }
        trace.close(track)?;
    }
    trace.finish()
}
