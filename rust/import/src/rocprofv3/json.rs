//! Reads `<prefix>_results.json`. Its records refer to names, agents and kernels by number.

use std::path::Path;

use foldhash::HashMap;
use memchr::memmem;
use rocprof_model::{Gpu, NameId, ProcessId, Span, Specification};
use rocprof_parallel::Progress;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::json_kernels::{Correlation, Handle, Kernel, Kernels, Size};
use super::records::{Common, Dispatch, Domain, Records, Transfer};
use crate::dispatch_rows::{Launch, MAX_COLUMNS, counter_column};
use crate::json::values::Real;
use crate::json::{Json, Stop};
use crate::{Error, file};

/// `ROCPROFILER_AGENT_TYPE_GPU`.
const GPU: u32 = 2;
/// What the records refer to.
const LOOKUP_KEYS: [&str; 5] = ["metadata", "agents", "counters", "strings", "kernel_symbols"];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    pid: u32,
    node: Node,
    command: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Node {
    hostname: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Agent {
    id: Handle,
    r#type: u32,
    node_id: u32,
    logical_node_id: Option<u32>,
    name: String,
    product_name: String,
    cu_count: Option<u32>,
    num_xcc: Option<u32>,
    max_engine_clk_fcompute: Option<u32>,
}

#[derive(Deserialize)]
struct Counter {
    id: Handle,
    name: String,
}

#[derive(Deserialize)]
struct Kind {
    kind: String,
    operations: Vec<String>,
}

#[derive(Deserialize)]
struct Message {
    key: u64,
    value: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Symbol {
    kernel_id: u64,
    kernel_name: String,
    formatted_kernel_name: Option<String>,
    arch_vgpr_count: Option<u64>,
    accum_vgpr_count: Option<u64>,
    sgpr_count: Option<u64>,
}

#[derive(Deserialize)]
struct Argument {
    name: String,
    value: String,
}

/// A call, a range or a copy.
#[derive(Deserialize)]
struct Traced {
    kind: usize,
    operation: usize,
    thread_id: Option<u32>,
    correlation_id: Correlation,
    start_timestamp: u64,
    end_timestamp: u64,
    args: Option<Vec<Argument>>,
    src_agent_id: Option<Handle>,
    dst_agent_id: Option<Handle>,
    bytes: Option<u64>,
    stream_id: Option<Handle>,
}

#[derive(Deserialize)]
struct Collection {
    thread_id: Option<u32>,
    dispatch_data: Kernel,
    records: Vec<Value>,
    stream_id: Option<Handle>,
}

#[derive(Deserialize)]
struct Value {
    counter_id: Handle,
    value: Real,
}

/// One process's part of the file, apart from its records.
#[derive(Default)]
struct Process {
    keys_seen: usize,
    metadata: Metadata,
    agents: Vec<Agent>,
    counters: HashMap<Handle, String>,
    kinds: Vec<Kind>,
    messages: HashMap<u64, String>,
    symbols: HashMap<u64, Symbol>,
    /// The records that came before what they refer to, as they do once the keys are sorted.
    deferred: Vec<String>,
    kernel_names: HashMap<u64, NameId>,
    columns: HashMap<Handle, u32>,
    id: Option<ProcessId>,
}

pub fn read(path: &Path, records: &mut Records, progress: &dyn Progress) -> Result<(), Error> {
    let mut processes = Vec::<Process>::new();
    walk(path, records, progress, |json, at, key, records| {
        processes.resize_with(processes.len().max(at + 1), Process::default);
        processes[at].read(json, key, (path, records))
    })?;
    if processes.iter().any(|process| !process.deferred.is_empty()) {
        let first_count = records.run.warnings.len();
        walk(path, records, &(), |json, at, key, records| {
            match processes.get_mut(at).filter(|own| own.deferred.iter().any(|it| it == key)) {
                Some(process) => {
                    json.object(|json, key| process.records(json, key, (path, records)))
                }
                None if key.ends_with("_records") => json.object(|json, _| skip_array(json)),
                None => json.skip(),
            }
        })?;
        // Both walks warn of damage to the file as a whole, but each only of its own records.
        let mut second = records.run.warnings.split_off(first_count);
        second.retain(|warning| !records.run.warnings.contains(warning));
        records.run.warnings.extend(second);
    }
    Ok(())
}

/// The counters are listed near the beginning of the file. From ROCm 7 on, the list is empty if none
/// was collected.
pub fn may_have_counters(path: &Path) -> bool {
    /// Eight GPUs' descriptions take 1 MB before the list.
    const HEAD_BYTES: u64 = 4 << 20;
    let head = file::head(path, HEAD_BYTES).unwrap_or_default();
    memmem::find(&head, br#""counters":[]"#).is_none()
}

/// Calls `visit` with each key of each process, and that process's number.
fn walk(
    path: &Path,
    records: &mut Records,
    progress: &dyn Progress,
    mut visit: impl FnMut(&mut Json, usize, &str, &mut Records) -> Result<(), Stop>,
) -> Result<(), Error> {
    let (mut json, mut count) = (Json::open(path, progress)?, 0);
    let mut process = |json: &mut Json| {
        count += 1;
        json.object(|json, key| visit(json, count - 1, key, records))
    };
    let outcome = json.object(|json, key| match key {
        "rocprofiler-sdk-tool" if json.peek()? == b'[' => json.array(&mut process),
        "rocprofiler-sdk-tool" => process(json),
        _ => json.skip(),
    });
    json.finish(outcome, records.run)
}

fn each<T: DeserializeOwned>(json: &mut Json, mut visit: impl FnMut(T) + Send) -> Result<(), Stop> {
    json.elements(|batch: Vec<T>| {
        batch.into_iter().for_each(&mut visit);
        Ok(())
    })
}

fn skip_array(json: &mut Json) -> Result<(), Stop> {
    each(json, |IgnoredAny| {})
}

impl Agent {
    /// The number that rocprofv3's CSV files show.
    fn number(&self) -> u32 {
        self.logical_node_id.unwrap_or(self.node_id)
    }
}

impl Process {
    fn read(&mut self, json: &mut Json, key: &str, to: (&Path, &mut Records)) -> Result<(), Stop> {
        self.keys_seen += usize::from(LOOKUP_KEYS.contains(&key));
        match key {
            "metadata" => json.value().map(|metadata| self.metadata = metadata),
            "agents" => json.value().map(|agents| self.agents = agents),
            "counters" => each(json, |Counter { id, name }| drop(self.counters.insert(id, name))),
            "kernel_symbols" => {
                each(json, |it: Symbol| drop(self.symbols.insert(it.kernel_id, it)))
            }
            "strings" => json.object(|json, key| match key {
                "buffer_records" => json.value().map(|kinds| self.kinds = kinds),
                "marker_api" => {
                    each(json, |it: Message| drop(self.messages.insert(it.key, it.value)))
                }
                _ => json.skip(),
            }),
            "buffer_records" | "callback_records" if self.keys_seen < LOOKUP_KEYS.len() => {
                self.deferred.push(key.into());
                json.object(|json, _| skip_array(json))
            }
            "buffer_records" | "callback_records" => {
                let (path, records) = to;
                json.object(|json, key| self.records(json, key, (path, records)))
            }
            _ => json.skip(),
        }
    }

    /// The process in the run, which is added at the first call.
    fn id(&mut self, records: &mut Records) -> ProcessId {
        *self.id.get_or_insert_with(|| {
            let Metadata { pid, node, command } = &self.metadata;
            let id = records.new_process(*pid);
            let process = &mut records.run.processes[id as usize];
            process.host = node.hostname.clone().filter(|host| !host.is_empty());
            process.command = command.clone();
            let gpus = self.agents.iter().filter(|agent| agent.r#type == GPU).map(|agent| Gpu {
                node_id: agent.number(),
                target: agent.name.clone(),
                name: agent.product_name.clone(),
                specification: Specification {
                    xcds: agent.num_xcc,
                    ..Specification::new(agent.cu_count, agent.max_engine_clk_fcompute)
                },
            });
            process.gpus = gpus.collect();
            id
        })
    }

    fn agent(&self, id: Option<Handle>) -> Option<u32> {
        self.agents.iter().find(|agent| Some(agent.id) == id).map(Agent::number)
    }

    fn records(
        &mut self,
        json: &mut Json,
        key: &str,
        (path, records): (&Path, &mut Records),
    ) -> Result<(), Stop> {
        let process = self.id(records);
        match key {
            "kernel_dispatch" => json.elements(|Kernels(batch)| {
                batch.into_iter().for_each(|kernel| self.kernel(kernel, process, records));
                Error::check_count(records.count(), path)
            }),
            "counter_collection" => json.elements(|batch: Vec<Collection>| {
                batch
                    .into_iter()
                    .try_for_each(|it| self.collection(it, process, records))
                    .ok_or_else(|| Error::Limit(path.into(), MAX_COLUMNS, "different counters"))?;
                Error::check_count(records.count(), path)
            }),
            "hip_api" | "hsa_api" | "rccl_api" | "marker_api" | "memory_copy" => {
                json.elements(|batch: Vec<Traced>| {
                    batch.into_iter().for_each(|record| self.traced(record, key, process, records));
                    Error::check_count(records.count(), path)
                })
            }
            "memory_allocation" | "scratch_memory" => skip_array(json),
            _ => json.elements(|batch: Vec<IgnoredAny>| {
                records.skip(key, batch.len() as u64);
                Ok(())
            }),
        }
    }

    fn kernel(&mut self, kernel: Kernel, process: ProcessId, records: &mut Records) {
        let (info, symbol) =
            (&kernel.dispatch_info, self.symbols.get(&kernel.dispatch_info.kernel_id));
        let name = *self.kernel_names.entry(info.kernel_id).or_insert_with(|| match symbol {
            Some(it) => {
                let name =
                    records.run.name(it.formatted_kernel_name.as_ref().unwrap_or(&it.kernel_name));
                records.run.mangled_name(name, &it.kernel_name);
                name
            }
            None => records.run.name(&format!("kernel {}", info.kernel_id)),
        });
        let items = |size: &Option<Size>| {
            size.as_ref().map_or([None; 3], |it| [it.x, it.y, it.z].map(Some))
        };
        let launch = Launch {
            lds_bytes: info.group_segment_size,
            scratch_bytes: info.private_segment_size,
            arch_vgprs: symbol.and_then(|symbol| symbol.arch_vgpr_count),
            accum_vgprs: symbol.and_then(|symbol| symbol.accum_vgpr_count),
            sgprs: symbol.and_then(|symbol| symbol.sgpr_count),
            ..Launch::sized(items(&info.grid_size), items(&info.workgroup_size))
        };
        let dispatch = Dispatch {
            index: info.dispatch_id,
            gpu: self.agent(Some(info.agent_id)),
            queue: info.queue_id.handle,
            stream: kernel.stream_id.map(|id| id.handle as u32),
        };
        let span = kernel
            .start_timestamp
            .zip(kernel.end_timestamp)
            .map(|(begin, end)| Span { begin, end });
        let (thread, correlation) = (kernel.thread_id, kernel.correlation_id.internal);
        records.dispatch(Common { process, thread, correlation, span }, name, dispatch, launch);
    }

    /// `None` if there are too many different counters.
    fn collection(
        &mut self,
        collection: Collection,
        process: ProcessId,
        records: &mut Records,
    ) -> Option<()> {
        let Collection { thread_id, dispatch_data, records: values, stream_id } = collection;
        self.kernel(Kernel { thread_id, stream_id, ..dispatch_data }, process, records);
        for Value { counter_id: id, value } in values {
            if !self.columns.contains_key(&id) {
                let name =
                    self.counters.get(&id).cloned().unwrap_or(format!("counter {}", id.handle));
                self.columns.insert(id, counter_column(records.run, &name)?);
            }
            records.counter(self.columns[&id], value.into());
        }
        Some(())
    }

    fn traced(&self, record: Traced, key: &str, process: ProcessId, records: &mut Records) {
        let kind = self.kinds.get(record.kind);
        let Some((kind, function)) =
            kind.and_then(|it| Some((it, it.operations.get(record.operation)?)))
        else {
            return records.skip(&format!("{key} whose operation has no name"), 1);
        };
        let span = Some(Span { begin: record.start_timestamp, end: record.end_timestamp });
        let correlation = record.correlation_id.internal;
        let common = Common { process, thread: record.thread_id, correlation, span };
        if key == "memory_copy" {
            let agents = [record.src_agent_id, record.dst_agent_id].map(|id| self.agent(id));
            let (stream, name) =
                (record.stream_id.map(|id| id.handle as u32), records.run.name(function));
            return records.copy(common, name, Transfer { agents, stream, bytes: record.bytes });
        }
        match Domain::of(&kind.kind) {
            Some(Domain::Call(api)) => {
                let pair = |Argument { name, value }| format!("{name}={value}");
                let text =
                    record.args.map(|all| all.into_iter().map(pair).collect::<Vec<_>>().join(", "));
                let name = records.run.name(function);
                records.call(common, api, name, text.as_deref());
            }
            Some(markers) => {
                let message = records.run.name(self.messages.get(&correlation).unwrap_or(function));
                records.marker(common, markers, message, function);
            }
            None => records.skip(&kind.kind, 1),
        }
    }
}
