//! The summary's tables.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::collections::hash_map::Entry;

use foldhash::HashMap;

use super::Number::{self, Real, Whole};
use super::work::{Gpu, Job, Work};
use super::{Row, Section, copied_bytes};
use crate::Run;
use crate::model::{OperationKind, Range, RangeKind, Span, TotalKind};
use crate::names::NameId;

fn sum(values: impl IntoIterator<Item = u64>) -> u64 {
    values.into_iter().fold(0, u64::saturating_add)
}

fn ratio(part: u64, whole: u64, scale: f64) -> Option<Number> {
    (whole > 0).then(|| Real(part as f64 * scale / whole as f64))
}

fn whole(count: usize) -> Option<Number> {
    Some(Whole(count as u64))
}

/// The least, median and greatest value, the mean, and the population's standard deviation.
fn spread(values: &mut [u64]) -> [Option<Number>; 5] {
    let count = values.len();
    if count == 0 {
        return [None; 5];
    }
    let (below, &mut upper, _) = values.select_nth_unstable(count / 2);
    let lower = below.iter().copied().max().filter(|_| count.is_multiple_of(2)).unwrap_or(upper);
    let mean = values.iter().map(|&value| u128::from(value)).sum::<u128>() as f64 / count as f64;
    let squares: f64 = values.iter().map(|&value| (value as f64 - mean).powi(2)).sum();
    [
        values.iter().copied().min().map(Whole),
        Some(Real(f64::midpoint(lower as f64, upper as f64))),
        values.iter().copied().max().map(Whole),
        Some(Real(mean)),
        Some(Real((squares / count as f64).sqrt())),
    ]
}

const TIME_COLUMNS: &[&str] = &[
    "calls",
    "total_ns",
    "share_percent",
    "min_ns",
    "median_ns",
    "max_ns",
    "mean_ns",
    "deviation_ns",
];

/// A row for each name, the greatest total first. One without durations has only its calls, and
/// one from statistics files has no spread.
fn by_total(
    run: &Run,
    durations: impl Iterator<Item = (NameId, Option<u64>)>,
    kind: TotalKind,
) -> Vec<Row> {
    #[derive(Clone, Default)]
    struct Group {
        calls: u64,
        total: Option<u64>,
        times: Vec<u64>,
    }
    let mut groups = vec![Group::default(); run.names.len()];
    for (name, duration) in durations {
        groups[name.0 as usize].calls += 1;
        groups[name.0 as usize].times.extend(duration);
    }
    for group in &mut groups {
        group.total = group.times.iter().copied().reduce(u64::saturating_add);
    }
    for total in run.totals_of(kind) {
        let group = &mut groups[total.name.0 as usize];
        group.calls = sum([group.calls, total.calls]);
        group.total = Some(sum([group.total.unwrap_or(0), total.nanoseconds]));
    }
    let mut groups: Vec<_> =
        run.names.iter().zip(groups).filter(|(_, group)| group.calls > 0).collect();
    groups.sort_by_key(|(name, group)| (Reverse((group.total, group.calls)), *name));
    let all = sum(groups.iter().filter_map(|(_, group)| group.total));
    let row = |(name, Group { calls, total, mut times }): (&str, Group)| {
        let share = total.and_then(|total| ratio(total, all, 100.0));
        let [min, median, max, _, deviation] = spread(&mut times);
        let mean = total.and_then(|total| ratio(total, calls, 1.0));
        let (calls, total) = (Some(Whole(calls)), total.map(Whole));
        let numbers = vec![calls, total, share, min, median, max, mean, deviation];
        Row { name: name.into(), numbers }
    };
    groups.into_iter().map(row).collect()
}

pub fn kernels(work: &Work) -> Section {
    let run = work.run;
    let timed = work.kernels().map(|job| (job.name, Some(job.nanoseconds())));
    // A kernel without a single good time is still listed, with its calls.
    let mut has_times = vec![run.totals_of(TotalKind::Kernel).next().is_some(); run.names.len()];
    for row in work.dispatches.iter().filter(|row| row.is_measured()) {
        has_times[row.name.0 as usize] = true;
    }
    let untimed = work.dispatches.iter().filter(|row| !has_times[row.name.0 as usize]);
    let untimed = untimed.map(|row| (row.name, None));
    let rows = by_total(run, timed.chain(untimed), TotalKind::Kernel);
    Section { key: "kernels", title: "Kernels", columns: TIME_COLUMNS, rows }
}

pub fn calls(run: &Run) -> Section {
    // HIP's calls hold HSA's, so shares of both together would mean nothing.
    let (calls, kind) = if run.hip.is_some() || run.totals_of(TotalKind::HipCall).next().is_some() {
        (&run.hip, TotalKind::HipCall)
    } else {
        (&run.hsa, TotalKind::HsaCall)
    };
    let calls = calls.iter().flat_map(|calls| &calls.rows);
    let timed = calls.filter_map(|call| Some((call.function, Some(call.span.duration()?))));
    let rows = by_total(run, timed, kind);
    Section { key: "calls", title: "API calls", columns: TIME_COLUMNS, rows }
}

/// The time that at least one span covers, and that from the first beginning to the last end.
fn covered(spans: &mut [Span]) -> (u64, u64) {
    spans.sort_unstable();
    let first = spans.first().map_or(0, |span| span.begin);
    let (busy, last) = spans.iter().fold((0, first), |(busy, last), span| {
        (busy + span.end.saturating_sub(span.begin.max(last)), last.max(span.end))
    });
    (busy, last - first)
}

pub fn gpus(work: &Work) -> Section {
    let row = |Gpu { name, jobs: mut spans, .. }| {
        let (busy, span) = covered(&mut spans);
        let times = [span, busy, span - busy].map(|time| Some(Whole(time)));
        let numbers = [&[whole(spans.len())][..], &times, &[ratio(busy, span, 100.0)]].concat();
        Row { name, numbers }
    };
    let gpus = Gpu::all(work, |job| job.span);
    let columns = &["operations", "span_ns", "busy_ns", "idle_ns", "busy_percent"];
    Section { key: "gpus", title: "GPUs", columns, rows: gpus.into_iter().map(row).collect() }
}

pub fn launch_latency(work: &Work) -> Section {
    let row = |(name, is_kernel): (&str, bool)| {
        let jobs = work.jobs().filter(|job| job.is_kernel == is_kernel);
        let mut waits: Vec<_> = jobs.filter_map(|job| job.latency).collect();
        let numbers = [&[whole(waits.len())][..], &spread(&mut waits)].concat();
        (!waits.is_empty()).then(|| Row { name: name.into(), numbers })
    };
    let rows = [("kernels", true), ("copies", false)].into_iter().filter_map(row).collect();
    let columns = &["calls", "min_ns", "median_ns", "max_ns", "mean_ns", "deviation_ns"];
    Section { key: "launch_latency", title: "Launch latency", columns, rows }
}

pub fn copies(run: &Run) -> Section {
    #[derive(Default)]
    struct Copies {
        calls: u64,
        total: u64,
        /// The bytes and the time of those whose size is known.
        sized: Option<(u64, u64)>,
    }
    let mut groups: BTreeMap<&str, Copies> = BTreeMap::new();
    let mut first_names = HashMap::default();
    for copy in run.all_operations().filter(|operation| operation.kind == OperationKind::Copy) {
        let Some(duration) = copy.span.duration().filter(|_| copy.is_measured()) else { continue };
        let group = groups.entry(&run.names[copy.name]).or_default();
        (group.calls, group.total) = (group.calls + 1, sum([group.total, duration]));
        if let Some(size) = copied_bytes(run, copy) {
            // The runtime may split a call into several operations. Its bytes count once, under
            // the first one's name, against the time of them all.
            let (name, size) = match first_names.entry((copy.gpu.is_some(), copy.call)) {
                Entry::Vacant(first) => (*first.insert(copy.name), size),
                Entry::Occupied(first) => (*first.get(), 0),
            };
            let group = groups.entry(&run.names[name]).or_default();
            let (bytes, time) = group.sized.unwrap_or_default();
            group.sized = Some((sum([bytes, size]), sum([time, duration])));
        }
    }
    for total in run.totals_of(TotalKind::Copy) {
        let group = groups.entry(&run.names[total.name]).or_default();
        group.calls = sum([group.calls, total.calls]);
        group.total = sum([group.total, total.nanoseconds]);
    }
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_key(|(_, group)| Reverse(group.total));
    let row = |(name, Copies { calls, total, sized }): (&str, Copies)| {
        let rate = sized.and_then(|(bytes, time)| ratio(bytes, time, 1e9));
        let bytes = sized.map(|(bytes, _)| Whole(bytes));
        Row {
            name: name.into(),
            numbers: vec![Some(Whole(calls)), Some(Whole(total)), bytes, rate],
        }
    };
    let columns = &["calls", "total_ns", "bytes", "bytes_per_second"];
    Section { key: "copies", title: "Copies", columns, rows: groups.into_iter().map(row).collect() }
}

/// Launches in order of place and time, each with the GPU time of those before it.
struct Launches(Vec<((u32, u32, u64), u64)>);

impl Launches {
    /// With `by_thread` false, every launch counts as thread 0's.
    fn new(work: &Work, by_thread: bool) -> Self {
        let key = |job: &Job| {
            job.launch.map(|(tid, at)| (job.process, if by_thread { tid } else { 0 }, at))
        };
        let mut launches: Vec<_> =
            work.jobs().filter_map(|job| Some((key(&job)?, job.nanoseconds()))).collect();
        launches.sort_unstable();
        launches.push(((u32::MAX, u32::MAX, u64::MAX), 0));
        let mut before = 0_u64;
        for (_, time) in &mut launches {
            (before, *time) = (before.saturating_add(*time), before);
        }
        Self(launches)
    }

    /// The count and the GPU time of a thread's launches in a span.
    fn within(&self, process: u32, tid: u32, span: Span) -> (usize, u64) {
        let find = |time| self.0.partition_point(|&(key, _)| key < (process, tid, time));
        let (first, last) = (find(span.begin), find(span.end));
        (last - first, self.0[last].1 - self.0[first].1)
    }
}

pub fn ranges(work: &Work) -> Section {
    let run = work.run;
    let is_range =
        |range: &&Range| range.kind != RangeKind::Mark && range.span.duration().is_some();
    let mut ranges: Vec<_> = run.ranges.iter().flatten().filter(is_range).collect();
    let scope = |range: &Range| {
        (
            range.kind,
            range.name,
            range.process,
            if range.kind == RangeKind::Pushed { range.tid } else { 0 },
        )
    };
    ranges.sort_unstable_by_key(|range| (scope(range), range.span));

    // Calls, total time, launches, GPU time and unfinished ones.
    let mut totals: BTreeMap<NameId, [u64; 5]> = BTreeMap::new();
    for of_kind in ranges.chunk_by(|a, b| a.kind == b.kind) {
        let launches = Launches::new(work, of_kind[0].kind == RangeKind::Pushed);
        for same in of_kind.chunk_by(|a, b| scope(a) == scope(b)) {
            let (_, name, process, tid) = scope(same[0]);
            let total = totals.entry(name).or_default();
            let mut counted_until = 0;
            for &&Range { span, is_finished, .. } in same {
                // A launch inside two ranges of one name, as in a recursion, counts once.
                let new =
                    Span { begin: span.begin.max(counted_until), end: span.end.max(counted_until) };
                counted_until = new.end;
                let (count, gpu) = launches.within(process, tid, new);
                let added = [1, span.end - span.begin, count as u64, gpu, (!is_finished).into()];
                total
                    .iter_mut()
                    .zip(added)
                    .for_each(|(total, added)| *total = sum([*total, added]));
            }
        }
    }
    let mut totals: Vec<_> =
        totals.into_iter().map(|(name, total)| (&run.names[name], total)).collect();
    totals.sort_by_key(|&(name, [_, total, _, gpu, _])| (Reverse(gpu), Reverse(total), name));
    let row = |(name, total): (&str, [u64; 5])| Row {
        name: name.into(),
        numbers: total.map(|n| Some(Whole(n))).into(),
    };
    let columns = &["calls", "total_ns", "operations", "gpu_ns", "unfinished"];
    Section { key: "ranges", title: "Ranges", columns, rows: totals.into_iter().map(row).collect() }
}

/// Each process's kernel time, and how uneven those are.
pub fn processes(work: &Work) -> (Section, Section) {
    let run = work.run;
    let mut totals: Vec<_> = work.by_process().into_iter().collect();
    totals.sort_by_key(|&(id, (_, total))| (Reverse(total), id));
    let mut times: Vec<_> = totals.iter().map(|(_, (_, total))| *total).collect();
    let (all, count) = (sum(times.iter().copied()), times.len());
    let over_mean = |total| ratio(total, all, count as f64);

    let row = |&(id, (calls, total)): &(u32, (u64, u64))| Row {
        name: run.process_label(id),
        numbers: vec![
            Some(Whole(calls)),
            Some(Whole(total)),
            ratio(total, all, 100.0),
            over_mean(total),
        ],
    };
    let columns = &["calls", "total_ns", "share_percent", "to_mean_ratio"];
    let rows = totals.iter().map(row).collect();
    let processes = Section { key: "processes", title: "Kernel time by process", columns, rows };

    let rows = times.first().copied().filter(|_| count > 1).map(|most| Row {
        name: "kernel time".into(),
        numbers: [&[whole(count)][..], &spread(&mut times), &[over_mean(most)]].concat(),
    });
    let columns = &[
        "processes",
        "min_ns",
        "median_ns",
        "max_ns",
        "mean_ns",
        "deviation_ns",
        "max_to_mean_ratio",
    ];
    (
        processes,
        Section { key: "imbalance", title: "Imbalance", columns, rows: rows.into_iter().collect() },
    )
}
