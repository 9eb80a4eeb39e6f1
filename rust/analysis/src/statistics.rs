//! Descriptive statistics of durations and counter values.

const HISTOGRAM_BINS: usize = 32;
const TREND_POINTS: usize = 48;

/// A sum that stops at the greatest value, since a damaged file can hold any number.
pub fn sum(values: impl IntoIterator<Item = u64>) -> u64 {
    values.into_iter().fold(0, u64::saturating_add)
}

/// The median of values, of which there is at least one.
pub fn median(values: &[f64]) -> f64 {
    let (count, mut values) = (values.len(), values.to_vec());
    let mut at = |at| *values.select_nth_unstable_by(at, f64::total_cmp).1;
    f64::midpoint(at((count - 1) / 2), at(count / 2))
}

/// The mean, computed so that it cannot overflow.
pub fn mean(values: &[f64]) -> f64 {
    values.iter().map(|value| value / values.len() as f64).sum()
}

/// Splits `values` into `count` consecutive parts of nearly equal length.
pub fn split_evenly<T>(values: &[T], count: usize) -> impl Iterator<Item = &[T]> {
    let edge = move |at: usize| at * values.len() / count;
    (0..count).map(move |at| &values[edge(at)..edge(at + 1)])
}

/// The middle value, or the greater of two. It reorders the values, and is 0 if there are none.
pub fn upper_median(values: &mut [u64]) -> u64 {
    if values.is_empty() { 0 } else { *values.select_nth_unstable(values.len() / 2).1 }
}

fn exact_sum(values: &[u64]) -> u128 {
    values.iter().map(|&value| u128::from(value)).sum()
}

/// The centre and the spread of some durations.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "the names say it all")]
pub struct Spread {
    pub count: usize,
    pub min: u64,
    pub median: f64,
    pub max: u64,
    pub mean: f64,
    /// The standard deviation of the population.
    pub deviation: f64,
}

impl Spread {
    /// Reorders the values. `None` if there are none.
    pub fn of(values: &mut [u64]) -> Option<Self> {
        let (min, max, count) = (*values.iter().min()?, *values.iter().max()?, values.len());
        let (below, &mut upper, _) = values.select_nth_unstable(count / 2);
        let lower = below.iter().copied().max().filter(|_| count.is_multiple_of(2));
        let median = f64::midpoint(lower.unwrap_or(upper) as f64, upper as f64);
        let mean = exact_sum(values) as f64 / count as f64;
        let squares: f64 = values.iter().map(|&value| (value as f64 - mean).powi(2)).sum();
        Some(Self { count, min, median, max, mean, deviation: (squares / count as f64).sqrt() })
    }
}

/// The shape of some durations, for a chart.
#[derive(Clone, Debug, PartialEq)]
pub struct Distribution {
    /// Their centre and spread.
    pub spread: Spread,
    /// The 95th percentile.
    pub p95: u64,
    /// Counts from the shortest to the longest. Durations are skewed, so each bin is wider than
    /// the one before by the same factor.
    pub histogram: Vec<u64>,
    /// The means of consecutive parts of the durations.
    pub trend: Vec<u64>,
}

impl Distribution {
    /// `durations` are in order of time. `None` if there are none.
    pub fn of(durations: &[u64]) -> Option<Self> {
        let mut values = durations.to_vec();
        let spread @ Spread { count, min, max, .. } = Spread::of(&mut values)?;
        values.sort_unstable();
        let scale = |duration: u64| (duration as f64).ln_1p() - (min as f64).ln_1p();
        let bins = if min == max { 1 } else { HISTOGRAM_BINS };
        let mut histogram = vec![0; bins];
        for same in values.chunk_by(|a, b| a == b) {
            let bin = (scale(same[0]) / scale(max) * bins as f64) as usize;
            histogram[bin.min(bins - 1)] += same.len() as u64;
        }
        let parts = split_evenly(durations, count.min(TREND_POINTS));
        let trend = parts.map(|part| (exact_sum(part) / part.len() as u128) as u64).collect();
        Some(Self { spread, p95: values[(count * 95).div_ceil(100) - 1], histogram, trend })
    }
}
