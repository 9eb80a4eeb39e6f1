//! What the tool needs from librocprofiler64 and the HSA runtime under it.

use std::path::PathBuf;

use rocprof_input::TraceRequest;
use rocprof_input::survey::Metric;
use rocprof_records::results::{Launch, Times, Value};

use crate::descriptor::KernelCode;

/// The HSA handle of a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Agent(pub u64);

/// The address of an HSA queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Queue(pub usize);

/// A call into ROCm that failed, in the host's own words.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct HostError(pub String);

/// Which host loaded the library.
pub struct HostIdentity {
    /// The file, with links resolved.
    pub path: PathBuf,
    /// Preloaded or linked in, so that it is finalised before the program's other libraries.
    pub finalised_early: bool,
}

#[derive(Clone, Debug)]
pub struct Gpu {
    pub agent: Agent,
    /// The driver's node id, which `ROCR_VISIBLE_DEVICES` does not renumber.
    pub node_id: u32,
    /// Such as `gfx90a`.
    pub target: String,
    pub name: String,
}

/// The model and the family in a GPU's target: `gfx90a` and `gfx9` in `gfx90a:xnack-`.
pub fn model_and_family(target: &str) -> (&str, &str) {
    let model = target.split(':').next().unwrap_or_default();
    // One digit each for the minor version and the stepping.
    (model, model.get(..model.len().saturating_sub(2)).unwrap_or_default())
}

/// The agents that the process sees.
pub struct Machine {
    pub cpus: u32,
    pub gpus: Vec<Gpu>,
}

/// One entry of the host's list of counters and metrics.
pub struct ListedMetric {
    /// Rises by one from each GPU to the next.
    pub agent_index: u32,
    pub metric: Metric,
}

/// One dispatch callback's data, which lives only during the callback.
pub struct Dispatch<'a> {
    pub agent: Agent,
    pub queue: Queue,
    /// Complete but for its index.
    pub launch: Launch,
    pub kernel_object: u64,
    pub kernel_name: &'a [u8],
    pub kernel_code: KernelCode<'a>,
}

/// How far the host has got through the packets that the program wrote to a queue.
#[derive(Clone, Copy)]
pub struct QueuePosition {
    pub seen: u64,
    /// Counts the places that threads have reserved but not yet filled.
    pub written: u64,
    pub capacity: u64,
}

/// What a context is to collect.
pub struct Features<'a> {
    pub counters: &'a [String],
    pub trace: Option<&'a TraceRequest>,
    /// The CPU cannot read the trace buffer, so the host must copy it.
    pub trace_in_gpu_memory: bool,
}

impl Features<'_> {
    /// Whether there is anything to read, besides the times.
    #[inline]
    pub fn measures(&self) -> bool {
        !self.counters.is_empty() || self.trace.is_some()
    }
}

/// One shader engine's part of a thread trace.
pub struct TraceChunk<'a> {
    pub engine: u32,
    pub data: &'a [u8],
}

/// Dropping a context or a record leaks it. That is the right end for one that the host or the
/// GPU may still write to; [`Host::close`] and [`Host::free_record`] are for the others.
pub trait Host: Send + Sync + 'static {
    /// A profiling context: the packets and buffers that measure one dispatch at a time.
    type Context: Send;
    /// Where the host writes a dispatch's times.
    type Record: Send;

    fn machine(&self) -> Result<Machine, HostError>;
    /// The metrics of one GPU, or of all. After a failure `listed` has those that came before it.
    fn list_metrics(
        &self,
        gpu: Option<Agent>,
        listed: &mut Vec<ListedMetric>,
    ) -> Result<(), HostError>;

    /// Opens a context whose handler will report `slot`.
    fn open(
        &self,
        gpu: Agent,
        features: &Features<'_>,
        slot: usize,
    ) -> Result<Self::Context, HostError>;
    fn close(&self, context: Self::Context);
    /// Fetches the results of the last dispatch. A second call for one dispatch never returns.
    fn read(&self, context: &mut Self::Context) -> Result<(), HostError>;
    fn value(&self, context: &Self::Context, counter: usize) -> Option<Value>;
    /// Visits the hardware counters behind the context's counters and metrics.
    fn hardware_values(&self, context: &Self::Context, visit: impl FnMut(&[u8], Value));
    fn trace<'a>(&self, context: &'a Self::Context) -> Result<Vec<TraceChunk<'a>>, HostError>;

    /// The times, once all four are there.
    fn times(&self, record: &Self::Record) -> Option<Times>;
    fn free_record(&self, record: Self::Record);

    /// Only for a queue that has not been destroyed.
    fn queue_position(&self, queue: Queue) -> QueuePosition;
    /// Whether a packet waits at this place of a live queue.
    fn has_packet(&self, queue: Queue, index: u64) -> bool;
    /// The value of a dispatch's completion signal, during its callback.
    fn signal_value(&self, signal: u64) -> i64;
    /// Has the thread that runs completion handlers call `Run::on_probe`.
    fn probe_handler_thread(&self);
    /// Has `Run::on_exit` called at process exit, before all exit handlers registered so far.
    fn call_at_exit(&self);
    fn remove_callbacks(&self);
}
