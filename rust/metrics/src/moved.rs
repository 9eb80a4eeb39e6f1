//! Which metrics of a kernel changed along with its time.

use foldhash::HashMap;
use rocprof_analysis::diff::{Comparison, Pair};
use rocprof_model::Run;

use crate::gather;
use crate::kernel::Kernel;
use crate::readings::Readings;

/// Counters of two runs of one program usually agree within this ratio.
const MIN_RATIO: f64 = 1.1;
/// A percentage that moved by less explains nothing, however small it was.
const MIN_POINTS: f64 = 2.0;

/// A metric that differs between two runs of a kernel whose time does too.
#[derive(Debug)]
pub struct Moved<'a> {
    /// The kernel's name.
    pub kernel: &'a str,
    /// The metric's name.
    pub metric: &'static str,
    /// Its old and its new value.
    pub values: [f64; 2],
}

/// Rates and utilizations are left out, because they follow from the time.
fn figures(kernel: &Kernel) -> impl Iterator<Item = (&'static str, f64)> {
    let is_rate = |name: &str| {
        let others = ["busy_cycles", "hbm_bytes", "active_cus"];
        name.contains("_utilization")
            || name.ends_with("_per_s")
            || name.ends_with("ops")
            || others.contains(&name)
    };
    let metrics = kernel.metrics.iter().filter(|_| kernel.doubts.is_empty());
    let waves = kernel.occupancy.as_ref().map(|occupancy| ("waves_per_simd", occupancy.waves));
    let metrics = metrics.map(|it| (it.metric.name.as_str(), it.value));
    metrics.filter(move |(name, _)| !is_rate(name)).chain(waves)
}

/// The values that a metric may have, which differ only if it is an estimate.
fn interval(kernel: &Kernel, metric: &str, value: f64) -> [f64; 2] {
    let estimate =
        kernel.metrics.iter().find(|it| it.metric.name == metric).and_then(|it| it.estimate);
    estimate.map_or([value; 2], |estimate| estimate.interval())
}

/// In the comparison's order of kernels, and for each the greatest change first.
pub fn moved<'a>(runs: [&'a Run; 2], comparison: &Comparison<'a>) -> Vec<Moved<'a>> {
    let tolerance = comparison.criteria.tolerance;
    let has_changed = |pair: &&Pair| pair.time.as_ref().is_some_and(|time| time.differs(tolerance));
    let changed: Vec<_> = comparison.kernels.iter().filter(has_changed).collect();
    if changed.is_empty() || runs.iter().any(|run| run.dispatches.is_empty()) {
        return Vec::new();
    }
    // If a kernel ran on several kinds of GPU, the one with the most time comes last and stays.
    let [old, new] = runs.map(|run| {
        let kernels = gather::kernels(run, &Readings::new(run, None)).into_iter().rev();
        kernels.map(|(kernel, _)| (kernel.name, kernel)).collect::<HashMap<_, _>>()
    });
    let size = |moved: &Moved| (moved.values[1] / moved.values[0]).ln().abs();
    let of_kernel = |pair: &Pair<'a>| {
        let (before, after) = (old.get(pair.names()[0])?, new.get(pair.name)?);
        let both = figures(before).filter_map(|(metric, old)| {
            let (_, new) = figures(after).find(|(name, _)| *name == metric)?;
            let [a, b] = [interval(before, metric, old), interval(after, metric, new)];
            let overlaps = a[0] <= b[1] && b[0] <= a[1];
            let is_slight = metric.ends_with("_percent") && (new - old).abs() < MIN_POINTS;
            Some(Moved { kernel: pair.name, metric, values: [old, new] })
                .filter(|_| !is_slight && !overlaps)
        });
        let mut moved: Vec<_> = both.filter(|moved| size(moved) > MIN_RATIO.ln()).collect();
        moved.sort_by(|a, b| size(b).total_cmp(&size(a)));
        Some(moved)
    };
    changed.into_iter().filter_map(of_kernel).flatten().collect()
}
