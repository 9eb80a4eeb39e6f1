//! What the tool needs from librocprofiler64 and the HSA runtime under it.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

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

impl Queue {
    /// Whether it is the one named. `None` stands for all queues.
    pub fn is_among(self, only: Option<Self>) -> bool {
        only.is_none_or(|only| only == self)
    }
}

/// The handle of an HSA signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Signal(pub u64);

/// A packet that has a completion signal of the program's.
#[derive(Clone, Copy)]
pub struct Packet {
    pub queue: Queue,
    pub signal: Signal,
    /// Whether it starts only once all earlier packets of its queue have ended.
    pub has_barrier_bit: bool,
}

/// A call into ROCm that failed, in the host's own words.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct HostError(pub String);

impl From<io::Error> for HostError {
    fn from(error: io::Error) -> Self {
        Self(format!("no thread can be started: {error}"))
    }
}

/// Which host loaded the library.
pub struct HostIdentity {
    /// The file, with links resolved.
    pub path: PathBuf,
    /// Preloaded or linked in, so that it is finalised before the program's other libraries.
    pub finalised_early: bool,
    /// Whether ROCr's own table of functions was found: see `cpp/hsa_table.h`.
    pub has_runtime_table: bool,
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
    /// `None` without a completion signal, as with most of HIP's launches.
    pub packet: Option<Packet>,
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

/// HSA's signals, by which the library times kernels. One of ours is 1 until it fires, and then 0.
pub trait Signals: Send + Sync + 'static {
    /// Has the GPU write the times of the queue's kernels into their completion signals.
    fn enable_times(&self, queue: Queue) -> Result<(), HostError>;
    /// Has ROCr show the run those of the queue's packets for which there is no dispatch callback.
    fn watch_packets(&self, queue: Queue);
    /// HSA's system clock, in nanoseconds.
    fn now(&self) -> u64;
    /// When the kernel that fired the signal began and ended, by that clock. `None` if the program
    /// has turned its queue's times off.
    fn kernel_times(&self, gpu: Agent, signal: Signal) -> Result<Option<(u64, u64)>, HostError>;

    /// A signal that wakes a thread, and holds one of the driver's events for that.
    fn create_interrupt_signal(&self) -> Result<Signal, HostError>;
    fn create_polled_signal(&self, gpu: Agent) -> Result<Signal, HostError>;
    fn destroy_signal(&self, signal: Signal);
    fn value_of(&self, signal: Signal) -> i64;
    /// Sets it to 1, and clears its times.
    fn rearm(&self, signal: Signal);
    fn fire(&self, signal: Signal);
    /// Only for signals with an interrupt.
    fn wait_for_any(&self, signals: &[Signal]);
    /// Does to `to` what the GPU did to `from`: writes the times, and subtracts 1.
    fn forward(&self, from: Signal, to: Signal);

    #[inline]
    fn has_fired(&self, signal: Signal) -> bool {
        self.value_of(signal) < 1
    }
}

/// Dropping a context or a record leaks it. That is the right end for one that the host or the
/// GPU may still write to; [`Host::close`] and [`Host::free_record`] are for the others.
pub trait Host: Signals {
    /// A profiling context: the packets and buffers that measure one dispatch at a time.
    type Context: Send;
    /// Where the host writes a dispatch's times, if it takes them itself.
    type Record: Send;

    fn machine(&self) -> Result<Machine, HostError>;
    /// The metrics of one GPU, or of all. After a failure `listed` has those that came before it.
    fn list_metrics(
        &self,
        gpu: Option<Agent>,
        listed: &mut Vec<ListedMetric>,
    ) -> Result<(), HostError>;

    /// With `has_ended`, the context serves one dispatch that the host times, and then sets it.
    fn open(
        &self,
        gpu: Agent,
        features: &Features<'_>,
        has_ended: Option<&Arc<AtomicBool>>,
    ) -> Result<Self::Context, HostError>;
    fn close(&self, context: Self::Context);
    /// Waits for the context's dispatch, and fetches its results. The wait cannot be cancelled.
    fn read(&self, context: &mut Self::Context) -> Result<(), HostError>;
    fn value(&self, context: &Self::Context, counter: usize) -> Option<Value>;
    /// Visits the hardware counters behind the context's counters and metrics.
    fn hardware_values(&self, context: &Self::Context, visit: impl FnMut(&[u8], Value));
    fn trace<'a>(&self, context: &'a Self::Context) -> Result<Vec<TraceChunk<'a>>, HostError>;

    /// Only for a dispatch that has ended.
    fn times(&self, record: &Self::Record) -> Times;
    fn free_record(&self, record: Self::Record);

    /// Only for a queue that has not been destroyed.
    fn queue_position(&self, queue: Queue) -> QueuePosition;
    /// Whether a packet waits at this place of a live queue.
    fn has_packet(&self, queue: Queue, index: u64) -> bool;
    /// Has ROCr's thread for asynchronous handlers call `Run::on_probe`.
    fn probe_handler_thread(&self);
    /// Has `Run::on_exit` called at process exit, before all exit handlers registered so far.
    fn call_at_exit(&self);
    fn remove_callbacks(&self);
}
