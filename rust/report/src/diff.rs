//! A comparison as text for people, as CSV and as JSON.

use std::fmt::Write as _;
use std::io::{self, Write};

use rocprof_analysis::diff::{Change, Comparison, FALSE_ALARM_RATE, MIN_CALLS, Pair, Verdict};
use rocprof_metrics::Moved;
use rocprof_text::readable::{readable_count, readable_time};
use rocprof_text::{csv, printable, shorten};
use serde::{Serialize, Serializer};

use crate::terminal::text_table;

/// Changes when a field is removed or takes another meaning; a new field does not change it.
const FORMAT_VERSION: u32 = 1;

const TIME_WORDS: [&str; 2] = ["slower", "faster"];
const COUNTER_WORDS: [&str; 2] = ["higher", "lower"];

fn word(verdict: Verdict, [higher, lower]: [&'static str; 2]) -> &'static str {
    match verdict {
        Verdict::Higher => higher,
        Verdict::Lower => lower,
        Verdict::WithinNoise => "within-noise",
        Verdict::Untested => "untested",
    }
}

/// A row of the CSV, and an object of the JSON.
#[derive(Serialize)]
struct Figure<'a> {
    name: &'a str,
    old: Option<f64>,
    new: Option<f64>,
    change_percent: Option<f64>,
    low_percent: Option<f64>,
    high_percent: Option<f64>,
    verdict: Option<&'static str>,
    median_percent: Option<f64>,
}

impl<'a> Figure<'a> {
    fn tested(name: &'a str, change: &Change, words: [&'static str; 2]) -> Self {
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

    fn plain(name: &'a str, [old, new]: [Option<f64>; 2]) -> Self {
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

    fn change_text(&self) -> String {
        match self.median_percent {
            Some(percent) => format!("median {}", signed(percent)),
            None => self.change_percent.map_or("-".into(), signed),
        }
    }

    fn interval_text(&self) -> String {
        let high = self.high_percent.map_or("any".into(), signed);
        self.low_percent.map_or("-".into(), |low| format!("{} to {high}", signed(low)))
    }

    /// The old and new value, the change and its interval.
    fn texts(&self, format: fn(f64) -> String) -> [String; 4] {
        let [old, new] = [self.old, self.new].map(|value| value.map_or("-".into(), format));
        [old, new, self.change_text(), self.interval_text()]
    }
}

fn signed(percent: f64) -> String {
    match percent.abs() {
        1e6.. => format!("{percent:+.1e}%"),
        100.0.. => format!("{percent:+.0}%"),
        _ => format!("{percent:+.1}%"),
    }
}

#[derive(Serialize)]
struct Entry<'a> {
    name: &'a str,
    verdict: &'static str,
    fails: bool,
    calls: Figure<'a>,
    total_ns: Figure<'a>,
    mean_ns: Figure<'a>,
    counters: Vec<Figure<'a>>,
}

fn verdict_word(pair: &Pair) -> &'static str {
    match (pair.calls, pair.verdict()) {
        ([0, 0], _) => "untimed",
        ([0, _], _) => "added",
        ([_, 0], _) => "removed",
        (_, Some(verdict)) => word(verdict, TIME_WORDS),
        (_, None) => "untimed",
    }
}

fn entry<'a>(pair: &Pair<'a>, is_total: bool) -> Entry<'a> {
    let totals = pair.total_ns.map(|total| total.map(|total| total as f64));
    let means = [0, 1].map(|run| Some(totals[run]? / pair.calls[run] as f64));
    let figure = |name, values, is_tested: bool| match pair.time.as_ref().filter(|_| is_tested) {
        Some(time) => Figure::tested(name, time, TIME_WORDS),
        None => Figure::plain(name, values),
    };
    let counters = pair.counters.iter();
    Entry {
        name: pair.name,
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

fn calls_text(pair: &Pair) -> String {
    match pair.calls {
        [old, new] if old == new => old.to_string(),
        [old, new] => format!("{old} > {new}"),
    }
}

fn cells(pair: &Pair) -> Vec<String> {
    let mark = if pair.fails { "FAILS: " } else { "" };
    let added = pair.added_ns() as f64;
    let added = match pair.total_ns {
        [None, None] => "-".into(),
        _ if verdict_word(pair) == "untimed" => "-".into(),
        _ => format!("{}{}", if added < 0.0 { '-' } else { '+' }, readable_time(added.abs())),
    };
    let mut cells = vec![format!("{mark}{}", verdict_word(pair))];
    cells.extend(entry(pair, false).mean_ns.texts(readable_time));
    cells.extend([calls_text(pair), added]);
    cells
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first `max_rows` of each table, for a terminal of `width` columns.
pub fn text(comparison: &Comparison, moved: &[Moved], max_rows: usize, width: usize) -> String {
    let mut parts = Vec::new();
    if !comparison.kernels.is_empty() {
        parts.push(kernels_together(comparison));
        parts.push(
            kernel_text(comparison, max_rows, width) + &counter_text(comparison, max_rows, width),
        );
    }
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

fn functions<'a>(comparison: &Comparison<'a>) -> impl Iterator<Item = Figure<'a>> {
    comparison
        .functions
        .iter()
        .map(|(name, times)| Figure::plain(name, times.map(|time| Some(time as f64))))
}

fn kernels_together(comparison: &Comparison) -> String {
    let mut out = String::from("All kernels\n");
    if comparison.has_times() {
        let [old, new, change, interval] =
            entry(&comparison.all_kernels, true).total_ns.texts(readable_time);
        let interval = if interval == "-" { String::new() } else { format!(" ({interval})") };
        let _ = writeln!(
            out,
            "  time: {old} > {new}, {change}{interval}, {}",
            verdict_word(&comparison.all_kernels)
        );
    }
    let tally = ["slower", "faster", "within-noise", "untested", "untimed", "added", "removed"]
        .map(|word| {
            let count = comparison.kernels.iter().filter(|pair| verdict_word(pair) == word).count();
            (count > 0).then(|| format!("{count} {word}"))
        });
    let _ = writeln!(out, "  calls: {}", calls_text(&comparison.all_kernels));
    let tally: Vec<_> = tally.into_iter().flatten().collect();
    out + &format!("  kernels: {}\n", tally.join(", "))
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
    let size = |change: &Change| change.percent().map_or(f64::INFINITY, f64::abs);
    let mut changed: Vec<_> = (all.clone())
        .filter(|(_, (_, change))| {
            change.verdict() != Verdict::WithinNoise && size(change) > comparison.criteria.tolerance
        })
        .collect();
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

fn moved_figure<'a>(moved: &Moved<'a>) -> Figure<'a> {
    Figure::plain(moved.metric, moved.values.map(Some))
}

fn moved_text(moved: &[Moved], max_rows: usize, width: usize) -> String {
    let rows = moved.iter().take(max_rows).map(|moved| {
        let [old, new, change, _] = moved_figure(moved).texts(readable_count);
        (vec![old, new, change, moved.metric.into()], moved.kernel)
    });
    let headings = ["old", "new", "change", "metric"];
    text_table("Metrics that moved with the time", &headings, rows.collect(), moved.len(), width)
}

fn conclusion(comparison: &Comparison) -> String {
    let (confidence, tolerance) = (100.0 * (1.0 - FALSE_ALARM_RATE), comparison.criteria.tolerance);
    let mut out = format!(
        "A table's intervals hold together with {confidence}% confidence. \
             A change must be shown to exceed {tolerance}%.\n"
    );
    let (checked, noun) =
        (comparison.checked(), if comparison.kernels.is_empty() { "range" } else { "kernel" });
    if checked.iter().any(|pair| pair.verdict() == Some(Verdict::Untested)) {
        let _ = writeln!(
            out,
            "untested: noise cannot be measured in fewer than {MIN_CALLS} calls, or in statistics files."
        );
    }
    let Some(limit) = comparison.criteria.fail_above else { return out };
    if comparison.kernels.is_empty() {
        out += "Neither run has a kernel, so the ranges are checked.\n";
    }
    let failed = checked.iter().filter(|pair| pair.fails).count();
    let what = [
        comparison.all_kernels.fails.then(|| "the total".into()),
        (failed > 0).then(|| counted(failed, noun)),
    ];
    let _ = match what.into_iter().flatten().collect::<Vec<_>>().join(" and ") {
        what if what.is_empty() && !comparison.warnings.is_empty() => writeln!(
            out,
            "PASSED with {}: no slowdown above {limit}% was shown in what was read.",
            counted(comparison.warnings.len(), "warning")
        ),
        what if what.is_empty() => {
            writeln!(out, "PASSED: no slowdown above {limit}% was shown.")
        }
        what => writeln!(out, "FAILED: {what} slowed by more than {limit}%."),
    };
    let inconclusive = checked.iter().filter(|pair| !pair.fails && pair.is_above(limit)).count();
    if inconclusive > 0 {
        let _ = writeln!(
            out,
            "Above {limit}% but too noisy or too small to fail: {}.",
            counted(inconclusive, noun)
        );
    }
    if comparison.all_kernels.is_above(limit) && !comparison.all_kernels.fails {
        let _ = writeln!(out, "The total is above {limit}%, but within noise.");
    }
    out
}

/// A row for each figure of each kernel. Those of all kernels together have no kernel's name, and
/// neither have those of ranges, MPI calls and functions, whose figures name them.
pub fn write_csv(comparison: &Comparison, moved: &[Moved], mut out: impl Write) -> io::Result<()> {
    writeln!(
        out,
        "format_version,kernel,kernel_verdict,fails,figure,old,new,change_percent,low_percent,high_percent,verdict,median_percent",
    )?;
    let text = |number: Option<f64>| number.map(|number| number.to_string()).unwrap_or_default();
    let mut row = |kernel: &str, verdict, fails, name: &str, figure: Figure| {
        let Figure { old, new, change_percent, low_percent, high_percent, .. } = figure;
        writeln!(
            out,
            "{FORMAT_VERSION},{},{verdict},{fails},{},{},{},{}",
            csv::field(kernel),
            csv::field(name),
            [old, new, change_percent, low_percent, high_percent].map(text).join(","),
            figure.verdict.unwrap_or_default(),
            text(figure.median_percent),
        )
    };
    let kernels = comparison.kernels.iter().map(|pair| entry(pair, false));
    let mut moved = moved.iter().peekable();
    for entry in [entry(&comparison.all_kernels, true)].into_iter().chain(kernels) {
        let Entry { name, verdict, fails, calls, total_ns, mean_ns, counters } = entry;
        for figure in [calls, total_ns, mean_ns].into_iter().chain(counters) {
            row(name, verdict, fails, figure.name, figure)?;
        }
        while let Some(moved) = moved.next_if(|moved| moved.kernel == name) {
            row(name, verdict, fails, &format!("metric:{}", moved.metric), moved_figure(moved))?;
        }
    }
    for (kind, pairs) in [("range", &comparison.ranges), ("mpi_call", &comparison.mpi_calls)] {
        for Entry { name, fails, calls, total_ns, mean_ns, .. } in
            pairs.iter().map(|pair| entry(pair, false))
        {
            for figure in [calls, total_ns, mean_ns] {
                row("", "", fails, &format!("{kind}:{}:{name}", figure.name), figure)?;
            }
        }
    }
    functions(comparison).try_for_each(|figure| {
        row("", "", false, &format!("function:self_ns:{}", figure.name), figure)
    })
}

/// An object with the criteria, all kernels together, and everything that was compared.
pub fn write_json(comparison: &Comparison, moved: &[Moved], mut out: impl Write) -> io::Result<()> {
    fn entries<S: Serializer>(kernels: &&[Pair], out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(kernels.iter().map(|pair| entry(pair, false)))
    }
    #[derive(Serialize)]
    struct Metric<'a> {
        kernel: &'a str,
        #[serde(flatten)]
        figure: Figure<'a>,
    }
    #[derive(Serialize)]
    struct Document<'a> {
        format_version: u32,
        confidence_percent: f64,
        tolerance_percent: f64,
        fail_above_percent: Option<f64>,
        fails: bool,
        all: Entry<'a>,
        #[serde(serialize_with = "entries")]
        kernels: &'a [Pair<'a>],
        #[serde(serialize_with = "entries", skip_serializing_if = "<[_]>::is_empty")]
        ranges: &'a [Pair<'a>],
        #[serde(serialize_with = "entries", skip_serializing_if = "<[_]>::is_empty")]
        mpi_calls: &'a [Pair<'a>],
        #[serde(skip_serializing_if = "Vec::is_empty")]
        functions: Vec<Figure<'a>>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        moved_metrics: Vec<Metric<'a>>,
        warnings: &'a [String],
    }
    let document = Document {
        format_version: FORMAT_VERSION,
        confidence_percent: 100.0 * (1.0 - FALSE_ALARM_RATE),
        tolerance_percent: comparison.criteria.tolerance,
        fail_above_percent: comparison.criteria.fail_above,
        fails: comparison.fails(),
        all: entry(&comparison.all_kernels, true),
        kernels: &comparison.kernels,
        ranges: &comparison.ranges,
        mpi_calls: &comparison.mpi_calls,
        functions: functions(comparison).collect(),
        moved_metrics: moved
            .iter()
            .map(|it| Metric { kernel: it.kernel, figure: moved_figure(it) })
            .collect(),
        warnings: &comparison.warnings,
    };
    serde_json::to_writer_pretty(&mut out, &document)?;
    writeln!(out)
}
