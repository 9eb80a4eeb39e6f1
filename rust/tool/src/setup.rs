//! From nothing to a run that is ready for its first dispatch.

use std::sync::Arc;

use rocprof_input::Problem;
use rocprof_settings::tool::ToolSettings;

use crate::host::{Host, HostError, HostIdentity};
use crate::output::Output;
use crate::plan::{self, HostOptions, Plan};
use crate::run::Run;
use crate::selection::History;
use crate::{config, console, counter_check, messages};

/// Why the program cannot be profiled as asked.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error(transparent)]
    Input(#[from] Problem),
    #[error(transparent)]
    Setting(#[from] rocprof_settings::Error),
    #[error(transparent)]
    Host(#[from] HostError),
    #[error("{0}")]
    Other(String),
}

/// Prints the banner and opens the output. A run after a second `hsa_init` continues `previous`.
pub fn start<H: Host>(
    host: H,
    identity: &HostIdentity,
    offered: HostOptions,
    settings: &ToolSettings,
    previous: Option<&Run<H>>,
) -> Result<Run<H>, LoadError> {
    let input = settings.input.value.as_deref();
    let input = input.ok_or_else(|| LoadError::Other("ROCP_INPUT names no input file".into()))?;
    console::print(format!("ROCProfiler: input from \"{}\"\n", input.display()));
    let request = config::request(settings, input)?;
    console::print(messages::banner(&request, settings));

    let machine = host.machine()?;
    let counters = counter_check::check(&host, &machine, &request)?;
    let release = plan::release_of(&identity.path);
    let plan = Plan::new(settings, request, counters, machine.gpus, offered, release);
    let folder = settings.output_dir.value.as_deref();
    warn_of_empty_results(&plan, folder.is_some());

    if plan.writes_times && !identity.has_runtime_table {
        console::warn(
            "this ROCr's table of functions is not laid out as expected. An HSA trace will show \
             the profiler's own calls, and a kernel's signal may fire just after a later barrier's",
        );
    }

    let same_output =
        |run: &&Run<H>| run.output.folder.as_deref() == folder && run.output.layout == plan.layout;
    let (output, history) = match previous.filter(same_output) {
        Some(run) => (run.output.clone(), run.take_history()),
        None => (Arc::new(Output::open(folder, &plan)?), History::default()),
    };
    Ok(Run::new(host, plan, output, history, identity.finalised_early))
}

/// Says now what would otherwise show only when the job is over.
fn warn_of_empty_results(plan: &Plan, has_folder: bool) {
    let gpus = plan.gpus.len();
    if gpus > 0 && !(0..gpus).any(|gpu| plan.filters.wants_gpu(gpu)) {
        console::warn(format!("gpu_index selects none of the {gpus} GPUs, which count from 0"));
    }
    for (name, ranges) in
        [("range", &plan.filters.dispatches), ("kernel_calls", &plan.filters.calls)]
    {
        if ranges.as_ref().is_some_and(|ranges| ranges.count() == 0) {
            console::warn(format!("{name} selects nothing, because its end is excluded"));
        }
    }
    if plan.trace.is_some() && !has_folder {
        console::warn("without ROCP_OUTPUT_DIR, only the sizes of thread traces are written");
    }
}
