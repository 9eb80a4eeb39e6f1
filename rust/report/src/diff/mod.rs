//! Two runs, kernel by kernel. `docs/diff.md` states the method.

mod noise;
mod render;

use crate::Run;
use crate::kernels::{Kernel, Kernels};
use crate::names::IndexSet;
use noise::{Batches, Change, FALSE_ALARM_RATE, LEAST_CALLS, USUAL_BATCHES, Verdict, judge};

/// Kernels with this percentage of the time are tested apart from the many small ones, and can fail
/// a comparison on few calls.
const LARGE_SHARE: f64 = 1.0;
/// The total is tested if kernels with enough calls have this much of the time.
const LEAST_TESTED_PART: f64 = 0.9;

/// What counts as a change, and as a failure. All are in percent.
#[derive(Clone, Copy, Debug)]
pub struct Criteria {
    /// How much two runs of one program may differ, which neither run can show by itself.
    pub tolerance: f64,
    /// The greatest slowdown that passes.
    pub fail_above: Option<f64>,
    /// A kernel with less of the new run's kernel time does not fail by itself.
    pub least_share: f64,
}

/// How a new run differs from an old one.
#[derive(Debug)]
pub struct Comparison<'a> {
    /// What could not be compared.
    pub warnings: Vec<String>,
    criteria: Criteria,
    /// All kernels together. Its `time` is their total.
    whole: Pair<'a>,
    /// Failures first, then other changes, each by the difference of the totals.
    kernels: Vec<Pair<'a>>,
}

/// A kernel in the old run and the new.
#[derive(Debug)]
struct Pair<'a> {
    name: &'a str,
    calls: [u64; 2],
    total_ns: [Option<u64>; 2],
    /// Of a call.
    time: Option<Change>,
    /// With its launch properties.
    counters: Vec<(&'a str, Change)>,
    fails: bool,
}

fn as_reals(kernel: &Kernel) -> Vec<f64> {
    kernel.durations.iter().map(|&duration| duration as f64).collect()
}

fn time_per_call(old: &Kernel, new: &Kernel) -> Option<Change> {
    if !old.durations.is_empty() && !new.durations.is_empty() {
        return Some(Change::of_values(&as_reals(old), &as_reals(new)));
    }
    let mean = |kernel: &Kernel| Some(kernel.total_ns? as f64 / kernel.calls as f64);
    Some(Change::untested(mean(old)?, mean(new)?))
}

/// Each batch has its part of every kernel's calls, so that an added kernel raises them all.
fn total_time(old: &Kernels, new: &Kernels) -> Option<Change> {
    let change = Change::untested(old.total_ns()? as f64, new.total_ns()? as f64);
    let time = |kernel: &Kernel| kernel.total_ns.unwrap_or(0) as f64;
    let is_measured = |own: &Kernels, other: &Kernels, batches: usize| {
        let shared = own.by_name.iter().filter(|(name, _)| other.by_name.contains_key(*name));
        let unmeasured = shared.filter(|(_, kernel)| kernel.durations.len() < batches);
        let all: f64 = own.by_name.values().map(time).sum();
        unmeasured.map(|(_, kernel)| time(kernel)).sum::<f64>() <= (1.0 - LEAST_TESTED_PART) * all
    };
    let totals = |kernels: &Kernels, batches: usize| {
        let mut totals = Batches { means: vec![0.0; batches], medians: vec![0.0; batches] };
        for kernel in kernels.by_name.values() {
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
    let batches = [USUAL_BATCHES, LEAST_CALLS]
        .into_iter()
        .find(|&batches| is_measured(old, new, batches) && is_measured(new, old, batches));
    // The calls of the kernels in which the time is spent.
    let calls = |kernels: &Kernels| {
        let weighted =
            kernels.by_name.values().map(|kernel| time(kernel) * (kernel.calls as f64).ln());
        (weighted.sum::<f64>() / kernels.total_ns().unwrap_or(0).max(1) as f64).exp()
    };
    let Some(batches) = batches else { return Some(change) };
    let calls = calls(old).min(calls(new));
    Some(change.with_batches(&totals(old, batches), &totals(new, batches), calls))
}

impl<'a> Pair<'a> {
    fn of(name: &'a str, runs: [&Kernels<'a>; 2]) -> Self {
        let kernels = runs.map(|run| run.by_name.get(name));
        let (mut time, mut counters) = (None, Vec::new());
        if let [Some(old), Some(new)] = kernels {
            time = time_per_call(old, new);
            let later = runs[1].series(new);
            counters.extend(runs[0].series(old).into_iter().filter_map(|(name, series)| {
                Some((name, Change::of_values(&series.values, &later.get(name)?.values)))
            }));
            counters.shrink_to_fit();
        }
        Self {
            name,
            calls: kernels.map(|kernel| kernel.map_or(0, |kernel| kernel.calls)),
            total_ns: kernels.map(|kernel| kernel?.total_ns),
            time,
            counters,
            fails: false,
        }
    }

    fn added_ns(&self) -> i128 {
        let [old, new] = self.total_ns.map(|total| i128::from(total.unwrap_or(0)));
        new - old
    }

    fn is_above(&self, limit: f64) -> bool {
        self.time.as_ref().is_some_and(|time| time.is_above(limit))
    }

    fn verdict(&self) -> Option<Verdict> {
        self.time.as_ref().map(Change::verdict)
    }

    fn has_changed(&self) -> bool {
        self.calls[0] != self.calls[1]
            || matches!(self.verdict(), Some(Verdict::Higher | Verdict::Lower))
    }
}

/// Names the counters that only `own` has.
fn lone_counters(own: &Run, other: &Run, which: &str) -> Option<String> {
    const MOST_NAMED: usize = 5;
    fn counters(run: &Run) -> impl Iterator<Item = &str> {
        let table = &run.dispatches;
        (0..table.columns.len()).filter(|&at| !table.is_property[at]).map(|at| table.full_name(at))
    }
    let shared: IndexSet<_> = counters(other).collect();
    let mut lone = counters(own).filter(|name| !shared.contains(name));
    let named = lone.by_ref().take(MOST_NAMED).collect::<Vec<_>>().join(", ");
    let more = Some(lone.count()).filter(|&more| more > 0).map(|more| format!(" and {more} more"));
    (!named.is_empty())
        .then(|| format!("only the {which} run has {named}{}", more.unwrap_or_default()))
}

impl<'a> Comparison<'a> {
    /// Compares the kernels that have the same name.
    pub fn of(old: &'a Run, new: &'a Run, criteria: Criteria) -> Self {
        let runs = [&Kernels::interleaved(old), &Kernels::interleaved(new)];
        let names: IndexSet<_> = runs.iter().flat_map(|run| run.by_name.keys()).collect();
        let mut kernels: Vec<_> = names.into_iter().map(|name| Pair::of(name, runs)).collect();
        let mut whole = Pair {
            name: "",
            calls: runs.map(Kernels::calls),
            total_ns: runs.map(Kernels::total_ns),
            time: total_time(runs[0], runs[1]),
            counters: Vec::new(),
            fails: false,
        };
        let all = whole.total_ns[1].unwrap_or(0) as f64;
        let has_share =
            |pair: &Pair, share: f64| 100.0 * pair.total_ns[1].unwrap_or(0) as f64 >= share * all;
        judge(whole.time.iter_mut(), FALSE_ALARM_RATE, criteria.tolerance);
        for is_large in [true, false] {
            let family = kernels.iter_mut().filter(|pair| has_share(pair, LARGE_SHARE) == is_large);
            let times = family.filter_map(|pair| pair.time.as_mut());
            judge(times, FALSE_ALARM_RATE / 2.0, criteria.tolerance);
        }
        let counters = kernels.iter_mut().flat_map(|pair| &mut pair.counters);
        judge(counters.map(|(_, change)| change), FALSE_ALARM_RATE, criteria.tolerance);

        if let Some(limit) = criteria.fail_above {
            for pair in kernels.iter_mut().chain([&mut whole]) {
                let is_unopposed = pair.time.as_ref().is_some_and(Change::is_unopposed)
                    && pair.is_above(criteria.tolerance)
                    && has_share(pair, LARGE_SHARE);
                pair.fails = (pair.verdict() == Some(Verdict::Higher) || is_unopposed)
                    && pair.is_above(limit)
                    && has_share(pair, criteria.least_share);
            }
        }
        kernels
            .sort_by_cached_key(|pair| (!pair.fails, !pair.has_changed(), -pair.added_ns().abs()));

        let mut warnings = Vec::new();
        for (own, other, which) in [(runs[0], runs[1], "old"), (runs[1], runs[0], "new")] {
            warnings.extend(own.run.warnings.iter().cloned());
            warnings.extend(lone_counters(own.run, other.run, which));
            if own.total_ns().is_none() && other.total_ns().is_some() {
                warnings.push(format!(
                    "the {which} run has no kernel times, so times are not compared"
                ));
            }
        }
        if !whole.calls.contains(&0) && kernels.iter().all(|pair| pair.calls.contains(&0)) {
            warnings.push("the runs have no kernel name in common".into());
        }
        Self { warnings, criteria, whole, kernels }
    }

    /// The kernel calls of the old run and of the new.
    pub fn calls(&self) -> [u64; 2] {
        self.whole.calls
    }

    /// Whether both runs have kernel times, without which nothing can fail.
    pub fn has_times(&self) -> bool {
        self.whole.time.is_some()
    }

    /// Whether a kernel, or all together, slowed by more than [`Criteria::fail_above`].
    pub fn fails(&self) -> bool {
        self.whole.fails || self.kernels.iter().any(|pair| pair.fails)
    }
}
