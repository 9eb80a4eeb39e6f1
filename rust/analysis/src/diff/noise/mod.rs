//! Tells a change from noise.
//!
//! Durations are skewed, follow the program's phases, and resemble their neighbours, so single
//! calls are neither normal nor independent. Each run's calls are therefore cut into the same number
//! of consecutive batches. Batches at the same place are paired, which cancels phases that the runs
//! share. The pairs give two estimates with Student's t: one from their means, which sees every
//! call, and one from their medians, which a few very slow calls cannot blur.
//!
//! Estimates are judged in four families: the total, the counters, the kernels with at least 1% of
//! the time, and the other kernels. The two families of kernels split their table's rate of false
//! alarms, so that many small kernels do not hide a large one's slowdown.

mod estimate;

use foldhash::HashMap;
use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::statistics::{mean, median, split_evenly};
use estimate::Estimate;

/// With fewer calls, no interval would be narrow enough to show anything.
pub const MIN_CALLS: usize = 5;
/// Below this many calls, each is a batch.
pub const USUAL_BATCHES: usize = 10;
/// However correlated neighbouring calls are, this many count as one independent value.
const CORRELATED_CALLS: f64 = 10.0;
pub const MAX_BATCHES: usize = 20;
/// The chance that any interval of a table misses the truth.
pub const FALSE_ALARM_RATE: f64 = 0.01;

/// What the figures say about a mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It rose by more than the noise and the tolerance.
    Higher,
    /// It fell by more than those.
    Lower,
    /// No change is shown.
    WithinNoise,
    /// There are too few single values to measure their noise.
    Untested,
}

/// A mean in both runs.
#[derive(Clone, Debug)]
pub struct Change {
    /// The old run's mean.
    pub old: f64,
    /// The new run's mean.
    pub new: f64,
    /// This is boxed because most kernels of a run that has very many are untested.
    test: Option<Box<Test>>,
    /// The verdict if there is no test.
    by_margin: Verdict,
}

#[derive(Clone, Debug)]
struct Test {
    of_means: Estimate,
    of_medians: Option<Estimate>,
    /// Whether the estimate is of the ratio. With zeros or negative values, it is of the difference.
    is_logarithmic: bool,
    /// The factor by which correlation between neighbours can raise a variance.
    max_inflation: f64,
    /// Whether there are too few calls to show much, and each is above its counterpart.
    are_few_and_all_higher: bool,
    verdict: Verdict,
    interval: Option<(f64, f64)>,
    median_percent: Option<f64>,
}

/// The mean and the median of each of a run's batches.
pub struct Batches {
    pub means: Vec<f64>,
    pub medians: Vec<f64>,
}

impl Batches {
    pub fn of(values: &[f64], count: usize) -> Self {
        let (means, medians) =
            split_evenly(values, count).map(|batch| (mean(batch), median(batch))).unzip();
        Self { means, medians }
    }
}

fn as_percent(log_ratio: f64) -> f64 {
    100.0 * log_ratio.exp_m1()
}

impl Change {
    /// A change whose noise cannot be measured.
    pub fn untested(old: f64, new: f64) -> Self {
        Self { old, new, test: None, by_margin: Verdict::Untested }
    }

    /// Takes a verdict that was reached without an interval.
    pub(super) fn decide(&mut self, verdict: Verdict) {
        (self.test, self.by_margin) = (None, verdict);
    }

    /// From each run's values, in the order of the calls. Neither is empty.
    pub fn of_values(old: &[f64], new: &[f64]) -> Self {
        let (change, calls) = (Self::untested(mean(old), mean(new)), old.len().min(new.len()));
        if calls < MIN_CALLS {
            return change;
        }
        let batches = calls.isqrt().clamp(USUAL_BATCHES, MAX_BATCHES).min(calls);
        change.with_batches(&Batches::of(old, batches), &Batches::of(new, batches), calls as f64)
    }

    /// From the estimates of runs in which the counters took turns.
    pub(super) fn of_estimates([old, new]: [crate::estimates::Estimate; 2]) -> Self {
        let is_logarithmic = old.value > 0.0 && new.value > 0.0;
        // `f64::hypot` alone would make the command need glibc 2.35, which RHEL 9 does not have.
        let hypot = |a: f64, b: f64| (a * a + b * b).sqrt();
        let (centre, error) = if is_logarithmic {
            ((new.value / old.value).ln(), hypot(old.error() / old.value, new.error() / new.value))
        } else {
            (new.value - old.value, hypot(old.error(), new.error()))
        };
        let degrees = old.degrees.min(new.degrees).max(1);
        let test = Test {
            of_means: Estimate { centre, error, degrees, roughness: None },
            of_medians: None,
            is_logarithmic,
            max_inflation: 1.0,
            are_few_and_all_higher: false,
            verdict: Verdict::WithinNoise,
            interval: None,
            median_percent: None,
        };
        Self { test: Some(Box::new(test)), ..Self::untested(old.value, new.value) }
    }

    /// Measures the noise from equally many batches of each run, the shorter of which has `calls`.
    pub(super) fn with_batches(self, old: &Batches, new: &Batches, calls: f64) -> Self {
        let batches = old.means.len();
        let ratio = Estimate::of_ratio([self.old, self.new], &old.means, &new.means);
        let test = Test {
            is_logarithmic: ratio.is_some(),
            of_medians: ratio.and_then(|_| Estimate::of_usual_ratio(&old.medians, &new.medians)),
            of_means: ratio.unwrap_or_else(|| {
                Estimate::of_difference(self.new - self.old, &old.means, &new.means)
            }),
            max_inflation: batches as f64 / (calls / CORRELATED_CALLS).clamp(1.0, batches as f64),
            are_few_and_all_higher: batches < USUAL_BATCHES
                && old.means.iter().zip(&new.means).all(|(old, new)| new > old),
            verdict: Verdict::WithinNoise,
            interval: None,
            median_percent: None,
        };
        Self { test: Some(Box::new(test)), ..self }
    }

    /// The change in percent. `None` if the old mean is zero and the new is not.
    pub fn percent(&self) -> Option<f64> {
        let percent = 100.0 * (self.new - self.old) / self.old.abs();
        if self.new == self.old { Some(0.0) } else { percent.is_finite().then_some(percent) }
    }

    /// What the test says.
    pub fn verdict(&self) -> Verdict {
        self.test.as_ref().map_or(self.by_margin, |test| test.verdict)
    }

    /// The least and greatest change in percent that the data allow.
    pub fn interval(&self) -> Option<(f64, f64)> {
        self.test.as_ref()?.interval
    }

    /// The change of the medians, if the verdict and the interval are theirs.
    pub fn median_percent(&self) -> Option<f64> {
        self.test.as_ref()?.median_percent
    }

    /// Whether it moved by more than `tolerance` percent, and no test has put that down to noise.
    pub fn differs(&self, tolerance: f64) -> bool {
        self.verdict() != Verdict::WithinNoise
            && self.percent().is_none_or(|percent| percent.abs() > tolerance)
    }

    /// Whether it rose by more than `limit` percent, by the estimate that gave the verdict.
    pub fn is_above(&self, limit: f64) -> bool {
        // Equal sums round differently in another order.
        let limit = limit + 1e-9;
        let of_means = 100.0 * (self.new - self.old) > limit * self.old;
        self.median_percent().map_or(of_means, |percent| percent > limit)
    }

    /// Whether there are too few calls for a test, and no batch of them is faster than before.
    pub fn is_consistently_higher(&self) -> bool {
        self.test.as_ref().is_none_or(|test| test.are_few_and_all_higher)
    }
}

/// By how much correlation between neighbours raises the variances of a family's short series. One such series
/// says little about that, so all are taken together.
fn inflation<'a>(estimates: impl Iterator<Item = &'a Estimate>) -> f64 {
    // The power is fitted: ten values correlated by 0.8 have a roughness near 0.47, and the
    // variance of their mean is ten times what it seems.
    let roughness: Vec<_> = estimates.filter_map(|estimate| estimate.roughness).collect();
    if roughness.is_empty() { 1.0 } else { mean(&roughness).powi(-3).max(1.0) }
}

/// Gives each change its interval and verdict. The intervals are widened (Bonferroni) so that the
/// chance of any missing the truth is `rate`. One must lie wholly beyond `tolerance` percent to
/// show a change.
pub fn judge<'a>(family: impl Iterator<Item = &'a mut Change>, rate: f64, tolerance: f64) {
    let tests: Vec<_> = family
        .filter_map(|Change { old, new, test, .. }| {
            Some((old.abs().max(new.abs()), test.as_mut()?))
        })
        .collect();
    let count: usize = tests.iter().map(|(_, test)| 1 + test.of_medians.iter().len()).sum();
    let short = || tests.iter().map(|(_, test)| test).filter(|test| test.max_inflation > 1.0);
    let of_means = inflation(short().map(|test| &test.of_means));
    let of_medians = inflation(short().filter_map(|test| test.of_medians.as_ref()));
    let verdict = |(low, high): (f64, f64)| match (low > tolerance, high < -tolerance) {
        (true, _) => Verdict::Higher,
        (_, true) => Verdict::Lower,
        _ => Verdict::WithinNoise,
    };
    let mut widths = HashMap::default();
    for (size, test) in tests {
        let mut interval = |estimate: Estimate, inflation: f64| {
            let Estimate { centre, error, degrees, .. } = estimate;
            let width = (widths.entry(degrees))
                .or_insert_with(|| critical_t(degrees, rate / 2.0 / count as f64));
            let margin = *width * error * inflation.min(test.max_inflation).sqrt();
            let percent =
                |step| if test.is_logarithmic { as_percent(step) } else { 100.0 * step / size };
            (percent(centre - margin), percent(centre + margin))
        };
        let mut shown = interval(test.of_means, of_means);
        if let Some(estimate) = test.of_medians.filter(|_| verdict(shown) == Verdict::WithinNoise) {
            // The medians ignore long calls, so they count only where the means allow for them.
            let (percent, own) = (as_percent(estimate.centre), interval(estimate, of_medians));
            if verdict(own) != Verdict::WithinNoise && (shown.0..=shown.1).contains(&percent) {
                (shown, test.median_percent) = (own, Some(percent));
            }
        }
        (test.verdict, test.interval) = (verdict(shown), test.is_logarithmic.then_some(shown));
    }
}

/// The value that Student's t exceeds with the chance `tail`.
fn critical_t(degrees: usize, tail: f64) -> f64 {
    let t = StudentsT::new(0.0, 1.0, degrees as f64).expect("there are several batches");
    -t.inverse_cdf(tail)
}

#[cfg(test)]
pub(super) mod tests;
