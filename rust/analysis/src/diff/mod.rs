//! Compares two runs by kernel, range and function. `docs/diff.md` states the method.

mod noise;
mod pair;

use rocprof_model::{Api, IndexMap, IndexSet, Run};

use crate::counters::{Series, map_series};
use crate::durations::{Durations, Group, Order};
use crate::samples;
use noise::{Batches, USUAL_BATCHES, judge};
pub use noise::{Change, FALSE_ALARM_RATE, MIN_CALLS, Verdict};
pub use pair::Pair;
use pair::as_reals;

/// Kernels with this percentage of the time are tested apart from the many small ones, and can fail
/// a comparison on few calls.
const LARGE_SHARE: f64 = 1.0;
/// The total is tested if kernels with enough calls have this much of the time.
const MIN_TESTED_PART: f64 = 0.9;

/// What counts as a change, and as a failure. All are in percent.
#[derive(Clone, Copy, Debug)]
pub struct Criteria {
    /// How much two runs of one program may differ, which neither run can show by itself.
    pub tolerance: f64,
    /// The greatest slowdown that passes.
    pub fail_above: Option<f64>,
    /// A kernel with less of the new run's kernel time does not fail by itself.
    pub min_share: f64,
}

/// How a new run differs from an old one. Each list has its failures first, then its other
/// changes, and is otherwise ordered by the difference of the totals.
#[derive(Debug)]
pub struct Comparison<'a> {
    /// What could not be compared.
    pub warnings: Vec<String>,
    /// What it was judged by.
    pub criteria: Criteria,
    /// All kernels together. Its `time` is their total.
    pub all_kernels: Pair<'a>,
    /// The kernels.
    pub kernels: Vec<Pair<'a>>,
    /// The ranges. They can fail the comparison only if neither run has a kernel.
    pub ranges: Vec<Pair<'a>>,
    /// The MPI functions.
    pub mpi_calls: Vec<Pair<'a>>,
    /// Each sampled function's self time in the old run and the new, if both were sampled.
    pub functions: Vec<(&'a str, [u64; 2])>,
}

/// Each batch has its share of every kernel's calls, so that an added kernel raises them all.
fn total_time(old: &Durations, new: &Durations) -> Option<Change> {
    let change = Change::untested(old.total_ns()? as f64, new.total_ns()? as f64);
    let time = |kernel: &Group| kernel.total_ns.unwrap_or(0) as f64;
    let is_measured = |own: &Durations, other: &Durations, batches: usize| {
        let shared = own.0.iter().filter(|(name, _)| other.0.contains_key(*name));
        let unmeasured = shared.filter(|(_, kernel)| kernel.durations.len() < batches);
        let all: f64 = own.0.values().map(time).sum();
        unmeasured.map(|(_, kernel)| time(kernel)).sum::<f64>() <= (1.0 - MIN_TESTED_PART) * all
    };
    let totals = |kernels: &Durations, batches: usize| {
        let mut totals = Batches { means: vec![0.0; batches], medians: vec![0.0; batches] };
        for kernel in kernels.0.values() {
            let own = (kernel.durations.len() >= batches)
                .then(|| Batches::of(&as_reals(kernel), batches));
            let total =
                |call: Option<f64>| call.map_or(time(kernel), |ns| ns * kernel.calls as f64);
            for at in 0..batches {
                totals.means[at] += total(own.as_ref().map(|own| own.means[at]));
                totals.medians[at] += total(own.as_ref().map(|own| own.medians[at]));
            }
        }
        totals
    };
    let batches = [USUAL_BATCHES, MIN_CALLS]
        .into_iter()
        .find(|&batches| is_measured(old, new, batches) && is_measured(new, old, batches));
    // The calls of the kernels in which the time is spent.
    let calls = |kernels: &Durations| {
        let weighted = kernels.0.values().map(|kernel| time(kernel) * (kernel.calls as f64).ln());
        (weighted.sum::<f64>() / kernels.total_ns().unwrap_or(0).max(1) as f64).exp()
    };
    let Some(batches) = batches else { return Some(change) };
    let calls = calls(old).min(calls(new));
    Some(change.with_batches(&totals(old, batches), &totals(new, batches), calls))
}

/// Names the counters that only `own` has.
fn unshared_counters(own: &Run, other: &Run, which: &str) -> Option<String> {
    const MAX_NAMED: usize = 5;
    fn counters(run: &Run) -> impl Iterator<Item = &str> {
        let table = &run.counters;
        (0..table.columns.len())
            .filter(|&at| !table.columns[at].is_property)
            .map(|at| table.full_name(at))
    }
    let shared: IndexSet<_> = counters(other).collect();
    let mut unshared = counters(own).filter(|name| !shared.contains(name));
    let named = unshared.by_ref().take(MAX_NAMED).collect::<Vec<_>>().join(", ");
    let more =
        Some(unshared.count()).filter(|&more| more > 0).map(|more| format!(" and {more} more"));
    (!named.is_empty())
        .then(|| format!("only the {which} run has {named}{}", more.unwrap_or_default()))
}

/// Whether a pair's new time is at least `percent` of `all_ns`.
fn has_share(pair: &Pair, percent: f64, all_ns: u64) -> bool {
    100.0 * pair.total_ns[1].unwrap_or(0) as f64 >= percent * all_ns as f64
}

impl Criteria {
    fn fails(&self, pair: &Pair, all_ns: u64) -> bool {
        let is_consistently_slower = pair.time.as_ref().is_some_and(Change::is_consistently_higher)
            && pair.is_above(self.tolerance)
            && has_share(pair, LARGE_SHARE, all_ns);
        self.fail_above.is_some_and(|limit| pair.is_above(limit))
            && (pair.verdict() == Some(Verdict::Higher) || is_consistently_slower)
            && has_share(pair, self.min_share, all_ns)
    }

    /// Gives each pair its verdict, and sorts them. Shares are of `all_ns`.
    fn judge_times(&self, pairs: &mut [Pair], all_ns: u64) {
        for is_large in [true, false] {
            let family =
                pairs.iter_mut().filter(|pair| has_share(pair, LARGE_SHARE, all_ns) == is_large);
            judge(
                family.filter_map(|pair| pair.time.as_mut()),
                FALSE_ALARM_RATE / 2.0,
                self.tolerance,
            );
        }
        pairs.iter_mut().for_each(|pair| pair.fails = self.fails(pair, all_ns));
        pairs.sort_by_cached_key(|pair| (!pair.fails, !pair.has_changed(), -pair.added_ns().abs()));
    }

    /// Ranges nest, so their shares are of the longest and not of their sum.
    fn compare<'a>(&self, runs: [Durations<'a>; 2]) -> Vec<Pair<'a>> {
        let mut pairs = Pair::all(&runs);
        let longest = runs[1].0.first().and_then(|(_, group)| group.total_ns);
        self.judge_times(&mut pairs, longest.unwrap_or(0));
        pairs
    }
}

fn function_times(runs: [&Run; 2]) -> Vec<(&str, [u64; 2])> {
    let mut times = IndexMap::<_, [u64; 2]>::default();
    if let Some(timer) = samples::timer(&runs) {
        for (at, run) in runs.into_iter().enumerate() {
            for function in
                samples::by_function(run, timer).iter().filter(|function| function.self_ns > 0)
            {
                times.entry(function.name).or_default()[at] = function.self_ns;
            }
        }
    }
    let mut times = Vec::from_iter(times);
    times.sort_by_key(|&(_, [old, new])| u64::MAX - old.abs_diff(new));
    times
}

impl<'a> Comparison<'a> {
    /// Compares what has the same name in both runs.
    pub fn of(old: &'a Run, new: &'a Run, criteria: Criteria) -> Self {
        let runs = [old, new];
        let durations = runs.map(|run| Durations::of_kernels(run, Order::Interleaved));
        let mut kernels = Pair::all(&durations);
        let mut all_kernels = Pair {
            name: "",
            calls: durations.each_ref().map(Durations::calls),
            total_ns: durations.each_ref().map(Durations::total_ns),
            time: total_time(&durations[0], &durations[1]),
            counters: Vec::new(),
            fails: false,
        };
        drop(durations);

        let names: Vec<_> = kernels.iter().map(|pair| pair.name).collect();
        let change =
            |[old, new]: [&Series<'a>; 2]| (old.name, Change::of_values(&old.values, &new.values));
        for (pair, counters) in kernels.iter_mut().zip(map_series(runs, &names, change)) {
            pair.counters = counters;
        }
        let counters = kernels.iter_mut().flat_map(|pair| &mut pair.counters);
        judge(counters.map(|(_, change)| change), FALSE_ALARM_RATE, criteria.tolerance);

        let all_ns = all_kernels.total_ns[1].unwrap_or(0);
        criteria.judge_times(&mut kernels, all_ns);
        judge(all_kernels.time.iter_mut(), FALSE_ALARM_RATE, criteria.tolerance);
        all_kernels.fails = criteria.fails(&all_kernels, all_ns);

        let never_failing = Criteria { fail_above: None, ..criteria };
        let for_ranges = if kernels.is_empty() { criteria } else { never_failing };
        let ranges =
            for_ranges.compare(runs.map(|run| Durations::of_ranges(run, Order::Interleaved)));
        let mpi_calls = never_failing
            .compare(runs.map(|run| Durations::of_calls(run, Api::Mpi, Order::Interleaved)));

        let mut warnings = Vec::new();
        for (at, which) in [(0, "old"), (1, "new")] {
            warnings.extend(runs[at].warnings.iter().cloned());
            warnings.extend(unshared_counters(runs[at], runs[1 - at], which));
            if all_kernels.total_ns[at].is_none() && all_kernels.total_ns[1 - at].is_some() {
                warnings.push(format!(
                    "the {which} run has no kernel times, so times are not compared"
                ));
            }
        }
        if !all_kernels.calls.contains(&0) && kernels.iter().all(|pair| pair.calls.contains(&0)) {
            warnings.push("the runs have no kernel name in common".into());
        }
        if kernels.is_empty()
            && !ranges.is_empty()
            && ranges.iter().all(|pair| pair.calls.contains(&0))
        {
            warnings.push("the runs have no range name in common".into());
        }
        let functions = function_times(runs);
        if functions.is_empty() && runs.iter().any(|run| !run.samples.is_empty()) {
            warnings.push(
                "the runs were not sampled with the same timer, so functions are not compared"
                    .into(),
            );
        }
        Self { warnings, criteria, all_kernels, kernels, ranges, mpi_calls, functions }
    }

    /// What can fail the comparison: the kernels, or the ranges if neither run has a kernel.
    pub fn checked(&self) -> &[Pair<'a>] {
        if self.kernels.is_empty() { &self.ranges } else { &self.kernels }
    }

    /// Whether the old run and the new have anything to compare. If either has kernels, both must.
    pub fn has_records(&self) -> [bool; 2] {
        [0, 1].map(|run| {
            let has_calls = |pairs: &[Pair]| pairs.iter().any(|pair| pair.calls[run] > 0);
            let has_others = has_calls(&self.mpi_calls) || !self.functions.is_empty();
            has_calls(self.checked()) || self.kernels.is_empty() && has_others
        })
    }

    /// Whether both runs have times for what is checked, without which nothing can fail.
    pub fn has_times(&self) -> bool {
        [0, 1].into_iter().all(|run| self.checked().iter().any(|pair| pair.total_ns[run].is_some()))
    }

    /// Whether anything that is checked slowed by more than [`Criteria::fail_above`].
    pub fn fails(&self) -> bool {
        self.all_kernels.fails || self.checked().iter().any(|pair| pair.fails)
    }
}
