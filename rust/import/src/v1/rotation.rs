//! Recognises a run in which sets of counters took turns, so that each dispatch has only one set.

use std::collections::BTreeSet;

use rocprof_model::{IndexMap, IndexSet, Operation, Run};

use crate::dispatch_rows::MAX_COLUMNS;

/// With more kinds of row than this, a file is damaged and not from a rotation.
const MAX_SETS: usize = 128;
/// A rotation does not give this many dispatches in a row the same set. An input's `set=` does.
const LONG_STREAK: usize = 16;

/// Each different rotation that the raw files state, with the folders that have it.
pub type Rotations = IndexMap<Vec<Vec<String>>, BTreeSet<u32>>;
/// Each folder's counters, if it has dispatches.
type FolderCounters = [Option<BTreeSet<u32>>];

/// Gives the run a column for every counter of its sets, in their order. Otherwise the columns would
/// depend on which set came first, and on whether every set had a turn.
pub fn add_columns(run: &mut Run, rotations: &Rotations, folder_counters: &mut FolderCounters) {
    if rotations.is_empty() || run.dispatches.is_empty() {
        return;
    }
    run.has_rotating_counters = true;
    let table = &mut run.counters;
    let mut stated = IndexSet::default();
    for name in rotations.keys().flatten().flatten() {
        if table.columns.len() < MAX_COLUMNS || table.columns.contains_key(name) {
            stated.insert(table.column(name, false) as usize);
        }
    }
    let mut order: Vec<_> = (0..table.columns.len()).collect();
    order.sort_by_key(|at| {
        (!table.columns[*at].is_property, stated.get_index_of(at).unwrap_or(usize::MAX))
    });
    let numbers = table.reorder(&order);
    for columns in folder_counters.iter_mut().flatten() {
        *columns = columns.iter().map(|&column| numbers[column as usize]).collect();
    }
}

/// Gives the folders of one rotation the same counters. Ranks that happened to get different sets
/// would otherwise be taken for passes.
pub fn unite(rotations: &Rotations, folder_counters: &mut FolderCounters) {
    for folders in rotations.values() {
        let own = folders.iter().filter_map(|&folder| folder_counters[folder as usize].as_ref());
        let all: BTreeSet<_> = own.flatten().copied().collect();
        for &folder in folders {
            if let Some(columns) = &mut folder_counters[folder as usize] {
                columns.clone_from(&all);
            }
        }
    }
}

/// Whether any of these CSVs, databases and traces is from a rotation. rocprof's formats have no
/// field for that, so it is told from the rows: none of them has all the counters of its file.
pub fn is_in_outputs(run: &Run, sources: &[u32], folder_counters: &FolderCounters) -> bool {
    if sources.is_empty() || run.counters.columns.values().all(|column| column.is_property) {
        return false;
    }
    let parts = run.dispatches.runs_by(|row| run.process(row.process).source);
    parts.into_iter().any(|rows| {
        let source = run.process(run.dispatches.get(rows.start).process).source;
        let counters = folder_counters[source as usize].as_ref().map_or(0, BTreeSet::len);
        sources.contains(&source) && rotates(run, run.dispatches.range(rows), counters)
    })
}

fn rotates(run: &Run, rows: impl Iterator<Item = Operation>, counters: usize) -> bool {
    // For each set, the number of its rows and their greatest index.
    let mut sets = IndexMap::<Vec<usize>, (usize, u64)>::default();
    for row in rows {
        if usize::from(row.kernel().counter_count) >= counters || sets.len() > MAX_SETS {
            return false;
        }
        let mut set = Vec::new();
        run.counters.read_dispatch(&row, |column, _| {
            set.extend((!run.counters.columns[column].is_property).then_some(column));
        });
        let (count, last) = sets.entry(set).or_default();
        (*count, *last) = (*count + 1, row.kernel().index.max(*last));
    }
    let later: Vec<_> = sets.values().filter(|(_, last)| *last >= sets.len() as u64).collect();
    sets.len() > 1 && !matches!(later[..], [(LONG_STREAK.., _)])
}
