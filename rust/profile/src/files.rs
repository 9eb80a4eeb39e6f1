//! Which tables the settings ask for, and which files each table gets.

use std::io::{self, Write};

use rocprof_settings::regions::{Component, RegionSettings};

use crate::{Layout, Metric, ProfileOptions, Table, Tree, flame_graph, json, text};

/// Receives each table as it is made, so that only one is in memory at a time.
pub type TableSink<'a> = dyn FnMut(&Metric, &Table) + 'a;

/// Writes a file's contents.
pub type Contents<'a> = dyn Fn(&mut dyn Write) -> io::Result<()> + 'a;

/// The process that a table belongs to.
#[derive(Clone, Copy)]
pub struct Origin {
    /// Its id.
    pub pid: u32,
    /// Its rank, or 0.
    pub rank: u32,
}

/// Makes the table of each component, from trees in the order of their threads.
pub fn region_tables(
    settings: &RegionSettings,
    options: &ProfileOptions,
    trees: &[Tree],
    sink: &mut TableSink,
) {
    for (column, &component) in options.components.iter().enumerate() {
        let metric = Metric::of(component, settings);
        let collapses = settings.collapse_threads.value && !metric.is_per_thread;
        let depth = settings.max_depth.value;
        sink(&metric, &Table::new(trees, column, options.layout, collapses, depth));
    }
}

/// Makes the table of GPU time. Regions that launched no work are left out.
pub fn gpu_table(settings: &RegionSettings, trees: Vec<Tree>, sink: &mut TableSink) {
    let trees: Vec<_> = trees.into_iter().map(Tree::without_empty_nodes).collect();
    let metric = Metric {
        name: "roctracer",
        description: "GPU time of kernels and copies",
        ids: &["roctracer"],
        number: 0,
        ..Metric::of(Component::WallClock, settings)
    };
    let (collapses, depth) = (settings.collapse_threads.value, settings.max_depth.value);
    sink(&metric, &Table::new(&trees, 0, Layout::of_gpu(settings), collapses, depth));
}

/// Calls `create` with the extension and the contents of each of the table's files.
pub fn write_files(
    settings: &RegionSettings,
    metric: &Metric,
    table: &Table,
    origin: Origin,
    create: &mut dyn FnMut(&str, &Contents),
) {
    if table.is_empty() || !settings.file_output.value {
        return;
    }
    if settings.text_output.value {
        create("txt", &|mut out| text::write(&mut out, metric, table));
    }
    let views = json::Views { flat: settings.json_output.value, tree: settings.tree_output.value };
    if views.flat || views.tree {
        create("json", &|mut out| json::write(&mut out, metric, table, views, origin));
    }
    if settings.flamegraph_output.value && metric.is_time {
        create("flamegraph.json", &|mut out| flame_graph::write(&mut out, table, origin.pid));
    }
}
