//! Compares two runs: their lengths, iterations, kernels, ranges and functions.
//! `docs/reference/diff.md` states the method.

mod counters;
mod criteria;
mod elapsed;
mod explanation;
mod noise;
mod pair;
mod recording;
mod renames;
mod total;

use rocprof_model::{Api, IndexMap, IndexSet, Run};

use crate::durations::{Durations, Order};
use crate::overview::Overview;
use crate::samples;
use criteria::judge_times;
pub use criteria::{Check, Criteria};
pub use elapsed::Elapsed;
pub use explanation::{Basis, Explanation, Kind, Part};
use noise::judge;
pub use noise::{Change, FALSE_ALARM_RATE, MIN_CALLS, Verdict};
pub use pair::Pair;
use recording::Likeness;

/// How a new run differs from an old one. Each list has its failures first, then its other
/// changes, and is otherwise ordered by the difference of the totals.
#[derive(Debug)]
pub struct Comparison<'a> {
    /// What could not be compared.
    pub warnings: Vec<String>,
    /// What it was judged by.
    pub criteria: Criteria,
    /// The run's length and its iterations.
    pub elapsed: Elapsed<'a>,
    /// Which changes make up the difference, if both runs have times.
    pub explanation: Option<Explanation<'a>>,
    /// All kernels together. Its `time` is their total.
    pub all_kernels: Pair<'a>,
    /// The kernels.
    pub kernels: Vec<Pair<'a>>,
    /// The ranges.
    pub ranges: Vec<Pair<'a>>,
    /// The MPI functions.
    pub mpi_calls: Vec<Pair<'a>>,
    /// Each sampled function's self time in the old run and the new, if both were sampled.
    pub functions: Vec<(&'a str, [u64; 2])>,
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

/// All kernels together, each with its counters, and a warning about those.
fn compare_kernels<'a>(
    runs: [&'a Run; 2],
    criteria: &Criteria,
) -> (Pair<'a>, Vec<Pair<'a>>, Option<String>) {
    let mut durations = runs.map(|run| Durations::of_kernels(run, Order::Interleaved));
    let new_names = renames::find(runs, &durations);
    let old_names: IndexMap<_, _> = new_names.iter().map(|(&old, &new)| (new, old)).collect();
    let renamed = |(name, kernel)| (new_names.get(name).copied().unwrap_or(name), kernel);
    durations[0].0 = std::mem::take(&mut durations[0].0).into_iter().map(renamed).collect();
    let mut kernels = Pair::all(&durations);
    kernels.iter_mut().for_each(|pair| pair.old_name = old_names.get(pair.name).copied());
    let mut all = Pair::new(
        "",
        durations.each_ref().map(Durations::calls),
        durations.each_ref().map(Durations::total_ns),
        total::total_time(&durations[0], &durations[1]),
    );
    drop(durations);

    let warning = counters::compare(runs, &mut kernels);
    let counters = kernels.iter_mut().flat_map(|pair| &mut pair.counters);
    judge(counters.map(|(_, change)| change), FALSE_ALARM_RATE, criteria.tolerance);

    let all_ns = all.total_ns[1].unwrap_or(0);
    judge_times(&mut kernels, all_ns, criteria.tolerance);
    for pair in &mut kernels {
        pair.fails = criteria.kernel_fails(Check::Kernels, pair, all_ns);
    }
    pair::sort(&mut kernels);
    judge(all.time.iter_mut(), FALSE_ALARM_RATE, criteria.tolerance);
    all.fails = criteria.kernel_fails(Check::Total, &all, all_ns);
    (all, kernels, warning)
}

fn compare_mpi_calls<'a>(runs: [&'a Run; 2], criteria: &Criteria) -> Vec<Pair<'a>> {
    let calls = runs.map(|run| Durations::of_calls(run, Api::Mpi, Order::Interleaved));
    let mut pairs = Pair::all(&calls);
    judge_times(&mut pairs, calls[1].longest_ns(), criteria.elapsed_tolerance);
    pair::sort(&mut pairs);
    pairs
}

impl<'a> Comparison<'a> {
    /// Compares what has the same name in both runs, and kernels that were renamed.
    pub fn of(old: &'a Run, new: &'a Run, criteria: Criteria) -> Self {
        let runs = [old, new];
        let (all_kernels, kernels, warning) = compare_kernels(runs, &criteria);
        let (mpi_calls, functions) = (compare_mpi_calls(runs, &criteria), function_times(runs));
        let (overviews, likeness) = (runs.map(Overview::of), Likeness::of(runs));
        let (elapsed, ranges) = elapsed::compare(runs, &overviews, &likeness, &criteria);
        let mut comparison = Self {
            warnings: Vec::new(),
            criteria,
            elapsed,
            explanation: None,
            all_kernels,
            kernels,
            ranges,
            mpi_calls,
            functions,
        };
        comparison.explanation = Explanation::of(&comparison, runs, &overviews, &likeness);
        comparison.warnings = comparison.warnings_about(runs);
        comparison.warnings.extend(warning);
        comparison
    }

    fn warnings_about(&self, runs: [&Run; 2]) -> Vec<String> {
        let Self { all_kernels, kernels, ranges, functions, .. } = self;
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
        if functions.is_empty() && runs.iter().any(|run| !run.samples.is_empty()) {
            warnings.push(
                "the runs were not sampled with the same timer, so functions are not compared"
                    .into(),
            );
        }
        warnings
    }

    /// The explanation, unless there is only noise to explain.
    pub fn explanation_of_change(&self) -> Option<&Explanation<'a>> {
        let Criteria { tolerance, fail_above, .. } = self.criteria;
        let has_changed = |time: &Change| {
            let is_above_limit =
                time.percent().zip(fail_above).is_some_and(|(it, limit)| it > limit);
            time.differs(tolerance) || is_above_limit
        };
        let mut wholes =
            [Check::Run, Check::Iterations, Check::Total].into_iter().flat_map(|it| self.pairs(it));
        let is_wanted =
            wholes.any(|pair| pair.time.as_ref().is_some_and(has_changed)) || self.fails();
        self.explanation.as_ref().filter(|it| is_wanted && !it.parts.is_empty())
    }

    /// What a check looks at.
    pub fn pairs(&self, check: Check) -> Vec<&Pair<'a>> {
        let Elapsed { run, first_to_last_kernel, iterations, .. } = &self.elapsed;
        match check {
            Check::Kernels => self.kernels.iter().collect(),
            Check::Total => vec![&self.all_kernels],
            Check::Run => run.iter().chain(first_to_last_kernel).collect(),
            Check::Iterations => iterations.iter().collect(),
            Check::Ranges => self.ranges.iter().collect(),
        }
    }

    /// Whether the runs have what a check needs, without which it cannot fail.
    pub fn can_check(&self, check: Check) -> bool {
        match check {
            Check::Kernels | Check::Total => self.all_kernels.time.is_some(),
            _ => {
                self.elapsed.is_checked && self.pairs(check).iter().any(|pair| pair.time.is_some())
            }
        }
    }

    /// The checks that were asked for and could be made.
    pub fn checked(&self) -> impl Iterator<Item = Check> {
        let is_made =
            |&check: &Check| self.criteria.limit(check).is_some() && self.can_check(check);
        Check::ALL.into_iter().filter(is_made)
    }

    /// Whether the old run and the new have anything to compare. If either has kernels, both must.
    pub fn has_records(&self) -> [bool; 2] {
        [0, 1].map(|run| {
            let has_calls = |pairs: &[Pair]| pairs.iter().any(|pair| pair.calls[run] > 0);
            let has_others =
                has_calls(&self.ranges) || has_calls(&self.mpi_calls) || !self.functions.is_empty();
            has_calls(&self.kernels) || self.kernels.is_empty() && has_others
        })
    }

    /// Whether anything that is checked slowed by more than [`Criteria::fail_above`].
    pub fn fails(&self) -> bool {
        Check::ALL.into_iter().flat_map(|check| self.pairs(check)).any(|pair| pair.fails)
    }
}
