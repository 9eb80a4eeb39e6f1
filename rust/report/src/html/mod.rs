//! Pages that need nothing else: figures as JSON, and the scripts that draw them.
//!
//! Every list and name has a bound, so that a page stays small whatever the run. The JSON is no
//! stored format: only the scripts beside it read it, and `script/types.d.ts` declares its types.

mod activity;
mod bounds;
mod colours;
mod document;
mod flame_graphs;
mod kernels;
mod metrics;
mod processes;
mod tables;

use std::io::{self, Write};
use std::path::Path;

use rocprof_analysis::durations::{Durations, Order};
use rocprof_model::{IndexSet, Run};
use serde_json::{Value, json};

use crate::summary::Summary;
use bounds::{LABEL_CHARS, clipped, listed};

const MAX_FACTS: usize = 2;

/// Each script comes after those that it imports.
const SCRIPTS: &[&str] = &[
    include_str!("script/run.js"),
    include_str!("script/viewport.js"),
    include_str!("script/timeline.js"),
    include_str!("script/processes.js"),
    include_str!("script/kernel-list.js"),
    include_str!("script/kernel-metrics.js"),
    include_str!("script/kernel-detail.js"),
    include_str!("script/roofline.js"),
    include_str!("script/flame-graph.js"),
    include_str!("script/summary-table.js"),
    include_str!("script/run-page.js"),
];

/// Writes the page of a run.
pub fn write(file: &mut impl Write, run: &Run, summary: &Summary, stem: &Path) -> io::Result<()> {
    let analysis = &summary.analysis;
    let durations = Durations::of_kernels(run, Order::ByProcess);
    let colours = colours::by_name(run, &durations);
    let (count, calls, total_ns) = (durations.0.len(), durations.calls(), durations.total_ns());
    let mut kernels = kernels::list(run, durations);
    let analysed_kernels = metrics::add_to(&mut kernels.rows, analysis);
    let title = stem.file_name().unwrap_or_default().to_string_lossy();
    let commands = run.processes.iter().map(|process| process.command.join(" "));
    let gpus = run.processes.iter().flat_map(|process| &process.gpus);
    let page = json!({
        "title": clipped(&title, LABEL_CHARS),
        "version": env!("CARGO_PKG_VERSION"),
        "sources": facts(run.sources.iter().map(|source| source.path.display().to_string())),
        "commands": facts(commands),
        "gpus": facts(gpus.map(|gpu| format!("{} ({})", gpu.name, gpu.target))),
        "warnings": bounds::warnings(&run.warnings),
        "calls": calls,
        "total_ns": total_ns,
        "kernels": { "count": count, "rows": Vec::from_iter(kernels.rows.values()) },
        "counter_names": kernels.counter_names,
        "metrics": metrics::definitions(),
        "analysed_kernels": analysed_kernels,
        "rooflines": metrics::rooflines(analysis),
        "activity": activity::lanes(run, &colours),
        "processes": processes::list(run, &colours),
        "flame_graphs": flame_graphs::list(run),
        "tables": tables::list(summary),
    });
    document::write(file, "GPU profile", &page, SCRIPTS)
}

/// The first few different texts.
fn facts(texts: impl Iterator<Item = String>) -> Value {
    let texts: IndexSet<_> = texts.filter(|text| !text.is_empty()).collect();
    listed(texts.iter().map(|text| clipped(text, 2 * LABEL_CHARS).into()), MAX_FACTS)
}
