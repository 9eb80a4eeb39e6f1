//! The SQLite database.

use std::io;
use std::ops::Range;

use foldhash::HashSet;
use rocprof_model::{Cell, Description, Run};
use rocprof_parallel::Progress;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, Statement};

use super::field::{Field, push_arguments};
use super::processes;
use super::tables::Table;
use crate::output_file::OutputFile;

/// SQLite's usual limit. With more, other programs could not open the file.
const MAX_COLUMNS: usize = 2000;
/// One statement inserts about this many values, which spares SQLite a search for each row's place.
const STATEMENT_VALUES: usize = 512;
const TEXT_COLUMNS: [&str; 5] = ["KernelName", "Name", "args", "Data", "roctx-range"];

pub fn write(file: &mut OutputFile, run: &Run, tables: &[Table]) -> io::Result<()> {
    if let Some(count) = tables.iter().map(|table| table.columns.len()).find(|&n| n > MAX_COLUMNS) {
        return Err(io::Error::other(format!("{count} columns, but SQLite allows {MAX_COLUMNS}")));
    }
    let fill = || {
        // No other process knows the file yet, and locks fail on Lustre mounted without `flock`.
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let database = Connection::open_with_flags_and_vfs(file.path(), flags, c"unix-none")?;
        // The file gets its name only when it is whole, so it needs no journal.
        database.execute_batch(
            "PRAGMA page_size = 65536; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
             PRAGMA locking_mode = EXCLUSIVE; BEGIN",
        )?;
        tables.iter().try_for_each(|table| write_table(&database, run, table, file.progress))?;
        write_processes(&database, run)?;
        database.execute_batch("COMMIT")?;
        database.close().map_err(|(_, cause)| cause)
    };
    fill().map_err(io::Error::other)
}

/// SQL's names ignore case, so a counter named like another column gets a `_` after it.
fn definitions(table: &Table) -> String {
    let columns = || table.columns.iter().enumerate();
    let declared = columns().filter(|&(at, _)| table.is_declared(at));
    let mut taken: HashSet<_> = declared.map(|(_, name)| name.to_ascii_lowercase()).collect();
    let definitions = columns().map(|(at, &name)| {
        let is_text = table.is_declared(at) && TEXT_COLUMNS.contains(&name);
        let mut name = name.replace('\0', r"\x00");
        while !table.is_declared(at) && !taken.insert(name.to_ascii_lowercase()) {
            name.push('_');
        }
        format!("\"{}\" {}", name.replace('"', "\"\""), if is_text { "TEXT" } else { "INTEGER" })
    });
    definitions.collect::<Vec<_>>().join(", ")
}

fn write_processes(database: &Connection, run: &Run) -> rusqlite::Result<()> {
    let described = processes::describe(run);
    if described.is_empty() {
        return Ok(());
    }
    database.execute_batch(
        "CREATE TABLE PROCESSES (pid INTEGER, rank INTEGER, host TEXT, command TEXT, \
         BeginNs INTEGER, EndNs INTEGER)",
    )?;
    let mut insert = database.prepare("INSERT INTO PROCESSES VALUES (?, ?, ?, ?, ?, ?)")?;
    for Description { pid, rank, host, command, begin, end } in described {
        let [begin, end] = [begin, end].map(|time| time.map(|ns| ns.min(i64::MAX as u64) as i64));
        insert.execute((pid, rank, host, command, begin, end))?;
    }
    Ok(())
}

fn write_table(
    database: &Connection,
    run: &Run,
    table: &Table,
    progress: &dyn Progress,
) -> rusqlite::Result<()> {
    database.execute(&format!("CREATE TABLE {} ({})", table.name, definitions(table)), [])?;
    let row = format!("({})", vec!["?"; table.columns.len()].join(","));
    let prepare = |rows| {
        database.prepare(&format!(
            "INSERT INTO {} VALUES {}",
            table.name,
            vec![&*row; rows].join(",")
        ))
    };
    let (mut fields, mut text) = (Vec::new(), Vec::new());
    let mut insert = |statement: &mut Statement, rows: Range<usize>| {
        progress.advance(rows.len() as u64);
        let mut parameter = 0;
        for row in rows {
            table.row(row, &mut fields);
            for &field in &fields {
                parameter += 1;
                statement.raw_bind_parameter(parameter, value(run, field, &mut text))?;
            }
        }
        statement.raw_execute().map(drop)
    };
    let step = STATEMENT_VALUES.div_ceil(table.columns.len());
    let (mut statement, whole) = (prepare(step)?, table.len() / step * step);
    (0..whole).step_by(step).try_for_each(|start| insert(&mut statement, start..start + step))?;
    if whole < table.len() {
        insert(&mut prepare(table.len() - whole)?, whole..table.len())?;
    }
    Ok(())
}

#[inline]
fn value<'a>(run: &'a Run, field: Field<'a>, text: &'a mut Vec<u8>) -> ValueRef<'a> {
    text.clear();
    match field {
        Field::Null => return ValueRef::Null,
        Field::Integer(value) => return ValueRef::Integer(value),
        Field::Real(value) => return ValueRef::Real(value),
        Field::Text(text) | Field::NotFinite(text) => return text.into(),
        Field::Name(name) => return run.names[name].into(),
        Field::Hex(value) => Cell::Hex(value).write(text),
        Field::Quoted(name) => {
            ["\"", &run.names[name], "\""].iter().for_each(|part| text.extend(part.as_bytes()))
        }
        Field::Arguments(arguments, kernel) => push_arguments(text, run, arguments, kernel, true),
    }
    ValueRef::Text(text)
}
