//! How the estimates of a single run are shown.

use rocprof_analysis::estimates::{CONFIDENCE_PERCENT, Estimate, Outcome, Reason, samples};
use rocprof_metrics::{Kernel, Sampled};
use rocprof_text::{printable, shorten};
use serde_json::{Map, Value, json};

/// A list of names ends after this many.
const MAX_NAMED: usize = 8;

/// What the margins in a text mean.
pub fn legend() -> String {
    format!(
        "± is the {CONFIDENCE_PERCENT}% confidence interval, and n the calls that were measured"
    )
}

/// Such as `±1.2% n=25`, as a share of the value.
pub fn margin(Estimate { value, margin, samples, .. }: Estimate) -> String {
    // Rounding up keeps the interval true. The factor keeps a rounding error from showing as 0.1%.
    let tenths = if margin == 0.0 { 0.0 } else { (1000.0 * margin / value.abs() - 1e-6).ceil() };
    match tenths {
        ..=0.0 => format!("±0% n={samples}"),
        ..100.0 => format!("±{:.1}% n={samples}", tenths / 10.0),
        ..10_000.0 => format!("±{:.0}% n={samples}", (tenths / 10.0).ceil()),
        _ => format!("±{margin:.1e} n={samples}"),
    }
}

/// What follows a figure in a sentence: nothing, unless it is an estimate.
pub fn suffix(estimate: Option<Estimate>) -> String {
    estimate.map_or(String::new(), |estimate| format!(" ({})", margin(estimate)))
}

/// What follows a percentage. A margin in percent would be ambiguous there, so it has both ends.
pub fn percent_range(estimate: Estimate) -> String {
    let [low, high] = estimate.interval();
    format!("{:.0} to {:.0}%, n={}", low.floor(), high.ceil(), estimate.samples)
}

/// The first names, and how many more there are.
pub fn named<'a>(names: impl Iterator<Item = &'a str>, max_length: usize) -> String {
    let mut names = names.map(|name| shorten(&printable(name), max_length).to_string());
    let first = Vec::from_iter(names.by_ref().take(MAX_NAMED)).join(", ");
    match names.count() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}

/// A sentence for each reason why kernels have no estimates, which names them.
pub fn unestimated(kernels: &[Kernel]) -> Vec<String> {
    let sentence = |reason: Reason| {
        let has_it = |it: &&Kernel| it.sampled.as_ref().is_some_and(|it| it.reason == Some(reason));
        let names = named(kernels.iter().filter(has_it).map(|kernel| kernel.name), 40);
        (!names.is_empty()).then(|| format!("No estimates ({}): {names}", reason.names()[1]))
    };
    [Reason::TooFewCalls, Reason::CallsDiffer].into_iter().filter_map(sentence).collect()
}

pub fn outcome_json(outcome: &Outcome) -> Value {
    let [low, high] = [0, 1].map(|end| outcome.ok().map(|it| it.interval()[end]));
    json!({
        "value": outcome.ok().map(|it| it.value),
        "low": low,
        "high": high,
        "samples": samples(outcome),
        "unknown": outcome.err().map(|it| it.reason.names()[0]),
    })
}

pub fn counters_json(sampled: &Sampled) -> Value {
    let entry = |(name, outcome): &(&str, Outcome)| (String::from(*name), outcome_json(outcome));
    json!({
        "confidence_percent": CONFIDENCE_PERCENT,
        "unknown": sampled.reason.map(|reason| reason.names()[0]),
        "counters": Map::from_iter(sampled.counters.iter().map(entry)),
    })
}
