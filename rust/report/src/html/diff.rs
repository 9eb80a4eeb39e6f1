//! The page of a comparison.

use std::io::{self, Write};
use std::path::Path;

use foldhash::HashMap;
use rocprof_analysis::diff::{Comparison, Kind, Pair, Part};
use rocprof_metrics::Moved;
use serde_json::{Value, json};

use super::bounds::{self, Budget, LABEL_CHARS, NAME_CHARS, clipped, exact, rounded};
use super::document;
use crate::diff::conclusion::conclusion;
use crate::diff::explanation;
use crate::diff::figure::{
    COUNTER_WORDS, Entry, Figure, elapsed_times, entry, functions, moved_figure,
};

const MAX_ROWS: usize = 5_000;
const KERNEL_BYTES: usize = 3_000_000;
const COUNTER_BYTES: usize = 3_000_000;
/// The ranges, the MPI calls and the functions each have this.
const TABLE_BYTES: usize = 500_000;

const SCRIPTS: &[&str] = &[
    include_str!("script/diff-tables.js"),
    include_str!("script/diff-summary.js"),
    include_str!("script/diff-page.js"),
];

/// One page with the verdict, the changes that explain it, and everything that was compared.
/// `paths` are those of the old run and the new.
pub fn write_diff_page(
    comparison: &Comparison,
    moved: &[Moved],
    paths: [&Path; 2],
    out: impl Write,
) -> io::Result<()> {
    let names = paths.map(|path| path.file_name().map_or(path, Path::new));
    let text = |path: &Path| clipped(&path.to_string_lossy(), LABEL_CHARS);
    let [old, new] = if names[0] == names[1] { paths } else { names }.map(text);
    let mut wholes: Vec<_> = elapsed_times(&comparison.elapsed).collect();
    wholes.extend(
        comparison
            .all_kernels
            .time
            .is_some()
            .then(|| ("all", entry(&comparison.all_kernels, true))),
    );
    let wholes = wholes.iter().map(|(key, entry)| {
        let time = if *key == "iterations" { &entry.mean_ns } else { &entry.total_ns };
        json!({ "key": key, "verdict": entry.verdict, "fails": entry.fails, "time": figure(time) })
    });
    let table = |pairs: &[Pair]| Budget(TABLE_BYTES).list(pairs.iter().map(row), MAX_ROWS);
    let functions: Vec<_> = functions(comparison).collect();
    let page = json!({
        "title": format!("{old} → {new}"),
        "paths": paths.map(text),
        "version": env!("CARGO_PKG_VERSION"),
        "warnings": bounds::warnings(&comparison.warnings),
        "fails": comparison.criteria.fail_above.map(|_| comparison.fails()),
        "conclusion": Vec::from_iter(conclusion(comparison).lines()),
        "notes": Vec::from_iter(comparison.elapsed.notes.iter().map(|it| clipped(it, NAME_CHARS))),
        "wholes": Vec::from_iter(wholes),
        "explanation": changes(comparison),
        "kernels": kernels(comparison, moved),
        "ranges": table(&comparison.ranges),
        "mpi_calls": table(&comparison.mpi_calls),
        "functions": Budget(TABLE_BYTES).list(functions.iter().map(named_figure), MAX_ROWS),
    });
    document::write(out, "GPU profile comparison", &page, SCRIPTS)
}

fn figure(figure: &Figure) -> Value {
    let number = |value: f64| if value.fract() == 0.0 { exact(value) } else { rounded(value) };
    let Figure { old, new, change_percent, low_percent, high_percent, median_percent, .. } =
        *figure;
    let numbers = [old, new, median_percent.or(change_percent), low_percent, high_percent];
    let [old, new, percent, low, high] = numbers.map(|value| value.map(number));
    json!([old, new, percent, low, high, median_percent.is_some()])
}

fn named_figure(named: &Figure) -> Value {
    json!([clipped(named.name, NAME_CHARS), figure(named)])
}

fn row(pair: &Pair) -> Value {
    let Entry { verdict, fails, mean_ns, .. } = entry(pair, false);
    json!({
        "name": clipped(pair.name, NAME_CHARS),
        "old_name": pair.old_name.map(|name| clipped(name, NAME_CHARS)),
        "verdict": verdict,
        "fails": fails,
        "calls": pair.calls,
        "added_ns": (verdict != "untimed" && pair.total_ns != [None; 2]).then(|| pair.added_ns() as f64),
        "time": figure(&mean_ns),
    })
}

/// Each kernel has the counters that differ, and the metrics that moved with its time.
fn kernels(comparison: &Comparison, moved: &[Moved]) -> Value {
    let mut list = Budget(KERNEL_BYTES).list(comparison.kernels.iter().map(row), MAX_ROWS);
    let mut by_kernel = HashMap::<_, Vec<_>>::default();
    moved.iter().for_each(|it| by_kernel.entry(it.kernel).or_default().push(moved_figure(it)));
    let tolerance = comparison.criteria.tolerance;
    let mut budget = Budget(COUNTER_BYTES);
    for (row, pair) in list["rows"].as_array_mut().into_iter().flatten().zip(&comparison.kernels) {
        let counters = pair.counters.iter().filter(|(_, change)| change.differs(tolerance));
        let counters = counters.map(|(name, change)| Figure::tested(name, change, COUNTER_WORDS));
        let metrics = by_kernel.remove(pair.name).unwrap_or_default();
        row["metrics"] = budget.list(metrics.iter().map(named_figure), usize::MAX);
        row["counters"] =
            budget.list(Vec::from_iter(counters).iter().map(named_figure), usize::MAX);
        row["compared_counters"] = pair.counters.len().into();
    }
    list
}

/// `None` if there is only noise to explain.
fn changes(comparison: &Comparison) -> Option<Value> {
    let explanation = comparison.explanation_of_change()?;
    let row = |part: &Part| {
        let text = explanation::describe(part, str::to_string);
        // The script shortens a name that ends the text.
        let split = part.name.and_then(|name| Some((text.strip_suffix(name)?, name)));
        let is_kernel = matches!(
            part.kind,
            Kind::KernelTime | Kind::KernelCalls | Kind::KernelAdded | Kind::KernelRemoved
        );
        json!({
            "text": clipped(split.map_or(&text, |split| split.0), 4 * LABEL_CHARS),
            "name": split.map(|split| clipped(split.1, NAME_CHARS)),
            "is_kernel": is_kernel,
            "added_ns": part.added_ns,
        })
    };
    let rows = Vec::from_iter(explanation.parts.iter().map(row));
    Some(json!({ "title": clipped(&explanation::title(explanation), LABEL_CHARS), "rows": rows }))
}
