//! The figures of a comparison, which every format shows.

use rocprof_analysis::diff::{Change, Comparison, Elapsed, Pair, Verdict};
use rocprof_metrics::Moved;
use rocprof_text::readable::readable_time;
use serde::Serialize;

pub const TIME_WORDS: [&str; 2] = ["slower", "faster"];
pub const COUNTER_WORDS: [&str; 2] = ["higher", "lower"];

pub fn word(verdict: Verdict, [higher, lower]: [&'static str; 2]) -> &'static str {
    match verdict {
        Verdict::Higher => higher,
        Verdict::Lower => lower,
        Verdict::WithinNoise => "within-noise",
        Verdict::Untested => "untested",
    }
}

/// A row of the CSV, and an object of the JSON.
#[derive(Serialize)]
pub struct Figure<'a> {
    pub name: &'a str,
    pub old: Option<f64>,
    pub new: Option<f64>,
    pub change_percent: Option<f64>,
    pub low_percent: Option<f64>,
    pub high_percent: Option<f64>,
    pub verdict: Option<&'static str>,
    pub median_percent: Option<f64>,
}

impl<'a> Figure<'a> {
    pub fn tested(name: &'a str, change: &Change, words: [&'static str; 2]) -> Self {
        Self {
            name,
            old: Some(change.old),
            new: Some(change.new),
            change_percent: change.percent(),
            low_percent: change.interval().map(|(low, _)| low),
            high_percent: change.interval().map(|(_, high)| high).filter(|high| high.is_finite()),
            verdict: Some(word(change.verdict(), words)),
            median_percent: change.median_percent(),
        }
    }

    pub fn plain(name: &'a str, [old, new]: [Option<f64>; 2]) -> Self {
        let change_percent =
            old.zip(new).and_then(|(old, new)| Change::untested(old, new).percent());
        Self {
            name,
            old,
            new,
            change_percent,
            low_percent: None,
            high_percent: None,
            verdict: None,
            median_percent: None,
        }
    }

    pub fn change_text(&self) -> String {
        match self.median_percent {
            Some(percent) => format!("median {}", signed(percent)),
            None => self.change_percent.map_or("-".into(), signed),
        }
    }

    pub fn interval_text(&self) -> String {
        let high = self.high_percent.map_or("any".into(), signed);
        self.low_percent.map_or("-".into(), |low| format!("{} to {high}", signed(low)))
    }

    /// The old and new value, the change and its interval.
    pub fn texts(&self, format: fn(f64) -> String) -> [String; 4] {
        let [old, new] = [self.old, self.new].map(|value| value.map_or("-".into(), format));
        [old, new, self.change_text(), self.interval_text()]
    }
}

pub fn signed(percent: f64) -> String {
    match percent.abs() {
        1e6.. => format!("{percent:+.1e}%"),
        100.0.. => format!("{percent:+.0}%"),
        _ => format!("{percent:+.1}%"),
    }
}

#[derive(Serialize)]
pub struct Entry<'a> {
    pub name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old_name: Option<&'a str>,
    pub verdict: &'static str,
    pub fails: bool,
    pub calls: Figure<'a>,
    pub total_ns: Figure<'a>,
    pub mean_ns: Figure<'a>,
    pub counters: Vec<Figure<'a>>,
}

pub fn verdict_word(pair: &Pair) -> &'static str {
    match (pair.calls, pair.verdict()) {
        ([0, 0], _) => "untimed",
        ([0, _], _) => "added",
        ([_, 0], _) => "removed",
        (_, Some(verdict)) => word(verdict, TIME_WORDS),
        (_, None) => "untimed",
    }
}

/// The tested figure is the total if `is_total`, and otherwise the mean.
pub fn entry<'a>(pair: &Pair<'a>, is_total: bool) -> Entry<'a> {
    let totals = pair.total_ns.map(|total| total.map(|total| total as f64));
    let means = [0, 1].map(|run| Some(totals[run]? / pair.calls[run] as f64));
    let figure = |name, values, is_tested: bool| match pair.time.as_ref().filter(|_| is_tested) {
        Some(time) => Figure::tested(name, time, TIME_WORDS),
        None => Figure::plain(name, values),
    };
    let counters = pair.counters.iter();
    Entry {
        name: pair.name,
        old_name: pair.old_name,
        verdict: verdict_word(pair),
        fails: pair.fails,
        calls: Figure::plain("calls", pair.calls.map(|calls| Some(calls as f64))),
        total_ns: figure("total_ns", totals, is_total),
        mean_ns: figure("mean_ns", means, !is_total),
        counters: counters
            .map(|(name, change)| Figure::tested(name, change, COUNTER_WORDS))
            .collect(),
    }
}

pub fn functions<'a>(comparison: &Comparison<'a>) -> impl Iterator<Item = Figure<'a>> {
    comparison
        .functions
        .iter()
        .map(|(name, times)| Figure::plain(name, times.map(|time| Some(time as f64))))
}

pub fn moved_figure<'a>(moved: &Moved<'a>) -> Figure<'a> {
    Figure::plain(moved.metric, moved.values.map(Some))
}

/// Such as `+1.25 ms`.
pub fn signed_time(nanoseconds: f64) -> String {
    format!("{}{}", if nanoseconds < 0.0 { '-' } else { '+' }, readable_time(nanoseconds.abs()))
}

/// The elapsed times that were compared, each with its name in CSV and JSON.
pub fn elapsed_times<'a>(elapsed: &Elapsed<'a>) -> impl Iterator<Item = (&'static str, Entry<'a>)> {
    let all = [
        ("run", &elapsed.run, true),
        ("first_to_last_kernel", &elapsed.first_to_last_kernel, true),
        ("iterations", &elapsed.iterations, false),
    ];
    all.into_iter()
        .filter_map(|(name, pair, is_total)| Some((name, entry(pair.as_ref()?, is_total))))
}
