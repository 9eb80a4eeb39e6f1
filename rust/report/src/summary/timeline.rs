//! The summary's tables on where the run's time went.

use rocprof_analysis::breakdown::Breakdown;
use rocprof_analysis::idle::{Cause, Gap};
use rocprof_analysis::iterations::Iterations;
use rocprof_analysis::launches::Launches;
use rocprof_analysis::overview::{GpuTime, Overview};
use rocprof_analysis::ranks::RankTime;
use rocprof_model::Run;
use rocprof_text::readable::readable_time;
use rocprof_text::{printable, shorten};
use serde_json::{Map, Value, json};

use super::table::Number::Whole;
use super::table::{Section, ratio, row, spread, wholes};

/// The most gaps that the terminal lists.
const MAX_SHOWN_GAPS: usize = 5;

pub fn gpus(overview: &Overview) -> Section {
    let row = |gpu: &GpuTime| {
        let Breakdown {
            busy_ns,
            compute_ns,
            communication_ns,
            exposed_communication_ns,
            copy_ns,
            exposed_copy_ns,
        } = gpu.busy;
        let counts =
            wholes([gpu.operations as u64, gpu.span_ns(), busy_ns, gpu.idle.by_cause.total()]);
        let parts = wholes([
            compute_ns,
            communication_ns,
            exposed_communication_ns,
            copy_ns,
            exposed_copy_ns,
        ]);
        let mut row = row(&gpu.name, &[&counts, &[ratio(busy_ns, gpu.span_ns(), 100.0)], &parts]);
        let causes =
            gpu.idle.by_cause.iter().map(|(cause, ns)| (cause.names()[0].into(), ns.into()));
        let gaps = gpu.idle.longest.iter().map(gap_json).collect();
        row.nested =
            vec![("idle_by_cause", Value::Object(causes.collect())), ("longest_gaps", gaps)];
        row
    };
    let columns = &[
        "operations",
        "span_ns",
        "busy_ns",
        "idle_ns",
        "busy_percent",
        "compute_ns",
        "communication_ns",
        "exposed_communication_ns",
        "copy_ns",
        "exposed_copy_ns",
    ];
    Section { key: "gpus", title: "GPUs", columns, rows: overview.gpus.iter().map(row).collect() }
}

fn gap_json(gap: &Gap) -> Value {
    let mut object =
        Map::from_iter(gap.sites.iter().map(|&(site, name)| (site.name().into(), name.into())));
    let figures = [
        ("start_ns", gap.span.begin),
        ("offset_ns", gap.offset_ns),
        ("duration_ns", gap.span.nanoseconds()),
    ];
    object.extend(figures.map(|(key, value)| (key.into(), json!(value))));
    let names = [("cause", gap.cause.names()[0]), ("before", gap.before), ("after", gap.after)];
    object.extend(names.map(|(key, name)| (key.into(), json!(name))));
    object.into()
}

/// The idle time of all GPUs together.
pub fn idle(overview: &Overview) -> Section {
    let total = |of: &dyn Fn(&GpuTime) -> u64| {
        rocprof_analysis::statistics::sum(overview.gpus.iter().map(of))
    };
    let all_ns = total(&|gpu| gpu.idle.by_cause.total());
    let mut causes = Cause::ALL.map(|cause| (total(&|gpu| gpu.idle.by_cause[cause]), cause));
    causes.sort_by_key(|&(idle_ns, _)| u64::MAX - idle_ns);
    let row = |(idle_ns, cause): (u64, Cause)| {
        let figures = wholes([total(&|gpu| gpu.idle.gaps[cause]), idle_ns]);
        row(cause.names()[1], &[&figures, &[ratio(idle_ns, all_ns, 100.0)]])
    };
    let rows = causes.into_iter().filter(|&(idle_ns, _)| idle_ns > 0).map(row).collect();
    Section {
        key: "idle",
        title: "Idle time by cause",
        columns: &["gaps", "idle_ns", "share_percent"],
        rows,
    }
}

/// The longest gaps of the critical GPU, each with its neighbours.
pub fn gaps_text(overview: &Overview, max_rows: usize, width: usize) -> String {
    let Some(gpu) = overview.critical_gpu.map(|at| &overview.gpus[at]) else {
        return String::new();
    };
    let mut out = String::new();
    for gap in gpu.idle.longest.iter().take(max_rows.min(MAX_SHOWN_GAPS)) {
        let [length, offset] =
            [gap.span.nanoseconds(), gap.offset_ns].map(|ns| readable_time(ns as f64));
        let room = width.saturating_sub(25).max(24);
        let sites: Vec<_> = gap
            .sites
            .iter()
            .map(|&(site, name)| site.describe(&shorten(&printable(name), room / 2)))
            .collect();
        let sites =
            if sites.is_empty() { String::new() } else { format!(", in {}", sites.join(", ")) };
        let cause =
            rocprof_text::truncate(&format!("{}{sites}", gap.cause.names()[1]), room).into_owned();
        let [before, after] =
            [gap.before, gap.after].map(|name| shorten(&printable(name), room / 2 - 2));
        out += &format!("  {length:>7}  at {offset:>7}  {cause}\n{:23}{before} > {after}\n", "");
    }
    if out.is_empty() { out } else { format!("Longest gaps of {}\n{out}", printable(&gpu.name)) }
}

pub fn launches(overview: &Overview) -> Section {
    let Launches { count, call_ns, queued_ns, starting_ns } = overview.launches;
    let means = [Some(call_ns).filter(|&ns| ns > 0), Some(queued_ns), Some(starting_ns)]
        .map(|ns| ratio(ns?, count, 1.0));
    let rows = Vec::from_iter((count > 0).then(|| row("kernels", &[&wholes([count]), &means])));
    let columns = &["calls", "in_call_ns", "queued_ns", "starting_ns"];
    Section { key: "launches", title: "Mean launch, after start-up", columns, rows }
}

pub fn iterations(run: &Run, overview: &Overview) -> Section {
    let row = |own: &Iterations| {
        let marker = own.range.unwrap_or("repeating kernels");
        let name = match overview.iterations.len() {
            1 => marker.into(),
            _ => format!("{marker} ({})", run.process_label(own.process)),
        };
        let counts =
            wholes([own.spans.len().into(), own.warm_up.into(), own.outliers().count() as u64]);
        let startup_ns = run.selected_ns(own.process, overview.startups[own.process as usize].span);
        row(name, &[&counts, &spread(own.steady)[1..], &[Some(Whole(startup_ns))]])
    };
    let columns = &[
        "iterations",
        "warm_up",
        "outliers",
        "min_ns",
        "median_ns",
        "max_ns",
        "mean_ns",
        "deviation_ns",
        "startup_ns",
    ];
    Section {
        key: "iterations",
        title: "Iterations",
        columns,
        rows: overview.iterations.iter().map(row).collect(),
    }
}

/// The latest rank first.
pub fn ranks(run: &Run, overview: &Overview) -> Section {
    let mut times = overview.ranks.times.clone();
    times.sort_by_key(|time| (u64::MAX - time.late_ns, time.wait_ns));
    let row = |time: RankTime| {
        let figures = [
            time.length_ns,
            Some(time.compute_ns),
            Some(time.communication_ns),
            time.host_ns(),
            Some(time.wait_ns),
            Some(time.late_ns),
        ];
        row(run.process_label(time.process), &[&figures.map(|ns| ns.map(Whole))])
    };
    let columns =
        &["length_ns", "compute_ns", "communication_ns", "host_ns", "waiting_ns", "late_ns"];
    Section {
        key: "ranks",
        title: "Ranks, after start-up",
        columns,
        rows: times.into_iter().map(row).collect(),
    }
}
