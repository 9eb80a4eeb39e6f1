//! What stops the reading of a run. A damaged line is only a warning.

use std::io;
use std::path::{Path, PathBuf};

use rocprof_model::Run;

/// Why a run could not be read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A raw file or folder could not be read.
    #[error("cannot read {0}: {1}")]
    Read(PathBuf, io::Error),
    /// An argument names nothing that can be read.
    #[error(
        "{0}: found no raw file, such as results.txt or <pid>_hip_api_trace.txt, and no other \
         profile of rocprof, rocprofv3, rocprofiler-compute or PyTorch"
    )]
    NoRawFiles(PathBuf),
    /// A file is of no known kind.
    #[error("{0}: {1}")]
    Unknown(PathBuf, String),
    /// A file is of a known kind, but cannot be used.
    #[error("{0}: {1}")]
    Unusable(PathBuf, String),
    /// The inputs are not of one run, and adding them up would be wrong.
    #[error("{0}")]
    SeveralRuns(String),
    /// A file is read several times over, which only a regular file allows.
    #[error("{0}: only a raw file can come from a pipe or a device; save it as a file")]
    NoFile(PathBuf),
    /// From this line on, a CSV would be misread.
    #[error("{0}:{1}: {2}")]
    Csv(PathBuf, u64, String),
    /// The input is past a stated limit.
    #[error("{0}: more than {1} {2}, which is the limit")]
    Limit(PathBuf, usize, &'static str),
}

/// The warning for two folders that seem to hold separate runs.
pub(crate) fn mixed_runs_warning(one: &Path, other: &Path) -> String {
    format!(
        "{} and {} are added up as processes of one run; if they are separate runs, name only one",
        one.display(),
        other.display()
    )
}

/// The writers number all records together with 32 bits, and a dispatch can take two numbers.
const MAX_RECORDS: usize = 2_000_000_000;

impl Error {
    /// Fails if the run has grown past the limit while `path` was read.
    pub(crate) fn check_size(run: &Run, path: &Path) -> Result<(), Self> {
        Self::check_count(run.record_count(), path)
    }

    /// Checks a number of records against the limit, for a reader that holds some of them back.
    pub(crate) fn check_count(records: u64, path: &Path) -> Result<(), Self> {
        if records > MAX_RECORDS as u64 {
            return Err(Self::Limit(path.into(), MAX_RECORDS, "records"));
        }
        Ok(())
    }

    pub(crate) fn reading(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Read(path.into(), cause)
    }
}
