//! The numbers of the colours that kernels have throughout the page.

use rocprof_analysis::durations::{Durations, plain_name};
use rocprof_model::Run;

/// The greatest kernels each have a colour. Then comes one for the others, and one for copies.
pub const OTHER_KERNELS: usize = 7;
pub const COPIES: usize = OTHER_KERNELS + 1;

/// The colour that each of the run's names has as a kernel's.
pub fn by_name(run: &Run, kernels: &Durations) -> Vec<usize> {
    let greatest: Vec<_> = kernels.0.keys().take(OTHER_KERNELS).copied().collect();
    let colour = |name| greatest.iter().position(|&known| known == plain_name(name));
    run.names.iter().map(|name| colour(name).unwrap_or(OTHER_KERNELS)).collect()
}
