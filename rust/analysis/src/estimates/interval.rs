//! A formula of a sample's means, and its confidence interval.

use std::sync::OnceLock;

use statrs::distribution::{ContinuousCDF, StudentsT};

use super::sample::{Sample, Stratum};
use super::{CONFIDENCE_PERCENT, Estimate, MAX_MARGIN, Outcome, Reason, Unknown};

/// Student's t hardly changes beyond this.
const MAX_DEGREES: usize = 200;
/// A formula's slope is taken over this share of a mean.
const STEP: f64 = 1e-6;

/// Computes a figure from the mean of each variable.
type Formula<'a> = &'a dyn Fn(&dyn Fn(usize) -> f64) -> f64;

/// The number of standard errors that an interval reaches to each side.
pub fn critical_t(degrees: usize) -> f64 {
    static KNOWN: [OnceLock<f64>; MAX_DEGREES] = [const { OnceLock::new() }; MAX_DEGREES];
    let degrees = degrees.clamp(1, MAX_DEGREES);
    *KNOWN[degrees - 1].get_or_init(|| {
        let t = StudentsT::new(0.0, 1.0, degrees as f64).expect("the degrees are positive");
        t.inverse_cdf(0.5 + CONFIDENCE_PERCENT / 200.0)
    })
}

/// A sum of independent variances, with Satterthwaite's degrees of freedom.
#[derive(Default)]
struct Variance {
    sum: f64,
    squares_per_degree: f64,
}

impl Variance {
    fn add(&mut self, variance: f64, degrees: u64) {
        // Rounding can leave a ratio of proportional counters just below zero.
        let variance = if variance < 0.0 { 0.0 } else { variance };
        self.sum += variance;
        self.squares_per_degree += variance * variance / degrees.max(1) as f64;
    }

    fn degrees(&self) -> usize {
        let degrees = self.sum * self.sum / self.squares_per_degree;
        if degrees.is_finite() { degrees.round() as usize } else { MAX_DEGREES }
    }
}

/// One variable of a formula.
struct Term {
    variable: usize,
    /// For each set that gives it, its place among that set's variables.
    places: Vec<Option<usize>>,
    mean: f64,
    /// The formula's derivative.
    slope: f64,
}

impl Term {
    /// The number of its values in a stratum, and their sum.
    fn count_and_sum(&self, stratum: &Stratum) -> (u64, f64) {
        let sets = stratum.moments.iter().zip(&self.places);
        sets.fold((0, 0.0), |(count, sum), (moments, place)| match place {
            Some(at) => (count + moments.count, sum + moments.count as f64 * moments.means[*at]),
            None => (count, sum),
        })
    }
}

impl Stratum {
    /// The mean of the sets' spreads, and its degrees of freedom.
    fn pooled_spread(&self) -> (f64, u64) {
        let known = self.spreads.iter().zip(&self.moments);
        let known = known.filter_map(|(spread, moments)| Some(((*spread)?, moments.count - 1)));
        let (sum, degrees) = known.fold((0.0, 0), |(sum, all), (spread, degrees)| {
            (sum + spread * degrees as f64, all + degrees)
        });
        (sum / degrees.max(1) as f64, degrees)
    }
}

impl Sample<'_> {
    /// The terms, and whether they all come from the same dispatches. They do if any set has them
    /// all, because a ratio is then much more exact.
    fn terms(&self, variables: &[usize]) -> (Vec<Term>, bool) {
        let mut variables = variables.to_vec();
        variables.sort_unstable();
        variables.dedup();
        let term = |variable| {
            let is_slowed =
                |at| variable == self.duration && self.timed_set.is_some_and(|it| it != at);
            let sets = self.sets.iter().enumerate();
            let places = sets
                .map(|(at, set)| set.variables.get_index_of(&variable).filter(|_| !is_slowed(at)));
            Term { variable, places: places.collect(), mean: 0.0, slope: 0.0 }
        };
        let mut terms: Vec<_> = variables.into_iter().map(term).collect();
        let has_all = |set: usize| terms.iter().all(|term: &Term| term.places[set].is_some());
        let has_all: Vec<_> = (0..self.sets.len()).map(has_all).collect();
        let is_joint = has_all.contains(&true);
        for term in terms.iter_mut().filter(|_| is_joint) {
            term.places.iter_mut().zip(&has_all).for_each(|(at, &has)| *at = at.filter(|_| has));
        }
        (terms, is_joint)
    }

    /// The variance of the formula, taken as linear near the means.
    fn variance(&self, terms: &[Term], is_joint: bool) -> Variance {
        let mut variance = Variance::default();
        for stratum in &self.strata {
            let counts: Vec<_> =
                terms.iter().map(|it| it.count_and_sum(stratum).0 as f64).collect();
            let weight = stratum.calls as f64 / self.calls as f64;
            // The calls that were measured are known exactly. Between sets this gain does not hold,
            // since a call that one set has seen is missing from the others.
            let unseen = if is_joint { 1.0 - counts[0] / stratum.calls as f64 } else { 1.0 };
            let (pooled, pooled_degrees) = stratum.pooled_spread();
            for (set, moments) in stratum.moments.iter().enumerate() {
                let count = moments.count as f64;
                let factor = |(term, all): (&Term, &f64)| {
                    Some((term.places[set]?, term.slope * weight * count / all))
                };
                let factors: Vec<_> = terms.iter().zip(&counts).filter_map(factor).collect();
                let pairs = factors.iter().flat_map(|a| factors.iter().map(move |b| (a, b)));
                let own: f64 = pairs.map(|(a, b)| a.1 * b.1 * moments.covariance(a.0, b.0)).sum();
                variance.add(own * unseen / count, moments.count - 1);

                // A set that has missed the rare calls looks too steady. The other sets have seen
                // them, so every set is taken to vary at least as much as they do on average.
                let lacking = (pooled - stratum.spreads[set].unwrap_or(0.0)).max(0.0);
                let effects = || factors.iter().map(|&(at, factor)| factor * moments.means[at]);
                let [up, down] = [1.0, -1.0]
                    .map(|sign| effects().map(|effect| (sign * effect).max(0.0)).sum::<f64>());
                variance.add(lacking * up.max(down).powi(2) * unseen / count, pooled_degrees);
            }
        }
        variance
    }

    /// Estimates a formula of the means of `variables` over all calls. A margin up to `tolerance` is
    /// accepted however small the value is. `None` if the formula is undefined.
    pub fn estimate(
        &self,
        variables: &[usize],
        formula: Formula,
        tolerance: f64,
    ) -> Option<Outcome> {
        let (mut terms, is_joint) = self.terms(variables);
        let count = |term: &Term| self.strata.iter().map(|it| term.count_and_sum(it).0).sum();
        let samples = terms.iter().map(count).min().unwrap_or(self.calls);
        let is_exact = samples == self.calls;
        if let Some(reason) = self.reason.filter(|_| !is_exact) {
            return Some(Err(Unknown { reason, samples, at_most: f64::INFINITY }));
        }
        for term in &mut terms {
            let total = |stratum: &Stratum| {
                let (count, sum) = term.count_and_sum(stratum);
                stratum.calls as f64 * (sum / count as f64)
            };
            term.mean = self.strata.iter().map(total).sum::<f64>() / self.calls as f64;
        }
        let with_scaled = |terms: &[Term], scaled: usize, factor: f64| {
            formula(&|variable| {
                let term = terms.iter().find(|term| term.variable == variable);
                let mean = term.map_or(f64::NAN, |term| term.mean);
                if variable == scaled { factor * mean } else { mean }
            })
        };
        let value = Some(with_scaled(&terms, 0, 1.0)).filter(|it| it.is_finite() && samples > 0)?;
        if is_exact {
            return Some(Ok(Estimate { value, margin: 0.0, samples, degrees: MAX_DEGREES }));
        }
        for at in 0..terms.len() {
            let Term { variable, mean, .. } = terms[at];
            let [up, down] = [STEP, -STEP].map(|step| with_scaled(&terms, variable, 1.0 + step));
            terms[at].slope = if mean == 0.0 { 0.0 } else { (up - down) / (2.0 * STEP * mean) };
        }

        let variance = self.variance(&terms, is_joint);
        let (error, degrees) = (variance.sum.sqrt(), variance.degrees());
        // Counts are skewed, which makes Student's interval too narrow. This is the first term of
        // the Edgeworth expansion, for the skewness of a lognormal with the same variation.
        let (t, relative_error) = (critical_t(degrees), (error / value.abs()).min(MAX_MARGIN));
        let margin = error * (t + relative_error * (t * t + 0.5));
        Some(if margin <= tolerance.max(MAX_MARGIN * value.abs()) {
            Ok(Estimate { value, margin, samples, degrees })
        } else {
            let at_most = if margin.is_nan() { f64::INFINITY } else { value + margin };
            Err(Unknown { reason: Reason::CallsDiffer, samples, at_most })
        })
    }
}
