//! The page's kernels with their durations and counters: as many as fit, the greatest first.

use rocprof_analysis::counters::map_series;
use rocprof_analysis::durations::{Durations, Group};
use rocprof_analysis::estimates::{self, Outcome};
use rocprof_analysis::statistics::Distribution;
use rocprof_model::{IndexMap, Run};
use serde_json::{Value, json};

use super::bounds::{Budget, LABEL_CHARS, NAME_CHARS, clipped, exact, rounded};

const MAX_KERNELS: usize = 5_000;
const KERNEL_BYTES: usize = 1_500_000;
const COUNTER_BYTES: usize = 3_000_000;

pub struct Kernels<'a> {
    /// Those that fit, by name.
    pub rows: IndexMap<&'a str, Value>,
    /// The different lists of counters' names. Most runs have one, which all kernels share.
    pub counter_names: Vec<Value>,
}

/// The counters' part of the page.
struct Counters<'a> {
    budget: Budget,
    names: IndexMap<Vec<&'a str>, Value>,
}

impl<'a> Counters<'a> {
    fn add(&mut self, names: Vec<&'a str>, measures: Vec<Value>) -> Value {
        if !self.names.contains_key(&names) {
            let texts = names.iter().map(|name| clipped(name, LABEL_CHARS).into());
            let texts: Vec<_> = texts.map_while(|text| self.budget.admit(text)).collect();
            if !texts.is_empty() {
                self.names.insert(names.clone(), texts.into());
            }
        }
        let mut list = self.budget.list(measures.into_iter(), usize::MAX);
        list["names"] = self.names.get_index_of(&names).into();
        list
    }
}

pub fn list<'a>(run: &'a Run, kernels: Durations<'a>) -> Kernels<'a> {
    // The durations are dropped here, before the counters are read.
    let mut budget = Budget(KERNEL_BYTES);
    let row = |(name, group): (&'a str, Group)| {
        let row = json!({
            "name": clipped(name, NAME_CHARS),
            "calls": group.calls,
            "total_ns": group.total_ns,
            "spread": Distribution::of(&group.durations).map(spread),
        });
        Some((name, budget.admit(row)?))
    };
    let mut rows: IndexMap<_, _> = kernels.0.into_iter().take(MAX_KERNELS).map_while(row).collect();
    let names: Vec<_> = rows.keys().copied().collect();
    let series = map_series([run], &names, |[series]| {
        (series.is_property, series.name, series.mean_min_max())
    });

    let mut counters = Counters { budget: Budget(COUNTER_BYTES), names: IndexMap::default() };
    let estimates = run.has_rotating_counters.then(|| estimates::of_counters(run, &names));
    let mut estimates = estimates.into_iter().flatten();
    for (row, series) in rows.values_mut().zip(series) {
        let (launch, own): (Vec<_>, Vec<_>) = series.into_iter().partition(|series| series.0);
        let range =
            |(_, name, [_, min, max]): (_, _, [f64; 3])| json!([name, exact(min), exact(max)]);
        row["launch"] = launch.into_iter().map(range).collect();
        let (names, measures) = match estimates.next() {
            Some(all) => all.into_iter().map(|(name, it)| (name, estimated(it))).unzip(),
            None => own.into_iter().map(|(_, name, values)| (name, measure(values))).unzip(),
        };
        row["counters"] = counters.add(names, measures);
    }
    Kernels { rows, counter_names: counters.names.into_values().collect() }
}

/// A value that never varied is written once.
fn measure(values @ [mean, min, max]: [f64; 3]) -> Value {
    if min == max { exact(mean) } else { values.into_iter().map(exact).collect() }
}

fn estimated(outcome: Outcome) -> Value {
    let figures = outcome.ok().map(|it| {
        let [low, high] = it.interval();
        [it.value, low, high].map(rounded)
    });
    json!({ "samples": estimates::samples(&outcome), "figures": figures })
}

fn spread(Distribution { spread, p95, histogram, trend }: Distribution) -> Value {
    json!({
        "min_ns": spread.min,
        "median_ns": exact(spread.median),
        "p95_ns": p95,
        "max_ns": spread.max,
        "histogram": histogram,
        "trend_ns": trend,
    })
}
