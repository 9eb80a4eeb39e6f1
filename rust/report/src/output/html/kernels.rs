//! The page's kernels: as many as fit, the greatest first.

use serde_json::{Value, json};

use super::{LABEL_CHARS, clipped, label, script_text};
use crate::kernels::{Kernel, Kernels, mean, stretches};

const MOST_KERNELS: usize = 5_000;
const NAME_CHARS: usize = 4_000;
const KERNEL_BYTES: usize = 1_500_000;
const COUNTER_BYTES: usize = 1_000_000;
const HISTOGRAM_BINS: usize = 32;
const TREND_POINTS: usize = 48;

/// What is left of the bytes that a part of the page may take.
struct Room(usize);

impl Room {
    /// Once a value has not fitted, no other does.
    fn admit(&mut self, value: Value) -> Option<Value> {
        self.0 = self.0.saturating_sub(script_text(&value).len() + 1);
        (self.0 > 0).then_some(value)
    }
}

pub fn list(kernels: &Kernels) -> Value {
    let (mut room, mut counter_room) = (Room(KERNEL_BYTES), Room(COUNTER_BYTES));
    let mut rows = Vec::new();
    for (name, kernel) in kernels.by_name.iter().take(MOST_KERNELS) {
        let (mut launch, mut counters) =
            (kernels.series(kernel).into_iter().collect::<Vec<_>>(), vec![]);
        counters.extend(launch.extract_if(.., |(_, series)| !series.is_property));
        let launch = launch.iter().map(|(name, series)| measure(name, &series.values));
        let Some(mut row) = room.admit(json!({
            "name": clipped(name, NAME_CHARS),
            "label": label(name),
            "calls": kernel.calls,
            "total_ns": kernel.total_ns,
            "spread": spread(kernel),
            "launch": launch.collect::<Vec<_>>(),
            "counters": { "count": counters.len(), "rows": [] },
        })) else {
            break;
        };
        let counters = counters.iter().map(|(name, series)| measure(name, &series.values));
        row["counters"]["rows"] = counters.map_while(|row| counter_room.admit(row)).collect();
        rows.push(row);
    }
    json!({ "count": kernels.by_name.len(), "rows": rows })
}

/// The name, and the mean, least and greatest value.
fn measure(name: &str, values: &[f64]) -> Value {
    let extreme = |pick| values.iter().copied().reduce(pick);
    let (least, greatest) = (extreme(f64::min as fn(_, _) -> _), extreme(f64::max));
    let mean = if least == greatest { least } else { Some(mean(values)) };
    json!([clipped(name, LABEL_CHARS), mean, least, greatest])
}

fn spread(kernel: &Kernel) -> Option<Value> {
    let mut sorted = kernel.durations.clone();
    sorted.sort_unstable();
    let (&least, &greatest, count) = (sorted.first()?, sorted.last()?, sorted.len());

    // Durations are skewed, so each bin is the same factor wider than the one before.
    let scale = |duration: u64| (duration as f64).ln_1p() - (least as f64).ln_1p();
    let bins = if least == greatest { 1 } else { HISTOGRAM_BINS };
    let mut histogram = vec![0_u64; bins];
    for same in sorted.chunk_by(|a, b| a == b) {
        let bin = (scale(same[0]) / scale(greatest) * bins as f64) as usize;
        histogram[bin.min(bins - 1)] += same.len() as u64;
    }
    let trend = stretches(&kernel.durations, count.min(TREND_POINTS)).map(|calls| {
        (calls.iter().map(|&time| u128::from(time)).sum::<u128>() / calls.len() as u128) as u64
    });
    Some(json!({
        "min_ns": least,
        "median_ns": f64::midpoint(sorted[(count - 1) / 2] as f64, sorted[count / 2] as f64),
        "p95_ns": sorted[(count * 95).div_ceil(100) - 1],
        "max_ns": greatest,
        "histogram": histogram,
        "trend_ns": trend.collect::<Vec<_>>(),
    }))
}
