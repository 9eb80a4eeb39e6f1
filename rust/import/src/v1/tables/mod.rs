//! rocprof's `.db` and `.json`, which hold the same tables: one as rows, and the other as events.

mod arrows;
mod chrome;
mod database;
mod processes;
mod rows;

use std::collections::BTreeSet;

use rocprof_model::{BARRIER_NAME, Builder, Operation, Table, Work};
use rocprof_parallel::Progress;

use super::files::{Kind, RawFile};
use super::operations::{classify, runtime_work};
use crate::Error;
pub use database::is_table;
use processes::Owners;
use rows::Rows;

/// What the files hold besides the records that are already in the run.
#[derive(Default)]
pub struct Tables {
    /// They are added by [`Self::add_operations`], once all calls can be searched.
    pub operations: Table<Operation>,
    /// The sources that have a trace.
    pub traced: BTreeSet<u32>,
}

/// Reads the files, and sets the counters' columns of each that has dispatches.
pub fn read(
    files: &[&RawFile],
    counters: &mut [Option<BTreeSet<u32>>],
    run: &mut Builder,
    progress: &dyn Progress,
) -> Result<Tables, Error> {
    let (mut tables, mut owners) = (Tables::default(), Owners::default());
    for &file in files {
        let traced = |run: &Builder| u64::from(run.calls.len()) + u64::from(run.ranges.len());
        let (before, mut rows) = (traced(run), Rows::new(file, run));
        if file.kind == Kind::Database {
            database::read(&mut rows)?;
            progress.advance(file.bytes);
        } else {
            chrome::read(&mut rows, progress)?;
        }
        let operations;
        (counters[file.folder as usize], operations) = rows.finish(&mut owners);
        if traced(run) > before || !operations.is_empty() {
            tables.traced.insert(file.folder);
        }
        tables.operations.extend(operations.iter());
    }
    owners.apply(run, &mut tables.operations);
    Ok(tables)
}

impl Tables {
    /// Classifies each operation by its call, as for raw files. `tblextr.py` went by names.
    pub fn add_operations(self, run: &mut Builder) {
        let (mut first_without_call, mut without_call) = (None, 0);
        for mut operation in self.operations.iter() {
            let name = run.names[operation.name].to_owned();
            let by_name =
                if name == BARRIER_NAME { Some(Work::Barrier) } else { runtime_work(&name) };
            operation.call = run.find_call(&operation, &name);
            (operation.work, operation.name) = classify(&name, by_name, operation.call, run);
            if operation.call.is_none() {
                first_without_call.get_or_insert(operation.process);
                without_call += 1;
            }
            run.operation(operation);
        }
        if let Some(process) = first_without_call {
            let path = run.source_of(process).path.display().to_string();
            run.warnings.push(format!(
                "{path}: no launching call was found for some operations ({without_call} in all); \
                 each is kept, without a thread or stream"
            ));
        }
    }
}
