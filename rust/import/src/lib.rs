//! Readers that turn profilers' files into the model of a run, with a module for each format.
//!
//! [`Sources`] finds the files, and [`read`] gives the [`Run`]. A reader knows one format and no
//! analysis: it adds what it finds to a [`Builder`].

mod arguments;
mod compute;
mod content;
mod database;
mod dispatch_rows;
mod error;
mod file;
mod find;
mod gpu_files;
mod json;
mod kineto;
mod passes;
mod paths;
mod periods;
mod ranges;
mod regions;
mod rocprofv3;
mod share;
mod sheet;
mod v1;
mod warnings;

use std::path::{Path, PathBuf};

use rocprof_model::{Builder, Run};
use rocprof_parallel::Progress;

pub use error::Error;
use find::{Inputs, Tool};
pub use regions::CPU_FOLDER;

/// The files to read.
pub struct Sources {
    v1: v1::Sources,
    regions: regions::Found,
    /// If there is another tool's run, the two above are empty.
    other: Option<Tool>,
}

impl Sources {
    /// Finds the profiles in these files and folders. Each is known by its content, except that
    /// rocprof's raw files are known by their names.
    ///
    /// The region library's files are joined with rocprof's if one `rocprof-rs run` wrote both.
    /// Otherwise they are left out with a warning: they are of another run, or have the same kernels
    /// again. Any other two tools' files are refused.
    pub fn find(paths: &[PathBuf]) -> Result<Self, Error> {
        let (mut raw, mut regions, mut inputs) =
            (Vec::new(), regions::Found::default(), Inputs::default());
        let mut of_regions = None;
        for path in paths {
            let metadata = path.metadata().map_err(Error::reading(path))?;
            let has_raw_files = v1::has_raw_files(path);
            if regions.add(path) && !has_raw_files {
                of_regions = Some(path);
            } else if metadata.is_file() && !has_raw_files {
                inputs.add_file(path)?;
            } else if has_raw_files || !metadata.is_dir() || !inputs.add_folder(path)? {
                // Without raw files, this gives the error that the argument has no profile.
                if !has_raw_files {
                    v1::Sources::find(std::slice::from_ref(path), Vec::new())?;
                }
                raw.push(path.clone());
            }
        }
        let (other, outputs) = inputs.choose(raw.first().or(of_regions).map(PathBuf::as_path))?;
        let mut v1 = v1::Sources::find(&raw, outputs)?;
        v1.has_cpu_trace = regions.has_parts_of_a_pass();
        v1.warnings.extend(inputs.warnings);
        v1.unread.extend(inputs.files);
        Ok(Self { v1, regions, other })
    }

    /// The inputs of `tblextr.py`: a results file for each pass, or one folder of traces.
    pub fn of_tblextr(inputs: &[PathBuf], merge_pids: bool) -> Result<Self, Error> {
        let v1 = v1::Sources::of_tblextr(inputs, merge_pids)?;
        Ok(Self { v1, regions: regions::Found::default(), other: None })
    }

    /// The files that were found. Tasks compare them, to know that they divide the same run.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        let others = self.other.iter().flat_map(Tool::paths);
        self.v1.paths().chain(self.regions.files.iter().map(PathBuf::as_path)).chain(others)
    }

    /// Leaves only the ranks that `task`, of `tasks` from 0, is to read. Each rank goes to exactly
    /// one task, with all its passes. Task 0 gets whatever cannot be divided.
    pub fn keep_share(&mut self, task: u32, tasks: u32) {
        self.other = self.other.take().and_then(|tool| tool.share(task, tasks));
        let (has_raw_files, all) =
            (self.v1.paths().next().is_some(), regions::owners(self.v1.paths()));
        self.v1.keep_share(task, tasks);
        if has_raw_files {
            self.regions.keep_with(&regions::owners(self.v1.paths()), &all, task == 0);
        } else {
            self.regions.keep_share(task, tasks);
        }
    }

    /// Whether rocprof's raw files are among them, and not only outputs or other tools' files.
    pub fn has_raw_files(&self) -> bool {
        self.v1.has_raw_files()
    }

    /// Whether there is nothing to read, as for a task that got no rank.
    pub fn is_empty(&self) -> bool {
        self.v1.paths().next().is_none()
            && self.regions.recordings.is_empty()
            && self.other.is_none()
    }
}

/// Reads a run. Damaged records are left out, and reported in [`Run::warnings`].
pub fn read(sources: Sources, progress: &dyn Progress) -> Result<Run, Error> {
    let Sources { mut v1, regions: regions::Found { recordings, files }, other } = sources;
    let mut builder = Builder::default();
    builder.warnings = std::mem::take(&mut v1.warnings);
    builder.input_files = [std::mem::take(&mut v1.unread), files].concat();
    match &other {
        Some(Tool::Compute(workload)) => compute::read(workload, &mut builder, progress)?,
        Some(Tool::Rocprofv3(sets)) => rocprofv3::read(sets, &mut builder, progress)?,
        Some(Tool::Kineto(files)) => kineto::read(files, &mut builder, progress)?,
        None => v1::read(v1, &mut builder, progress)?,
    }
    gpu_files::add_from_files_beside(&mut builder);
    if !recordings.is_empty() {
        regions::read(recordings, &mut builder, progress);
    }
    let mut run = builder.finish();
    periods::read(&mut run);
    if run.record_count() == 0 && run.totals.is_empty() {
        run.warnings.push("nothing was recorded: there is no dispatch and no trace record".into());
    }
    Ok(run)
}
