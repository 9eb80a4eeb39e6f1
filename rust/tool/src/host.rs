//! What the tool needs from librocprofiler64 and the HSA runtime under it.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use rocprof_collect::{Agent, Gpu, LoadError, Queue};
use rocprof_input::TraceRequest;
use rocprof_input::survey::Metric;
use rocprof_records::results::{Times, Value};

/// The handle of an HSA signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Signal(pub u64);

/// A packet to which the program has given a completion signal.
#[derive(Clone, Copy)]
pub struct Packet {
    pub queue: Queue,
    pub signal: Signal,
    /// Whether it starts only once all earlier packets of its queue have ended.
    pub has_barrier_bit: bool,
}

/// A call into ROCm that failed, with the host's message.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct HostError(pub String);

impl From<io::Error> for HostError {
    fn from(error: io::Error) -> Self {
        Self(format!("no thread can be started: {error}"))
    }
}

impl From<HostError> for LoadError {
    fn from(error: HostError) -> Self {
        Self::Other(error.0)
    }
}

/// A ROCm release as `(major, minor)`.
pub type Release = (u32, u32);

/// Which host loaded the library.
pub struct HostIdentity {
    /// The file, with links resolved.
    pub path: PathBuf,
    /// Known only if the file is named as in AMD's packages.
    pub release: Option<Release>,
    /// Whether it is preloaded or linked in. Its destructor then runs before those of the program's
    /// other libraries, which may still launch kernels.
    pub is_preloaded: bool,
    /// Whether ROCr's internal table of functions was found: see `cpp/hsa_table.h`.
    pub has_runtime_table: bool,
}

/// The fields of `rocprofiler_settings_t` that a tool may change.
#[derive(Clone, Copy, Debug, Default)]
pub struct HostOptions {
    pub timestamps: bool,
    /// The host times every dispatch itself in this mode.
    pub parallel_kernels: bool,
    pub object_tracking: bool,
    pub copy_tracking: bool,
    pub hsa_interception: bool,
    pub trace_local: bool,
    pub trace_size: u32,
    pub timeout_ns: u64,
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

/// How far the host has got through the packets that the program wrote to a queue.
#[derive(Clone, Copy)]
pub struct QueuePosition {
    pub read_index: u64,
    /// Includes the slots that threads have reserved but not yet filled.
    pub write_index: u64,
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
    /// Whether there is nothing to read from a context.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.counters.is_empty() && self.trace.is_none()
    }
}

/// One shader engine's part of a thread trace.
pub struct TraceChunk<'a> {
    pub engine: u32,
    pub data: &'a [u8],
}

/// HSA's signals, by which the library times kernels. Those that it creates are 1 until they
/// fire, and then 0.
pub trait Signals: Send + Sync + 'static {
    /// Makes the GPU write the times of the queue's kernels into their completion signals.
    fn enable_times(&self, queue: Queue) -> Result<(), HostError>;
    /// Makes ROCr call `Run::on_packet` for the queue's packets that get no dispatch callback.
    fn watch_packets(&self, queue: Queue);
    /// HSA's system clock, in nanoseconds.
    fn now_ns(&self) -> u64;
    /// When the kernel that fired the signal began and ended, by that clock. `None` if the program
    /// has turned its queue's times off.
    fn kernel_times(&self, gpu: Agent, signal: Signal) -> Result<Option<(u64, u64)>, HostError>;

    /// A signal that wakes a thread, and holds one of the driver's events for that.
    fn create_with_interrupt(&self) -> Result<Signal, HostError>;
    fn create_polled(&self, gpu: Agent) -> Result<Signal, HostError>;
    fn destroy(&self, signal: Signal);
    fn value(&self, signal: Signal) -> i64;
    /// Sets it to 1, and clears its times.
    fn rearm(&self, signal: Signal);
    fn fire(&self, signal: Signal);
    /// All the signals must have an interrupt.
    fn wait_for_any(&self, signals: &[Signal]);
    /// Does to `to` what the GPU did to `from`: writes the times, and subtracts 1.
    fn forward(&self, from: Signal, to: Signal);

    #[inline]
    fn has_fired(&self, signal: Signal) -> bool {
        self.value(signal) < 1
    }
}

/// Dropping a context or a record leaks it. That is safe while the host or the GPU may still write
/// to it. [`Host::close`] and [`Host::free_record`] free those that are finished.
pub trait Host: Send + Sync + 'static {
    /// A profiling context: the packets and buffers that measure one dispatch at a time.
    type Context: Send;
    /// Where the host writes a dispatch's times, if it takes them itself.
    type Record: Send;
    type Signals: Signals;

    fn signals(&self) -> &Self::Signals;
    fn machine(&self) -> Result<Machine, HostError>;
    /// The metrics of one GPU, or of all. After a failure `listed` has those that came before it.
    fn list_metrics(
        &self,
        gpu: Option<Agent>,
        listed: &mut Vec<ListedMetric>,
    ) -> Result<(), HostError>;

    /// With `has_ended`, the context serves one dispatch that the host times, and then sets that
    /// flag.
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

    /// The dispatch must have ended.
    fn times(&self, record: &Self::Record) -> Times;
    fn free_record(&self, record: Self::Record);

    /// The queue must not have been destroyed.
    fn queue_position(&self, queue: Queue) -> QueuePosition;
    /// Whether a packet waits at this index of a live queue.
    fn has_packet(&self, queue: Queue, index: u64) -> bool;
    /// The symbol of a loaded kernel, if it can be found.
    fn kernel_symbol(&self, _agent: Agent, _kernel_object: u64) -> Option<Vec<u8>> {
        None
    }
    /// Makes ROCr's thread for asynchronous handlers call `Run::on_probe`.
    fn probe_handler_thread(&self);
    /// The host then passes later packets on, and needs none of its state for that.
    fn remove_callbacks(&self);
}
