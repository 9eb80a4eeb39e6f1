//! Pairs a kernel that only the old run has with the instance that replaced it in the new run.

mod name;

use foldhash::{HashMap, HashSet};
use rocprof_model::{IndexMap, Run};

use crate::durations::{Durations, plain_name};
use crate::statistics::sum;
use name::Instance;
pub use name::changes;

/// An instance is compared with this many on each side of it, by name, calls and launch order.
const NEIGHBOURS: usize = 8;
/// Calls that differ by no more than this ratio count as equally many.
const SIMILAR_CALLS: f64 = 1.1;
/// With calls that differ by more than this ratio, a call no longer does the same work.
const MAX_CALLS_RATIO: f64 = 2.0;

#[derive(Clone, Copy)]
struct Kernel<'a> {
    name: &'a str,
    calls: u64,
    /// How many kernels of both runs were first launched before it, and how many others since.
    place: (usize, usize),
}

/// The kernels' names in the order of their first launches. `None` if only totals are known.
fn in_launch_order<'a>(run: &'a Run, kernels: &Durations) -> Option<Vec<&'a str>> {
    let (mut firsts, mut places) = (run.names.table_of(None), vec![0; run.processes.len()]);
    run.processes_in_order().into_iter().enumerate().for_each(|(at, id)| places[id as usize] = at);
    for (row, kernel) in run.kernel_table().numbered().filter(|(_, it)| it.is_kernel()) {
        let launch = (places[kernel.process as usize], kernel.span.begin, row);
        let first = &mut firsts[kernel.name.0 as usize];
        if first.as_ref().is_none_or(|first| launch < *first) {
            *first = Some(launch);
        }
    }
    let mut firsts: Vec<_> =
        firsts.into_iter().zip(run.names.iter()).filter(|(first, _)| first.is_some()).collect();
    firsts.sort_unstable();
    let mut seen = HashSet::default();
    let names = firsts.into_iter().map(|(_, name)| plain_name(name));
    let names: Vec<_> =
        names.filter(|name| kernels.0.contains_key(name) && seen.insert(*name)).collect();
    (names.len() == kernels.0.len()).then_some(names)
}

fn placed<'a>(order: Vec<&'a str>, own: &Durations, other: &Durations) -> Vec<Kernel<'a>> {
    let mut place = (0, 0);
    let kernel = |name| {
        let is_shared = other.0.contains_key(name);
        place = if is_shared { (place.0 + 1, 0) } else { (place.0, place.1 + 1) };
        Kernel { name, calls: own.0[name].calls, place }
    };
    order.into_iter().map(kernel).collect()
}

/// Compares numbers of calls between runs, one of which may have made more steps.
struct Calls {
    /// The new run's calls over the old run's.
    scale: f64,
}

impl Calls {
    fn of([old, new]: &[Durations; 2]) -> Self {
        let shared = |own: &Durations, other: &Durations| {
            let shared = own.0.iter().filter(|(name, _)| other.0.contains_key(*name));
            sum(shared.map(|(_, kernel)| kernel.calls))
        };
        Self { scale: shared(new, old).max(1) as f64 / shared(old, new).max(1) as f64 }
    }

    /// The greater number over the smaller.
    fn ratio(&self, old: &Kernel, new: &Kernel) -> f64 {
        let ratio = new.calls.max(1) as f64 / old.calls.max(1) as f64;
        let size = |ratio: f64| ratio.max(1.0 / ratio);
        size(ratio).min(size(ratio / self.scale))
    }
}

fn grouped<'a, K: std::hash::Hash + Eq>(
    kernels: &[Vec<Kernel<'a>>; 2],
    key: impl Fn(&Kernel<'a>) -> Option<K>,
) -> impl Iterator<Item = [Vec<Kernel<'a>>; 2]> {
    let mut groups = IndexMap::<_, [Vec<_>; 2]>::default();
    for (run, kernels) in kernels.iter().enumerate() {
        for (key, kernel) in kernels.iter().filter_map(|kernel| Some((key(kernel)?, *kernel))) {
            groups.entry(key).or_default()[run].push(kernel);
        }
    }
    groups.into_values()
}

/// Lambdas and generated kernels are numbered in order, so code that is added before them shifts
/// every number, and one name can stand for different kernels in the two runs.
fn renumbered<'a>(kernels: &[Vec<Kernel<'a>>; 2], calls: &Calls) -> Vec<[&'a str; 2]> {
    let mut pairs = Vec::new();
    for [old, new] in grouped(kernels, |kernel| name::without_ordinals(kernel.name)) {
        let both = old.iter().zip(&new);
        if old.len() == new.len()
            && old.iter().any(|kernel| !kernel.is_shared())
            && both.clone().all(|(old, new)| calls.ratio(old, new) <= SIMILAR_CALLS)
        {
            pairs.extend(both.map(|(old, new)| [old.name, new.name]));
        }
    }
    pairs
}

impl Kernel<'_> {
    fn is_shared(&self) -> bool {
        self.place.1 == 0
    }
}

/// Each old kernel's index with those of the new ones that are nearest to it by `key`.
fn neighbours<'a, K: Ord>(
    [old, new]: &[Vec<Kernel<'a>>; 2],
    key: impl Fn(&Kernel<'a>) -> K,
) -> Vec<(usize, usize)> {
    let mut sorted: Vec<_> = (0..new.len()).collect();
    sorted.sort_by_key(|&at| key(&new[at]));
    let near = |(from, kernel)| {
        let middle = sorted.partition_point(|&at| key(&new[at]) < key(kernel));
        let first = middle.saturating_sub(NEIGHBOURS).min(new.len().saturating_sub(2 * NEIGHBOURS));
        sorted[first..].iter().take(2 * NEIGHBOURS).map(move |&to| (from, to))
    };
    old.iter().enumerate().flat_map(near).collect()
}

/// Pairs instances of one stem, the most alike first. Their times play no part, or a slowdown
/// could choose a partner that hides it.
fn assign<'a>(group: &[Vec<Kernel<'a>>; 2], calls: &Calls) -> Vec<[&'a str; 2]> {
    let [old, new] = group;
    let [old_names, new_names] = group
        .each_ref()
        .map(|kernels| kernels.iter().map(|it| Instance::of(it.name)).collect::<Vec<_>>());
    let mut candidates = neighbours(group, |kernel| kernel.name);
    candidates.extend(neighbours(group, |kernel| kernel.place));
    candidates.extend(neighbours(group, |kernel| (kernel.calls, kernel.place)));
    candidates.sort_unstable();
    candidates.dedup();
    let with_cost = |(from, to): (usize, usize)| {
        let (before, after) = (&old_names[from], &new_names[to]);
        let (ratio, has_other_words) =
            (calls.ratio(&old[from], &new[to]), !before.has_words_of(after));
        let max_ratio = if has_other_words { SIMILAR_CALLS } else { MAX_CALLS_RATIO };
        if ratio > max_ratio || has_other_words && before.is_launcher {
            return None;
        }
        let (a, b) = (old[from].place, new[to].place);
        let unlike = (has_other_words, ratio > SIMILAR_CALLS, before.distance(after));
        Some(((unlike, ratio > 1.0, a.0.abs_diff(b.0), a.1.abs_diff(b.1)), from, to))
    };
    let mut candidates: Vec<_> = candidates.into_iter().filter_map(with_cost).collect();
    candidates.sort_unstable();
    let (mut is_taken, mut pairs) = ([vec![false; old.len()], vec![false; new.len()]], Vec::new());
    for (_, from, to) in candidates {
        if !is_taken[0][from] && !is_taken[1][to] {
            (is_taken[0][from], is_taken[1][to]) = (true, true);
            pairs.push([old[from].name, new[to].name]);
        }
    }
    pairs
}

/// The new name of each of the old run's kernels that was renamed.
pub fn find<'a>(runs: [&'a Run; 2], kernels: &[Durations<'a>; 2]) -> HashMap<&'a str, &'a str> {
    let [old, new] = kernels;
    let has_own =
        |own: &Durations, other: &Durations| own.0.keys().any(|name| !other.0.contains_key(name));
    if !has_own(old, new) || !has_own(new, old) {
        return HashMap::default();
    }
    let orders = in_launch_order(runs[0], old).zip(in_launch_order(runs[1], new));
    let is_ordered = orders.is_some();
    let by_total = |kernels: &Durations<'a>| kernels.0.keys().copied().collect();
    let (old_order, new_order) = orders.unwrap_or_else(|| (by_total(old), by_total(new)));
    let calls = Calls::of(kernels);
    let mut kernels = [placed(old_order, old, new), placed(new_order, new, old)];

    let mut pairs = if is_ordered { renumbered(&kernels, &calls) } else { Vec::new() };
    for (run, kernels) in kernels.iter_mut().enumerate() {
        let paired: HashSet<_> = pairs.iter().map(|pair| pair[run]).collect();
        kernels.retain(|kernel| !kernel.is_shared() && !paired.contains(kernel.name));
    }
    for group in grouped(&kernels, |kernel| Some(name::stem(kernel.name))) {
        pairs.extend(assign(&group, &calls));
    }
    pairs.into_iter().filter(|[old, new]| old != new).map(|[old, new]| (old, new)).collect()
}

#[cfg(test)]
mod tests;
