//! One page that needs nothing else: the run's figures as JSON, and the script that draws them.
//!
//! Every list and name has a bound, so that the page stays small whatever the run. The JSON is no
//! stored format: only the script beside it reads it, and `page.js` declares its types.

mod activity;
mod kernels;
mod processes;

use std::io::{self, Write};
use std::path::Path;

use rocprof_text::{printable, shorten};
use serde_json::{Value, json};

use crate::Run;
use crate::kernels::{Kernels, plain_name};
use crate::names::IndexSet;
use crate::summary::{self, Section};

/// The greatest kernels each have a colour. Then comes one for the others, and one for copies.
const COLOURED_KERNELS: usize = 7;
const OTHER_KERNELS: usize = COLOURED_KERNELS;
const COPIES: usize = COLOURED_KERNELS + 1;

const LABEL_CHARS: usize = 120;
const KERNEL_LABEL_CHARS: usize = 56;
const MOST_WARNINGS: usize = 100;
const WARNING_CHARS: usize = 500;
const MOST_TABLE_ROWS: usize = 100;
const MOST_FACTS: usize = 4;

/// Nothing may be fetched, and no text may be taken for markup.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; \
                      img-src data:; base-uri 'none'; require-trusted-types-for 'script'";

pub fn write(file: &mut impl Write, run: &Run, stem: &Path) -> io::Result<()> {
    let kernels = Kernels::of(run);
    let colours = colours(&kernels);
    let title = stem.file_name().unwrap_or_default().to_string_lossy();
    let warnings = run.warnings.iter().map(|warning| clipped(warning, WARNING_CHARS));
    let infos = || run.processes.values().flatten();
    let commands = infos().map(|info| info.command.join(" "));
    let gpus = infos().flat_map(|info| &info.gpus);
    let page = json!({
        "title": clipped(&title, LABEL_CHARS),
        "version": env!("CARGO_PKG_VERSION"),
        "sources": facts(run.folders.iter().map(|folder| folder.display().to_string())),
        "commands": facts(commands),
        "gpus": facts(gpus.map(|gpu| format!("{} ({})", gpu.name, gpu.target))),
        "warnings": listed(warnings.map(Value::from), MOST_WARNINGS),
        "calls": kernels.calls(),
        "total_ns": kernels.total_ns(),
        "kernels": kernels::list(&kernels),
        "activity": activity::lanes(run, &colours),
        "processes": processes::list(run, &colours),
        "tables": summary::further_sections(run).iter().map(table).collect::<Vec<_>>(),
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

/// JSON that cannot end the element around it.
fn script_text(value: &Value) -> String {
    value.to_string().replace('<', "\\u003c")
}

/// The colour of each of the run's names, were it a kernel's.
fn colours(kernels: &Kernels) -> Vec<usize> {
    let greatest: Vec<_> = kernels.by_name.keys().take(COLOURED_KERNELS).copied().collect();
    let colour = |name| greatest.iter().position(|&known| known == plain_name(name));
    kernels.run.names.iter().map(|name| colour(name).unwrap_or(OTHER_KERNELS)).collect()
}

/// Printable text of at most `most` characters, without its middle if need be.
fn clipped(text: &str, most: usize) -> String {
    let text = printable(text);
    if text.chars().nth(most).is_none() {
        return text.into();
    }
    let head: String = text.chars().take(most - most / 4 - 1).collect();
    let tail = text.char_indices().rev().take(most / 4).last().map_or(text.len(), |(at, _)| at);
    format!("{head}…{}", &text[tail..])
}

/// The first rows, and how many there are in all.
fn listed(rows: impl ExactSizeIterator<Item = Value>, most: usize) -> Value {
    json!({ "count": rows.len(), "rows": rows.take(most).collect::<Vec<_>>() })
}

/// The first few different texts.
fn facts(texts: impl Iterator<Item = String>) -> Value {
    let texts: IndexSet<_> = texts.filter(|text| !text.is_empty()).collect();
    listed(texts.iter().map(|text| clipped(text, 2 * LABEL_CHARS).into()), MOST_FACTS)
}

fn label(name: &str) -> String {
    shorten(&printable(name.strip_prefix("void ").unwrap_or(name)), KERNEL_LABEL_CHARS)
}

fn table(section: &Section) -> Value {
    let rows = section.rows.iter().map(|row| {
        let numbers: Vec<_> = row.numbers.iter().map(|n| n.map(summary::Number::as_f64)).collect();
        json!({ "name": clipped(&row.name, LABEL_CHARS), "numbers": numbers })
    });
    let columns =
        section.columns.iter().map(|key| json!({ "key": key, "heading": summary::heading(key) }));
    json!({
        "title": section.title,
        "columns": columns.collect::<Vec<_>>(),
        "list": listed(rows, MOST_TABLE_ROWS),
    })
}
