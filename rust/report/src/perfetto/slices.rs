//! The run's records as slices: where each goes, what it shows, and which arrows it has.

use std::cmp::Reverse;

use rocprof_analysis::waits;
use rocprof_model::{
    Api, Cell, Collective, Counters, IndexMap, Inputs, Operation, ProcessId, Range, RangeKind, Run,
    Span, Work,
};
use rocprof_perfetto::Value;

use super::tracks::{GpuLane, Lane};

/// A record, by its row.
#[derive(Clone, Copy)]
enum Item {
    Range(u32),
    Call(u32),
    /// The moment at which a thread dispatched a kernel.
    Launch(u32),
    Dispatch(u32),
    Operation(u32),
}

/// Items are passed around as numbers, which take half the memory. Of two items with one span, the
/// one with the lower number is the outer slice.
pub struct Slices<'a> {
    run: &'a Run,
    /// The first number of the calls, the launches, the dispatches and the operations.
    starts: [u32; 4],
    /// Each item's number with the id of one of its arrows, in order.
    arrows: Vec<(u32, u32)>,
    /// The name and column of each of a dispatch's arguments.
    keys: Vec<(&'a str, usize)>,
}

/// A block's instances, `NAME[0]` to `NAME[n]`, come together under `NAME`, and so form an array.
fn argument_keys(table: &Counters) -> Vec<(&str, usize)> {
    let mut groups: IndexMap<&str, Vec<(Option<usize>, usize)>> = IndexMap::default();
    for (column, name) in table.columns.keys().enumerate() {
        let indexed = name.strip_suffix(']').and_then(|name| name.rsplit_once('['));
        let (key, instance) = indexed.map_or((&**name, None), |(key, at)| (key, at.parse().ok()));
        groups.entry(key).or_default().push((instance, column));
    }
    // The tracks already say these, and addresses mean nothing after the run.
    groups.retain(|key, _| !matches!(*key, "gpu-id" | "queue-id" | "pid" | "tid" | "sig" | "obj"));
    let keys = groups.into_iter().flat_map(|(key, mut group)| {
        group.sort_unstable();
        let is_array = group.len() > 1 && group.iter().zip(0..).all(|(own, at)| own.0 == Some(at));
        let name = move |column| if is_array { key } else { table.name(column) };
        group.into_iter().map(move |(_, column)| (name(column), column))
    });
    keys.collect()
}

fn value(cell: Option<Cell>) -> Value {
    match cell {
        Some(Cell::Integer(count) | Cell::Hex(count)) => Value::Count(count),
        Some(cell @ Cell::Text(text)) => cell.number().map_or(Value::Text(text), Value::Real),
        _ => cell.and_then(Cell::number).map_or(Value::Text("None"), Value::Real),
    }
}

impl<'a> Slices<'a> {
    pub fn new(run: &'a Run) -> Self {
        let calls = run.ranges.len();
        let launches = calls + run.calls.len();
        let dispatches = launches + run.dispatches.len();
        let operations = dispatches + run.dispatches.len();
        let starts = [calls, launches, dispatches, operations];
        let launches = [Api::Hip, Api::Hsa].into_iter().flat_map(|api| {
            let rows = run.operations.numbered().filter(move |(_, row)| row.api == api);
            rows.filter_map(|(at, row)| Some([calls + row.call?, operations + at]))
        });
        // Perfetto draws an arrow from the slice that begins first, which must be the cause.
        let waits = (waits::for_streams(run).into_iter())
            .filter(|wait| {
                run.operations.get(wait.operation).span.begin < run.calls.get(wait.call).span.begin
            })
            .map(|wait| [operations + wait.operation, calls + wait.call]);
        let ends =
            launches.chain(waits).zip(0..).flat_map(|(ends, id)| ends.map(|item| (item, id)));
        let mut arrows: Vec<_> = ends.collect();
        arrows.sort_unstable();
        Self { run, starts, arrows, keys: argument_keys(&run.counters) }
    }

    #[inline]
    fn item(&self, number: u32) -> Item {
        let [calls, launches, dispatches, operations] = self.starts;
        match number {
            // Ranges are listed as they end, so the later is the outer.
            _ if number < calls => Item::Range(calls - 1 - number),
            _ if number < launches => Item::Call(number - calls),
            _ if number < dispatches => Item::Launch(number - launches),
            _ if number < operations => Item::Dispatch(number - dispatches),
            _ => Item::Operation(number - operations),
        }
    }

    /// The numbers of the items whose times are valid.
    pub fn all(&self) -> impl Iterator<Item = u32> {
        let run = self.run;
        let is_shown = |row: Operation| row.is_measured() && row.has_timestamps();
        (0..self.starts[3] + run.operations.len()).filter(move |&number| match self.item(number) {
            Item::Range(_) | Item::Call(_) => self.span(number).duration().is_some(),
            Item::Launch(_) | Item::Dispatch(_) if run.traced.dispatches => false,
            Item::Launch(row) => {
                let dispatch = run.dispatches.get(row);
                is_shown(dispatch) && dispatch.latency().is_some()
            }
            Item::Dispatch(row) => is_shown(run.dispatches.get(row)),
            Item::Operation(row) => is_shown(run.operations.get(row)),
        })
    }

    /// Whether an item stands for one of the run's records, which is what progress counts.
    pub fn is_record(&self, number: u32) -> bool {
        !matches!(self.item(number), Item::Launch(_))
    }

    pub fn lane(&self, number: u32) -> (ProcessId, Lane) {
        let operation = match self.item(number) {
            Item::Range(row) => {
                let range = self.run.ranges.get(row);
                let is_started = range.kind == RangeKind::Started;
                return (
                    range.process,
                    if is_started { Lane::Ranges } else { Lane::Thread(range.thread) },
                );
            }
            Item::Call(row) => {
                let call = self.run.calls.get(row);
                return (call.process, Lane::Thread(call.thread));
            }
            Item::Launch(row) => {
                let dispatch = self.run.dispatches.get(row);
                return (dispatch.process, Lane::Thread(dispatch.thread.unwrap_or(0)));
            }
            Item::Dispatch(row) => self.run.dispatches.get(row),
            Item::Operation(row) => self.run.operations.get(row),
        };
        let has_barriers = operation.work == Work::Barrier;
        let lane = match operation.stream_number {
            Some(stream) => GpuLane::Stream { stream, has_barriers },
            None => GpuLane::Queue { queue: operation.queue, has_barriers },
        };
        (operation.process, operation.gpu.map_or(Lane::Copies, |gpu| Lane::Gpu(gpu, lane)))
    }

    pub fn span(&self, number: u32) -> Span {
        match self.item(number) {
            Item::Range(row) => match self.run.ranges.get(row) {
                range if range.kind == RangeKind::Mark => {
                    Span { end: range.span.begin, ..range.span }
                }
                range => range.span,
            },
            Item::Call(row) => self.run.calls.get(row).span,
            Item::Launch(row) => {
                let dispatch = self.run.dispatches.get(row);
                let time = dispatch.launched.unwrap_or(0).min(dispatch.span.begin);
                Span { begin: time, end: time }
            }
            Item::Dispatch(row) => self.run.dispatches.get(row).span,
            Item::Operation(row) => self.run.operations.get(row).span,
        }
    }

    /// The order of a lane's slices: by beginning, and the outer one first.
    pub fn order(&self, number: u32) -> impl Ord + use<> {
        let depth = match self.item(number) {
            Item::Range(_) => 0,
            Item::Call(row) if self.run.calls.get(row).api != Api::Hsa => 1,
            _ => 2_u8,
        };
        let span = self.span(number);
        (span.begin, Reverse(span.end), depth)
    }

    /// Returns an item's name, and adds its arguments.
    pub fn describe(&self, number: u32, arguments: &mut Vec<(&'a str, Value<'a>)>) -> &'a str {
        let run = self.run;
        let name = match self.item(number) {
            Item::Launch(_) => return "dispatch",
            Item::Range(row) => {
                let range = run.ranges.get(row);
                arguments.extend((!range.is_finished).then_some(("unfinished", Value::Count(1))));
                self.describe_inputs(&range, arguments);
                range.name
            }
            Item::Call(row) => {
                let call = run.calls.get(row);
                arguments
                    .extend(call.kernel.map(|kernel| ("kernel", Value::Text(&run.names[kernel]))));
                arguments
                    .extend(call.text.map(|text| ("arguments", Value::Text(&run.texts[text]))));
                call.name
            }
            Item::Dispatch(row) => {
                let dispatch = run.dispatches.get(row);
                self.describe_dispatch(&dispatch, arguments);
                self.describe_kernel(&dispatch, arguments);
                dispatch.name
            }
            Item::Operation(row) => {
                let operation = run.operations.get(row);
                arguments
                    .extend(operation.range.map(|range| ("range", Value::Text(&run.names[range]))));
                if let Work::Copy(copy) = operation.work {
                    arguments.extend(copy.bytes.map(|bytes| ("bytes", Value::Count(bytes))));
                }
                if let Some(operator) = operation.operator.map(|row| run.ranges.get(row)) {
                    arguments.push(("operator", Value::Text(&run.names[operator.name])));
                    self.describe_inputs(&operator, arguments);
                }
                if operation.kernel().counters.is_some() {
                    self.describe_dispatch(&operation, arguments);
                }
                if operation.is_kernel() {
                    self.describe_kernel(&operation, arguments);
                }
                operation.name
            }
        };
        &run.names[name]
    }

    fn describe_dispatch(&self, dispatch: &Operation, arguments: &mut Vec<(&'a str, Value<'a>)>) {
        let mut cells = vec![None; self.run.counters.columns.len()];
        self.run.counters.read_dispatch(dispatch, |column, cell| cells[column] = Some(cell));
        arguments.push(("Index", Value::Count(dispatch.kernel().index)));
        for same in self.keys.chunk_by(|a, b| a.0 == b.0) {
            if same.iter().any(|&(_, column)| cells[column].is_some()) {
                arguments.extend(same.iter().map(|&(key, column)| (key, value(cells[column]))));
            }
        }
    }

    fn describe_kernel(&self, kernel: &Operation, arguments: &mut Vec<(&'a str, Value<'a>)>) {
        if let Some(sizes) = self.run.dimensions(&kernel.kernel()) {
            for (at, [grid, workgroup]) in crate::DIMENSIONS.into_iter().enumerate() {
                arguments.push((grid, Value::Count(sizes.grid[at])));
                arguments.push((workgroup, Value::Count(sizes.workgroup[at])));
            }
        }
        let mangled = self.run.mangled_name_of(kernel.name);
        arguments.extend(mangled.map(|name| ("mangled_name", Value::Text(&self.run.names[name]))));
    }

    fn describe_inputs(&self, operator: &Range, arguments: &mut Vec<(&'a str, Value<'a>)>) {
        let Some(at) = operator.inputs else { return };
        let (Inputs { shapes, types, collective }, names) =
            (self.run.inputs[at as usize], &self.run.names);
        let texts =
            [("shapes", shapes), ("types", types), ("collective", collective.map(|it| it.name))];
        arguments.extend(
            texts.into_iter().filter_map(|(key, text)| Some((key, Value::Text(&names[text?])))),
        );
        if let Some(Collective { bytes, group_size, .. }) = collective {
            let counts = [("collective_bytes", bytes), ("group_size", group_size.map(u64::from))];
            arguments.extend(
                counts.into_iter().filter_map(|(key, count)| Some((key, Value::Count(count?)))),
            );
        }
    }

    /// Adds the ids of an item's arrows.
    pub fn flows(&self, number: u32, flows: &mut Vec<u64>) {
        if let Item::Launch(row) | Item::Dispatch(row) = self.item(number) {
            let latency = self.run.dispatches.get(row).latency();
            return flows.extend(latency.map(|_| 1 << 32 | u64::from(row)));
        }
        let first = self.arrows.partition_point(|&(other, _)| other < number);
        let arrows = self.arrows[first..].iter().take_while(|&&(other, _)| other == number);
        flows.extend(arrows.map(|&(_, id)| u64::from(id) + 1));
    }
}
