//! Compares the ranges' times per call.

use foldhash::{HashMap, HashSet};
use rocprof_model::{Range, Run, TotalKind};

use super::batch_count;
use super::length::Timeline;
use super::margin::Measurement;
use super::rule::Rule;
use super::waiting::Waiting;
use crate::diff::criteria::{Check, Criteria, has_share, judge_times};
use crate::diff::pair::{self, Pair};
use crate::durations::{Durations, Order};
use crate::ranges::is_programs_own;

/// A call into the GPU's runtime can take this much longer throughout one run than in another, such
/// as when it has to wake a thread on another core.
const RUNTIME_JITTER_NS: f64 = 100e3;

/// The sum of `value` over the ranges of each name.
fn by_name(run: &Run, mut value: impl FnMut(&Range) -> u64) -> HashMap<&str, f64> {
    let mut sums = run.names.table_of(0.0);
    for range in run.ranges.iter().filter(is_programs_own) {
        sums[range.name.0 as usize] += value(&range) as f64;
    }
    run.names.iter().zip(sums).filter(|&(_, sum)| sum > 0.0).collect()
}

/// On how many threads each range ran. Their times pass side by side, so they do not add up.
fn threads(run: &Run) -> HashMap<&str, f64> {
    let mut seen = HashSet::default();
    let mut counts = by_name(run, |it| seen.insert((it.name, it.process, it.thread)).into());
    for total in run.totals_of(TotalKind::Range) {
        let is_new = seen.insert((total.name, total.process, 0));
        *counts.entry(&run.names[total.name]).or_default() += f64::from(is_new);
    }
    counts
}

fn per_call(sums: &[HashMap<&str, f64>; 2], pair: &Pair) -> [f64; 2] {
    [0, 1].map(|run| sums[run].get(pair.name).map_or(0.0, |sum| sum / pair.calls[run] as f64))
}

/// A range's waits and jitter count only if the run or its iterations slowed: `is_run_slower`.
pub fn compare<'a>(
    timelines: &[Timeline<'a, '_>; 2],
    mut rule: Rule,
    criteria: &Criteria,
    is_run_slower: bool,
) -> Vec<Pair<'a>> {
    let runs = timelines.each_ref().map(|timeline| timeline.run);
    let durations = runs.map(|run| Durations::of_ranges(run, Order::Interleaved));
    let mut pairs = Pair::all(&durations);
    // Ranges nest, so their shares are of the longest and not of their sum.
    let longest_ns = durations[1].longest_ns();
    judge_times(&mut pairs, longest_ns, rule.tolerance);

    let threads = runs.map(threads);
    if rule.run_ns == 0.0 {
        let per_thread = |pair: &Pair| Some(pair.total_ns[0]? as f64 / threads[0].get(pair.name)?);
        rule.run_ns = pairs.iter().filter_map(per_thread).fold(0.0, f64::max);
    }
    let outside = timelines.each_ref().map(|timeline| {
        by_name(timeline.run, |range| timeline.outside_ns(range.process, range.span))
    });
    let has_calls = runs.iter().all(|run| run.traced.hip_calls || run.traced.hsa_calls);
    let waited = std::cell::LazyCell::new(|| {
        runs.map(|run| {
            let waiting = Waiting::of(run, has_calls);
            by_name(run, |range| waiting.within(range))
        })
    });
    let jitter_ns = if runs[1].gpu_work().next().is_some() { RUNTIME_JITTER_NS } else { 0.0 };
    for pair in pairs.iter_mut().filter(|pair| pair.time.is_some()) {
        let groups = durations.each_ref().map(|all| &all.0[pair.name]);
        let calls = per_call(&threads, pair).map(f64::recip).into_iter().fold(f64::MAX, f64::min);
        let batches = batch_count(groups[0].durations.len().min(groups[1].durations.len()));
        let outside = per_call(&outside, pair);
        let times = [0, 1].map(|run| {
            let mean = [groups[run].total_ns.unwrap_or(0) / groups[run].calls.max(1)];
            let durations = if batches > 1 { &groups[run].durations[..] } else { &mean };
            Measurement::of_calls(durations, batches, calls, outside[run] * calls)
        });
        pair.time.iter_mut().for_each(|change| rule.complete(change, &times));
        let (Some(change), Some(limit)) = (&pair.time, criteria.limit(Check::Ranges)) else {
            continue;
        };
        let is_slowdown = |excused_ns| rule.is_slowdown(change, &times, calls, excused_ns, limit);
        // A thread that gets to its wait sooner waits for longer, though nothing is slower.
        let harmless_ns = || {
            let [old, new] = per_call(&waited, pair);
            (new - old).max(jitter_ns) * calls
        };
        pair.fails = has_share(pair, criteria.min_share, longest_ns)
            && is_slowdown(0.0)
            && (is_run_slower || is_slowdown(harmless_ns()));
    }
    pair::sort(&mut pairs);
    pairs
}
