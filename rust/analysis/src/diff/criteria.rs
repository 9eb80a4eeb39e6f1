//! What counts as a change, and what fails a comparison.

use super::noise::{Change, FALSE_ALARM_RATE, Verdict, judge};
use super::pair::Pair;

/// Kernels with this percentage of the time are tested apart from the many small ones, and can fail
/// a comparison on few calls.
const LARGE_SHARE: f64 = 1.0;

/// Something that can fail a comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    /// Each kernel's time per call.
    Kernels,
    /// The time of all kernels.
    Total,
    /// The run's length.
    Run,
    /// The time per iteration.
    Iterations,
    /// Each range's time per call.
    Ranges,
}

impl Check {
    /// All of them.
    pub const ALL: [Self; 5] =
        [Self::Kernels, Self::Total, Self::Run, Self::Iterations, Self::Ranges];

    /// Its name on the command line and in the JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Kernels => "kernels",
            Self::Total => "total",
            Self::Run => "run",
            Self::Iterations => "iterations",
            Self::Ranges => "ranges",
        }
    }
}

/// What counts as a change, and as a failure. All numbers are in percent.
#[derive(Clone, Debug)]
pub struct Criteria {
    /// How much two runs of one program may differ, which neither run can show by itself.
    pub tolerance: f64,
    /// The same for times that include the CPU's: the run's, an iteration's and a range's.
    pub elapsed_tolerance: f64,
    /// The greatest slowdown that passes.
    pub fail_above: Option<f64>,
    /// What that limit applies to.
    pub fail_on: Vec<Check>,
    /// A kernel with less of the new run's kernel time does not fail by itself.
    pub min_share: f64,
}

/// Whether a pair's new time is at least `percent` of `all_ns`.
pub(super) fn has_share(pair: &Pair, percent: f64, all_ns: u64) -> bool {
    100.0 * pair.total_ns[1].unwrap_or(0) as f64 >= percent * all_ns as f64
}

/// Gives each pair its verdict. Shares are of `all_ns`.
pub(super) fn judge_times(pairs: &mut [Pair], all_ns: u64, tolerance: f64) {
    for is_large in [true, false] {
        let family =
            pairs.iter_mut().filter(|pair| has_share(pair, LARGE_SHARE, all_ns) == is_large);
        judge(family.filter_map(|pair| pair.time.as_mut()), FALSE_ALARM_RATE / 2.0, tolerance);
    }
}

impl Criteria {
    /// The greatest slowdown that passes a check, if it is made.
    pub fn limit(&self, check: Check) -> Option<f64> {
        self.fail_above.filter(|_| self.fail_on.contains(&check))
    }

    /// Whether a kernel fails, or all kernels together do.
    pub(super) fn kernel_fails(&self, check: Check, pair: &Pair, all_ns: u64) -> bool {
        let is_consistently_slower = pair.time.as_ref().is_some_and(Change::is_consistently_higher)
            && pair.is_above(self.tolerance)
            && has_share(pair, LARGE_SHARE, all_ns);
        self.limit(check).is_some_and(|limit| pair.is_above(limit))
            && (pair.verdict() == Some(Verdict::Higher) || is_consistently_slower)
            && has_share(pair, self.min_share, all_ns)
    }
}
