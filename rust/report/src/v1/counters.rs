//! The CSV with a row for each dispatch, in both of `tblextr.py`'s forms.

use std::io::{self, Write};

use rocprof_model::{Cell, Counters, Operation, Run};
use rocprof_text::csv;
use rocprof_text::number::push_integer;

use super::field::{Field, MISSING, push_number};
use super::tables::{TIME_COLUMNS, dispatch_table, dispatches, has_timed_dispatches, times};
use crate::output_file::OutputFile;

/// The form without `--stats`: values are copied as text, and only the name is quoted.
pub fn write_as_read(file: &mut OutputFile, run: &Run) -> io::Result<()> {
    let (dispatches, is_timed) = (dispatches(run), has_timed_dispatches(run));
    let mut header = vec!["Index".into(), "KernelName".into()];
    let heading =
        |name: &String| if csv::needs_quotes(name) { csv::field(name) } else { name.clone() };
    header.extend(run.counters.columns.keys().map(heading));
    header.extend(TIME_COLUMNS.iter().filter(|_| is_timed).map(|&name| name.into()));
    file.write_all((header.join(",") + "\n").as_bytes())?;

    let names: Vec<_> = run.names.iter().map(csv::field).collect();
    file.write_rows(dispatches.len() as usize, header.len(), |out, rows| {
        let mut cells = vec![None; run.counters.columns.len()];
        let mut is_regular = true;
        for at in rows {
            let row = dispatches.get(at as u32);
            push_integer(out, row.kernel().index);
            out.push(b',');
            out.extend_from_slice(names[row.name.0 as usize].as_bytes());
            is_regular = is_regular && push_if_regular(out, &run.counters, &row);
            if !is_regular {
                run.counters.read_dispatch(&row, |column, cell| cells[column] = Some(cell));
                cells.iter_mut().for_each(|cell| push_cell(out, cell.take()));
            }
            if is_timed {
                times(&row).into_iter().for_each(|time| push_cell(out, time.map(Cell::Integer)));
            }
            out.push(b'\n');
        }
    })
}

/// Appends a dispatch's cells if it has one for each column, in order, as most do. That is quicker
/// than sorting them into their columns.
#[inline(always)]
fn push_if_regular(out: &mut Vec<u8>, counters: &Counters, dispatch: &Operation) -> bool {
    let (start, mut count, mut is_in_order) = (out.len(), 0, true);
    counters.read_dispatch(dispatch, |column, cell| {
        is_in_order &= column == count;
        count += 1;
        push_cell(out, Some(cell));
    });
    let is_regular = is_in_order && count == counters.columns.len();
    if !is_regular {
        out.truncate(start);
    }
    is_regular
}

#[inline(always)]
fn push_cell(out: &mut Vec<u8>, cell: Option<Cell>) {
    out.push(b',');
    match cell {
        // A negative number begins as a formula does, but must stay a number.
        Some(Cell::Text(text)) if csv::needs_quotes(text) && text.parse::<f64>().is_err() => {
            out.extend(csv::field(text).as_bytes())
        }
        Some(cell) => cell.write(out),
        None => out.extend_from_slice(MISSING),
    }
}

/// The form with `--stats`: the database's values, with all text quoted.
pub fn write_as_stored(file: &mut OutputFile, run: &Run) -> io::Result<()> {
    let table = dispatch_table(run);
    let header: Vec<_> = table.columns.iter().copied().map(csv::field).collect();
    file.write_all((header.join(",") + "\n").as_bytes())?;

    let names: Vec<_> = run.names.iter().map(csv::field).collect();
    file.write_rows(table.len(), header.len(), |out, rows| {
        let mut fields = Vec::new();
        for row in rows {
            table.row(row, &mut fields);
            for &field in &fields {
                match field {
                    Field::Name(name) | Field::Quoted(name) => {
                        out.extend(names[name.0 as usize].as_bytes())
                    }
                    Field::Text(text) => out.extend(csv::field(text).as_bytes()),
                    Field::Hex(_) => {
                        out.push(b'"');
                        push_number(out, field);
                        out.push(b'"');
                    }
                    _ => push_number(out, field),
                }
                out.push(b',');
            }
            out.pop();
            out.push(b'\n');
        }
    })
}
