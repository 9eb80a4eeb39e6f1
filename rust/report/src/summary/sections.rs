//! The summary's tables: the analyses' results as rows of numbers.

use std::cmp::Reverse;

use rocprof_analysis::copies::{self, Copies};
use rocprof_analysis::gpus::{self, Utilization};
use rocprof_analysis::operators::{self, OperatorTime};
use rocprof_analysis::processes::{KernelTime, kernel_times};
use rocprof_analysis::ranges::{self, RangeTime};
use rocprof_analysis::samples::{self, FunctionTime};
use rocprof_analysis::statistics::{Spread, sum};
use rocprof_analysis::times::{self, Time};
use rocprof_model::{Api, Operation, Run, Timer};

use Number::{Real, Whole};

#[derive(Debug)]
pub struct Section {
    /// Its name in CSV and JSON.
    pub key: &'static str,
    pub title: &'static str,
    /// The keys of its numbers. Each ends in its unit, unless it is a count.
    pub columns: &'static [&'static str],
    pub rows: Vec<Row>,
}

#[derive(Debug)]
pub struct Row {
    pub name: String,
    /// `None` where the run does not tell.
    pub numbers: Vec<Option<Number>>,
}

#[derive(Clone, Copy, Debug)]
pub enum Number {
    Whole(u64),
    Real(f64),
}

impl Number {
    pub fn as_f64(self) -> f64 {
        match self {
            Whole(value) => value as f64,
            Real(value) => value,
        }
    }
}

fn row(name: impl Into<String>, numbers: &[&[Option<Number>]]) -> Row {
    Row { name: name.into(), numbers: numbers.concat() }
}

fn wholes<const N: usize>(values: [u64; N]) -> [Option<Number>; N] {
    values.map(|value| Some(Whole(value)))
}

fn ratio(part: u64, whole: u64, scale: f64) -> Option<Number> {
    (whole > 0).then(|| Real(part as f64 * scale / whole as f64))
}

/// The count, and then the columns from `min_ns` to `deviation_ns`.
fn spread(Spread { count, min, median, max, mean, deviation }: Spread) -> [Option<Number>; 6] {
    [Whole(count as u64), Whole(min), Real(median), Whole(max), Real(mean), Real(deviation)]
        .map(Some)
}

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
    let columns = &[
        "calls",
        "total_ns",
        "share_percent",
        "min_ns",
        "median_ns",
        "max_ns",
        "mean_ns",
        "deviation_ns",
    ];
    Section { key, title, columns, rows: times.into_iter().map(row).collect() }
}

pub fn kernels(run: &Run) -> Section {
    time_section("kernels", "Kernels", times::kernels(run))
}

/// The tables that are about neither kernels nor processes. Those that only some tools' runs
/// have are left out if they are empty.
pub fn others(run: &Run) -> Vec<Section> {
    let calls = time_section("calls", "API calls", times::calls(run, times::runtime_api(run)));
    let mut sections = vec![gpus(run), launch_latency(run), copies(run), ranges(run), calls];
    let optional = [
        operator_section("operators", "Operators", operators::by_name(run)),
        operator_section("operator_shapes", "Operators by input shapes", operators::by_shapes(run)),
        collectives(run),
        time_section("rccl_calls", "RCCL calls", times::calls(run, Api::Rccl)),
        time_section("mpi_calls", "MPI calls", times::calls(run, Api::Mpi)),
        functions(run),
    ];
    sections.extend(optional.into_iter().filter(|section| !section.rows.is_empty()));
    sections
}

fn gpus(run: &Run) -> Section {
    let row = |Utilization { name, operations, span_ns, busy_ns }| {
        let counts = wholes([operations as u64, span_ns, busy_ns, span_ns - busy_ns]);
        row(name, &[&counts, &[ratio(busy_ns, span_ns, 100.0)]])
    };
    let columns = &["operations", "span_ns", "busy_ns", "idle_ns", "busy_percent"];
    let rows = gpus::utilization(run).into_iter().map(row).collect();
    Section { key: "gpus", title: "GPUs", columns, rows }
}

fn launch_latency(run: &Run) -> Section {
    let latencies = [
        ("kernels", gpus::launch_latency(run, Operation::is_kernel)),
        ("copies", gpus::launch_latency(run, Operation::is_copy)),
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

/// Each process's kernel time, and how uneven those are.
pub fn processes(run: &Run) -> [Section; 2] {
    let mut processes = kernel_times::<1>(run, |_| 0);
    processes.sort_by_key(|entry| (Reverse(entry.total_ns()), entry.process));
    let mut times: Vec<_> = processes.iter().map(KernelTime::total_ns).collect();
    let (all, count) = (sum(times.iter().copied()), times.len());
    let to_mean = |total| ratio(total, all, count as f64);

    let of_process = |KernelTime { process, calls, times_ns: [total] }| {
        let shares = [ratio(total, all, 100.0), to_mean(total)];
        row(run.process_label(process), &[&wholes([calls, total]), &shares])
    };
    let columns = &["calls", "total_ns", "share_percent", "to_mean_ratio"];
    let rows = processes.into_iter().map(of_process).collect();
    let processes = Section { key: "processes", title: "Kernel time by process", columns, rows };

    let imbalance = Spread::of(&mut times).filter(|_| count > 1);
    let rows = imbalance.map(|times| row("kernel time", &[&spread(times), &[to_mean(times.max)]]));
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
