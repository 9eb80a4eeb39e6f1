//! `SQ_ACCUM_PREV` and `SQ_ACCUM_PREV_HIRES` add up the counter before them, so one name stands for
//! another quantity in each pass.

use std::collections::BTreeSet;

use rocprof_model::{Cell, Counters, Operation, RowBatch, Run, Work};

use crate::Error;
use crate::dispatch_rows::MAX_COLUMNS;

/// A column, and for an accumulator the column that it adds up.
type Quantity = (usize, Option<usize>);

pub fn is_accumulator(name: &str) -> bool {
    ["SQ_ACCUM_PREV", "SQ_ACCUM_PREV_HIRES"].iter().any(|known| known.eq_ignore_ascii_case(name))
}

/// Calls `visit` with each cell of a dispatch. The passes must not have been joined yet.
fn read_row<'a>(table: &'a Counters, row: &Operation, mut visit: impl FnMut(Quantity, Cell<'a>)) {
    // The hardware adds up an SQ counter. Any other name counts only if there is none, because it
    // may be a metric that is derived from one.
    let (mut latest, mut latest_of_sq) = (None, None);
    table.read_dispatch(row, |column, cell| {
        let name = table.name(column);
        if is_accumulator(name) {
            return visit((column, latest_of_sq.or(latest)), cell);
        }
        if !table.columns[column].is_property {
            latest = Some(column);
            latest_of_sq = latest.filter(|_| name.starts_with("SQ")).or(latest_of_sq);
        }
        visit((column, None), cell);
    });
}

fn full_name(table: &Counters, (column, added_up): Quantity) -> String {
    let name = table.name(column);
    added_up.map_or(name.into(), |counter| format!("{name}_of_{}", table.name(counter)))
}

/// Gives an accumulator a column for each counter that it adds up, if there are several.
/// `folder_counters` has each folder's columns.
pub fn separate(run: &mut Run, folder_counters: &mut [Option<BTreeSet<u32>>]) -> Result<(), Error> {
    let old = &run.counters;
    if !old.columns.keys().any(|name| is_accumulator(name)) {
        return Ok(());
    }
    let mut uses = BTreeSet::new();
    for row in run.dispatches.iter() {
        read_row(old, &row, |quantity, _| {
            if is_accumulator(old.name(quantity.0)) {
                uses.insert(quantity);
            }
        });
    }
    let (mut shared, mut single) = (Vec::new(), Vec::new());
    for same in Vec::from_iter(uses).chunk_by(|a, b| a.0 == b.0) {
        if same.len() > 1 { &mut shared } else { &mut single }.extend_from_slice(same);
    }
    if old.columns.len() + shared.len() > MAX_COLUMNS {
        return Err(Error::Limit(run.sources[0].path.clone(), MAX_COLUMNS, "different counters"));
    }

    // Each new column follows its counter.
    let mut new = Counters::default();
    let mut numbers = foldhash::HashMap::default();
    for (column, (name, kind)) in old.columns.iter().enumerate() {
        if !shared.iter().any(|&(own, added_up)| own == column && added_up.is_some())
            || shared.contains(&(column, None))
        {
            numbers.insert((column, None), new.column(name, kind.is_property));
        }
        for &quantity in shared.iter().filter(|quantity| quantity.1 == Some(column)) {
            numbers.insert(quantity, new.column(&full_name(old, quantity), false));
        }
    }
    for quantity in single {
        let number = numbers[&(quantity.0, None)];
        numbers.insert(quantity, number);
        new.columns[number as usize].full_name = Some(full_name(old, quantity));
    }
    if shared.is_empty() {
        run.counters.columns = new.columns;
        return Ok(());
    }

    folder_counters.iter_mut().flatten().for_each(BTreeSet::clear);
    // All rows share one numbering, because the table stores each change of it.
    let all_columns = Vec::from_iter(0..new.columns.len() as u32);
    let (mut batch, mut columns) = (RowBatch::default(), Vec::new());
    run.dispatches.update(|row| {
        batch.truncate(0);
        columns.clear();
        read_row(old, row, |quantity, cell| {
            let column = numbers[&quantity];
            batch.push(column as usize, cell);
            columns.push(column);
        });
        batch.end_row();
        let folder = run.processes[row.process as usize].source as usize;
        let counters = columns.iter().filter(|&&column| !new.columns[column as usize].is_property);
        folder_counters[folder].get_or_insert_default().extend(counters);
        if let Work::Kernel(kernel) = &mut row.work {
            kernel.counters = Some(new.append(&batch, &all_columns));
        }
    });
    run.counters = new;
    Ok(())
}
