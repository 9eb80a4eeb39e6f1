//! Writes the results of processes that ended without doing so, from their journals.
//!
//! The results go where the process would have put them, and its journals are then removed. A
//! process on another machine may only be suspended, so its journals and its trace stay as they
//! are.

mod find;
mod process;
mod replay;
mod results;
mod trace;

use std::path::PathBuf;

pub use find::{Found, Unfinished, find, of_journals};

/// The outcome of recovering one process.
#[derive(Default)]
pub struct Recovered {
    /// The files that were written or completed.
    pub written: Vec<PathBuf>,
    /// The names of the regions that were open, on any thread.
    pub open_regions: Vec<String>,
    /// One message for each thing that the results lack.
    pub warnings: Vec<String>,
    /// What could not be read or written. If there is any, the journals are kept.
    pub errors: Vec<String>,
}
