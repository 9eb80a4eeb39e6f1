//! The kernels' counters and verdicts, for a run that has counters.

use std::fmt::Write;

use rocprof_metrics::{Analysis, Kernel};
use rocprof_text::readable::readable_count;
use rocprof_text::{printable, shorten};
use serde_json::{Map, Value, json};

use crate::analyze::verdict;

/// The kernels that have counters, the greatest total first. `None` if there are none.
fn counted<'a, 'b>(analysis: &'b Analysis<'a>) -> Option<Vec<&'b Kernel<'a>>> {
    let kernels: Vec<_> = analysis.kernels.iter().filter(|it| !it.counters.is_empty()).collect();
    (!kernels.is_empty()).then_some(kernels)
}

pub fn text(analysis: &Analysis, max_rows: usize, width: usize) -> Option<String> {
    let kernels = counted(analysis)?;
    let mut out = String::from("Counters per call ('rocprof-rs analyze' explains them)\n");
    for kernel in kernels.iter().take(max_rows) {
        let _ = writeln!(out, "  {}", shorten(&printable(kernel.name), width.saturating_sub(2)));
        let mut line = String::from("   ");
        for (at, (counter, mean)) in kernel.counters.iter().enumerate() {
            let comma = if at + 1 < kernel.counters.len() { "," } else { "" };
            let item = format!(" {} {}{comma}", printable(counter), readable_count(*mean));
            if at > 0 && line.len() + item.len() + 4 > width {
                line += " ...";
                break;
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
        json!({"name": kernel.name, "bound": kernel.bound().names()[0], "counters": means})
    };
    Some(counted(analysis)?.into_iter().map(row).collect())
}
