//! `rocprof-rs diff`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::slice::from_ref;

use anyhow::ensure;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use log::{error, warn};
use rocprof_analysis::diff::{Check, Comparison, Criteria};
use rocprof_report::{diff, write_diff_page};

use crate::recover;
use crate::selection::Selection;
use crate::terminal::{self, print_with};

const DEFAULT_TOLERANCE: f64 = 2.0;
const DEFAULT_ELAPSED_TOLERANCE: f64 = 5.0;
/// As with `diff` and `grep`, 1 is an answer and 2 is trouble.
const TROUBLE: u8 = 2;

const EXAMPLES: &str = "\
Examples:
  rocprof-rs diff before/ after/                     two raw folders
  rocprof-rs diff old.csv new.csv                    results CSVs, also those that rocprof wrote
  rocprof-rs diff results.db out/                    a rocprof run and a rocprofv3 run
  rocprof-rs diff main.csv pr.csv --fail-above 10    for CI: exit 1 if something is 10% slower
  rocprof-rs diff old.csv new.csv --format json      every kernel and counter, for scripts
  rocprof-rs diff old/ new/ -f html > diff.html      a page, from standard output

Exit status: 0 if nothing fails, 1 on a slowdown above --fail-above, 2 on any error.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The earlier run: a file or a folder that `report` reads, from any tool.
    old: PathBuf,
    /// The later run, likewise.
    new: PathBuf,
    /// Exit with 1 if a kernel, all kernels together, the run, an iteration or a range slowed by more
    /// than this, and beyond noise.
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    fail_above: Option<f64>,
    /// Check only these, separated by commas [default: all that the runs have]
    #[arg(long, value_name = "WHAT", value_parser = check(), value_delimiter = ',', requires = "fail_above")]
    fail_on: Vec<Check>,
    /// A kernel with a smaller share of the new run's kernel time does not fail by itself.
    ///
    /// Nor does a range with a smaller share of the longest range's time. By default, any kernel or
    /// range can fail.
    #[arg(long, value_name = "PERCENT", value_parser = share, requires = "fail_above")]
    min_share: Option<f64>,
    /// How much two runs of one program may differ [default: 2 for kernels and 5 for elapsed times, or
    /// --fail-above if that is less]
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    tolerance: Option<f64>,
    /// What to print.
    #[arg(short, long, default_value = "text")]
    format: Output,
    /// The most rows that the text shows of each table.
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    top: u32,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    /// Tables, the greatest changes first.
    Text,
    /// A row for each figure of each kernel.
    Csv,
    /// The same, as one object.
    Json,
    /// A page that opens offline in a browser. Redirect it to a file.
    Html,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.strip_suffix('%').unwrap_or(text).trim().parse().ok();
    number
        .filter(|number| (0.0..f64::INFINITY).contains(number))
        .ok_or("expected a percentage, such as 5 or 2.5%")
}

fn share(text: &str) -> Result<f64, &'static str> {
    Some(percent(text)?).filter(|&share| share <= 100.0).ok_or("a share is at most 100%")
}

fn check() -> impl TypedValueParser<Value = Check> {
    PossibleValuesParser::new(Check::ALL.map(Check::name))
        .try_map(|name| Check::ALL.into_iter().find(|check| check.name() == name).ok_or("unknown"))
}

/// A gate that cannot fail must not pass. The `named` checks are those of `--fail-on`.
fn ensure_checked(comparison: &Comparison, named: &[Check]) -> anyhow::Result<()> {
    let needs_kernels = |check: &Check| matches!(check, Check::Kernels | Check::Total);
    ensure!(
        comparison.kernels.is_empty()
            || comparison.can_check(Check::Kernels)
            || !comparison.criteria.fail_on.iter().any(needs_kernels),
        "--fail-above needs kernel times in both runs; record them with --timestamp on or --stats"
    );
    let notes: String = comparison.elapsed.notes.iter().map(|note| format!(" {note}")).collect();
    for &check in named {
        ensure!(
            comparison.can_check(check),
            "--fail-on {}: these runs have no such times to compare.{notes}",
            check.name()
        );
    }
    ensure!(
        comparison.checked().next().is_some(),
        "--fail-above needs kernels, ranges or a timeline in both runs.{notes}"
    );
    Ok(())
}

impl Arguments {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        Ok(self.compare().unwrap_or_else(|error| {
            error!("{error:#}");
            TROUBLE.into()
        }))
    }

    fn compare(self) -> anyhow::Result<ExitCode> {
        let Self { old, new, fail_above, fail_on, min_share, tolerance, format, top, selection } =
            self;
        let or_default =
            |usual: f64| tolerance.unwrap_or(fail_above.map_or(usual, |limit| limit.min(usual)));
        let criteria = Criteria {
            tolerance: or_default(DEFAULT_TOLERANCE),
            elapsed_tolerance: or_default(DEFAULT_ELAPSED_TOLERANCE),
            fail_above,
            fail_on: if fail_on.is_empty() { Check::ALL.into() } else { fail_on.clone() },
            min_share: min_share.unwrap_or(0.0),
        };
        let read = |path| selection.apply(recover::and_read(from_ref(path))?);
        let runs = [read(&old)?, read(&new)?];
        let comparison = Comparison::of(&runs[0], &runs[1], criteria);
        comparison.warnings.iter().for_each(|warning| warn!("{warning}"));
        for (path, has_records) in [&old, &new].iter().zip(comparison.has_records()) {
            let others = if comparison.kernels.is_empty() {
                ", nor anything else that both runs have"
            } else {
                ""
            };
            ensure!(has_records, "{}: no kernel was recorded{others}", path.display());
        }
        if fail_above.is_some() {
            ensure_checked(&comparison, &fail_on)?;
        }
        let moved = rocprof_metrics::moved(runs.each_ref(), &comparison);
        print_with(|out| match format {
            Output::Text => out.write_all(
                diff::text(&comparison, &moved, top as usize, terminal::width()).as_bytes(),
            ),
            Output::Csv => diff::write_csv(&comparison, &moved, out),
            Output::Json => diff::write_json(&comparison, &moved, out),
            Output::Html => write_diff_page(&comparison, &moved, [&old, &new], out),
        })?;
        Ok(if comparison.fails() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}
