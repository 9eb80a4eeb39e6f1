//! rocprofv3's CSV files, its JSON and its rocpd databases.
//!
//! Each set of files is a source. Its kernels are read as dispatches, so that the counters of the
//! other passes can be joined to them, and those of the first pass then form the trace.

mod csv;
mod header;
mod json;
mod json_kernels;
mod launches;
mod passes;
mod records;
mod rocpd;
mod sets;

use rocprof_model::{Builder, Operation, Table as Rows};
use rocprof_parallel::Progress;

use crate::{Error, dispatch_rows, file, v1};
pub use header::Table;
use launches::Launches;
use records::Records;
pub use sets::{Format, Set, group, has_subject, keep_share};

/// `run` must be empty, because a set's number is used as the number of its source.
pub fn read(sets: &[Set], run: &mut Builder, progress: &dyn Progress) -> Result<(), Error> {
    let files = sets.iter().flat_map(|set| &set.files);
    progress.begin("reading", file::total_bytes(files.map(|file| file.0.as_path())));
    let mut copies = Rows::default();
    for set in sets {
        read_set(set, run, &mut copies, progress)?;
    }
    passes::merge_rows(run);
    let counters = passes::number(run, sets)?;
    crate::passes::join(run, true);
    crate::passes::check_repeats(run, &counters);
    crate::passes::drop_later_traces(run, &mut copies);
    let totals = std::mem::take(&mut run.totals).into_iter();
    run.totals = totals.filter(|total| run.source_of(total.process).pass == 0).collect();

    let launches = Launches::new(run);
    dispatch_rows::trace(run, |run, kernel| launches.link(run, kernel));
    for mut copy in copies.iter() {
        launches.link(run, &mut copy);
        run.operation(copy);
    }
    v1::drop_repeated_totals(run);
    Ok(())
}

fn read_set(
    set: &Set,
    run: &mut Builder,
    copies: &mut Rows<Operation>,
    progress: &dyn Progress,
) -> Result<(), Error> {
    let source = run.source(set.path.clone(), set.rank);
    let (mut records, mut sheets) = (Records::new(run, source, copies), Vec::new());
    for (path, format) in &set.files {
        match *format {
            Format::Rocpd => rocpd::read(path, &mut records)?,
            Format::Json => json::read(path, &mut records, progress)?,
            Format::Csv(_) => sheets.push(path.as_path()),
            Format::Statistics => v1::read_csv(path, source, &|_| {}, records.run, progress)?,
        }
    }
    csv::read(&sheets, set.pid.unwrap_or(0), &mut records, progress)?;
    records.finish();
    Ok(())
}
