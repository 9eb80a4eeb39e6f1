//! The result of loading the settings.

use std::path::PathBuf;

use super::flavour::Flavour;
use super::notice::{Notice, Severity};
use super::table::RegionSettings;
use crate::tags::Process;

/// The settings of one process, and the notices from loading them.
#[derive(Clone, Debug)]
pub struct Configuration {
    /// Which project's name the library has.
    pub flavour: Flavour,
    /// The settings. The environment overrides the files, which override the defaults.
    pub settings: RegionSettings,
    /// What could not be used or has no effect.
    pub notices: Vec<Notice>,
    /// The files that were read, in the order in which they were opened.
    pub files: Vec<PathBuf>,
    /// The process that the tags in paths describe.
    pub process: Process,
    /// The working folder and process id at the time of loading; either may change later.
    pub(super) start_folder: PathBuf,
    pub(super) first_pid: u32,
}

impl Configuration {
    /// The lines for a profiled program to print. Every rank prints mistakes. Only the first rank
    /// prints the other notices, and only if `VERBOSE` is not negative.
    pub fn messages(&self) -> Vec<String> {
        let prints_all = self.is_first_rank() && self.settings.verbose.value >= 0;
        let is_printed = |notice: &&Notice| prints_all || notice.severity == Severity::Mistake;
        self.notices
            .iter()
            .filter(is_printed)
            .map(|notice| rocprof_text::printable(&notice.text).into())
            .collect()
    }

    /// Whether this process prints the messages that apply to all ranks.
    pub fn is_first_rank(&self) -> bool {
        self.process.rank.is_none_or(|rank| rank == 0)
    }
}
