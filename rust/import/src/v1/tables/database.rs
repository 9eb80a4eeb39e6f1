//! Reads the tables of rocprof's `.db`.

use std::io::Write;

use rocprof_model::{Api, Description};
use rocprof_text::from_bytes;
use rusqlite::types::ValueRef;

use super::rows::{Row, Rows, Subject};
use crate::{Error, database};

/// The table of dispatches was once called `A`.
const TABLES: [(&str, Subject); 7] = [
    ("KERN", Subject::Dispatch),
    ("A", Subject::Dispatch),
    ("rocTX", Subject::Range),
    ("HSA", Subject::Call(Api::Hsa)),
    ("HIP", Subject::Call(Api::Hip)),
    ("COPY", Subject::Operation),
    ("OPS", Subject::Operation),
];
/// Only our own databases have this table.
const PROCESSES: &str = "PROCESSES";

pub fn is_table(name: &str) -> bool {
    TABLES.iter().any(|&(known, _)| known == name)
}

pub fn read(rows: &mut Rows) -> Result<(), Error> {
    let file = rows.file;
    database::with(&file.path, |connection, tables| {
        let known = TABLES.map(|(name, subject)| (name, Some(subject)));
        for (name, subject) in known.into_iter().chain([(PROCESSES, None)]) {
            if !tables.iter().any(|table| table == name) {
                continue;
            }
            let mut statement = connection.prepare(&format!("SELECT * FROM {name}"))?;
            // The statement's own list would panic at a name that is not UTF-8.
            let names = "SELECT CAST(name AS BLOB) FROM pragma_table_xinfo(?)";
            let keys: Result<_, _> = connection
                .prepare(names)?
                .query_map([name], |row| row.get::<_, Vec<u8>>(0))?
                .collect();
            let mut row = Row { keys: keys?, ..Row::default() };
            let has = |key: &str| row.keys.iter().any(|own| own == key.as_bytes());
            let traced = &mut rows.run.traced;
            match subject {
                Some(Subject::Range) => traced.ranges = true,
                Some(Subject::Call(Api::Hsa)) => traced.hsa_calls = true,
                Some(Subject::Call(_)) => traced.hip_calls = true,
                Some(Subject::Operation) if has("dev-id") => traced.hip_operations = true,
                Some(Subject::Operation) => traced.hsa_copies = true,
                Some(Subject::Dispatch) | None => {}
            }
            rows.is_old |= subject.is_some_and(|it| it != Subject::Dispatch) && !has("__section");
            let (mut stored, mut number, mut digits) = (statement.query([])?, 0_u64, Vec::new());
            while let Some(values) = stored.next()? {
                row.values.clear();
                for column in 0..row.keys.len() {
                    row.values.push_field(text(values.get_ref(column)?, &mut digits));
                }
                number += 1;
                let Some(subject) = subject else {
                    rows.descriptions.push(description(&row));
                    continue;
                };
                let place = || format!("row {number} of {name}");
                rows.add((subject, row.number("__lane")), &row, place)?;
            }
        }
        Ok(())
    })
}

fn text<'a>(value: ValueRef<'a>, digits: &'a mut Vec<u8>) -> &'a [u8] {
    digits.clear();
    // Writing to a `Vec` cannot fail.
    let _ = match value {
        ValueRef::Text(text) | ValueRef::Blob(text) => return text,
        ValueRef::Null => Ok(()),
        ValueRef::Integer(value) => write!(digits, "{value}"),
        ValueRef::Real(value) => write!(digits, "{value:?}"),
    };
    digits
}

fn description(row: &Row) -> Description {
    let text = |key| from_bytes(row.get(key).unwrap_or_default()).into_owned();
    Description {
        pid: row.number("pid").unwrap_or(0),
        rank: row.number("rank"),
        host: Some(text("host")).filter(|host| !host.is_empty()),
        command: text("command"),
        begin: row.number("BeginNs"),
        end: row.number("EndNs"),
    }
}
