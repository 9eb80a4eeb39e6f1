//! How a run measures its dispatches, decided once from the settings and the input.

use log::warn;
use rocprof_collect::{Rotation, Selected};
use rocprof_input::TraceRequest;
use rocprof_settings::tool::ToolSettings;

use crate::host::{Features, HostOptions};

/// Each traced dispatch in flight holds a whole trace buffer, 32 MiB by default.
const TRACE_CONTEXT_LIMIT: u64 = 16;

pub struct Plan {
    /// The counters for dispatch 0, 1 and so on; the last set is for all later ones.
    pub sets: Vec<Vec<String>>,
    /// If there is one, it chooses among the sets instead.
    pub rotation: Option<Rotation>,
    pub trace: Option<TraceRequest>,
    pub host: HostOptions,
    pub verbose: bool,
    pub writes_times: bool,
    pub reuses_contexts: bool,
    /// 0 means no limit.
    pub context_limit: u64,
}

impl Plan {
    /// `defaults` are the options that the host uses unless a tool changes them.
    pub fn new(
        settings: &ToolSettings,
        sets: Vec<Vec<String>>,
        trace: Option<TraceRequest>,
        defaults: HostOptions,
    ) -> Self {
        let needs_contexts = trace.is_some() || sets.iter().any(|set| !set.is_empty());
        // Without counters, kernels overlap anyway, so then this mode only asks for the times.
        let parallel = settings.parallel_kernels.value;
        let wants_local = settings.trace_local.value.unwrap_or(defaults.trace_local);
        Self {
            host: HostOptions {
                // The host's timestamps would change the program, so `forwarder` does their job.
                timestamps: false,
                parallel_kernels: parallel && needs_contexts,
                object_tracking: settings.object_tracking.value,
                copy_tracking: settings.copy_tracking.value,
                hsa_interception: settings.hsa_interception.value,
                trace_local: wants_local && trace.as_ref().is_none_or(host_can_copy),
                trace_size: settings.trace_size.value.map_or(defaults.trace_size, |size| size.0),
                timeout_ns: settings.data_timeout.value.unwrap_or(defaults.timeout_ns),
            },
            context_limit: match settings.context_limit.value {
                0 if trace.is_some() => TRACE_CONTEXT_LIMIT,
                limit => limit,
            },
            verbose: settings.verbose.value,
            writes_times: settings.timestamps.value.unwrap_or(defaults.timestamps) || parallel,
            // An idle context would hold a whole trace buffer.
            reuses_contexts: settings.context_reuse.value && trace.is_none(),
            sets,
            rotation: None,
            trace,
        }
    }

    /// The index in `sets` of a dispatch's counters.
    #[inline]
    pub fn set_of(&self, selected: &Selected) -> usize {
        Rotation::set_of(self.rotation.as_ref(), self.sets.len(), selected)
    }

    /// What to collect for a set.
    #[inline]
    pub fn features(&self, set: usize) -> Features<'_> {
        Features {
            counters: &self.sets[set],
            trace: self.trace.as_ref(),
            trace_in_gpu_memory: self.host.trace_local,
        }
    }

    /// Contexts are pooled by GPU and set.
    pub fn pool_count(&self, gpus: usize) -> usize {
        gpus * self.sets.len()
    }

    #[inline]
    pub fn pool(&self, gpu: usize, set: usize) -> usize {
        gpu * self.sets.len() + set
    }
}

/// The host allocates its copy of a GPU-local buffer only when it reads shader engine 0.
fn host_can_copy(trace: &TraceRequest) -> bool {
    let lacks_first = trace.parameters.iter().any(|p| p.name == "SE_MASK" && p.value & 1 == 0);
    if lacks_first {
        warn!("SE_MASK leaves out engine 0, so the trace buffer is kept in host memory");
    }
    !lacks_first
}
