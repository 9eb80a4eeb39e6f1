//! One page that needs nothing else: the run's figures as JSON, and the script that draws them.
//!
//! Every list and name has a bound, so that the page stays small whatever the run. The JSON is no
//! stored format: only the script beside it reads it, and `page.js` declares its types.

mod activity;
mod kernels;
mod labels;
mod processes;

use std::io::{self, Write};
use std::path::Path;

use rocprof_analysis::durations::{Durations, Order, plain_name};
use rocprof_model::{IndexSet, Run};
use serde_json::{Value, json};

use crate::summary::Summary;
use crate::summary::table::{Number, Section, heading};
use labels::{COLOURED_KERNELS, LABEL_CHARS, OTHER_KERNELS, clipped, script_text};

const MAX_WARNINGS: usize = 100;
const WARNING_CHARS: usize = 500;
const MAX_TABLE_ROWS: usize = 100;
const MAX_FACTS: usize = 4;

/// Nothing may be fetched, and no text may be taken for markup.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; \
                      img-src data:; base-uri 'none'; require-trusted-types-for 'script'";

pub fn write(file: &mut impl Write, run: &Run, summary: &Summary, stem: &Path) -> io::Result<()> {
    let kernels = Durations::of_kernels(run, Order::ByProcess);
    let colours = colours(run, &kernels);
    let title = stem.file_name().unwrap_or_default().to_string_lossy();
    let warnings = run.warnings.iter().map(|warning| clipped(warning, WARNING_CHARS));
    let commands = run.processes.iter().map(|process| process.command.join(" "));
    let gpus = run.processes.iter().flat_map(|process| &process.gpus);
    let page = json!({
        "title": clipped(&title, LABEL_CHARS),
        "version": env!("CARGO_PKG_VERSION"),
        "sources": facts(run.sources.iter().map(|source| source.path.display().to_string())),
        "commands": facts(commands),
        "gpus": facts(gpus.map(|gpu| format!("{} ({})", gpu.name, gpu.target))),
        "warnings": listed(warnings.map(Value::from), MAX_WARNINGS),
        "calls": kernels.calls(),
        "total_ns": kernels.total_ns(),
        "kernels": kernels::list(run, kernels),
        "activity": activity::lanes(run, &colours),
        "processes": processes::list(run, &colours),
        "tables": summary.sections.iter().filter(|it| !["kernels", "processes", "imbalance"].contains(&it.key)).map(table).collect::<Vec<_>>(),
    });
    let page = format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>GPU profile</title>\n<link rel=\"icon\" href=\"data:,\">\n<style>\n{}</style>\n\
         <body>\n<noscript>This page draws its charts with JavaScript.</noscript>\n\
         <script type=\"application/json\" id=\"run\">{}</script>\n\
         <script type=\"module\">\n{}</script>\n",
        include_str!("page.css"),
        script_text(&page),
        include_str!("page.js"),
    );
    file.write_all(page.as_bytes())
}

/// The colour that each of the run's names has as a kernel's.
fn colours(run: &Run, kernels: &Durations) -> Vec<usize> {
    let greatest: Vec<_> = kernels.0.keys().take(COLOURED_KERNELS).copied().collect();
    let colour = |name| greatest.iter().position(|&known| known == plain_name(name));
    run.names.iter().map(|name| colour(name).unwrap_or(OTHER_KERNELS)).collect()
}

/// The first rows, and how many there are in all.
fn listed(rows: impl ExactSizeIterator<Item = Value>, max: usize) -> Value {
    json!({ "count": rows.len(), "rows": rows.take(max).collect::<Vec<_>>() })
}

/// The first few different texts.
fn facts(texts: impl Iterator<Item = String>) -> Value {
    let texts: IndexSet<_> = texts.filter(|text| !text.is_empty()).collect();
    listed(texts.iter().map(|text| clipped(text, 2 * LABEL_CHARS).into()), MAX_FACTS)
}

fn table(section: &Section) -> Value {
    let rows = section.rows.iter().map(|row| {
        let numbers: Vec<_> = row.numbers.iter().map(|n| n.map(Number::as_f64)).collect();
        json!({ "name": clipped(&row.name, LABEL_CHARS), "numbers": numbers })
    });
    let columns = section.columns.iter().map(|key| json!({ "key": key, "heading": heading(key) }));
    json!({
        "title": section.title,
        "columns": columns.collect::<Vec<_>>(),
        "list": listed(rows, MAX_TABLE_ROWS),
    })
}
