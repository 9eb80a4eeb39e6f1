//! Where this process's profiles go.

use std::path::PathBuf;
use std::process;

use rocprof_guest::os;
use rocprof_profile::{Metric, Origin, Table, write_files, write_text};

use crate::config::Config;
use crate::output::OutputFile;
use crate::{collapse, console};

/// Writes one of this process's own tables, and returns its files.
pub fn write_table(config: &Config, metric: &Metric, table: &Table) -> Vec<PathBuf> {
    collapse::keep(config, metric, table);
    let path = |extension: &str| config.output_path(metric.name, extension);
    write(config, metric, table, config.loaded.process.rank.unwrap_or(0), &path)
}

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
            console::write(os::write_stdout, &text);
        }
    }
    let origin = Origin { pid: process::id(), rank };
    write_files(settings, metric, table, origin, &mut |extension, contents| {
        written.extend(OutputFile::write_with(&path(extension), |out| contents(out)));
    });
    written
}
