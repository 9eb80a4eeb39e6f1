//! The result of loading the settings.

use std::path::PathBuf;

use super::flavour::Flavour;
use super::notice::{Notice, Severity};
use super::table::RegionSettings;
use crate::tags::Process;

/// The settings in force in one process, and what there is to say about them.
#[derive(Clone, Debug)]
pub struct Configuration {
    /// The name that the library goes by.
    pub flavour: Flavour,
    /// The environment, over the files, over the defaults.
    pub settings: RegionSettings,
    /// What could not be used or has no effect.
    pub notices: Vec<Notice>,
    /// The files that were read, in the order in which they were opened.
    pub files: Vec<PathBuf>,
    /// What the tags of paths stand for.
    pub process: Process,
    /// The working folder and process id at the time of loading; either may change later.
    pub(super) start_folder: PathBuf,
    pub(super) first_pid: u32,
}

impl Configuration {
    /// The lines for a profiled program to print. Every rank names mistakes; the rest is said by
    /// the first alone, unless `VERBOSE` is below 0.
    pub fn messages(&self) -> Vec<String> {
        let says_all = self.is_first_rank() && self.settings.verbose.value >= 0;
        let said = |notice: &&Notice| says_all || notice.severity == Severity::Mistake;
        self.notices
            .iter()
            .filter(said)
            .map(|notice| rocprof_text::printable(&notice.text).into())
            .collect()
    }

    /// Whether this process is the one that says what holds for all ranks.
    pub fn is_first_rank(&self) -> bool {
        self.process.rank.is_none_or(|rank| rank == 0)
    }
}
