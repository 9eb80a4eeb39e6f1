//! The kernels' counters and verdicts, for a run that has counters.

use std::fmt::Write;

use rocprof_metrics::{Analysis, Kernel};
use rocprof_text::readable::readable_count;
use rocprof_text::{printable, shorten};
use serde_json::{Map, Value, json};

use crate::analyze::estimates::{counters_json, legend, margin, unestimated};
use crate::analyze::verdict;
use crate::terminal::{MAX_PROSE_WIDTH, paragraph};

const MAX_ESTIMATE_LINES: usize = 3;

/// The kernels that have counters, the greatest total first. `None` if there are none.
fn counted<'a, 'b>(analysis: &'b Analysis<'a>) -> Option<Vec<&'b Kernel<'a>>> {
    let has_counters = |it: &&Kernel| !it.counters.is_empty() || it.sampled.is_some();
    let kernels: Vec<_> = analysis.kernels.iter().filter(has_counters).collect();
    (!kernels.is_empty()).then_some(kernels)
}

/// Each counter with its value, and in a single run with its interval.
fn items(kernel: &Kernel) -> Vec<String> {
    let item = |name, value| format!("{} {value}", printable(name));
    let Some(sampled) = &kernel.sampled else {
        return kernel
            .counters
            .iter()
            .map(|&(name, mean)| item(name, readable_count(mean)))
            .collect();
    };
    let estimates = sampled.counters.iter().map(|&(name, outcome)| match outcome {
        Ok(it) => item(name, format!("{} ({})", readable_count(it.value), margin(it))),
        Err(_) => item(name, "varies too much".into()),
    });
    estimates.collect()
}

pub fn text(analysis: &Analysis, max_rows: usize, width: usize) -> Option<String> {
    let mut kernels = counted(analysis)?;
    let mut out = String::from("Counters per call ('rocprof-rs analyze' explains them)\n");
    if kernels.iter().any(|kernel| kernel.sampled.is_some()) {
        let note = format!("The counters took turns, so these are estimates: {}.", legend());
        for text in [note].into_iter().chain(unestimated(&analysis.kernels)) {
            paragraph(&mut out, "  ", &text, width.min(MAX_PROSE_WIDTH));
        }
        kernels.retain(|kernel| kernel.sampled.as_ref().is_none_or(|it| it.reason.is_none()));
    }
    for kernel in kernels.iter().take(max_rows) {
        let _ = writeln!(out, "  {}", shorten(&printable(kernel.name), width.saturating_sub(2)));
        let (mut line, items) = (String::from("   "), items(kernel));
        // Estimates are longer, and no other output of `run` has them.
        let mut lines_left = if kernel.sampled.is_some() { MAX_ESTIMATE_LINES } else { 1 };
        for (at, item) in items.iter().enumerate() {
            let item = format!(" {item}{}", if at + 1 < items.len() { "," } else { "" });
            if at > 0 && line.chars().count() + item.chars().count() + 4 > width {
                lines_left -= 1;
                if lines_left == 0 {
                    line += " ...";
                    break;
                }
                let _ = writeln!(out, "{}", std::mem::replace(&mut line, "   ".into()));
            }
            line += &item;
        }
        let _ = writeln!(out, "{line}\n    bound by: {}", verdict(kernel));
    }
    if kernels.len() > max_rows {
        let _ = writeln!(out, "  and {} more", kernels.len() - max_rows);
    }
    Some(out)
}

pub fn json(analysis: &Analysis) -> Option<Value> {
    let row = |kernel: &Kernel| {
        let means =
            Map::from_iter(kernel.counters.iter().map(|&(name, mean)| (name.into(), json!(mean))));
        let mut row =
            json!({"name": kernel.name, "bound": kernel.bound().names()[0], "counters": means});
        if let Some(sampled) = &kernel.sampled {
            row["estimates"] = counters_json(sampled);
        }
        row
    };
    Some(counted(analysis)?.into_iter().map(row).collect())
}
