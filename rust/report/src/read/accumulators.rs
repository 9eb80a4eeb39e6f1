//! `SQ_ACCUM_PREV` and `SQ_ACCUM_PREV_HIRES` add up the counter before them, so one name stands for
//! another quantity in each pass.

use std::collections::BTreeSet;

use super::results::MOST_COLUMNS;
use crate::cells::{Block, Cell, RowPlace};
use crate::model::{Dispatch, Dispatches};
use crate::names::IndexSet;
use crate::{Error, Run};

/// A column, and for an accumulator the column that it adds up.
type Quantity = (usize, Option<usize>);

pub fn is_accumulator(name: &str) -> bool {
    ["SQ_ACCUM_PREV", "SQ_ACCUM_PREV_HIRES"].iter().any(|known| known.eq_ignore_ascii_case(name))
}

/// Hands over the cells of a row that no other pass has joined yet.
fn read_row<'a>(table: &'a Dispatches, row: &Dispatch, mut visit: impl FnMut(Quantity, Cell<'a>)) {
    // Other blocks' counters are set up apart, so they count only where a metric may be meant.
    let (mut latest, mut latest_of_sq) = (None, None);
    table.blocks[row.place.block as usize].read_row(row.place.offset, |column, cell| {
        let name = &table.columns[column];
        if is_accumulator(name) {
            return visit((column, latest_of_sq.or(latest)), cell);
        }
        if !table.is_property[column] {
            latest = Some(column);
            latest_of_sq = latest.filter(|_| name.starts_with("SQ")).or(latest_of_sq);
        }
        visit((column, None), cell);
    });
}

fn full_name(table: &Dispatches, (column, added_up): Quantity) -> String {
    let name = &table.columns[column];
    added_up.map_or(name.clone(), |counter| format!("{name}_of_{}", table.columns[counter]))
}

/// Gives an accumulator a column for each counter that it adds up, if there are several.
/// `counters` has each folder's columns.
pub fn separate(run: &mut Run, counters: &mut [Option<BTreeSet<u32>>]) -> Result<(), Error> {
    let old = &run.dispatches;
    if !old.columns.iter().any(|name| is_accumulator(name)) {
        return Ok(());
    }
    let mut uses = IndexSet::default();
    for row in &old.rows {
        read_row(old, row, |quantity, _| {
            if is_accumulator(&old.columns[quantity.0]) {
                uses.insert(quantity);
            }
        });
    }
    let (mut shared, mut single) = (Vec::new(), Vec::new());
    let mut uses = Vec::from_iter(uses);
    uses.sort_unstable();
    for same in uses.chunk_by(|a, b| a.0 == b.0) {
        if same.len() > 1 { &mut shared } else { &mut single }.extend_from_slice(same);
    }
    if old.columns.len() + shared.len() > MOST_COLUMNS {
        return Err(Error::Limit(run.folders[0].clone(), MOST_COLUMNS, "different counters"));
    }

    // Each new column follows its counter.
    let mut new = Dispatches::default();
    let mut numbers = foldhash::HashMap::default();
    for (column, name) in old.columns.iter().enumerate() {
        if !shared.iter().any(|&(own, added_up)| own == column && added_up.is_some())
            || shared.contains(&(column, None))
        {
            numbers.insert((column, None), new.column(name, old.is_property[column]));
        }
        for &quantity in shared.iter().filter(|quantity| quantity.1 == Some(column)) {
            numbers.insert(quantity, new.column(&full_name(old, quantity), false));
        }
    }
    for quantity in single {
        let number = numbers[&(quantity.0, None)];
        numbers.insert(quantity, number);
        new.accumulators.push((number as usize, full_name(old, quantity)));
    }
    if shared.is_empty() {
        run.dispatches.accumulators = new.accumulators;
        return Ok(());
    }

    counters.iter_mut().flatten().for_each(BTreeSet::clear);
    for rows in old.rows.chunk_by(|a, b| a.place.block == b.place.block) {
        let (mut block, mut columns) = (Block::default(), IndexSet::default());
        for row in rows {
            let place =
                RowPlace { block: new.blocks.len() as u32, offset: block.bytes.len() as u32 };
            new.rows.push(Dispatch { place, ..*row });
            read_row(old, row, |quantity, cell| {
                block.push(columns.insert_full(numbers[&quantity]).0, cell);
            });
            block.end_row();
        }
        block.columns = columns.into_iter().collect();
        let folder = run.process(rows[0].process).0.folder as usize;
        let own = block.columns.iter().filter(|&&column| !new.is_property[column as usize]);
        counters[folder].get_or_insert_default().extend(own);
        block.seal();
        new.blocks.push(block);
    }
    run.dispatches = new;
    Ok(())
}
