//! Warns when AMD's `tblextr.py` is about to drop records, because that script does not.

use std::fs;
use std::path::{Path, PathBuf};

use log::warn;
use rocprof_guest::identity::inherited;
use rocprof_records::file_name;

/// Both our stand-in for `tblextr.py` and the variable that bypasses AMD's have this word.
const COMMAND: &str = "rocprof-rs";

/// Whether the `rocprof` script will run AMD's `tblextr.py` so that it keys rows by index alone.
fn is_merged_by_index() -> bool {
    let script = |root| PathBuf::from(root).join("libexec/rocprofiler/tblextr.py");
    let python = inherited("ROCP_PYTHON_VERSION").unwrap_or_default();
    inherited("ROCP_MERGE_PIDS").is_some()
        && !python.to_string_lossy().contains(COMMAND)
        && inherited("ROCP_PACKAGE_DIR")
            .and_then(|root| fs::read_to_string(script(root)).ok())
            .is_some_and(|text| !text.contains(COMMAND))
}

/// Call this at the end of a process that has written records into `folder`.
pub fn warn_of_overwriting(folder: &Path) {
    let has_records = |entry: &fs::DirEntry| {
        matches!(
            file_name::split(&entry.file_name().to_string_lossy()),
            (Some(_), file_name::RESULTS)
        ) && entry.metadata().is_ok_and(|file| file.len() > 0)
    };
    let results = || fs::read_dir(folder).into_iter().flatten().flatten().filter(has_records);
    if is_merged_by_index() && results().nth(1).is_some() {
        warn!(
            "several processes have records, and ROCm's tblextr.py keeps only one row for each \
             dispatch index, mixed from all of them. To keep them all, run 'rocprof-switch on', \
             set ROCP_PYTHON_VERSION='rocprof-rs tblextr', or use 'rocprof-rs run'"
        );
    }
}
