//! Estimates of a kernel's mean counters, for a run in which sets of counters took turns over its
//! dispatches. `docs/reference/single-run.md` states the method.

mod interval;
mod moments;
mod sample;

use rocprof_model::{IndexMap, Run};

use crate::durations::plain_name;
pub use sample::{Sample, Sampler};

/// The share of the intervals that hold the truth, in percent.
pub const CONFIDENCE_PERCENT: f64 = 95.0;
/// A kernel gets no estimates unless every counter was measured on this many of its calls.
pub const MIN_SAMPLES: u64 = 5;
/// An estimate is not given if its interval reaches further from it than this share of its value.
pub const MAX_MARGIN: f64 = 0.3;

/// A figure of all calls of a kernel, from those on which its counters were measured.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// The figure.
    pub value: f64,
    /// How far the confidence interval reaches to either side.
    pub margin: f64,
    /// The calls on which it was measured; for several counters, the fewest that any of them has.
    pub samples: u64,
    /// The degrees of freedom of its variance.
    pub(crate) degrees: usize,
}

impl Estimate {
    /// The ends of the confidence interval.
    pub fn interval(&self) -> [f64; 2] {
        let low = self.value - self.margin;
        [if self.value < 0.0 { low } else { low.max(0.0) }, self.value + self.margin]
    }

    /// The standard error that would give this interval.
    pub(crate) fn error(&self) -> f64 {
        self.margin / interval::critical_t(self.degrees)
    }
}

/// Why there is no estimate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// Some counter has fewer than [`MIN_SAMPLES`].
    TooFewCalls,
    /// The interval is wider than [`MAX_MARGIN`] allows.
    CallsDiffer,
}

impl Reason {
    /// Its name in CSV and JSON, and for people.
    pub fn names(self) -> [&'static str; 2] {
        match self {
            Self::TooFewCalls => ["too_few_calls", "too few calls"],
            Self::CallsDiffer => ["calls_differ", "the calls differ too much"],
        }
    }
}

/// A figure that cannot be estimated.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Unknown {
    /// Why not.
    pub reason: Reason,
    /// As [`Estimate::samples`].
    pub samples: u64,
    /// The upper end of the interval, or infinity if there is none.
    pub at_most: f64,
}

/// An estimate, or why there is none.
pub type Outcome = Result<Estimate, Unknown>;

/// The calls on which a figure was measured.
pub fn samples(outcome: &Outcome) -> u64 {
    outcome.map_or_else(|unknown| unknown.samples, |estimate| estimate.samples)
}

/// For each of the kernels with these plain names, its counters by their full names.
pub fn of_counters<'a>(run: &'a Run, kernels: &[&str]) -> Vec<IndexMap<&'a str, Outcome>> {
    let mut rows: IndexMap<_, Vec<u32>> = kernels.iter().map(|&name| (name, vec![])).collect();
    let places: Vec<_> = run.names.iter().map(|name| rows.get_index_of(plain_name(name))).collect();
    for (row, dispatch) in run.dispatches.numbered() {
        places[dispatch.name.0 as usize].into_iter().for_each(|at| rows[at].push(row));
    }
    let sampler = Sampler::new(run, []);
    let counters = |name: &&str| sampler.sample(rows[*name].as_slice()).counters().collect();
    kernels.iter().map(counters).collect()
}

#[cfg(test)]
mod tests;
