//! Compares the counters and launch properties of two runs' kernels.

use rocprof_model::Run;
use rocprof_text::shorten;

use super::noise::Change;
use super::pair::Pair;
use crate::counters::{Series, map_renamed_series};
use crate::estimates::{self, Outcome};

/// Fills in each kernel's counters. Returns a warning if some have no estimate to compare.
pub fn compare<'a>(runs: [&'a Run; 2], kernels: &mut [Pair<'a>]) -> Option<String> {
    let names: Vec<_> = kernels.iter().map(Pair::names).collect();
    let change =
        |[old, new]: [&Series<'a>; 2]| (old.name, Change::of_values(&old.values, &new.values));
    for (pair, counters) in kernels.iter_mut().zip(map_renamed_series(runs, &names, change)) {
        pair.counters = counters;
    }
    if !runs.iter().any(|run| run.has_rotating_counters) {
        return None;
    }

    // The plain mean of some calls depends on which launch sizes they happened to have.
    let [old, new] = [0, 1].map(|at| {
        estimates::of_counters(runs[at], &Vec::from_iter(names.iter().map(|names| names[at])))
    });
    let mut incomplete = Vec::new();
    for ((pair, old), new) in kernels.iter_mut().zip(old).zip(new) {
        pair.counters.retain_mut(|(name, change)| match (old.get(name), new.get(name)) {
            (Some(Ok(old)), Some(Ok(new))) => {
                if [old.samples, new.samples] != pair.calls {
                    *change = Change::of_estimates([*old, *new]);
                }
                true
            }
            // A launch property is known for every call.
            (None, None) => true,
            _ => false,
        });
        let is_unknown =
            |(name, old): (_, &Outcome)| new.get(name).is_some_and(|new| old.and(*new).is_err());
        let is_incomplete = !pair.calls.contains(&0) && old.iter().any(is_unknown);
        incomplete.extend(is_incomplete.then_some(pair.name));
    }
    let (first, others) = incomplete.split_first()?;
    let more =
        if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
    Some(format!(
        "some counters of {}{more} are not compared, because the calls are too few or differ too \
         much for an estimate",
        shorten(first, 60)
    ))
}
