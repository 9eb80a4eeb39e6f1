//! A change and its standard error, from pairs of batches.

use crate::statistics::mean;

/// One high and one low pair are set aside for each group of this many pairs.
const PAIRS_PER_TRIM: usize = 8;
/// Steps that differ by less than this part of their size differ by rounding alone.
const ROUNDING: f64 = 1e-12;

#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub centre: f64,
    /// As if the pairs were independent.
    pub error: f64,
    pub degrees: usize,
    /// Half of von Neumann's ratio: 1 for independent pairs, and less if neighbours are alike.
    pub roughness: Option<f64>,
}

/// For each batch, the mean of the others.
fn without_each(batches: &[f64]) -> Vec<f64> {
    let others = |at: usize| {
        let others = batches[..at].iter().chain(&batches[at + 1..]);
        others.map(|batch| batch / (batches.len() - 1) as f64).sum()
    };
    (0..batches.len()).map(others).collect()
}

/// `None` unless all values are positive.
fn log_ratios(old: &[f64], new: &[f64]) -> Option<Vec<f64>> {
    let step = |(&old, &new): (&f64, &f64)| (old.min(new) > 0.0).then(|| (new / old).ln());
    old.iter().zip(new).map(step).collect()
}

impl Estimate {
    /// The variance is `scale` times the sum of the squares of the steps about their mean.
    fn new(centre: f64, steps: &[f64], scale: f64, degrees: usize) -> Self {
        let middle = mean(steps);
        let squares: f64 = steps.iter().map(|step| (step - middle).powi(2)).sum();
        let jumps: f64 = steps.windows(2).map(|pair| (pair[1] - pair[0]).powi(2)).sum();
        let varies = squares.is_finite() && squares.sqrt() > ROUNDING * middle.abs().max(1.0);
        let roughness = varies.then(|| jumps / squares / 2.0);
        Self { centre, error: (squares * scale).sqrt(), degrees, roughness }
    }

    /// The logarithm of the ratio of the means. Its error comes from leaving out one pair at a time
    /// (the jackknife). `None` if there are zeros or negative values.
    pub fn of_ratio([before, after]: [f64; 2], old: &[f64], new: &[f64]) -> Option<Self> {
        let centre = log_ratios(&[before], &[after])?[0];
        let (steps, count) = (log_ratios(&without_each(old), &without_each(new))?, old.len());
        Some(Self::new(centre, &steps, (count - 1) as f64 / count as f64, count - 1))
    }

    pub fn of_difference(difference: f64, old: &[f64], new: &[f64]) -> Self {
        let steps: Vec<_> = old.iter().zip(new).map(|(old, new)| new - old).collect();
        Self::new(difference, &steps, 1.0 / (old.len() * (old.len() - 1)) as f64, old.len() - 1)
    }

    /// The trimmed mean of the logarithms of the pairs' ratios, with Tukey and McLaughlin's error.
    pub fn of_usual_ratio(old: &[f64], new: &[f64]) -> Option<Self> {
        let mut steps = log_ratios(old, new)?;
        let mut sorted = steps.clone();
        sorted.sort_by(f64::total_cmp);
        let trim = steps.len() / PAIRS_PER_TRIM;
        let kept = &sorted[trim..steps.len() - trim];
        let degrees = kept.len() - 1;
        steps.iter_mut().for_each(|step| *step = step.max(kept[0]).min(kept[degrees]));
        Some(Self::new(mean(kept), &steps, 1.0 / (kept.len() * degrees) as f64, degrees))
    }
}
