//! A comparison as text for people, as CSV and as JSON.

use std::fmt::Write as _;
use std::io::{self, Write};

use rocprof_text::{csv, printable, shorten};
use serde::{Serialize, Serializer};

use super::noise::{Change, FALSE_ALARM_RATE, LEAST_CALLS, Verdict};
use super::{Comparison, Pair};
use crate::summary::{readable_time, text_table};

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

fn readable_count(value: f64) -> String {
    match value.abs() {
        0.0 => "0".into(),
        ..1e-3 | 1e15.. => format!("{value:.3e}"),
        1000.0.. => format!("{value:.0}"),
        _ => format!("{value:.3}").trim_end_matches('0').trim_end_matches('.').into(),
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

impl Pair<'_> {
    fn word(&self) -> &'static str {
        match (self.calls, self.verdict()) {
            ([0, _], _) => "added",
            ([_, 0], _) => "removed",
            (_, Some(verdict)) => word(verdict, TIME_WORDS),
            (_, None) => "untimed",
        }
    }

    fn entry(&self, is_whole: bool) -> Entry<'_> {
        let totals = self.total_ns.map(|total| total.map(|total| total as f64));
        let means = [0, 1].map(|run| Some(totals[run]? / self.calls[run] as f64));
        let figure = |name, values, is_tested: bool| match self.time.as_ref().filter(|_| is_tested)
        {
            Some(time) => Figure::tested(name, time, TIME_WORDS),
            None => Figure::plain(name, values),
        };
        let counters = self.counters.iter();
        Entry {
            name: self.name,
            verdict: self.word(),
            fails: self.fails,
            calls: Figure::plain("calls", self.calls.map(|calls| Some(calls as f64))),
            total_ns: figure("total_ns", totals, is_whole),
            mean_ns: figure("mean_ns", means, !is_whole),
            counters: counters
                .map(|(name, change)| Figure::tested(name, change, COUNTER_WORDS))
                .collect(),
        }
    }

    fn calls_text(&self) -> String {
        match self.calls {
            [old, new] if old == new => old.to_string(),
            [old, new] => format!("{old} > {new}"),
        }
    }

    fn cells(&self) -> Vec<String> {
        let mark = if self.fails { "FAILS: " } else { "" };
        let added = self.added_ns() as f64;
        let added = match self.total_ns {
            [None, None] => "-".into(),
            _ if self.word() == "untimed" => "-".into(),
            _ => format!("{}{}", if added < 0.0 { '-' } else { '+' }, readable_time(added.abs())),
        };
        let mut cells = vec![format!("{mark}{}", self.word())];
        cells.extend(self.entry(false).mean_ns.texts(readable_time));
        cells.extend([self.calls_text(), added]);
        cells
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl Comparison<'_> {
    /// The first `most_rows` of each table, for a terminal of `width` columns.
    pub fn text(&self, most_rows: usize, width: usize) -> String {
        let mut out = String::from("All kernels\n");
        if self.has_times() {
            let [old, new, change, interval] = self.whole.entry(true).total_ns.texts(readable_time);
            let interval = if interval == "-" { String::new() } else { format!(" ({interval})") };
            let _ =
                writeln!(out, "  time: {old} > {new}, {change}{interval}, {}", self.whole.word());
        }
        let tally = ["slower", "faster", "within-noise", "untested", "untimed", "added", "removed"]
            .map(|word| {
                let count = self.kernels.iter().filter(|pair| pair.word() == word).count();
                (count > 0).then(|| format!("{count} {word}"))
            });
        let _ = writeln!(out, "  calls: {}", self.whole.calls_text());
        if !self.kernels.is_empty() {
            let _ = writeln!(
                out,
                "  kernels: {}\n",
                tally.into_iter().flatten().collect::<Vec<_>>().join(", ")
            );
            out += &self.kernel_text(most_rows, width);
        }
        out += &self.counter_text(most_rows, width);
        out + &self.conclusion()
    }

    fn kernel_text(&self, most_rows: usize, width: usize) -> String {
        let (shown, count) = (self.kernels.iter().take(most_rows), self.kernels.len());
        if self.whole.total_ns == [None, None] {
            let rows = shown.map(|pair| (vec![pair.word().into(), pair.calls_text()], pair.name));
            return text_table("Calls", &["verdict", "calls"], rows.collect(), count, width);
        }
        let headings = ["verdict", "old", "new", "change", "interval", "calls", "total"];
        let rows = shown.map(|pair| (pair.cells(), pair.name));
        text_table("Time per call", &headings, rows.collect(), count, width)
    }

    fn counter_text(&self, most_rows: usize, width: usize) -> String {
        let all = self
            .kernels
            .iter()
            .flat_map(|pair| pair.counters.iter().map(move |counter| (pair, counter)));
        let size = |change: &Change| change.percent().map_or(f64::INFINITY, f64::abs);
        let mut changed: Vec<_> = (all.clone())
            .filter(|(_, (_, change))| {
                change.verdict() != Verdict::WithinNoise && size(change) > self.criteria.tolerance
            })
            .collect();
        changed.sort_by_key(|(_, (_, change))| change.verdict() == Verdict::Untested);
        let title = format!(
            "Counters and launch properties per call: {} of {} differ",
            changed.len(),
            all.count()
        );
        let rows = changed.iter().take(most_rows).map(|(pair, (name, change))| {
            let mut cells = vec![word(change.verdict(), COUNTER_WORDS).into()];
            cells.extend(Figure::tested(name, change, COUNTER_WORDS).texts(readable_count));
            cells.push(shorten(&printable(name), 40));
            (cells, pair.name)
        });
        let headings = ["verdict", "old", "new", "change", "interval", "counter"];
        match changed.len() {
            0 if self.kernels.iter().all(|pair| pair.counters.is_empty()) => String::new(),
            0 => format!("\n{title}\n"),
            count => format!("\n{}", text_table(&title, &headings, rows.collect(), count, width)),
        }
    }

    fn conclusion(&self) -> String {
        let (confidence, tolerance) = (100.0 * (1.0 - FALSE_ALARM_RATE), self.criteria.tolerance);
        let mut out = format!(
            "\nA table's intervals hold together with {confidence}% confidence. \
             A change must be shown to exceed {tolerance}%.\n"
        );
        if self.kernels.iter().any(|pair| pair.verdict() == Some(Verdict::Untested)) {
            let _ = writeln!(
                out,
                "untested: noise cannot be measured in fewer than {LEAST_CALLS} calls, or in statistics files."
            );
        }
        let Some(limit) = self.criteria.fail_above else { return out };
        let failed = self.kernels.iter().filter(|pair| pair.fails).count();
        let what = [
            self.whole.fails.then(|| "the total".into()),
            (failed > 0).then(|| counted(failed, "kernel")),
        ];
        let _ = match what.into_iter().flatten().collect::<Vec<_>>().join(" and ") {
            what if what.is_empty() && !self.warnings.is_empty() => writeln!(
                out,
                "PASSED with {}: no slowdown above {limit}% was shown in what was read.",
                counted(self.warnings.len(), "warning")
            ),
            what if what.is_empty() => {
                writeln!(out, "PASSED: no slowdown above {limit}% was shown.")
            }
            what => writeln!(out, "FAILED: {what} slowed by more than {limit}%."),
        };
        let doubtful =
            self.kernels.iter().filter(|pair| !pair.fails && pair.is_above(limit)).count();
        if doubtful > 0 {
            let _ = writeln!(
                out,
                "Above {limit}% but too noisy or too small to fail: {}.",
                counted(doubtful, "kernel")
            );
        }
        if self.whole.is_above(limit) && !self.whole.fails {
            let _ = writeln!(out, "The total is above {limit}%, but within noise.");
        }
        out
    }

    /// A row for each figure of each kernel. Those of all kernels together have no kernel's name.
    pub fn write_csv(&self, mut out: impl Write) -> io::Result<()> {
        writeln!(
            out,
            "format_version,kernel,kernel_verdict,fails,figure,old,new,change_percent,low_percent,high_percent,verdict,median_percent",
        )?;
        let text =
            |number: Option<f64>| number.map(|number| number.to_string()).unwrap_or_default();
        let kernels = self.kernels.iter().map(|pair| pair.entry(false));
        for entry in [self.whole.entry(true)].into_iter().chain(kernels) {
            let Entry { name, verdict, fails, calls, total_ns, mean_ns, counters } = entry;
            let start = format!("{FORMAT_VERSION},{},{verdict},{fails}", csv::field(name));
            for figure in [calls, total_ns, mean_ns].into_iter().chain(counters) {
                let Figure { name, old, new, change_percent, low_percent, high_percent, .. } =
                    figure;
                writeln!(
                    out,
                    "{start},{},{},{},{}",
                    csv::field(name),
                    [old, new, change_percent, low_percent, high_percent].map(text).join(","),
                    figure.verdict.unwrap_or_default(),
                    text(figure.median_percent),
                )?;
            }
        }
        Ok(())
    }

    /// An object with the criteria, the whole, and every kernel.
    pub fn write_json(&self, mut out: impl Write) -> io::Result<()> {
        fn entries<S: Serializer>(kernels: &&[Pair], out: S) -> Result<S::Ok, S::Error> {
            out.collect_seq(kernels.iter().map(|pair| pair.entry(false)))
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
            warnings: &'a [String],
        }
        let document = Document {
            format_version: FORMAT_VERSION,
            confidence_percent: 100.0 * (1.0 - FALSE_ALARM_RATE),
            tolerance_percent: self.criteria.tolerance,
            fail_above_percent: self.criteria.fail_above,
            fails: self.fails(),
            all: self.whole.entry(true),
            kernels: &self.kernels,
            warnings: &self.warnings,
        };
        serde_json::to_writer_pretty(&mut out, &document)?;
        writeln!(out)
    }
}
