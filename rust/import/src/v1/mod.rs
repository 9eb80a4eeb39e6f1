//! rocprof v1's raw text files and results CSVs.

mod accumulators;
mod calls;
mod cells;
mod csv;
mod descriptions;
mod dispatches;
mod files;
mod layout;
mod numbering;
mod operations;
mod pass_numbers;
mod pieces;
mod ranges;
mod results;
mod share;

use std::collections::BTreeSet;

use rocprof_model::{Api, Builder, IndexSet};
use rocprof_parallel::Progress;

use crate::{Error, passes};
use descriptions::Descriptions;
pub use files::Sources;
use files::{Kind, RawFile};
use layout::Layout;

/// `run` must be empty, because a file's folder number is used as the number of its source.
pub fn read(sources: Sources, run: &mut Builder, progress: &dyn Progress) -> Result<(), Error> {
    let Sources { folders, mut files, unread, joining, warnings } = sources;
    (run.warnings, run.input_files) = (warnings, unread);
    run.input_files.extend(files.iter().map(|file| file.path.clone()));
    run.input_files.extend(files.iter().filter_map(RawFile::description_path));
    let layouts: Vec<_> = folders.iter().map(|folder| Layout::of(folder)).collect();
    for (folder, layout) in folders.into_iter().zip(&layouts) {
        run.source(folder, layout.rank);
    }
    let descriptions = Descriptions::read(&mut files, run);
    files.retain(|file| file.kind != Kind::ProcessInfo);
    progress.begin("reading", files.iter().map(|file| file.bytes).sum());

    let (mut traces, results): (Vec<_>, Vec<_>) =
        files.iter().partition(|file| file.kind.is_from_plugin());
    let (sheets, results): (Vec<_>, Vec<_>) =
        results.into_iter().partition(|file| file.kind == Kind::Csv);
    let mut counters = results::read(&results, run, progress)?;
    for file in sheets {
        counters[file.folder as usize] = csv::read(file, run, progress)?;
    }
    descriptions.apply(run);
    accumulators::separate(run, &mut counters)?;
    let traced: BTreeSet<_> = traces.iter().map(|file| file.folder).collect();
    pass_numbers::number(run, &layouts, &counters, &traced, joining);
    let is_first_traced = traced.iter().any(|&folder| run.sources[folder as usize].pass == 0);
    passes::join(run, is_first_traced);
    passes::check_repeats(run, &counters);

    // A later pass runs the program again, so its trace has other times.
    let later: Vec<_> =
        traces.extract_if(.., |file| run.sources[file.folder as usize].pass > 0).collect();
    if let Some(path) = later.first().map(|file| file.path.display()) {
        run.warnings.push(format!("{path}: not read, nor is any other trace of a later pass"));
    }
    let mixed_runs = layout::mixed_runs(run, &layouts);
    run.warnings.extend(mixed_runs);
    read_traces(&traces, run, progress)?;
    csv::drop_repeated_totals(run);
    Ok(())
}

fn read_traces(
    files: &[&RawFile],
    run: &mut Builder,
    progress: &dyn Progress,
) -> Result<(), Error> {
    let of_kind = |kind| files.iter().copied().filter(|file| file.kind == kind).collect::<Vec<_>>();
    let has = |kind| files.iter().any(|file| file.kind == kind);
    run.traced = rocprof_model::Traced {
        hip_calls: has(Kind::HipApi),
        hsa_calls: has(Kind::HsaApi),
        hip_operations: has(Kind::Operations),
        hsa_copies: has(Kind::AsyncCopies),
        ranges: has(Kind::Roctx),
        dispatches: false,
    };
    ranges::read(&of_kind(Kind::Roctx), run, progress)?;
    let mut streams = IndexSet::default();
    calls::read(&of_kind(Kind::HsaApi), Api::Hsa, &mut streams, run, progress)?;
    calls::read(&of_kind(Kind::HipApi), Api::Hip, &mut streams, run, progress)?;
    operations::read(&of_kind(Kind::AsyncCopies), run, progress)?;
    operations::read(&of_kind(Kind::Operations), run, progress)
}
