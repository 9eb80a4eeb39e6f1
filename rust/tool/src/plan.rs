//! Every decision that holds for a whole run, made once from the settings and the input.

use std::path::Path;
use std::time::Duration;

use rocprof_input::{Filters, Request, TraceRequest};
use rocprof_records::results::{DispatchIndex, Layout};
use rocprof_settings::tool::{LayoutChoice, Schedule, ToolSettings};

use crate::console;
use crate::counter_check::CheckedCounters;
use crate::host::{Features, Gpu};

/// Each traced dispatch in flight holds a whole trace buffer, 32 MiB by default.
const TRACE_CONTEXT_LIMIT: u64 = 16;

/// A ROCm release as `(major, minor)`.
pub type Release = (u32, u32);

/// The release in the name of AMD's packaged host, such as `librocprofiler64.so.1.0.50203`.
pub fn release_of(host: &Path) -> Option<Release> {
    let number: u32 = host.extension()?.to_str()?.parse().ok().filter(|&n| n >= 10_000)?;
    Some((number / 10_000, number / 100 % 100))
}

/// The fields of `rocprofiler_settings_t` that a tool may change.
#[derive(Clone, Copy, Debug, Default)]
pub struct HostOptions {
    /// Whether the dispatches are timed. The library does that itself, and not the host.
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

pub struct Plan {
    pub gpus: Vec<Gpu>,
    /// The places in `gpus` of those that cannot count what was asked.
    pub skipped_gpus: Vec<usize>,
    pub filters: Filters,
    pub schedule: Option<Schedule>,
    /// The counters for dispatch 0, 1 and so on; the last is for all later ones.
    pub sets: Vec<Vec<String>>,
    pub trace: Option<TraceRequest>,
    pub host: HostOptions,
    pub layout: Layout,
    pub basenames: bool,
    pub verbose: bool,
    pub writes_times: bool,
    pub reuses_contexts: bool,
    /// 0 for none.
    pub context_limit: u64,
    pub waits_at_exit: bool,
    pub kernel_timeout: Duration,
}

impl Plan {
    pub fn new(
        settings: &ToolSettings,
        request: Request,
        counters: CheckedCounters,
        gpus: Vec<Gpu>,
        offered: HostOptions,
        release: Option<Release>,
    ) -> Self {
        let Request { filters, trace, .. } = request;
        let CheckedCounters { sets, skipped_gpus } = counters;
        let measures = trace.is_some() || sets.iter().any(|set| !set.is_empty());

        // Without counters, kernels overlap anyway, so then the mode only asks for the times.
        let parallel = settings.parallel_kernels.value;
        let writes_times = settings.timestamps.value.unwrap_or(offered.timestamps) || parallel;
        let parallel_kernels = parallel && measures;
        // An idle context would hold a whole trace buffer.
        let reuses_contexts = settings.context_reuse.value && trace.is_none();

        let wants_local = settings.trace_local.value.unwrap_or(offered.trace_local);
        Self {
            host: HostOptions {
                timestamps: writes_times,
                parallel_kernels,
                object_tracking: settings.object_tracking.value,
                copy_tracking: settings.copy_tracking.value,
                hsa_interception: settings.hsa_interception.value,
                trace_local: wants_local && trace.as_ref().is_none_or(host_can_copy),
                trace_size: settings.trace_size.value.map_or(offered.trace_size, |size| size.0),
                timeout_ns: settings.data_timeout.value.unwrap_or(offered.timeout_ns),
            },
            layout: match (settings.layout.value, release) {
                (LayoutChoice::Rocm52, _) | (LayoutChoice::Auto, Some((5, 2))) => Layout::Rocm52,
                (LayoutChoice::Rocm53 | LayoutChoice::Auto, _) => Layout::Rocm53,
                (LayoutChoice::Of2018, _) => Layout::Of2018,
            },
            context_limit: match settings.context_limit.value {
                0 if trace.is_some() => TRACE_CONTEXT_LIMIT,
                limit => limit,
            },
            schedule: settings.schedule.value,
            basenames: settings.basenames.value,
            verbose: settings.verbose.value,
            waits_at_exit: settings.wait_at_exit.value,
            kernel_timeout: match settings.kernel_timeout.value {
                Duration::ZERO => Duration::MAX,
                timeout => timeout,
            },
            gpus,
            skipped_gpus,
            filters,
            sets,
            trace,
            writes_times,
            reuses_contexts,
        }
    }

    /// The place in `sets` of a dispatch's counters.
    #[inline]
    pub fn set_of(&self, index: DispatchIndex) -> usize {
        index.0.min(self.sets.len() as u64 - 1) as usize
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
    pub fn pools(&self) -> usize {
        self.gpus.len() * self.sets.len()
    }

    #[inline]
    pub fn pool(&self, gpu: usize, set: usize) -> usize {
        gpu * self.sets.len() + set
    }
}

/// The host allocates its copy of a GPU-local buffer when it meets shader engine 0, or never.
fn host_can_copy(trace: &TraceRequest) -> bool {
    let lacks_first = trace.parameters.iter().any(|p| p.name == "SE_MASK" && p.value & 1 == 0);
    if lacks_first {
        console::warn("SE_MASK leaves out engine 0, so the trace buffer is kept in host memory");
    }
    !lacks_first
}
