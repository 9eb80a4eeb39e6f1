//! The whole analysis of a run's kernels, and each dispatch's metrics.

use std::cmp::Reverse;

use rocprof_analysis::statistics::sum;
use rocprof_model::{Operation, Run};

use crate::advice::{self, Finding, Peers};
use crate::device::Device;
use crate::kernel::Kernel;
use crate::readings::Readings;
use crate::table::Preset;
use crate::{gather, presets};

/// Why a run's kernels take their time.
#[derive(Debug)]
pub struct Analysis<'a> {
    /// The kernels, the greatest total first.
    pub kernels: Vec<Kernel<'a>>,
    /// The time of all kernels, also of those that were not wanted.
    pub all_kernels_ns: u64,
    /// The advice, the greatest saving first, and then the doubts.
    pub findings: Vec<Finding<'a>>,
    /// What the input lacks.
    pub missing: Missing,
    /// What was wrong with the input or the request.
    pub warnings: Vec<String>,
}

/// What an input lacks for a full analysis.
#[derive(Debug, Default)]
pub struct Missing {
    /// The GPU's architecture is unknown, or its size and bandwidth are.
    pub gpu: bool,
    /// No kernel was timed.
    pub times: bool,
    /// No kernel's registers were recorded.
    pub registers: bool,
    /// The presets that would add something.
    pub presets: Vec<&'static Preset>,
}

impl<'a> Analysis<'a> {
    /// `gpu` replaces what the input says. Kernels that are not `wanted` still serve for comparison.
    pub fn of(run: &'a Run, gpu: Option<&Device>, wanted: impl Fn(&str) -> bool) -> Self {
        let readings = Readings::new(run, gpu);
        let mut all = gather::kernels(run, &readings);
        let peers = Peers::of(all.iter().map(|(kernel, _)| kernel));
        let all_kernels_ns = sum(all.iter().filter_map(|(kernel, _)| kernel.total_ns));
        all.retain(|(kernel, _)| wanted(kernel.name));
        let device = &readings.formulas[all.first().map_or(0, |first| first.1)].device;
        let kernels: Vec<_> = all.into_iter().map(|(kernel, _)| kernel).collect();

        let mut findings: Vec<_> =
            kernels.iter().flat_map(|it| advice::findings(it, &peers)).collect();
        findings.sort_by_key(|finding| Reverse(finding.saving_ns.unwrap_or(1)));
        let has = |name: &str| name == "duration_ns" || readings.is_recorded(name);
        let missing = Missing {
            gpu: ["cu_ghz", "hbm_gb_per_s"].iter().any(|it| device.scope().constant(it).is_none()),
            times: kernels.iter().all(|kernel| kernel.total_ns.unwrap_or(0) == 0),
            registers: kernels.iter().all(|it| it.launch.vgprs.or(it.launch.old_vgprs).is_none()),
            presets: presets::lacking(device, &has),
        };
        let warnings = [&run.warnings[..], &readings.warnings].concat();
        Self { kernels, all_kernels_ns, findings, missing, warnings }
    }
}

/// Calls `visit` with each dispatch, its duration, and its value of each of [`metrics`](crate::metrics).
pub fn each_dispatch<E>(
    run: &Run,
    gpu: Option<&Device>,
    mut visit: impl FnMut(&Operation, Option<f64>, &[Option<f64>]) -> Result<(), E>,
) -> Result<(), E> {
    let (readings, mut values) = (Readings::new(run, gpu), Vec::new());
    readings.each(|reading| {
        values.clear();
        let formulas = &readings.formulas[reading.device].metrics;
        values.extend(formulas.iter().map(|formula| reading.compute(formula)));
        visit(&reading.dispatch, reading.duration_ns(), &values)
    })
}
