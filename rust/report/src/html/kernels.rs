//! The page's kernels: as many as fit, the greatest first.

use rocprof_analysis::counters::map_series;
use rocprof_analysis::durations::Durations;
use rocprof_analysis::statistics::Distribution;
use rocprof_model::Run;
use serde_json::{Value, json};

use super::labels::{LABEL_CHARS, clipped, label, script_text};

const MAX_KERNELS: usize = 5_000;
const NAME_CHARS: usize = 4_000;
const KERNEL_BYTES: usize = 1_500_000;
const COUNTER_BYTES: usize = 1_000_000;

/// What is left of the bytes that a part of the page may take.
struct Budget(usize);

impl Budget {
    /// Once a value has not fitted, no other does.
    fn admit(&mut self, value: Value) -> Option<Value> {
        self.0 = self.0.saturating_sub(script_text(&value).len() + 1);
        (self.0 > 0).then_some(value)
    }
}

pub fn list(run: &Run, kernels: Durations) -> Value {
    let (count, mut budget) = (kernels.0.len(), Budget(KERNEL_BYTES));
    // The durations are dropped here, before the counters are read.
    let kernels: Vec<_> = (kernels.0.into_iter().take(MAX_KERNELS))
        .map(|(name, group)| {
            (name, group.calls, group.total_ns, Distribution::of(&group.durations))
        })
        .collect();
    let names: Vec<_> = kernels.iter().map(|kernel| kernel.0).collect();
    let series = map_series([run], &names, |[series]| {
        (series.is_property, series.name, series.mean_min_max())
    });
    let figures = |(_, name, [mean, min, max]): (_, _, [f64; 3])| {
        json!([clipped(name, LABEL_CHARS), mean, min, max])
    };

    let (mut rows, mut counter_budget) = (Vec::new(), Budget(COUNTER_BYTES));
    for ((name, calls, total_ns, distribution), series) in kernels.into_iter().zip(series) {
        let (launch, counters): (Vec<_>, Vec<_>) = series.into_iter().partition(|series| series.0);
        let Some(mut row) = budget.admit(json!({
            "name": clipped(name, NAME_CHARS),
            "label": label(name),
            "calls": calls,
            "total_ns": total_ns,
            "spread": distribution.map(spread),
            "launch": launch.into_iter().map(figures).collect::<Vec<_>>(),
            "counters": { "count": counters.len(), "rows": [] },
        })) else {
            break;
        };
        row["counters"]["rows"] =
            counters.into_iter().map_while(|row| counter_budget.admit(figures(row))).collect();
        rows.push(row);
    }
    json!({ "count": count, "rows": rows })
}

fn spread(Distribution { spread, p95, histogram, trend }: Distribution) -> Value {
    json!({
        "min_ns": spread.min,
        "median_ns": spread.median,
        "p95_ns": p95,
        "max_ns": spread.max,
        "histogram": histogram,
        "trend_ns": trend,
    })
}
