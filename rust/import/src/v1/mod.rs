//! rocprof v1's raw text files, and the CSVs, databases and Chrome traces that are made from them.

mod accumulators;
mod calls;
mod cells;
mod csv;
mod descriptions;
mod details;
mod dispatches;
mod files;
mod layout;
mod numbering;
mod operations;
mod pass_numbers;
mod pieces;
mod ranges;
mod results;
mod rotation;
mod share;
mod tables;
mod traced_times;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rocprof_model::{Api, Builder, IndexSet, Run, TotalKind};
use rocprof_parallel::Progress;

use crate::{Error, passes};
pub use csv::{Header, Meaning, drop_repeated_totals};
use descriptions::Descriptions;
use files::RawFile;
pub use files::{Kind, MAX_DEPTH, Output, Sources, has_raw_files};
use layout::Layout;
pub use tables::is_table;

/// Reads a CSV of dispatches or of statistics into a source of another reader's. `adapt` may change
/// what its columns mean.
pub fn read_csv(
    path: &Path,
    source: u32,
    adapt: &(dyn Fn(&mut Header) + Sync),
    run: &mut Builder,
    progress: &dyn Progress,
) -> Result<(), Error> {
    csv::read(&RawFile::output(path, Kind::Csv, source), adapt, run, progress).map(drop)
}

/// `run` must be empty, because a file's folder number is used as the number of its source.
pub fn read(sources: Sources, run: &mut Builder, progress: &dyn Progress) -> Result<(), Error> {
    let Sources { folders, mut files, joining, unnamed, has_cpu_trace, .. } = sources;
    run.input_files.extend(files.iter().map(|file| file.path.clone()));
    run.input_files.extend(files.iter().filter_map(RawFile::description_path));
    run.input_files.extend(files.iter().filter_map(RawFile::details_path));
    let layouts: Vec<_> = folders.iter().map(|folder| Layout::of(folder)).collect();
    for (folder, layout) in folders.into_iter().zip(&layouts) {
        run.source(folder, layout.rank);
    }
    let descriptions = Descriptions::read(&mut files, run);
    files.retain(|file| file.kind != Kind::ProcessInfo);
    progress.begin("reading", files.iter().map(|file| file.bytes).sum());

    let (mut traces, results): (Vec<_>, Vec<_>) =
        files.iter().partition(|file| file.kind.is_from_plugin());
    let (outputs, results): (Vec<_>, Vec<_>) =
        results.into_iter().partition(|file| file.kind.is_output());
    let (sheets, tables): (Vec<_>, Vec<_>) =
        outputs.into_iter().partition(|file| file.kind == Kind::Csv);
    let mut counters = results::read(&results, run, progress)?;
    let outputs: Vec<_> = sheets.iter().chain(&tables).map(|file| file.folder).collect();
    details::apply(&results, run);
    for file in sheets {
        counters[file.folder as usize] = csv::read(file, &|_| {}, run, progress)?;
    }
    let mut tables = tables::read(&tables, &mut counters, run, progress)?;
    let rotations = descriptions.rotations();
    descriptions.apply(run);
    rotation::add_columns(run, &rotations, &mut counters);
    accumulators::separate(run, &mut counters)?;
    rotation::unite(&rotations, &mut counters);
    run.has_rotating_counters |= rotation::is_in_outputs(run, &outputs, &counters);
    let traced: BTreeSet<_> =
        traces.iter().map(|file| file.folder).chain(tables.traced.clone()).collect();
    pass_numbers::number(run, &layouts, &counters, &traced, joining);
    check_one_run(run, &unnamed, &counters, &traced)?;
    let is_first_traced = traced.iter().any(|&folder| run.sources[folder as usize].pass == 0);
    passes::join(run, is_first_traced || has_cpu_trace);
    passes::check_repeats(run, &counters);

    // A later pass runs the program again, so its trace has other times.
    let later: Vec<_> =
        traces.extract_if(.., |file| run.sources[file.folder as usize].pass > 0).collect();
    if let Some(path) = later.first().map(|file| file.path.display()) {
        run.warnings.push(format!("{path}: not read, nor is any other trace of a later pass"));
    }
    passes::drop_later_traces(run, &mut tables.operations);
    let mixed_runs = layout::mixed_runs(run, &layouts);
    run.warnings.extend(mixed_runs);
    read_traces(&traces, run, progress)?;
    details::apply(&traces, run);
    if !traces.is_empty() {
        traced_times::adopt(run);
    }
    tables.add_operations(run);
    csv::drop_repeated_totals(run);
    Ok(())
}

/// A folder may hold the outputs of many runs. So those that were not named are never added up,
/// unless their ranks differ. They may be passes, though.
fn check_one_run(
    run: &Run,
    unnamed: &[PathBuf],
    counters: &[Option<BTreeSet<u32>>],
    traced: &BTreeSet<u32>,
) -> Result<(), Error> {
    let unnamed: BTreeSet<_> = unnamed.iter().collect();
    let mut ranks: Vec<_> = run.sources.iter().map(|source| source.rank).collect();
    run.processes.iter().for_each(|process| ranks[process.source as usize] = process.rank);
    let totals = run.totals_of(TotalKind::Kernel);
    let summed: BTreeSet<_> = totals.map(|total| run.process(total.process).source).collect();
    let mut firsts = foldhash::HashMap::default();
    for (at, source) in (0..).zip(&run.sources).filter(|it| unnamed.contains(&it.1.path)) {
        let has_records = counters[at as usize].is_some() || traced.contains(&at);
        if !has_records && !summed.contains(&at) {
            continue;
        }
        if let Some(first) = firsts.insert((source.pass, ranks[at as usize]), &source.path) {
            return Err(Error::SeveralRuns(format!(
                "{} and {} may be separate runs; name one of them, or name both to add them up",
                first.display(),
                source.path.display()
            )));
        }
    }
    Ok(())
}

fn read_traces(
    files: &[&RawFile],
    run: &mut Builder,
    progress: &dyn Progress,
) -> Result<(), Error> {
    let of_kind = |kind| files.iter().copied().filter(|file| file.kind == kind).collect::<Vec<_>>();
    let has = |kind| files.iter().any(|file| file.kind == kind);
    run.traced.hip_calls |= has(Kind::HipApi);
    run.traced.hsa_calls |= has(Kind::HsaApi);
    run.traced.hip_operations |= has(Kind::Operations);
    run.traced.hsa_copies |= has(Kind::AsyncCopies);
    run.traced.ranges |= has(Kind::Roctx);
    ranges::read(&of_kind(Kind::Roctx), run, progress)?;
    let mut streams = IndexSet::default();
    calls::read(&of_kind(Kind::HsaApi), Api::Hsa, &mut streams, run, progress)?;
    calls::read(&of_kind(Kind::HipApi), Api::Hip, &mut streams, run, progress)?;
    calls::read(&of_kind(Kind::RcclApi), Api::Rccl, &mut streams, run, progress)?;
    operations::read(&of_kind(Kind::AsyncCopies), run, progress)?;
    operations::read(&of_kind(Kind::Operations), run, progress)
}
