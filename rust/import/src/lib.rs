//! Readers that turn profilers' files into the model of a run, with a module for each format.
//!
//! [`Sources`] finds the files, and [`read`] gives the [`Run`]. A reader knows one format and no
//! analysis: it adds what it finds to a [`Builder`].

mod arguments;
mod error;
mod file;
mod passes;
mod regions;
mod sheet;
mod v1;
mod warnings;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::slice;

use rocprof_model::{Builder, Run};
use rocprof_parallel::Progress;

pub use error::Error;

/// The files to read.
pub struct Sources {
    v1: v1::Sources,
    regions: regions::Found,
}

impl Sources {
    /// Results CSVs, raw files and folders, and the region library's traces and output folders.
    /// If there are both kinds, the region library's are left out with a warning: they are of
    /// another run, or have the same kernels again.
    pub fn find(paths: &[PathBuf]) -> Result<Self, Error> {
        let (mut others, mut regions) = (Vec::new(), regions::Found::default());
        for path in paths {
            let lacks_raw_files =
                || matches!(v1::Sources::find(slice::from_ref(path)), Err(Error::NoRawFiles(_)));
            if !(regions.add(path) && (path.is_file() || lacks_raw_files())) {
                others.push(path.clone());
            }
        }
        Ok(Self { v1: v1::Sources::find(&others)?, regions })
    }

    /// The inputs of `tblextr.py`: a results file for each pass, or one folder of traces.
    pub fn of_tblextr(inputs: &[PathBuf], merge_pids: bool) -> Result<Self, Error> {
        Ok(Self {
            v1: v1::Sources::of_tblextr(inputs, merge_pids)?,
            regions: regions::Found::default(),
        })
    }

    /// The files that were found. Tasks compare them, to know that they divide the same run.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.v1.paths().chain(self.regions.files.iter().map(PathBuf::as_path))
    }

    /// Leaves only the ranks that `task`, of `tasks` from 0, is to read. Each rank goes to exactly
    /// one task, with all its passes. Task 0 gets whatever cannot be divided.
    pub fn keep_share(&mut self, task: u32, tasks: u32) {
        if self.v1.paths().next().is_none() {
            self.regions.keep_share(task, tasks);
        } else if task > 0 {
            // They are not read beside rocprof's files, and task 0 warns of that.
            self.regions.recordings.clear();
        }
        self.v1.keep_share(task, tasks);
    }

    /// Whether there is nothing to read, as for a task that got no rank.
    pub fn is_empty(&self) -> bool {
        self.v1.paths().next().is_none() && self.regions.recordings.is_empty()
    }
}

/// One task's share of some keys, such as ranks. The different keys go to the tasks in turn.
fn share_of<K: Ord>(keys: impl Iterator<Item = K>, task: u32, tasks: u32) -> BTreeSet<K> {
    BTreeSet::from_iter(keys).into_iter().skip(task as usize).step_by(tasks as usize).collect()
}

/// Reads a run. Damaged records are left out, and reported in [`Run::warnings`].
pub fn read(sources: Sources, progress: &dyn Progress) -> Result<Run, Error> {
    let mut builder = Builder::default();
    v1::read(sources.v1, &mut builder, progress)?;
    let regions::Found { recordings, files } = sources.regions;
    builder.input_files.extend(files);
    match recordings.first() {
        None => {}
        Some(_) if builder.sources.is_empty() => regions::read(recordings, &mut builder, progress),
        Some(first) => builder.warnings.push(format!(
            "{}: the region library's files are not read together with rocprof's; \
             name only their folder, or their trace, to read them",
            first.folder().display()
        )),
    }
    let mut run = builder.finish();
    if run.record_count() == 0 && run.totals.is_empty() {
        run.warnings.push("nothing was recorded: there is no dispatch and no trace record".into());
    }
    Ok(run)
}
