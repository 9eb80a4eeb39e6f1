//! Readers that turn profilers' files into the model of a run, with a module for each format.
//!
//! [`Sources`] finds the files, and [`read`] gives the [`Run`]. A reader knows one format and no
//! analysis: it adds what it finds to a [`Builder`].

mod error;
pub mod regions;
mod v1;

use std::path::PathBuf;
use std::slice;

use rocprof_model::{Builder, Run};
use rocprof_parallel::Progress;

pub use error::Error;
/// The files to read.
pub struct Sources {
    v1: v1::Sources,
    regions: Vec<regions::Recording>,
}

impl Sources {
    /// Results CSVs, raw files and folders, and the region library's traces and output folders.
    /// Folders are searched at any depth. In one that has both kinds, only the raw files are read.
    pub fn find(paths: &[PathBuf]) -> Result<Self, Error> {
        let (mut others, mut regions) = (Vec::new(), Vec::new());
        for path in paths {
            let found = regions::find(path);
            let lacks_raw_files =
                || matches!(v1::Sources::find(slice::from_ref(path)), Err(Error::NoRawFiles(_)));
            if !found.is_empty() && (path.is_file() || lacks_raw_files()) {
                regions.extend(found);
            } else {
                others.push(path.clone());
            }
        }
        Ok(Self { v1: v1::Sources::find(&others)?, regions })
    }

    /// The inputs of `tblextr.py`: a results file for each pass, or one folder of traces.
    pub fn of_tblextr(inputs: &[PathBuf], merge_pids: bool) -> Result<Self, Error> {
        Ok(Self { v1: v1::Sources::of_tblextr(inputs, merge_pids)?, regions: Vec::new() })
    }
}

/// Reads a run. Damaged records are left out, and reported in [`Run::warnings`].
pub fn read(sources: Sources, progress: &dyn Progress) -> Result<Run, Error> {
    let mut builder = Builder::default();
    v1::read(sources.v1, &mut builder, progress)?;
    if !sources.regions.is_empty() {
        regions::read(sources.regions, &mut builder, progress);
    }
    let mut run = builder.finish();
    if run.record_count() == 0 && run.totals.is_empty() {
        run.warnings.push("nothing was recorded: there is no dispatch and no trace record".into());
    }
    Ok(run)
}
