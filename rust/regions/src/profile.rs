//! Where this process's profiles go.

use std::path::PathBuf;
use std::process;

use rocprof_guest::guard::uninterrupted;
use rocprof_guest::os;
use rocprof_profile::{Metric, Origin, Table, write_files, write_text};

use crate::config::Config;
use crate::os::output_file::OutputFile;

/// Writes a table to the files and streams that the settings ask for, and returns the paths.
pub fn write(
    config: &Config,
    metric: &Metric,
    table: &Table,
    rank: u32,
    path: &dyn Fn(&str) -> PathBuf,
) -> Vec<PathBuf> {
    let (settings, mut written) = (&config.loaded.settings, Vec::new());
    if settings.cout_output.value && !table.is_empty() {
        let mut text = Vec::new();
        if write_text(&mut text, metric, table).is_ok() {
            let _ = uninterrupted(|| os::write_stdout(&text));
        }
    }
    let origin = Origin { pid: process::id(), rank };
    write_files(settings, metric, table, origin, &mut |extension, contents| {
        written.extend(OutputFile::write_with(&path(extension), |out| contents(out)));
    });
    written
}
