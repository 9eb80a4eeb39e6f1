//! Tells a change of a mean from noise.
//!
//! Durations are skewed, follow the program's phases, and resemble their neighbours, so single
//! calls are neither normal nor independent. Each run's calls are therefore cut into the same number
//! of consecutive batches, whose means are nearly both. Batches at the same place are paired, which
//! cancels phases that the runs share. Leaving out one pair at a time (the jackknife) gives the
//! standard error of the logarithm of the ratio of the means, and Student's t gives an interval.

use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::kernels::{mean, stretches};

/// With fewer calls, no interval would be narrow enough to show anything.
pub const LEAST_CALLS: usize = 5;
/// Below this many calls, each is a batch.
pub const USUAL_BATCHES: usize = 10;
/// Neighbouring calls are alike, so this many count for no more than one independent value.
const ALIKE_CALLS: f64 = 10.0;
const MOST_BATCHES: usize = 20;
/// The chance that any interval of a family misses the truth.
pub const FALSE_ALARM_RATE: f64 = 0.01;

/// What the figures say about a mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Higher,
    Lower,
    WithinNoise,
    /// There are too few single values to measure their noise.
    Untested,
}

/// A mean in both runs.
#[derive(Clone, Copy, Debug)]
pub struct Change {
    pub old: f64,
    pub new: f64,
    noise: Option<Noise>,
    /// The least and greatest change in percent that the data allow.
    pub interval: Option<(f64, f64)>,
    pub verdict: Verdict,
}

#[derive(Clone, Copy, Debug)]
struct Noise {
    batches: usize,
    /// Otherwise there are zeros or negative values, and `error` is that of the difference.
    is_logarithmic: bool,
    error: f64,
}

pub fn batch_means(values: &[f64], batches: usize) -> Vec<f64> {
    stretches(values, batches).map(mean).collect()
}

/// For each batch, the mean of the others.
fn without_each(batches: &[f64]) -> Vec<f64> {
    let others = |at: usize| mean(&[&batches[..at], &batches[at + 1..]].concat());
    (0..batches.len()).map(others).collect()
}

impl Change {
    pub fn untested(old: f64, new: f64) -> Self {
        Self { old, new, noise: None, interval: None, verdict: Verdict::Untested }
    }

    /// From each run's values, in the order of the calls. Neither is empty.
    pub fn of_values(old: &[f64], new: &[f64]) -> Self {
        let (change, calls) = (Self::untested(mean(old), mean(new)), old.len().min(new.len()));
        if calls < LEAST_CALLS {
            return change;
        }
        let batches = calls.isqrt().clamp(USUAL_BATCHES, MOST_BATCHES).min(calls);
        change.with_batches(&batch_means(old, batches), &batch_means(new, batches), calls as f64)
    }

    /// Measures the noise from equally many batches of each run, the shorter of which has `calls`.
    pub fn with_batches(self, old: &[f64], new: &[f64], calls: f64) -> Self {
        let (batches, old, new) = (old.len(), without_each(old), without_each(new));
        let is_logarithmic =
            old.iter().chain(&new).chain([&self.old, &self.new]).all(|&mean| mean > 0.0);
        let step =
            |(old, new): (&f64, &f64)| if is_logarithmic { (new / old).ln() } else { new - old };
        let steps: Vec<_> = old.iter().zip(&new).map(step).collect();
        let centre = mean(&steps);
        let squares: f64 = steps.iter().map(|step| (step - centre).powi(2)).sum();
        let independent = (calls / ALIKE_CALLS).clamp(1.0, batches as f64);
        let error = (squares * (batches - 1) as f64 / independent).sqrt();
        Self { noise: Some(Noise { batches, is_logarithmic, error }), ..self }
    }

    /// `None` if something came of nothing.
    pub fn percent(&self) -> Option<f64> {
        let percent = 100.0 * (self.new - self.old) / self.old.abs();
        if self.new == self.old { Some(0.0) } else { percent.is_finite().then_some(percent) }
    }
}

/// Gives each change its interval and verdict. The intervals are widened to hold all at once
/// (Bonferroni), and one must lie wholly beyond `tolerance` percent to show a change.
pub fn judge<'a>(family: impl Iterator<Item = &'a mut Change>, tolerance: f64) {
    let tested: Vec<_> = family.filter_map(|change| Some((change.noise?, change))).collect();
    let tail = FALSE_ALARM_RATE / 2.0 / tested.len() as f64;
    let mut widths = [None; MOST_BATCHES + 1];
    for (Noise { batches, is_logarithmic, error }, change) in tested {
        let margin = error * *widths[batches].get_or_insert_with(|| critical_t(batches - 1, tail));
        let (low, high) = if is_logarithmic {
            let bound = |margin: f64| 100.0 * (change.new / change.old * margin.exp() - 1.0);
            change.interval = Some((bound(-margin), bound(margin)));
            (bound(-margin), bound(margin))
        } else {
            let size = change.old.abs().max(change.new.abs());
            let bound = |margin: f64| 100.0 * (change.new - change.old + margin) / size;
            (bound(-margin), bound(margin))
        };
        change.verdict = match (low > tolerance, high < -tolerance) {
            (true, _) => Verdict::Higher,
            (_, true) => Verdict::Lower,
            _ => Verdict::WithinNoise,
        };
    }
}

/// The value that Student's t exceeds with the chance `tail`.
fn critical_t(degrees: usize, tail: f64) -> f64 {
    let t = StudentsT::new(0.0, 1.0, degrees as f64).expect("there are several batches");
    -t.inverse_cdf(tail)
}

#[cfg(test)]
mod tests;
