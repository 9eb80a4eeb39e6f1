//! The change of the time of all kernels together.

use super::noise::{Batches, Change, MIN_CALLS, USUAL_BATCHES};
use super::pair::as_reals;
use crate::durations::{Durations, Group};

/// The total is tested if kernels with enough calls have this much of the time.
const MIN_TESTED_PART: f64 = 0.9;

/// Each batch has its share of every kernel's calls, so that an added kernel raises them all.
pub fn total_time(old: &Durations, new: &Durations) -> Option<Change> {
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
