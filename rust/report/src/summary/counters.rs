//! The kernels' counters and verdicts, for a run that has counters.

use std::fmt::Write;

use rocprof_metrics::Analysis;
use rocprof_model::Run;
use rocprof_text::readable::readable_count;
use rocprof_text::{printable, shorten};
use serde_json::{Map, Value, json};

use crate::analyze::verdict;

#[derive(Debug)]
pub struct KernelCounters {
    name: String,
    bound: &'static str,
    verdict: String,
    /// The means of the first counters.
    means: Vec<(String, f64)>,
}

/// The kernels that have counters, the greatest total first.
pub fn of(run: &Run) -> Vec<KernelCounters> {
    if run.counters.columns.values().all(|column| column.is_property) {
        return Vec::new();
    }
    let kernels = Analysis::of(run, None, |_| true).kernels;
    let counted = kernels.iter().filter(|kernel| !kernel.counters.is_empty());
    let row = |kernel: &rocprof_metrics::Kernel| KernelCounters {
        name: kernel.name.into(),
        bound: kernel.bound().names()[0],
        verdict: verdict(kernel),
        means: kernel.counters.iter().map(|&(name, mean)| (name.into(), mean)).collect(),
    };
    counted.map(row).collect()
}

pub fn text(kernels: &[KernelCounters], max_rows: usize, width: usize) -> String {
    let mut out = String::from("Counters per call ('rocprof-rs analyze' explains them)\n");
    for KernelCounters { name, verdict, means, .. } in kernels.iter().take(max_rows) {
        let _ = writeln!(out, "  {}", shorten(&printable(name), width.saturating_sub(2)));
        let mut line = String::from("   ");
        for (at, (counter, mean)) in means.iter().enumerate() {
            let comma = if at + 1 < means.len() { "," } else { "" };
            let item = format!(" {} {}{comma}", printable(counter), readable_count(*mean));
            if at > 0 && line.len() + item.len() + 4 > width {
                line += " ...";
                break;
            }
            line += &item;
        }
        let _ = writeln!(out, "{line}\n    bound by: {verdict}");
    }
    if kernels.len() > max_rows {
        let _ = writeln!(out, "  and {} more", kernels.len() - max_rows);
    }
    out
}

pub fn json(kernels: &[KernelCounters]) -> Value {
    let row = |KernelCounters { name, bound, means, .. }: &KernelCounters| {
        let means = Map::from_iter(means.iter().map(|(name, mean)| (name.clone(), json!(mean))));
        json!({"name": name, "bound": bound, "counters": means})
    };
    kernels.iter().map(row).collect()
}
