//! Reads what the tool library wrote.

use std::fs;
use std::path::{Path, PathBuf};

use rocprof_records::results::{Line, Times, parse_line};
use rocprof_records::run_info::RunInfo;

/// One dispatch with its counters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// The dispatch's index in its process.
    pub index: u64,
    /// The kernel's name.
    pub name: Vec<u8>,
    /// The dispatch line's fields, in order.
    pub properties: Vec<(String, String)>,
    /// The times, if they were written.
    pub times: Option<Times>,
    /// The counters and their values, in order.
    pub counters: Vec<(String, String)>,
}

impl Record {
    /// The value of a property or a counter.
    pub fn field(&self, name: &str) -> &str {
        let found = self.properties.iter().chain(&self.counters).find(|(key, _)| key == name);
        &found.unwrap_or_else(|| panic!("no {name} in {self:?}")).1
    }

    /// As [`Self::field`], for a whole number.
    pub fn number(&self, name: &str) -> u64 {
        self.field(name).parse().unwrap()
    }
}

/// The records in `text`, by index.
///
/// # Panics
/// Unless every line is whole and well formed.
pub fn parse_records(text: &[u8]) -> Vec<Record> {
    assert!(text.is_empty() || text.ends_with(b"\n"), "the last line is cut");
    let owned = |(key, value): (&str, &str)| (key.to_owned(), value.to_owned());
    let mut records = Vec::<Record>::new();
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        match parse_line(line).unwrap_or_else(|error| panic!("{}: {error}", line.escape_ascii())) {
            Line::Dispatch(dispatch) => records.push(Record {
                index: dispatch.index.0,
                name: dispatch.name.into(),
                properties: dispatch.properties.into_iter().map(owned).collect(),
                times: dispatch.times,
                counters: vec![],
            }),
            Line::Counter { name, value } => {
                let record = records.last_mut().expect("a dispatch before its counters");
                record.counters.push(owned((str::from_utf8(name).unwrap(), value)));
            }
            Line::Trace | Line::Blank => {}
        }
    }
    records.sort_by_key(|record| record.index);
    records
}

/// The files at any depth under `folder` whose name has this ending, sorted.
pub fn files_ending(folder: &Path, ending: &str) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        if entry.file_type().unwrap().is_dir() {
            found.extend(files_ending(&entry.path(), ending));
        } else if entry.file_name().to_string_lossy().ends_with(ending) {
            found.push(entry.path());
        }
    }
    found.sort();
    found
}

/// The records of each `<pid>_results.txt` under `folder`, one file after another.
pub fn read_records(folder: &Path) -> Vec<Record> {
    let files = files_ending(folder, "_results.txt");
    files.iter().flat_map(|path| parse_records(&fs::read(path).unwrap())).collect()
}

/// Each process's `run.json` under `folder`.
pub fn read_run_infos(folder: &Path) -> Vec<RunInfo> {
    let read = |path| serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    files_ending(folder, "run.json").into_iter().map(read).collect()
}
