//! Readers that turn profilers' files into the model of a run, with a module for each format.
//!
//! [`Sources`] finds the files, and [`read`] gives the [`Run`]. A reader knows one format and no
//! analysis: it adds what it finds to a [`Builder`].

mod error;
pub mod regions;
mod v1;

use rocprof_model::{Builder, Run};
use rocprof_parallel::Progress;

pub use error::Error;
pub use v1::Sources;

/// Reads a run. Damaged records are left out, and reported in [`Run::warnings`].
pub fn read(sources: Sources, progress: &dyn Progress) -> Result<Run, Error> {
    let mut builder = Builder::default();
    v1::read(sources, &mut builder, progress)?;
    let mut run = builder.finish();
    if run.record_count() == 0 && run.totals.is_empty() {
        run.warnings.push("nothing was recorded: there is no dispatch and no trace record".into());
    }
    Ok(run)
}
