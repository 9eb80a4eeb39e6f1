//! A comparison as text for people.

use std::fmt::Write;

use rocprof_analysis::diff::{Comparison, Elapsed, Pair, Verdict};
use rocprof_metrics::Moved;
use rocprof_text::readable::{readable_count, readable_time};
use rocprof_text::{printable, shorten, truncate};

use super::conclusion::conclusion;
use super::explanation;
use super::figure::{
    COUNTER_WORDS, Figure, entry, functions, moved_figure, signed_time, verdict_word, word,
};
use crate::terminal::text_table;

fn calls_text(pair: &Pair) -> String {
    match pair.calls {
        [old, new] if old == new => old.to_string(),
        [old, new] => format!("{old} > {new}"),
    }
}

fn cells(pair: &Pair) -> Vec<String> {
    let mark = if pair.fails { "FAILS: " } else { "" };
    let added = match pair.total_ns {
        [None, None] => "-".into(),
        _ if verdict_word(pair) == "untimed" => "-".into(),
        _ => signed_time(pair.added_ns() as f64),
    };
    let mut cells = vec![format!("{mark}{}", verdict_word(pair))];
    cells.extend(entry(pair, false).mean_ns.texts(readable_time));
    cells.extend([calls_text(pair), added]);
    cells
}

/// The first `max_rows` of each table, for a terminal of `width` columns.
pub fn text(comparison: &Comparison, moved: &[Moved], max_rows: usize, width: usize) -> String {
    let mut parts = Vec::from_iter(elapsed_text(&comparison.elapsed));
    parts.extend(comparison.explanation_of_change().map(|it| explanation::text(it, width)));
    if !comparison.kernels.is_empty() {
        parts.push(kernels_together(comparison));
        parts.push(
            kernel_text(comparison, max_rows, width) + &counter_text(comparison, max_rows, width),
        );
    }
    parts.extend(renamed_text(&comparison.kernels, max_rows, width));
    if !moved.is_empty() {
        parts.push(moved_text(moved, max_rows, width));
    }
    for (title, pairs) in [
        ("Ranges, time per call", &comparison.ranges),
        ("MPI calls, time per call", &comparison.mpi_calls),
    ] {
        parts.extend((!pairs.is_empty()).then(|| time_table(title, pairs, max_rows, width)));
    }
    if !comparison.functions.is_empty() {
        let rows = functions(comparison)
            .take(max_rows)
            .map(|figure| (figure.texts(readable_time)[..3].into(), figure.name));
        let (title, count) = ("Sampled functions, self time", comparison.functions.len());
        parts.push(text_table(title, &["old", "new", "change"], rows.collect(), count, width));
    }
    parts.push(conclusion(comparison));
    parts.join("\n")
}

/// Such as `1.00 s > 1.50 s, +50.0% (+48.1% to +51.9%), slower`.
fn change_line(figure: &Figure, pair: &Pair) -> String {
    let [old, new, change, interval] = figure.texts(readable_time);
    let interval = if interval == "-" { String::new() } else { format!(" ({interval})") };
    let mark = if pair.fails { "FAILS: " } else { "" };
    format!("{old} > {new}, {change}{interval}, {mark}{}", verdict_word(pair))
}

fn elapsed_text(elapsed: &Elapsed) -> Option<String> {
    let mut lines = Vec::new();
    for (label, pair) in
        [("length", &elapsed.run), ("first to last kernel", &elapsed.first_to_last_kernel)]
    {
        lines.extend(
            pair.iter()
                .map(|it| format!("{label}: {}", change_line(&entry(it, true).total_ns, it))),
        );
    }
    if let Some(pair) = &elapsed.iterations {
        let source = match pair.name {
            "" => "repeated kernels".into(),
            name => format!("range {}", shorten(&printable(name), 40)),
        };
        lines.push(format!("iteration: {}", change_line(&entry(pair, false).mean_ns, pair)));
        lines.push(format!("iterations after warm-up: {}, from {source}", calls_text(pair)));
    }
    lines.extend(elapsed.notes.iter().cloned());
    (!lines.is_empty()).then(|| format!("Run\n  {}\n", lines.join("\n  ")))
}

/// Such as `128 > 256, float > double`.
fn name_change_text(pair: &Pair) -> String {
    let change = |[old, new]: [String; 2]| match (old.is_empty(), new.is_empty()) {
        (true, true) => "order".into(),
        (true, false) => format!("+ {new}"),
        (false, true) => format!("- {old}"),
        (false, false) => format!("{} > {}", truncate(&old, 28), truncate(&new, 28)),
    };
    let changes: Vec<_> = pair.name_changes().into_iter().map(change).collect();
    if changes.is_empty() {
        "spelling".into()
    } else {
        truncate(&printable(&changes.join(", ")), 60).into()
    }
}

fn renamed_text(kernels: &[Pair], max_rows: usize, width: usize) -> Option<String> {
    let renamed = kernels.iter().filter(|pair| pair.old_name.is_some());
    let rows = renamed.clone().take(max_rows).map(|pair| (vec![name_change_text(pair)], pair.name));
    let count = renamed.count();
    (count > 0).then(|| text_table("Renamed kernels", &["change"], rows.collect(), count, width))
}

fn kernels_together(comparison: &Comparison) -> String {
    let mut out = String::from("All kernels\n");
    if comparison.all_kernels.time.is_some() {
        let all = &comparison.all_kernels;
        let _ = writeln!(out, "  time: {}", change_line(&entry(all, true).total_ns, all));
    }
    let tally = ["slower", "faster", "within-noise", "untested", "untimed", "added", "removed"]
        .map(|word| {
            let count = comparison.kernels.iter().filter(|pair| verdict_word(pair) == word).count();
            (count > 0).then(|| format!("{count} {word}"))
        });
    let _ = writeln!(out, "  calls: {}", calls_text(&comparison.all_kernels));
    let tally: Vec<_> = tally.into_iter().flatten().collect();
    let renamed = comparison.kernels.iter().filter(|pair| pair.old_name.is_some()).count();
    let renamed = if renamed > 0 { format!("; {renamed} renamed") } else { String::new() };
    out + &format!("  kernels: {}{renamed}\n", tally.join(", "))
}

fn kernel_text(comparison: &Comparison, max_rows: usize, width: usize) -> String {
    let kernels = &comparison.kernels;
    if comparison.all_kernels.total_ns != [None, None] {
        return time_table("Time per call", kernels, max_rows, width);
    }
    let rows = kernels
        .iter()
        .take(max_rows)
        .map(|pair| (vec![verdict_word(pair).into(), calls_text(pair)], pair.name));
    text_table("Calls", &["verdict", "calls"], rows.collect(), kernels.len(), width)
}

fn time_table(title: &str, pairs: &[Pair], max_rows: usize, width: usize) -> String {
    let headings = ["verdict", "old", "new", "change", "interval", "calls", "total"];
    let rows = pairs.iter().take(max_rows).map(|pair| (cells(pair), pair.name));
    text_table(title, &headings, rows.collect(), pairs.len(), width)
}

fn counter_text(comparison: &Comparison, max_rows: usize, width: usize) -> String {
    let all = comparison
        .kernels
        .iter()
        .flat_map(|pair| pair.counters.iter().map(move |counter| (pair, counter)));
    let tolerance = comparison.criteria.tolerance;
    let mut changed: Vec<_> =
        all.clone().filter(|(_, (_, change))| change.differs(tolerance)).collect();
    changed.sort_by_key(|(_, (_, change))| change.verdict() == Verdict::Untested);
    let title = format!(
        "Counters and launch properties per call: {} of {} differ",
        changed.len(),
        all.count()
    );
    let rows = changed.iter().take(max_rows).map(|(pair, (name, change))| {
        let mut cells = vec![word(change.verdict(), COUNTER_WORDS).into()];
        cells.extend(Figure::tested(name, change, COUNTER_WORDS).texts(readable_count));
        cells.push(shorten(&printable(name), 40));
        (cells, pair.name)
    });
    let headings = ["verdict", "old", "new", "change", "interval", "counter"];
    match changed.len() {
        0 if comparison.kernels.iter().all(|pair| pair.counters.is_empty()) => String::new(),
        0 => format!("\n{title}\n"),
        count => format!("\n{}", text_table(&title, &headings, rows.collect(), count, width)),
    }
}

fn moved_text(moved: &[Moved], max_rows: usize, width: usize) -> String {
    let rows = moved.iter().take(max_rows).map(|moved| {
        let [old, new, change, _] = moved_figure(moved).texts(readable_count);
        (vec![old, new, change, moved.metric.into()], moved.kernel)
    });
    let headings = ["old", "new", "change", "metric"];
    text_table("Metrics that moved with the time", &headings, rows.collect(), moved.len(), width)
}
