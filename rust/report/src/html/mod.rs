//! Pages that need nothing else: figures as JSON, and the scripts that draw them.
//!
//! Every list and name has a bound, so that a page stays small whatever the run. The JSON is no
//! stored format: only the scripts beside it read it, and `script/types.d.ts` declares its types.

mod activity;
mod bounds;
mod colours;
pub mod diff;
mod document;
mod flame_graphs;
mod kernels;
mod metrics;
mod overview;
mod processes;
mod tables;

use std::io::{self, Write};
use std::path::Path;

use rocprof_analysis::durations::{Durations, Order};
use rocprof_model::{IndexSet, Run};
use serde_json::{Value, json};

use crate::summary::Summary;
use activity::Timeline;
use bounds::{LABEL_CHARS, clipped, listed};

const MAX_FACTS: usize = 2;

/// Each script comes after those that it imports.
const SCRIPTS: &[&str] = &[
    include_str!("script/run.js"),
    include_str!("script/viewport.js"),
    include_str!("script/timeline.js"),
    include_str!("script/processes.js"),
    include_str!("script/ranks.js"),
    include_str!("script/gpu-time.js"),
    include_str!("script/iterations.js"),
    include_str!("script/findings.js"),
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
    let Summary { overview, analysis, findings, .. } = summary;
    let durations = Durations::of_kernels(run, Order::ByProcess);
    let colours = colours::by_name(run, &durations);
    let (count, calls, total_ns) = (durations.0.len(), durations.calls(), durations.total_ns());
    let mut kernels = kernels::list(run, durations);
    let analysed_kernels = metrics::add_to(&mut kernels.rows, analysis);
    let timeline = Timeline::of(run, &colours);
    let timeline = timeline.as_ref();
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
        "findings": overview::findings(findings, &kernels.rows),
        "length_ns": overview.length_ns,
        "startup_ns": if overview.is_serialised { 0 } else { overview.startup_ns },
        "calls": calls,
        "total_ns": total_ns,
        "kernels": { "count": count, "rows": Vec::from_iter(kernels.rows.values()) },
        "counter_names": kernels.counter_names,
        "metrics": metrics::definitions(),
        "analysed_kernels": analysed_kernels,
        "rooflines": metrics::rooflines(analysis),
        "activity": timeline.map(|timeline| timeline.json(overview)),
        "gpu_times": overview::gpus(overview, timeline),
        "loops": overview::loops(run, overview, timeline),
        "ranks": overview::ranks(run, overview),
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
