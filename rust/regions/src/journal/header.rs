//! Describes this process at the start of a journal.

use rocprof_guest::identity;
use rocprof_profile::journal::{Header, PathPattern, ProcessId, TraceId};

use crate::config::Config;
use crate::{collapse, metadata};

pub fn header(config: &Config, trace: Option<TraceId>, fork_ns: Option<u64>) -> Header {
    let folder = config.output_folder();
    Header {
        process: ProcessId::current(),
        loaded_ns: config.loaded_ns,
        fork_ns,
        rank: config.loaded.process.rank,
        program: identity::command_line().into_iter().next().unwrap_or_default(),
        info: Some(metadata::info(config, false)),
        settings: serde_json::from_str(&config.loaded.to_json_settings()).unwrap_or_default(),
        results: PathPattern::new(&folder, |name, extension| config.output_path(name, extension)),
        trace,
        rank_group: collapse::group_info(config, &folder),
    }
}
