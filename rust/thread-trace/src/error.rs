//! Errors that stop the whole job. Problems with a single file are only warnings.

use std::io;
use std::path::{Path, PathBuf};

/// Why the job could not be done.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A folder or file could not be read or written.
    #[error("{}: {cause}", path.display())]
    Io {
        /// The folder or file.
        path: PathBuf,
        /// The system's error.
        cause: io::Error,
    },
    /// The folder holds no trace.
    #[error(
        "{} holds no thread trace: no *_<engine>_<dispatch>.att, which rocprofv3 --att writes, \
         and no thread_trace_*_se<engine>.out",
        .0.display()
    )]
    NoTraces(PathBuf),
    /// No usable decoder was found. The text lists what was tried.
    #[error(
        "no thread-trace decoder: {0}. librocprof-trace-decoder.so comes with ROCm 7.13 and later, \
         and its source is projects/rocprof-trace-decoder in https://github.com/ROCm/rocm-systems. \
         Name it, or its folder, with --decoder"
    )]
    NoDecoder(String),
}

impl Error {
    pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { path: path.into(), cause }
    }
}
