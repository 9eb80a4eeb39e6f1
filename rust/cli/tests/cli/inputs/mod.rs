//! Other tools' files, and rocprof's own outputs, as the input of `report` and `diff`.

mod compute;
mod corpus;
mod finding;
mod fuzz;
pub mod kineto;
mod rocpd;
pub mod rocprofv3;
mod tables;

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde_json::Value;

use crate::harness::Outcome;

/// Some fields of each row of a table in `r.summary.json`, joined by `|`.
fn rows(run: &Outcome, table: &str, fields: &str) -> Vec<String> {
    let show = |value: &Value| value.as_str().map_or(value.to_string(), String::from);
    let row = |row: &Value| Vec::from_iter(fields.split(' ').map(|it| show(&row[it]))).join("|");
    run.json("r.summary.json")[table].as_array().into_iter().flatten().map(row).collect()
}

/// The summary of an input, without these tables and without what names the input.
pub fn figures(input: &Path, without: &[&str]) -> Value {
    let mut summary = Outcome::report(input, "summary-json").json("r.summary.json");
    let tables = summary.as_object_mut().unwrap();
    tables.retain(|key, _| !["warnings", "processes"].iter().chain(without).any(|it| it == key));
    summary
}

/// Makes a file an hour old.
fn backdate(path: &Path) {
    let earlier = SystemTime::now() - Duration::from_secs(3600);
    File::open(path).unwrap().set_modified(earlier).unwrap();
}

fn gzipped(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// A text as Windows programs save it, and gzipped.
fn saved_forms(text: &str) -> [Vec<u8>; 3] {
    let windows = format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    [windows.into(), utf16, gzipped(text)]
}
