//! The traces of PyTorch's profiler, which its library Kineto writes. Each file is one process.

mod events;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use rocprof_model::{
    Builder, Call, Collective, Gpu, IndexMap, Inputs, NameId, Names, Operation, ProcessId, Range,
    RangeKind, Specification, Stream, Table, Work,
};
use rocprof_parallel::Progress;
use rocprof_text::shorten;
use serde::Deserialize;

use crate::dispatch_rows::{self, DispatchRows, Launch};
use crate::json::Json;
use crate::{Error, arguments, file, paths, ranges};
use events::Events;

/// Unknown categories beyond these are not named.
const MAX_NAMED_CATEGORIES: usize = 5;

#[derive(Default, Deserialize)]
#[serde(default)]
struct DistributedInfo {
    rank: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Device {
    id: u32,
    name: String,
    compute_major: u32,
    compute_minor: u32,
    num_sms: Option<u32>,
}

/// The GPU work of all files. It is added last, when every call can be searched at once.
#[derive(Default)]
struct Pending {
    /// The sizes that each of the run's calls gives.
    call_launches: Table<Launch>,
    operations: Table<Operation>,
    launches: Table<Launch>,
}

/// `run` must have no calls yet.
pub fn read(files: &[PathBuf], run: &mut Builder, progress: &dyn Progress) -> Result<(), Error> {
    progress.begin("reading", file::total_bytes(files.iter().map(PathBuf::as_path)));
    let (mut pending, mut first_of_rank) = (Pending::default(), HashMap::default());
    let mut repeated = None;
    for path in files {
        let process = match read_file(path, run, &mut pending, progress) {
            Err(error @ Error::Unknown(..)) if files.len() > 1 => {
                run.warnings.push(format!("{error}; it is left out"));
                continue;
            }
            outcome => outcome?,
        };
        let first = *first_of_rank.entry(run.processes[process as usize].rank).or_insert(path);
        repeated = repeated.or((first != path).then_some((first, path)));
    }
    run.warnings.extend(repeated.map(|(one, other)| crate::error::mixed_runs_warning(one, other)));
    pending.finish(run);
    Ok(())
}

fn read_file(
    path: &Path,
    run: &mut Builder,
    pending: &mut Pending,
    progress: &dyn Progress,
) -> Result<ProcessId, Error> {
    let source = run.source(path.into(), paths::number_after("rank", path));
    let process = run.process(source, 0, 0);
    let mut trace = Trace { process, ..Trace::default() };
    let (mut json, mut is_from_pytorch) = (Json::open(path, progress)?, false);
    let outcome = json.object(|json, key| match key {
        "traceEvents" => json.elements(|events| {
            trace.add(events, run, pending);
            Error::check_count(run.record_count() + trace.records, path)
        }),
        "distributedInfo" => json.value().map(|DistributedInfo { rank }| {
            let own = &mut run.processes[process as usize].rank;
            *own = rank.or(*own);
        }),
        "deviceProperties" => json.value().map(|devices| trace.devices = devices),
        _ => {
            is_from_pytorch |= key == "schemaVersion";
            json.skip()
        }
    });
    let is_whole = outcome.is_ok();
    json.finish(outcome, run)?;
    if trace.records == 0 && is_whole && !is_from_pytorch {
        let cause = "it is a Chrome trace, but has the events of neither PyTorch nor rocprof";
        return Err(Error::Unknown(path.into(), cause.into()));
    }
    trace.finish(path, run).map(|()| process)
}

/// What is collected from one file.
#[derive(Default)]
struct Trace {
    process: ProcessId,
    records: u64,
    ranges: Table<Range>,
    calling_pids: BTreeSet<u32>,
    pid: Option<u32>,
    thread_names: Vec<(u32, u32, String)>,
    devices: Vec<Device>,
    unknown: IndexMap<String, u64>,
}

impl Trace {
    fn add(&mut self, events: Events, run: &mut Builder, pending: &mut Pending) {
        let ids: Vec<_> = events.names.iter().map(|name| run.name(name)).collect();
        let (name, process) = (|local: NameId| ids[local.0 as usize], self.process);
        let adopt = |Inputs { shapes, types, collective }| {
            let collective = collective.map(|own| Collective { name: name(own.name), ..own });
            let inputs = Inputs { shapes: shapes.map(name), types: types.map(name), collective };
            run.inputs.insert_full(inputs).0 as u32
        };
        let inputs: Vec<_> = events.inputs.into_iter().map(adopt).collect();
        self.records += (events.ranges.len() + events.calls.len() + events.operations.len()) as u64;
        self.ranges.extend(events.ranges.into_iter().map(|range| {
            let inputs = range.inputs.map(|at| inputs[at as usize]);
            Range { name: name(range.name), process, inputs, ..range }
        }));
        let mut meanings = vec![None; ids.len()];
        for (call, launch) in events.calls {
            let (role, implied) = *meanings[call.name.0 as usize].get_or_insert_with(|| {
                // Traces from NVIDIA's GPUs are read too, so that they can be compared.
                arguments::when_unknown(&events.names[call.name].replacen("cuda", "hip", 1))
            });
            let stream = if call.stream == Stream::Unknown { implied } else { call.stream };
            run.call(Call { name: name(call.name), process, role, stream, ..call });
            pending.call_launches.push(launch);
        }
        for (operation, launch) in events.operations {
            pending.operations.push(Operation { name: name(operation.name), process, ..operation });
            pending.launches.push(launch);
        }
        self.calling_pids.extend(events.calling_pids);
        self.pid = self.pid.or(events.pid);
        self.thread_names.extend(events.thread_names);
        for (category, count) in events.unknown {
            *self.unknown.entry(category).or_default() += count;
        }
    }

    fn finish(self, path: &Path, run: &mut Builder) -> Result<(), Error> {
        if self.calling_pids.len() > 1 {
            let cause = "it has the calls of several processes, as a merged trace has, and nothing \
                         says whose each kernel is; name the ranks' own traces";
            return Err(Error::Unusable(path.into(), cause.into()));
        }
        let workers = backward_threads(&self.ranges, &run.names);
        ranges::add_in_order(run, self.ranges);
        let process = &mut run.processes[self.process as usize];
        process.pid = self.calling_pids.first().copied().or(self.pid).unwrap_or(0);
        let own = self.thread_names.into_iter().filter(|&(pid, ..)| pid == process.pid);
        process.thread_names = own.map(|(_, thread, name)| (thread, name)).collect();
        process.workers = workers;
        process.gpus = self.devices.into_iter().map(Device::into_gpu).collect();
        if !self.unknown.is_empty() {
            let names = self.unknown.keys().take(MAX_NAMED_CATEGORIES);
            run.warnings.push(format!(
                "{}: {} events of unknown categories are left out: {}",
                path.display(),
                self.unknown.values().sum::<u64>(),
                names
                    .map(|name| format!("\"{}\"", shorten(name, 40)))
                    .collect::<Vec<_>>()
                    .join(", ")
            ));
        }
        Ok(())
    }
}

/// PyTorch runs a backward pass on a thread for each GPU, while the thread that asked for it waits.
/// That one is taken to be the other thread that has the most operators.
fn backward_threads(ranges: &Table<Range>, names: &Names) -> BTreeMap<u32, u32> {
    let mut threads = BTreeMap::<u32, (bool, u64)>::new();
    for operator in ranges.iter().filter(|range| range.kind == RangeKind::Operator) {
        let (is_backward, count) = threads.entry(operator.thread).or_default();
        *is_backward = *is_backward || names[operator.name].starts_with("autograd::engine::");
        *count += 1;
    }
    let (backward, others): (Vec<_>, Vec<_>) = threads.into_iter().partition(|(_, own)| own.0);
    let Some((owner, _)) = others.into_iter().max_by_key(|(_, own)| own.1) else {
        return BTreeMap::new();
    };
    backward.into_iter().map(|(thread, _)| (thread, owner)).collect()
}

impl Device {
    /// The trace has only the first two parts of a target such as `gfx942`.
    fn into_gpu(self) -> Gpu {
        let Self { id, name, compute_major: major, compute_minor: minor, num_sms } = self;
        let is_nvidia = name.contains("NVIDIA") || name.contains("Tesla");
        let target =
            if is_nvidia { format!("sm_{major}{minor}") } else { format!("gfx{major}{minor}x") };
        // From RDNA on, HIP counts pairs of CUs.
        let cus = num_sms
            .filter(|_| !is_nvidia)
            .map(|it| if major > 9 { it.saturating_mul(2) } else { it });
        Gpu { node_id: id, target, name, specification: Specification::new(cus, None) }
    }
}

impl Pending {
    fn finish(self, run: &mut Builder) {
        let (mut rows, mut counts) = (DispatchRows::default(), vec![0; run.processes.len()]);
        // PyTorch gives a grid in workgroups, except for these functions, which take work-items.
        let in_work_items = ["hipExtModuleLaunchKernel", "hipHccModuleLaunchKernel"];
        let counts_items: Vec<_> = run.names.iter().map(|it| in_work_items.contains(&it)).collect();
        for (mut operation, own) in self.operations.iter().zip(self.launches.iter()) {
            let Work::Kernel(kernel) = &mut operation.work else {
                run.operation(operation);
                continue;
            };
            let count = &mut counts[operation.process as usize];
            kernel.index = std::mem::replace(count, *count + 1);
            operation.call = run.find_call(&operation, "");
            let call = operation.call.map(|row| run.calls.get(row));
            let mut launch = match operation.call {
                Some(row) if own.grid.is_none() => self.call_launches.get(row),
                _ => own,
            };
            if !call.is_some_and(|call| counts_items[call.name.0 as usize]) {
                launch = launch.in_work_items();
            }
            operation.thread = call.map(|call| call.thread);
            rows.add(run, operation, launch, &[]);
        }
        rows.flush(run);
        dispatch_rows::trace(run, |_, _| {});
    }
}
