//! Reads rocprof's raw files into one model, and writes that model as each output.
//!
//! [`Sources`] says which files to read, [`read`] gives the [`Run`], and [`write`] and
//! [`Summary`] present it. A [`Comparison`] sets two runs side by side. `docs/report.md` and
//! `docs/diff.md` describe the outputs.

mod arrows;
mod cells;
mod critical_path;
mod diff;
mod error;
mod kernels;
mod model;
mod names;
mod number;
mod output;
mod parallel;
mod read;
mod summary;
mod tables;

pub use critical_path::CriticalPaths;
pub use diff::{Comparison, Criteria};
pub use error::Error;
pub use model::Run;
pub use output::{ENDINGS, Format, Request, Written, write};
pub use read::{Sources, read};
pub use summary::Summary;

/// Hears how far the work has come, from any thread.
pub trait Progress: Sync {
    /// A stage of `total` steps begins.
    fn begin(&self, stage: &'static str, total: u64);
    /// So many more steps are done.
    fn advance(&self, steps: u64);
}
