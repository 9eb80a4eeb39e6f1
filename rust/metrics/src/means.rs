//! The means of a kernel's values: measured, or estimated if the sets of counters took turns.

use rocprof_analysis::estimates::{Estimate, Outcome, Sample, Sampler};
use rocprof_model::Run;

use crate::readings::{Readings, Resolved, Sums};

/// What reads the samples of a run whose sets took turns.
pub struct Sampling<'a> {
    sampler: Sampler<'a>,
    /// The sampler's variable for each place in a formula.
    variables: Vec<usize>,
}

impl<'a> Sampling<'a> {
    pub fn of(run: &'a Run, readings: &Readings) -> Option<Self> {
        let columns = run.has_rotating_counters.then(|| readings.columns_of_places())?;
        let sampler = Sampler::new(run, columns.iter().flatten().copied());
        // The first place is the duration's. Any other without a column is in no formula.
        let variables = columns.iter().map(|it| it.unwrap_or(sampler.duration())).collect();
        Some(Self { sampler, variables })
    }

    /// The means of the kernel that has these rows of the run's dispatches.
    pub fn means(&self, rows: &[u32]) -> Means<'a, '_> {
        Means::Sampled(self.sampler.sample(rows), &self.variables)
    }
}

pub enum Means<'a, 'b> {
    Measured(&'b Sums),
    Sampled(Sample<'a>, &'b [usize]),
}

/// A formula's value, and its interval if it is an estimate.
pub type Figure = (f64, Option<Estimate>);

impl Means<'_, '_> {
    /// The estimate of a formula, or why there is none. `None` if it is undefined or was measured.
    /// A margin up to `tolerance` is accepted however small the value is.
    pub fn outcome(&self, formula: &Resolved, tolerance: f64) -> Option<Outcome> {
        let (Self::Sampled(sample, variables), Some(formula)) = (self, formula) else {
            return None;
        };
        let used: Vec<_> = formula.leaves().into_iter().map(|&place| variables[place]).collect();
        sample.estimate(&used, &|mean| formula.compute(&|&place| mean(variables[place])), tolerance)
    }

    /// A formula of the means, if it is defined and known well enough.
    pub fn figure(&self, formula: &Resolved, tolerance: f64) -> Option<Figure> {
        match self {
            Self::Measured(sums) => Some((sums.compute(formula)?, None)),
            Self::Sampled(..) => {
                let estimate = self.outcome(formula, tolerance)?.ok()?;
                Some((estimate.value, Some(estimate)))
            }
        }
    }
}
