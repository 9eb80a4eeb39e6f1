//! The call-tree profile, in timemory's text table and JSON.
//!
//! Each thread measures into a [`CallTree`], which ends as a [`Tree`]. A [`Table`] joins the trees
//! for one [`Metric`], and is what gets written.

mod call_tree;
mod collapse;
mod json;
mod meeting;
mod metric;
mod statistics;
mod table;
mod text;

use std::path::PathBuf;

pub use call_tree::{CallTree, Layout, Measure, Measuring, ROOT, Tree};
pub use collapse::{join_ranks, leave_ranks};
pub use metric::Metric;
use rocprof_guest::os;
pub use statistics::Statistics;
pub use table::Table;

use crate::config::Config;
use crate::output::OutputFile;

/// Writes the files of each component, from trees in the order of their threads.
pub fn write(config: &Config, trees: &[Tree]) -> Vec<PathBuf> {
    let Some(Measuring { components, layout }) = &config.profile else { return Vec::new() };
    let settings = &config.loaded.settings;
    let write_component = |(column, &component)| {
        let metric = Metric::of(component, settings);
        let collapses = settings.collapse_threads.value && !metric.is_per_thread;
        let table = Table::new(trees, column, *layout, collapses, settings.max_depth.value);
        write_table(config, &metric, &table)
    };
    components.iter().enumerate().flat_map(write_component).collect()
}

pub fn write_table(config: &Config, metric: &Metric, table: &Table) -> Vec<PathBuf> {
    collapse::keep(config, metric, table);
    let path = |extension: &str| config.output_path(metric.name, extension);
    write_files(config, metric, table, config.loaded.process.rank.unwrap_or(0), &path)
}

fn write_files(
    config: &Config,
    metric: &Metric,
    table: &Table,
    rank: u32,
    path: &dyn Fn(&str) -> PathBuf,
) -> Vec<PathBuf> {
    let settings = &config.loaded.settings;
    let mut written = Vec::new();
    if table.rows.is_empty() {
        return written;
    }
    if settings.cout_output.value {
        let mut text = Vec::new();
        if text::write(&mut text, metric, table).is_ok() {
            crate::console::write(os::write_stdout, &text);
        }
    }
    if settings.file_output.value && settings.text_output.value {
        written.extend(OutputFile::write_with(&path("txt"), |out| text::write(out, metric, table)));
    }
    let views = json::Views { flat: settings.json_output.value, tree: settings.tree_output.value };
    if settings.file_output.value && (views.flat || views.tree) {
        written.extend(OutputFile::write_with(&path("json"), |out| {
            json::write(out, metric, table, views, rank)
        }));
    }
    written
}
