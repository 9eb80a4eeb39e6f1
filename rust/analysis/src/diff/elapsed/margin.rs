//! Tells whether one measurement of an elapsed time exceeds another by more than chance.
//!
//! The test of batches takes a single stall for noise, however long it is, and cannot be made on a
//! single call. This margin decides those cases.

use crate::diff::noise::{MIN_CALLS, Verdict};
use crate::statistics::{median, split_evenly};

/// A busy machine may hold a program up for this long.
const HICCUP_NS: f64 = 50e6;
/// Start-up may take this much longer, or twice as long, because of cold caches and file systems.
const STARTUP_NS: f64 = 500e6;
/// A pause that both runs have, such as for loading a library, may grow by this part of itself.
const PAUSE_GROWTH: f64 = 0.5;
/// The least margin, as a part of the time, if batches show its noise.
const MEASURED_MARGIN: f64 = 0.1;
/// The same if there are too few batches.
const UNMEASURED_MARGIN: f64 = 0.25;
/// The margin is at least this many standard deviations.
const DEVIATIONS: f64 = 4.0;
/// A run that grew by this part of itself has nearly doubled, which is beyond any noise.
const NEARLY_DOUBLED: f64 = 0.8;
/// Even a doubled run must have grown by this much.
const MIN_STALL_NS: f64 = 20e6;

/// An elapsed time in one run.
#[derive(Clone, Debug)]
pub struct Measurement {
    /// The times of its consecutive batches. The other run has as many, and there is at least one.
    pub batches: Vec<f64>,
    /// How much of it lies in its process's start-up, or after its last kernel.
    pub outside_ns: f64,
}

impl Measurement {
    /// Of as many calls as `calls`, which are like these `durations`.
    pub fn of_calls(durations: &[u64], batches: usize, calls: f64, outside_ns: f64) -> Self {
        let time = |batch: &[u64]| {
            batch.iter().map(|&ns| ns as f64).sum::<f64>() * calls / durations.len() as f64
        };
        Self { batches: split_evenly(durations, batches).map(time).collect(), outside_ns }
    }

    pub fn total_ns(&self) -> f64 {
        self.batches.iter().sum()
    }

    fn has_batches(&self) -> bool {
        self.batches.len() >= MIN_CALLS
    }

    /// By how much each batch is longer than the usual one.
    fn pauses(&self) -> impl Iterator<Item = f64> {
        let usual = median(&self.batches);
        self.batches.iter().map(move |batch| (batch - usual).max(0.0))
    }

    /// Libraries load on first use, so a pause in the first batch is start-up too.
    pub fn warm_up_ns(&self) -> f64 {
        self.pauses().next().filter(|_| self.has_batches()).unwrap_or(0.0)
    }

    pub fn startup_ns(&self) -> f64 {
        self.outside_ns.max(self.warm_up_ns())
    }

    pub fn steady_ns(&self) -> f64 {
        (self.total_ns() - self.startup_ns()).max(0.0)
    }
}

/// The standard deviation of the sum of these differences. It comes from the median step between
/// neighbours, which neither a stall nor a slower phase raises.
fn deviation_of_sum(differences: &[f64]) -> f64 {
    /// The median of the distance between two normal values, in standard deviations.
    const MEDIAN_STEP: f64 = 0.954;
    let steps: Vec<_> = differences.windows(2).map(|pair| (pair[1] - pair[0]).abs()).collect();
    median(&steps) / MEDIAN_STEP * (differences.len() as f64).sqrt()
}

/// What the margin depends on, besides the measurements.
#[derive(Clone, Copy)]
pub struct Margin {
    /// The length of the shorter run, without its start-up.
    pub run_ns: f64,
    /// The margin is at least this part of the run.
    pub hiccup_share: f64,
    /// In percent.
    pub tolerance: f64,
}

impl Margin {
    fn is_exceeded(&self, old: &Measurement, new: &Measurement) -> bool {
        let (old_ns, startup_ns) = (old.total_ns(), old.startup_ns());
        let slower_start = (new.startup_ns() - startup_ns).clamp(0.0, startup_ns.max(STARTUP_NS));
        let added = new.total_ns() - old_ns - slower_start;
        if added <= self.tolerance / 100.0 * old_ns {
            return false;
        }
        if added > (NEARLY_DOUBLED * self.run_ns.max(old.steady_ns())).max(MIN_STALL_NS) {
            return true;
        }
        let differences: Vec<_> =
            old.batches.iter().zip(&new.batches).map(|(a, b)| b - a).collect();
        let noise = if old.has_batches() {
            let growth =
                |(pause, difference): (f64, &f64)| difference.clamp(0.0, PAUSE_GROWTH * pause);
            let longer_pauses: f64 = old.pauses().zip(&differences).skip(1).map(growth).sum();
            longer_pauses
                + (MEASURED_MARGIN * old_ns).max(DEVIATIONS * deviation_of_sum(&differences))
        } else {
            UNMEASURED_MARGIN * old_ns
        };
        added > noise.max(self.hiccup_share * self.run_ns) + HICCUP_NS
    }

    /// `None` if the difference is within the margin.
    pub fn verdict(&self, [old, new]: &[Measurement; 2]) -> Option<Verdict> {
        if self.is_exceeded(old, new) {
            Some(Verdict::Higher)
        } else {
            self.is_exceeded(new, old).then_some(Verdict::Lower)
        }
    }
}
