//! `NAME.parquet`: a folder of tables for DuckDB, Spark and the like. `docs/reference/parquet.md`
//! lists the columns.

mod context;
mod cpu;
mod file;
mod folder;
mod gpu;

use std::fs::File;
use std::io;
use std::path::Path;

use parquet::errors::{ParquetError, Result};
use rocprof_model::Run;
use rocprof_parallel::Progress;

use crate::output_file::Outputs;
use context::Context;
pub use folder::{ENDING, Share, Task};
use folder::{Export, TABLES};

type WriteTable<'a> = &'a dyn Fn(&File) -> Result<()>;

/// How many steps of progress the export takes.
pub fn steps(run: &Run) -> u64 {
    run.record_count() + u64::from(run.kernel_table().len())
}

/// Writes the whole dataset, or one task's share of it. Returns whether the dataset is in place.
pub fn write(
    path: &Path,
    run: &Run,
    share: Option<&Share>,
    outputs: &Outputs,
    progress: &dyn Progress,
) -> io::Result<bool> {
    let export = Export::begin(path, share)?;
    let (context, pairs) = (&Context::new(run, export.task(), progress), run.pairs());
    let writers: [WriteTable; TABLES.len()] = [
        &|file| gpu::kernels(file, context, pairs),
        &|file| gpu::copies(file, context),
        &|file| cpu::calls(file, context),
        &|file| cpu::ranges(file, context),
        &|file| gpu::counters(file, context, pairs),
        &|file| cpu::samples(file, context),
    ];
    for (table, write) in TABLES.into_iter().zip(writers) {
        export.add(table, |file| write(file).map_err(into_io_error))?;
    }
    let name = path.display();
    if let Some(total) = run.totals.first() {
        let input = run.source_of(total.process).path.display();
        outputs.warn(format!(
            "{name} has single records, so it lacks what {input} has only totals of"
        ));
    }
    let has_counters = run.counters.columns.values().any(|column| !column.is_property);
    let unpaired = (0..run.dispatches.len()).filter(|&row| pairs.kernel_of(row).is_none()).count();
    if has_counters && unpaired > 0 {
        outputs.warn(format!(
            "{name}: {unpaired} dispatches match no traced kernel, so their counters have no kernel_id"
        ));
    }
    let is_in_place = export.finish()?;
    if is_in_place {
        for other in export.unfinished_others() {
            let other = other.display();
            outputs.warn(format!(
                "{other} is from an export that has not finished; remove it, unless that still runs"
            ));
        }
    }
    Ok(is_in_place)
}

/// Unwraps the system's error, whose message would otherwise begin with "External".
fn into_io_error(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => io::Error::other(cause),
        other => io::Error::other(other),
    }
}
