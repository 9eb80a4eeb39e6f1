//! A comparison as CSV and as JSON.

use std::collections::BTreeMap;
use std::io::{self, Write};

use rocprof_analysis::diff::{Check, Comparison, FALSE_ALARM_RATE, Pair};
use rocprof_metrics::Moved;
use rocprof_text::csv;
use serde::{Serialize, Serializer};

use super::explanation;
use super::figure::{Entry, Figure, elapsed_times, entry, functions, moved_figure};

/// Changes when a field is removed or takes another meaning; a new field does not change it.
const FORMAT_VERSION: u32 = 1;

/// A row for each figure of each kernel. Those of all kernels together have no kernel's name, and
/// neither have those of the run, ranges, MPI calls and functions, whose figures name them.
pub fn write_csv(comparison: &Comparison, moved: &[Moved], mut out: impl Write) -> io::Result<()> {
    writeln!(
        out,
        "format_version,kernel,kernel_verdict,fails,figure,old,new,change_percent,low_percent,high_percent,verdict,median_percent,old_kernel",
    )?;
    let text = |number: Option<f64>| number.map(|number| number.to_string()).unwrap_or_default();
    let mut row =
        |[old_kernel, kernel]: [Option<&str>; 2], verdict, fails, name: &str, figure: Figure| {
            let Figure { old, new, change_percent, low_percent, high_percent, .. } = figure;
            writeln!(
                out,
                "{FORMAT_VERSION},{},{verdict},{fails},{},{},{},{},{}",
                csv::field(kernel.unwrap_or_default()),
                csv::field(name),
                [old, new, change_percent, low_percent, high_percent].map(text).join(","),
                figure.verdict.unwrap_or_default(),
                text(figure.median_percent),
                old_kernel.map(csv::field).unwrap_or_default(),
            )
        };
    let kernels = comparison.kernels.iter().map(|pair| entry(pair, false));
    let mut moved = moved.iter().peekable();
    for entry in [entry(&comparison.all_kernels, true)].into_iter().chain(kernels) {
        let Entry { name, old_name, verdict, fails, calls, total_ns, mean_ns, counters } = entry;
        let names = [old_name, Some(name)];
        for figure in [calls, total_ns, mean_ns].into_iter().chain(counters) {
            row(names, verdict, fails, figure.name, figure)?;
        }
        while let Some(moved) = moved.next_if(|moved| moved.kernel == name) {
            row(names, verdict, fails, &format!("metric:{}", moved.metric), moved_figure(moved))?;
        }
    }
    for (kind, pairs) in [("range", &comparison.ranges), ("mpi_call", &comparison.mpi_calls)] {
        for Entry { name, fails, calls, total_ns, mean_ns, .. } in
            pairs.iter().map(|pair| entry(pair, false))
        {
            for figure in [calls, total_ns, mean_ns] {
                row([None; 2], "", fails, &format!("{kind}:{}:{name}", figure.name), figure)?;
            }
        }
    }
    for (kind, Entry { fails, calls, total_ns, mean_ns, .. }) in elapsed_times(&comparison.elapsed)
    {
        for figure in [calls, total_ns, mean_ns] {
            row([None; 2], "", fails, &format!("{kind}:{}", figure.name), figure)?;
        }
    }
    functions(comparison).try_for_each(|figure| {
        row([None; 2], "", false, &format!("function:self_ns:{}", figure.name), figure)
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
        elapsed_tolerance_percent: f64,
        fail_above_percent: Option<f64>,
        checked: Vec<&'static str>,
        fails: bool,
        #[serde(flatten)]
        elapsed: BTreeMap<&'static str, Entry<'a>>,
        explanation: Option<explanation::Document<'a>>,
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
        notes: &'a [String],
        warnings: &'a [String],
    }
    let document = Document {
        format_version: FORMAT_VERSION,
        confidence_percent: 100.0 * (1.0 - FALSE_ALARM_RATE),
        tolerance_percent: comparison.criteria.tolerance,
        fail_above_percent: comparison.criteria.fail_above,
        elapsed_tolerance_percent: comparison.criteria.elapsed_tolerance,
        checked: comparison.checked().map(Check::name).collect(),
        fails: comparison.fails(),
        elapsed: elapsed_times(&comparison.elapsed).collect(),
        explanation: explanation::Document::of(comparison),
        notes: &comparison.elapsed.notes,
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
