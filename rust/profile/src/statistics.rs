//! Sums over a row's calls, in nanoseconds or bytes.

use serde::{Deserialize, Serialize};

/// The count, sum, extremes and variance of some calls.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Statistics {
    pub(crate) count: u64,
    pub(crate) sum: u64,
    pub(crate) min: u64,
    pub(crate) max: u64,
    /// The value of the latest call.
    pub(crate) last: u64,
    /// An integer, so that the variance of long, nearly equal calls is not lost to rounding.
    pub(crate) squares: u128,
}

impl Default for Statistics {
    fn default() -> Self {
        Self { count: 0, sum: 0, min: u64::MAX, max: 0, last: 0, squares: 0 }
    }
}

impl Statistics {
    /// Counts one call.
    #[inline(always)]
    pub fn add(&mut self, value: u64) {
        let squares = u128::from(value).pow(2);
        self.merge(&Self { count: 1, sum: value, min: value, max: value, last: value, squares });
    }

    #[inline(always)]
    pub(crate) fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.sum = self.sum.saturating_add(other.sum);
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
        self.last = other.last;
        self.squares = self.squares.saturating_add(other.squares);
    }

    pub(crate) fn mean(&self) -> f64 {
        self.sum as f64 / self.count as f64
    }

    pub(crate) fn squares(&self) -> f64 {
        self.squares as f64
    }

    /// The sample variance, as in timemory.
    pub(crate) fn variance(&self) -> f64 {
        if self.count < 2 {
            return 0.0;
        }
        let (count, squared_sum) = (u128::from(self.count), u128::from(self.sum).pow(2));
        let whole = self.squares.saturating_sub(squared_sum / count) as f64;
        (whole - (squared_sum % count) as f64 / count as f64).max(0.0) / (count - 1) as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hour_long_calls_keep_a_variance_of_nanoseconds() {
        let mut statistics = Statistics::default();
        [1, 2, 4].into_iter().for_each(|more| statistics.add(3_600_000_000_000 + more));
        assert!((statistics.variance() - 7.0 / 3.0).abs() < 1e-12, "{}", statistics.variance());
    }
}
