//! When a longer elapsed time is a slowdown.

use super::margin::{Margin, Measurement};
use crate::diff::noise::{Change, Verdict};

/// A hiccup of the machine may take this part of a run.
const HICCUP_SHARE: f64 = 0.02;
/// A stall in one of many calls must take this part of the run, since it says little of the others.
const STALL_SHARE: f64 = 0.1;
/// Less added time than this percentage of the run fails nothing.
const MIN_PERCENT_OF_RUN: f64 = 1.0;
/// Caches, the CPU's clock and the scheduler can add this much to every call of one run, or this
/// much in all.
const JITTER_PER_CALL_NS: f64 = 20e3;
const JITTER_NS: f64 = 2e6;
/// A rise that small must be at least this percentage.
const BEYOND_JITTER_PERCENT: f64 = 75.0;

/// What the elapsed times of two runs are judged by.
#[derive(Clone, Copy)]
pub struct Rule {
    /// The length of the shorter run, without its start-up.
    pub run_ns: f64,
    /// In percent.
    pub tolerance: f64,
    /// What recording the new run may have cost, beyond what it cost the old.
    pub overhead_ns: f64,
}

impl Rule {
    fn margin(&self, change: &Change) -> Margin {
        let hiccup_share = if change.is_consistently_higher() { HICCUP_SHARE } else { STALL_SHARE };
        Margin { run_ns: self.run_ns, hiccup_share, tolerance: self.tolerance }
    }

    /// Lets the margin decide where the test of batches has shown no change.
    pub fn complete(&self, change: &mut Change, times: &[Measurement; 2]) {
        if matches!(change.verdict(), Verdict::WithinNoise | Verdict::Untested)
            && let Some(verdict) = self.margin(change).verdict(times)
        {
            change.decide(verdict);
        }
    }

    /// Whether it is slower by more than `limit` percent, and by enough time to matter. The `times`
    /// are those of `calls` calls, and `excused_ns` of their difference do not count.
    pub fn is_slowdown(
        &self,
        change: &Change,
        times: &[Measurement; 2],
        calls: f64,
        excused_ns: f64,
        limit: f64,
    ) -> bool {
        let is_enough = |[old, new]: [f64; 2]| {
            let added = new - old - excused_ns - self.overhead_ns;
            let is_jitter = added < JITTER_NS.max(JITTER_PER_CALL_NS * calls);
            let limit = if is_jitter { limit.max(BEYOND_JITTER_PERCENT) } else { limit };
            100.0 * added > (limit * old).max(MIN_PERCENT_OF_RUN.min(limit) * self.run_ns)
        };
        // A slow first call neither fails nor hides a slowdown, unless it is beyond the margin.
        let without_warm_up = |time: &Measurement| time.total_ns() - time.warm_up_ns();
        let is_beyond_margin = || self.margin(change).verdict(times) == Some(Verdict::Higher);
        change.verdict() == Verdict::Higher
            && change.is_above(limit)
            && (is_enough(times.each_ref().map(without_warm_up))
                || is_enough(times.each_ref().map(Measurement::total_ns)) && is_beyond_margin())
    }
}
