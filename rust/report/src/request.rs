//! Which files to write, and writing them.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;

use rocprof_analysis::critical_path::Path;
use rocprof_model::{ProcessId, Run};
use rocprof_parallel::Progress;

use crate::output_file::{Outputs, Written};
use crate::parquet::{self, Share};
use crate::summary::Summary;
use crate::v1::{chrome, counters, sqlite, statistics, sysinfo, tables};
use crate::{critical_path, gpus, html, perfetto};

/// An output, or a family of them. Each file's name is the request's stem and an ending.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Format {
    /// `.csv`: a row for each dispatch.
    Counters,
    /// `.stats.csv`, `.hip_stats.csv`, `.hsa_stats.csv` and `.copy_stats.csv`.
    Statistics,
    /// `.db`.
    Database,
    /// `.json`: a Chrome trace.
    Chrome,
    /// `.sysinfo.txt`: what `rocminfo` prints here.
    Sysinfo,
    /// `.pftrace`.
    Perfetto,
    /// `.html`: one page with charts.
    Html,
    /// `.summary.csv`.
    SummaryCsv,
    /// `.summary.json`.
    SummaryJson,
    /// `.critical_path.csv`, if there is a HIP trace.
    CriticalPath,
    /// `.parquet`: a folder of tables.
    Parquet,
    /// `.gpus.csv`: the GPUs of the run.
    Gpus,
}

/// What to write.
#[derive(Debug)]
pub struct Request {
    /// The path that the endings are added to.
    pub stem: PathBuf,
    /// The outputs.
    pub formats: BTreeSet<Format>,
    /// Whether the Chrome trace names each kernel after the range around its launch.
    pub rename_kernels: bool,
    /// Whether the Perfetto trace has a track of each process's critical path.
    pub shows_critical_path: bool,
    /// Which share of the Parquet dataset the run is, if several tasks write it together.
    pub share: Option<Share>,
}

/// Writes the requested files. `paths` are the run's critical paths, if the request needs them.
/// `summary` is filled if an output needs it, so that the caller can use it too.
pub fn write<'a>(
    run: &'a Run,
    summary: &OnceCell<Summary<'a>>,
    paths: &[(ProcessId, Path)],
    request: &Request,
    progress: &dyn Progress,
) -> Written {
    let wants = |format| request.formats.contains(&format);
    let outputs = Outputs::new(run, &request.stem, progress);
    let needs_tables = wants(Format::Database) || wants(Format::Chrome);
    let tables = if needs_tables { tables::tables(run) } else { Vec::new() };
    let table_rows = tables.iter().map(|table| table.len() as u64).sum();
    let steps = request.formats.iter().map(|format| match format {
        Format::Counters => run.dispatches.len().into(),
        Format::Database | Format::Chrome => table_rows,
        Format::Perfetto => run.record_count(),
        Format::Parquet => parquet::steps(run),
        _ => 0,
    });
    progress.begin("writing", steps.sum());

    let shows_records = [Format::Counters, Format::Database, Format::Chrome, Format::Perfetto];
    if !run.totals.is_empty() && run.record_count() == 0 && shows_records.into_iter().any(wants) {
        outputs.warn("the input has only totals, so the CSV of dispatches, the database and the traces are empty".into());
    }

    // Omniperf and others expect the form that `rocprof --stats` gives beside those files.
    let as_stored = wants(Format::Statistics) || wants(Format::Database);
    let has_counters = !(run.dispatches.is_empty() && as_stored && run.traced.any());
    std::thread::scope(|scope| {
        // SQLite can use only one core, so it starts first.
        if wants(Format::Database) {
            scope.spawn(|| outputs.create(".db", |file| sqlite::write(file, run, &tables)));
        }
        if wants(Format::Counters) && has_counters {
            let write = if as_stored { counters::write_as_stored } else { counters::write_as_read };
            outputs.create(".csv", |file| write(file, run));
        }
        if wants(Format::Statistics) {
            statistics::write(&outputs, run);
        }
        let system = if wants(Format::Sysinfo) { sysinfo::write(&outputs) } else { String::new() };
        if wants(Format::Chrome) {
            let rename = request.rename_kernels;
            outputs.create(".json", |file| chrome::write(file, run, &tables, rename, &system));
        }
    });
    drop(tables);
    if wants(Format::CriticalPath) && !paths.is_empty() {
        let text = critical_path::csv(run, paths);
        outputs.create(".critical_path.csv", |file| file.write_all(text.as_bytes()));
    }
    if wants(Format::Perfetto) {
        let paths = if request.shows_critical_path { paths } else { &[] };
        outputs.create(".pftrace", |file| perfetto::write(file, run, paths));
    }
    if wants(Format::Parquet) {
        let write =
            |path: &_| parquet::write(path, run, request.share.as_ref(), &outputs, progress);
        outputs.create_with(parquet::ENDING, write);
    }
    if wants(Format::Gpus) {
        outputs.create(".gpus.csv", |file| gpus::write(file, run));
    }
    let summary = || summary.get_or_init(|| Summary::of(run));
    if wants(Format::Html) {
        outputs.create(".html", |file| html::write(file, run, summary(), &request.stem));
    }
    if wants(Format::SummaryCsv) {
        outputs.create(".summary.csv", |file| file.write_all(summary().csv().as_bytes()));
    }
    if wants(Format::SummaryJson) {
        outputs.create(".summary.json", |file| file.write_all(summary().json().as_bytes()));
    }
    let mut written = outputs.finish();
    let wants_records = request.share.is_none()
        && request.formats.iter().any(|&format| format != Format::CriticalPath);
    if wants_records && written.files.is_empty() && written.errors.is_empty() {
        written
            .warnings
            .push("no file is written: the run has no records for these formats".into());
    }
    written
}
