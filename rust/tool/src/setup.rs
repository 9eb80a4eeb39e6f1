//! Checks the settings against what the host can do, and makes a run that is ready for its first
//! dispatch.

use log::warn;
use rocprof_collect::{LoadError, Options, Recorder, Rotation, config};
use rocprof_input::Request;
use rocprof_records::results::Layout;
use rocprof_settings::tool::{LayoutChoice, ToolSettings};

use crate::counter_check::{self, CheckedCounters};
use crate::host::{Host, HostIdentity, HostOptions};
use crate::plan::Plan;
use crate::run::Run;

/// Below this the host divides by zero or overruns its copy.
const MIN_TRACE_BYTES: u32 = 4096;

/// Reads the settings, and refuses those on which the host would abort.
pub fn settings() -> Result<ToolSettings, LoadError> {
    let settings = config::settings()?;
    let ToolSettings { copy_tracking, hsa_interception, object_tracking, trace_size, .. } =
        &settings;
    if copy_tracking.value && hsa_interception.value {
        return Err(LoadError::Other(format!(
            "the host cannot both track copies ({}) and intercept HSA calls ({})",
            copy_tracking.origin, hsa_interception.origin
        )));
    }
    if trace_size.value.is_some_and(|size| size.0 < MIN_TRACE_BYTES) {
        let origin = &trace_size.origin;
        return Err(LoadError::Other(format!("{origin}: a trace buffer needs at least 4K")));
    }
    if !object_tracking.value {
        warn!("{}: has no effect; the host always tracks code objects", object_tracking.origin);
    }
    Ok(settings)
}

/// Prints the banner and opens the output. A run after a second `hsa_init` continues `previous`.
pub fn start<H: Host>(
    host: H,
    identity: &HostIdentity,
    defaults: HostOptions,
    settings: &ToolSettings,
    previous: Option<&Run<H>>,
) -> Result<Run<H>, LoadError> {
    let request = config::request(settings)?;
    let machine = host.machine()?;
    let CheckedCounters { sets, skipped_gpus } = counter_check::check(&host, &machine, &request)?;
    let Request { filters, trace, rotates, seed, .. } = request;
    let mut plan = Plan::new(settings, sets, trace, defaults);
    let mut options = Options { skipped_gpus, ..Options::new(settings, filters, machine.gpus) };
    if rotates && plan.sets.len() > 1 {
        // After a second `hsa_init`, a seed must not repeat the order of the first.
        let earlier = previous.map_or(0, |run| run.recorder.dispatch_count());
        let seed = seed.map(|seed| seed ^ earlier.rotate_left(32));
        plan.rotation = Some(Rotation::new(plan.sets.len(), seed));
        options.counter_sets = plan.sets.clone();
    }
    if settings.layout.value == LayoutChoice::Auto && identity.release == Some((5, 2)) {
        options.layout = Layout::Rocm52;
    }

    if plan.trace.is_some() && options.folder.is_none() {
        warn!("without ROCP_OUTPUT_DIR, only the sizes of thread traces are written");
    }
    if plan.writes_times && !identity.has_runtime_table {
        warn!(
            "this ROCr's table of functions is not laid out as expected. An HSA trace will show \
             the profiler's own calls, and a kernel's signal may fire just after a later barrier's"
        );
    }
    let recorder = Recorder::open(options, previous.map(|run| &run.recorder))?;
    Ok(Run::new(host, plan, recorder, identity.is_preloaded))
}
