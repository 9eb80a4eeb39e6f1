//! The page's findings, and what shows them: the GPUs' time, their gaps, the iterations and the ranks.

use rocprof_analysis::findings::{Evidence, Finding, Findings};
use rocprof_analysis::idle::{Cause, Gap};
use rocprof_analysis::iterations::Iterations;
use rocprof_analysis::overview::{GpuTime, Overview};
use rocprof_analysis::ranks::RankTime;
use rocprof_model::{IndexMap, Run};
use serde_json::{Value, json};

use super::activity::Timeline;
use super::bounds::{Budget, LABEL_CHARS, NAME_CHARS, clipped};
use super::processes::{self, MAX_PROCESSES};

const MAX_GPUS: usize = 256;
const GPU_BYTES: usize = 400_000;
const NEIGHBOUR_CHARS: usize = 1_000;
const MAX_LOOPS: usize = 64;
const LOOP_BYTES: usize = 300_000;
/// With more iterations, each column shows the longest of several.
const MAX_COLUMNS: u32 = 200;

/// `kernels` are those that the page lists.
pub fn findings(findings: &Findings, kernels: &IndexMap<&str, Value>) -> Value {
    let row = |Finding { text, saving_ns, evidence, .. }: &Finding| {
        let evidence = match *evidence {
            Evidence::Kernel(name) => {
                json!({ "kind": "kernel", "kernel": kernels.get_index_of(name) })
            }
            Evidence::Idle(gpu, cause) => {
                json!({ "kind": "idle", "gpu": gpu, "cause": cause.names()[1] })
            }
            Evidence::Breakdown(gpu) => json!({ "kind": "breakdown", "gpu": gpu }),
            Evidence::Copies => json!({ "kind": "table", "key": "copies" }),
            Evidence::Calls => json!({ "kind": "table", "key": "calls" }),
            Evidence::Iterations => json!({ "kind": "iterations" }),
            Evidence::Ranks => json!({ "kind": "ranks" }),
        };
        json!({ "text": clipped(text, NAME_CHARS), "saving_ns": saving_ns, "evidence": evidence })
    };
    json!({
        "verdict": clipped(&findings.verdict, NAME_CHARS),
        "is_healthy": findings.is_healthy,
        "whole_ns": findings.whole_ns,
        "rows": Vec::from_iter(findings.list.iter().map(row)),
    })
}

/// The critical GPU comes first. There are none if the profiler made their gaps.
pub fn gpus(overview: &Overview, timeline: Option<&Timeline>) -> Value {
    let mut gpus: Vec<_> = overview.gpus.iter().enumerate().collect();
    gpus.retain(|_| !overview.is_serialised);
    gpus.sort_by_key(|&(at, _)| Some(at) != overview.critical_gpu);
    let row = |(at, gpu): (usize, &GpuTime)| {
        let cause = |(cause, idle_ns): (Cause, u64)| json!({ "name": cause.names()[1], "idle_ns": idle_ns, "gaps": gpu.idle.gaps[cause] });
        let causes = gpu.idle.by_cause.iter().filter(|&(_, idle_ns)| idle_ns > 0).map(cause);
        let gap =
            |it: &Gap| gap(it, timeline.map(|timeline| timeline.place(gpu.clock, it.span.begin)));
        json!({
            "id": at,
            "name": clipped(&gpu.name, LABEL_CHARS),
            "lane": timeline.and_then(|timeline| timeline.lane_of(at)),
            "span_ns": gpu.span_ns(),
            "compute_ns": gpu.busy.compute_ns,
            "communication_ns": gpu.busy.communication_ns,
            "exposed_communication_ns": gpu.busy.exposed_communication_ns,
            "copy_ns": gpu.busy.copy_ns,
            "exposed_copy_ns": gpu.busy.exposed_copy_ns,
            "causes": Vec::from_iter(causes),
            "gaps": Vec::from_iter(gpu.idle.longest.iter().map(gap)),
        })
    };
    Budget(GPU_BYTES).list(gpus.into_iter().map(row), MAX_GPUS)
}

fn gap(gap: &Gap, place_ns: Option<f64>) -> Value {
    let sites = gap.sites.iter().map(|&(site, name)| site.describe(&clipped(name, LABEL_CHARS)));
    json!({
        "place_ns": place_ns,
        "offset_ns": gap.offset_ns,
        "duration_ns": gap.span.nanoseconds(),
        "cause": gap.cause.names()[1],
        "sites": Vec::from_iter(sites),
        "before": clipped(gap.before, NEIGHBOUR_CHARS),
        "after": clipped(gap.after, NEIGHBOUR_CHARS),
    })
}

/// The critical process's loop comes first.
pub fn loops(run: &Run, overview: &Overview, timeline: Option<&Timeline>) -> Value {
    let mut loops: Vec<_> = overview.iterations.iter().collect();
    loops.retain(|own| own.spans.len() > 1 && !overview.is_serialised);
    loops.sort_by_key(|own| Some(own.process) != overview.critical_process);
    let row = |own: &Iterations| {
        let (count, clock) = (own.spans.len(), run.process(own.process).clock);
        let per_column = count.div_ceil(MAX_COLUMNS).max(1);
        let column = |first: u32| {
            let spans = own.spans.range(first..count.min(first.saturating_add(per_column)));
            let (number, span) = (first..).zip(spans).max_by_key(|(_, span)| span.nanoseconds())?;
            Some(json!([
                number,
                span.nanoseconds(),
                timeline.map(|it| it.place(clock, span.begin))
            ]))
        };
        json!({
            "process": processes::name(run, own.process),
            "range": own.range.map(|name| clipped(name, LABEL_CHARS)),
            "count": count,
            "warm_up": own.warm_up,
            "outliers": own.outliers().count(),
            "min_ns": own.steady.min,
            "median_ns": own.steady.median,
            "max_ns": own.steady.max,
            "limit_ns": own.limit_ns,
            "per_column": per_column,
            "columns": Vec::from_iter((0..count).step_by(per_column as usize).filter_map(column)),
        })
    };
    Budget(LOOP_BYTES).list(loops.into_iter().map(row), MAX_LOOPS)
}

/// In order of rank. Of too many, the late one and those that waited least are kept.
pub fn ranks(run: &Run, overview: &Overview) -> Value {
    let (times, late) = (&overview.ranks.times, overview.ranks.clearly_late());
    let is_late = |time: &RankTime| late.is_some_and(|late| late.process == time.process);
    let mut shown: Vec<_> = (0..times.len()).collect();
    shown.sort_by_key(|&at| (!is_late(&times[at]), times[at].wait_ns));
    shown.truncate(MAX_PROCESSES);
    shown.sort_unstable();
    let row = |time: &RankTime| {
        json!({
            "name": processes::name(run, time.process),
            "compute_ns": time.compute_ns,
            "communication_ns": time.communication_ns,
            "host_ns": time.host_ns(),
            "wait_ns": time.wait_ns,
            "late_ns": is_late(time).then_some(time.late_ns),
        })
    };
    json!({
        "count": times.len(),
        "rows": Vec::from_iter(shown.into_iter().map(|at| row(&times[at]))),
        "is_late_on_gpu": overview.ranks.late.is_some_and(|late| late.is_on_gpu),
    })
}
