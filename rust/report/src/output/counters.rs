//! The CSV with a row for each dispatch, in both of `tblextr.py`'s forms.

use std::io::{self, Write};

use rocprof_text::csv;
use rocprof_text::number::{push_integer, push_signed};

use super::file::OutputFile;
use crate::Run;
use crate::cells::Cell;
use crate::names::Texts;
use crate::number::push_double;
use crate::tables::{Field, TIME_COLUMNS, dispatch_table};

/// Python's word for a missing value, which readers of these files know.
const MISSING: &[u8] = b"None";

/// The form without `--stats`: values are copied as text, and only the name is quoted.
pub fn write_as_read(file: &mut OutputFile, run: &Run) -> io::Result<()> {
    let dispatches = &run.dispatches;
    let mut header = vec!["Index".into(), "KernelName".into()];
    header.extend(dispatches.columns.iter().map(|name| {
        let quoted = csv::field(name);
        if quoted.len() > name.len() + 2 || name.contains([',', '\r']) {
            quoted
        } else {
            name.clone()
        }
    }));
    header.extend(TIME_COLUMNS.iter().filter(|_| dispatches.any_timed).map(|&name| name.into()));
    file.write_all((header.join(",") + "\n").as_bytes())?;

    let names: Texts = run.names.iter().map(csv::field).collect();
    file.write_rows(dispatches.rows.len(), header.len(), |out, rows| {
        let mut cells = vec![None; dispatches.columns.len()];
        for at in rows {
            let row = &dispatches.rows[at];
            push_integer(out, row.index);
            out.push(b',');
            out.extend_from_slice(names.get(row.name.0).as_bytes());
            dispatches.read_row(at, |column, cell| cells[column] = Some(cell));
            cells.iter_mut().for_each(|cell| push_cell(out, cell.take()));
            if dispatches.any_timed {
                for time in [row.times.dispatch, row.times.begin, row.times.end, row.times.complete]
                {
                    push_cell(out, row.has_timestamps().then_some(Cell::Integer(time)));
                }
            }
            out.push(b'\n');
        }
    })
}

#[inline(always)]
fn push_cell(out: &mut Vec<u8>, cell: Option<Cell>) {
    out.push(b',');
    match cell {
        Some(cell) => cell.write(out),
        None => out.extend_from_slice(MISSING),
    }
}

/// The form with `--stats`: the database's values, with all text quoted.
pub fn write_as_stored(file: &mut OutputFile, run: &Run) -> io::Result<()> {
    let table = dispatch_table(run);
    let header: Vec<_> = table.columns.iter().copied().map(csv::field).collect();
    file.write_all((header.join(",") + "\n").as_bytes())?;

    let names: Texts = run.names.iter().map(csv::field).collect();
    file.write_rows(table.len(), header.len(), |out, rows| {
        let mut fields = Vec::new();
        for row in rows {
            table.row(row, &mut fields);
            for &field in &fields {
                match field {
                    Field::Name(name) | Field::Quoted(name) => {
                        out.extend(names.get(name.0).as_bytes())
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

/// Appends a field that is not text as Python prints it.
#[inline]
pub fn push_number(out: &mut Vec<u8>, field: Field) {
    match field {
        Field::Integer(value) => push_signed(out, value),
        Field::Real(value) => push_double(out, value),
        Field::Hex(value) => Cell::Hex(value).write(out),
        Field::NotFinite(text) => out.extend_from_slice(text.as_bytes()),
        _ => out.extend_from_slice(MISSING),
    }
}
