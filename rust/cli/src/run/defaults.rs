//! What a run collects when no option says: kernels, copies, HIP calls and ranges, as far as this
//! ROCm allows.

use anyhow::anyhow;
use log::info;
use rocprof_guest::identity::inherited;

use super::collectors::{Collectors, Domains};
use super::installation::{Rocm, Tracer};
use super::{Arguments, probe};

pub const DOMAINS: Domains = Domains { hip: true, roctx: true, sys: false, hsa: false };

impl Arguments {
    /// Whether no option says what to collect. Options that filter, name outputs, say when to
    /// collect or add the CPU's side do not count.
    pub fn is_default(&self) -> bool {
        let traces = self.hip_trace || self.hsa_trace || self.sys_trace || self.roctx_trace;
        let times = self.stats || self.timestamp.is_some() || self.rocprofv3.traces_kernels();
        !(traces
            || self.may_have_counters()
            || times
            || self.parallel_kernels
            || self.merge_traces
            || self.is_rocprof)
    }
}

/// Both of v1's tracer and profiler, or whichever is installed.
pub fn collectors(arguments: &Arguments, rocm: Rocm) -> anyhow::Result<Collectors> {
    let (profiler, tracer) = match (rocm.profiler(arguments.metrics.as_deref()), tracer(&rocm)) {
        (Ok(profiler), Ok(tracer)) => (Some(profiler), Some(tracer)),
        (Ok(profiler), Err(cause)) => {
            note_no_trace(&cause);
            (Some(profiler), None)
        }
        (Err(cause), Ok(tracer)) if arguments.metrics.is_none() => {
            note_no_dispatches(&cause);
            (None, Some(tracer))
        }
        (Err(cause), _) => return Err(cause),
    };
    let domains = if tracer.is_some() { DOMAINS } else { Domains::default() };
    Ok(Collectors { profiler, tracer, ..Collectors::new(arguments, rocm, domains, true)? })
}

/// ROCm's own plugin can hang a forked child and lose records, so it is used only on request.
fn tracer(rocm: &Rocm) -> anyhow::Result<Tracer> {
    match rocm.tracer(true)? {
        Tracer { plugin: None, .. } if inherited("ROCTRACER_PLUGIN_LIB").is_none() => Err(anyhow!(
            "our libfile_plugin.so was not built for this ROCm; --hip-trace uses ROCm's plugin"
        )),
        tracer => Ok(tracer),
    }
}

/// After the check of both has failed with `error`, goes on with the one that works.
pub fn keep_what_loads(collectors: &mut Collectors, error: anyhow::Error) -> anyhow::Result<()> {
    let Collectors { rocm, profiler: Some(profiler), tracer: Some(tracer), .. } = &*collectors
    else {
        return Err(error);
    };
    if error.is::<probe::NoGpu>() {
        return Err(error);
    }
    match probe::check(rocm, Some(profiler), None) {
        Ok(()) => {
            note_no_trace(&error);
            (collectors.tracer, collectors.domains) = (None, Domains::default());
        }
        Err(cause) if probe::check(rocm, None, Some(tracer)).is_ok() => {
            note_no_dispatches(&cause);
            collectors.profiler = None;
        }
        Err(cause) => return Err(cause),
    }
    Ok(())
}

fn note_no_trace(cause: &anyhow::Error) {
    info!("only kernels are timed, and not copies, HIP calls or ranges: {cause:#}");
}

fn note_no_dispatches(cause: &anyhow::Error) {
    info!("the run has only a trace, and no registers or CSV of dispatches: {cause:#}");
}
