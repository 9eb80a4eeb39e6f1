//! What the process keeps on disk, so that its results can be made if it never gets to write them.
//!
//! A process that leaves by `_exit`, `exec` or a signal runs none of our code, and we install no
//! handlers. So the writing thread saves what has changed once a flush period. A forked process,
//! which mostly leaves that way and may live for less than a period, saves at every call.

pub mod descendants;
mod file;

use std::path::Path;

pub use file::Journal;
use rocprof_guest::identity;
use rocprof_profile::journal::{Header, PathPattern, ProcessId, TraceId};

use crate::collapse;
use crate::config::Config;

/// The folder of this process's results, and so of its journals.
pub fn folder(config: &Config) -> std::path::PathBuf {
    config.output_path("metadata", "json").parent().map(Path::to_owned).unwrap_or_default()
}

pub fn header(config: &Config, trace: Option<TraceId>, fork_ns: Option<u64>) -> Header {
    let folder = folder(config);
    Header {
        process: ProcessId::current(),
        loaded_ns: config.loaded_ns,
        fork_ns,
        rank: config.loaded.process.rank,
        program: identity::command_line().into_iter().next().unwrap_or_default(),
        settings: serde_json::from_str(&config.loaded.to_json_settings()).unwrap_or_default(),
        results: PathPattern::new(&folder, |name, extension| config.output_path(name, extension)),
        trace,
        meeting: collapse::meeting_place(config, &folder),
    }
}

/// What the user is to run if a journal in `folder` is left.
pub fn command(folder: &Path) -> String {
    let folder = folder.to_string_lossy();
    format!("rocprof-rs report {}", shlex::try_quote(&folder).unwrap_or_default())
}
