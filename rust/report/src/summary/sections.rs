//! The summary's tables: the analyses' results as rows of numbers.

use std::cmp::Reverse;

use rocprof_analysis::copies::{self, Copies};
use rocprof_analysis::families::{self, Family};
use rocprof_analysis::launches;
use rocprof_analysis::operators::{self, OperatorTime};
use rocprof_analysis::overview::Overview;
use rocprof_analysis::processes::{KernelTime, kernel_times};
use rocprof_analysis::ranges::{self, RangeTime};
use rocprof_analysis::samples::{self, FunctionTime};
use rocprof_analysis::statistics::{Spread, sum};
use rocprof_analysis::times::{self, Time};
use rocprof_model::{Api, IndexMap, Operation, Run, Timer};

use super::table::Number::Whole;
use super::table::{Section, ratio, row, spread, wholes};

/// Only the API calls have the last.
static TIME_COLUMNS: [&str; 9] = [
    "calls",
    "total_ns",
    "share_percent",
    "min_ns",
    "median_ns",
    "max_ns",
    "mean_ns",
    "deviation_ns",
    "startup_ns",
];

fn time_section(key: &'static str, title: &'static str, times: Vec<Time>) -> Section {
    let all = sum(times.iter().filter_map(|time| time.total_ns));
    let row = |time: Time| {
        let Time { name, calls, total_ns, .. } = time;
        let [_, min, median, max, _, deviation] = time.spread.map_or([None; 6], spread);
        let share = total_ns.and_then(|total| ratio(total, all, 100.0));
        let mean = total_ns.and_then(|total| ratio(total, calls, 1.0));
        let total = total_ns.map(Whole);
        row(name, &[&[Some(Whole(calls)), total, share, min, median, max, mean, deviation]])
    };
    let columns = &TIME_COLUMNS[..TIME_COLUMNS.len() - 1];
    Section { key, title, columns, rows: times.into_iter().map(row).collect() }
}

/// The kernels, and their families.
pub fn kernels(run: &Run) -> [Section; 2] {
    let times = times::kernels(run);
    let families = families::of_kernels(&times);
    let all = sum(families.iter().filter_map(|family| family.total_ns));
    let row = |Family { name, kernels, calls, total_ns }| {
        let share = total_ns.and_then(|total| ratio(total, all, 100.0));
        row(name, &[&wholes([kernels, calls]), &[total_ns.map(Whole), share]])
    };
    let (columns, rows) = (
        &["kernels", "calls", "total_ns", "share_percent"],
        families.into_iter().map(row).collect(),
    );
    let mut kernels = time_section("kernels", "Kernels", times);
    let mangled: IndexMap<_, _> = (run.mangled_names.iter())
        .filter_map(|(&name, &mangled)| Some((&run.names[name], &run.names[mangled?])))
        .collect();
    for row in &mut kernels.rows {
        row.nested.extend(mangled.get(&*row.name).map(|&name| ("mangled_name", name.into())));
    }
    [kernels, Section { key: "families", title: "Kernel families", columns, rows }]
}

/// The tables that are about neither kernels, GPUs nor processes. Those that only some tools' runs
/// have are left out if they are empty.
pub fn others(run: &Run) -> Vec<Section> {
    let calls = time_section("calls", "API calls", times::calls(run, times::runtime_api(run)));
    let operators = operator_section("operators", "Operators", operators::by_name(run));
    let mut sections = vec![launch_latency(run), copies(run), ranges(run), calls, operators];
    let optional = [
        operator_section("operator_shapes", "Operators by input shapes", operators::by_shapes(run)),
        collectives(run),
        time_section("rccl_calls", "RCCL calls", times::calls(run, Api::Rccl)),
        time_section("mpi_calls", "MPI calls", times::calls(run, Api::Mpi)),
        functions(run),
    ];
    sections.extend(optional.into_iter().filter(|section| !section.rows.is_empty()));
    sections
}

/// Gives the API calls their last column.
pub fn add_startup(run: &Run, overview: &Overview, sections: &mut [Section]) {
    let Some(section) = sections.iter_mut().find(|section| section.key == "calls") else { return };
    let startup = times::calls_in_startup(run, times::runtime_api(run), &overview.startups);
    section.columns = &TIME_COLUMNS;
    for row in &mut section.rows {
        let time = startup.get(&*row.name).copied().unwrap_or(0);
        row.numbers.push((!run.calls.is_empty()).then_some(Whole(time)));
    }
}

fn launch_latency(run: &Run) -> Section {
    let latencies = [
        ("kernels", launches::latency(run, Operation::is_kernel)),
        ("copies", launches::latency(run, Operation::is_copy)),
    ];
    let row = |(name, latency): (&str, Option<Spread>)| Some(row(name, &[&spread(latency?)]));
    let rows = latencies.into_iter().filter_map(row).collect();
    let columns = &["calls", "min_ns", "median_ns", "max_ns", "mean_ns", "deviation_ns"];
    Section { key: "launch_latency", title: "Launch latency", columns, rows }
}

fn copies(run: &Run) -> Section {
    let row = |Copies { name, calls, total_ns, sized }| {
        let rate = sized.and_then(|(bytes, time)| ratio(bytes, time, 1e9));
        row(name, &[&wholes([calls, total_ns]), &[sized.map(|(bytes, _)| Whole(bytes)), rate]])
    };
    let columns = &["calls", "total_ns", "bytes", "bytes_per_second"];
    let rows = copies::by_name(run).into_iter().map(row).collect();
    Section { key: "copies", title: "Copies", columns, rows }
}

fn ranges(run: &Run) -> Section {
    let row = |RangeTime { name, calls, total_ns, launched, unfinished }| {
        let launched = launched.map_or([None; 2], |launched| wholes(launched.into()));
        row(name, &[&wholes([calls, total_ns]), &launched, &wholes([unfinished])])
    };
    let columns = &["calls", "total_ns", "operations", "gpu_ns", "unfinished"];
    let rows = ranges::by_name(run).into_iter().map(row).collect();
    Section { key: "ranges", title: "Ranges", columns, rows }
}

fn operator_section(key: &'static str, title: &'static str, times: Vec<OperatorTime>) -> Section {
    let row = |OperatorTime { name, shapes, calls, operations, gpu_ns, .. }| {
        let name = shapes.map_or(name.into(), |shapes| format!("{name} {shapes}"));
        row(name, &[&wholes([calls, operations, gpu_ns])])
    };
    let columns = &["calls", "operations", "gpu_ns"];
    Section { key, title, columns, rows: times.into_iter().map(row).collect() }
}

fn collectives(run: &Run) -> Section {
    let row = |OperatorTime { name, calls, gpu_ns, bytes, .. }| {
        row(name, &[&wholes([calls, gpu_ns]), &[bytes.map(Whole)]])
    };
    let rows = operators::collectives(run).into_iter().map(row).collect();
    Section {
        key: "collectives",
        title: "Collectives",
        columns: &["calls", "gpu_ns", "bytes"],
        rows,
    }
}

fn functions(run: &Run) -> Section {
    let timer = samples::timer(&[run]);
    let functions = timer.map(|timer| samples::by_function(run, timer)).unwrap_or_default();
    let all = sum(functions.iter().map(|function| function.self_ns));
    let row = |FunctionTime { name, self_ns, total_ns }| {
        row(name, &[&wholes([self_ns]), &[ratio(self_ns, all, 100.0)], &wholes([total_ns])])
    };
    let title = match timer {
        Some(Timer::Real) => "Sampled functions, in real time",
        _ => "Sampled functions, in CPU time",
    };
    let columns = &["self_ns", "share_percent", "total_ns"];
    Section { key: "functions", title, columns, rows: functions.into_iter().map(row).collect() }
}

/// Each process's kernel time, and how uneven the processes are.
pub fn processes(run: &Run, overview: &Overview) -> [Section; 2] {
    let mut processes = kernel_times::<1>(run, |_| 0);
    processes.sort_by_key(|entry| (Reverse(entry.total_ns()), entry.process));
    let times: Vec<_> = processes.iter().map(KernelTime::total_ns).collect();
    let (all, count) = (sum(times.iter().copied()), times.len());
    let to_mean = |total| ratio(total, all, count as f64);

    let of_process = |KernelTime { process, calls, times_ns: [total] }| {
        let shares = [ratio(total, all, 100.0), to_mean(total)];
        row(run.process_label(process), &[&wholes([calls, total]), &shares])
    };
    let columns = &["calls", "total_ns", "share_percent", "to_mean_ratio"];
    let rows = processes.into_iter().map(of_process).collect();
    let processes = Section { key: "processes", title: "Kernel time by process", columns, rows };

    let imbalance = |(name, mut times): (&str, Vec<u64>)| {
        let (all, count) = (sum(times.iter().copied()), times.len());
        let times = Spread::of(&mut times).filter(|_| count > 1)?;
        Some(row(name, &[&spread(times), &[ratio(times.max, all, count as f64)]]))
    };
    let working = overview.ranks.times.iter().filter_map(|rank| rank.working_ns()).collect();
    let rows = [("kernel time", times), ("time without waiting", working)]
        .into_iter()
        .filter_map(imbalance);
    let columns = &[
        "processes",
        "min_ns",
        "median_ns",
        "max_ns",
        "mean_ns",
        "deviation_ns",
        "max_to_mean_ratio",
    ];
    [
        processes,
        Section { key: "imbalance", title: "Imbalance", columns, rows: Vec::from_iter(rows) },
    ]
}
