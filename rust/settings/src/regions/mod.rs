//! The configuration of the region library: omnitrace's and rocprof-sys's settings, their files,
//! and the paths of the results.
//!
//! Loading never fails. Whatever cannot be used is left out and becomes a [`Notice`].
//!
//! ```
//! use rocprof_settings::regions::{Configuration, Flavour};
//! use rocprof_settings::tags::Process;
//!
//! let variables = [("OMNITRACE_PROFILE", "on"), ("OMNITRACE_USE_PDI", "off")];
//! let variables = variables.map(|(name, value)| (name.into(), value.into())).into();
//! let process = Process { variables, ..Process::current() };
//! let configuration = Configuration::load_for(Flavour::Omnitrace, process);
//! assert!(!configuration.settings.trace.value);
//! assert!(configuration.notices[0].text.ends_with("the nearest is 'OMNITRACE_USE_PID'"));
//! ```

mod files;
mod json;
mod loader;
mod names;
mod notice;
mod paths;
mod startup;
mod table;
mod text;
mod upstream;
mod values;
mod write;

use std::ffi::OsString;
use std::path::PathBuf;

pub use names::Flavour;
pub use notice::{Notice, Severity};
pub use table::RegionSettings;
pub use values::{Backend, Component, Digits, Frequency, MemoryUnit, Mode, TimeUnit};
pub use write::{Format, Unwritable};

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
    start_folder: PathBuf,
    first_pid: u32,
}

impl Configuration {
    /// Loads the calling process's configuration. `extra` counts as part of the environment,
    /// where that lacks the name: `setenv` is not safe among the program's threads.
    pub fn load(flavour: Flavour, extra: &[(String, OsString)]) -> Self {
        let mut process = Process::current();
        for (name, value) in extra {
            process.variables.entry(name.clone()).or_insert_with(|| value.clone());
        }
        Self::load_for(flavour, process)
    }

    /// Loads the configuration that the variables of `process` lead to.
    pub fn load_for(flavour: Flavour, process: Process) -> Self {
        loader::load(flavour, process)
    }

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
