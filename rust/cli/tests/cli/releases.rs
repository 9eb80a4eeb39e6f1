//! What earlier releases stored must open whole, and give the results that they gave.
//! `test/fixtures/README.md` describes the files.

use std::fs;
use std::io::Read;
use std::path::Path;
use std::process::Command;

use rocprof_report_tests::compare::query;
use rocprof_test_support::{files_ending, fixture, run, skip};
use rusqlite::types::Value as Stored;
use serde_json::Value;
use tempfile::TempDir;

use crate::harness::PROGRAM;
use crate::perfetto::decode_bytes;

/// A copy of the release's fixtures, which a faulty build is free to damage.
fn copy_of_fixtures() -> TempDir {
    let copy = tempfile::tempdir().unwrap();
    assert_eq!(run(Command::new("cp").arg("-r").arg(fixture(".")).arg(copy.path())).status, 0);
    copy
}

/// Runs `rocprof-rs`, requires success without a warning, and returns its standard output.
#[track_caller]
fn rocprof_rs(folder: &Path, arguments: &str, variables: &[(&str, &Path)]) -> String {
    let mut command = Command::new(PROGRAM);
    command.args(arguments.split_whitespace()).current_dir(folder);
    let finished = run(command.env_clear().envs(variables.iter().copied()));
    assert!(finished.status == 0 && !finished.stderr.contains("warning"), "{finished:?}");
    finished.stdout
}

/// Repeats the command that made `results/CASE`, and compares each file that the release wrote.
fn assert_same_results(case: &str, variables: &[(&str, &Path)]) {
    let fixtures = copy_of_fixtures();
    let [old, new] = [case, "new"].map(|name| fixtures.path().join("results").join(name));
    fs::create_dir(&new).unwrap();
    let stdout = rocprof_rs(&new, &read(&old.join("arguments")), variables);
    for file in files_ending(&old, "") {
        let name = file.strip_prefix(&old).unwrap().to_str().unwrap();
        // The test runner shows this if the test fails.
        println!("comparing {case}/{name}");
        let new_file = new.join(name);
        match name {
            "arguments" => {}
            "stdout.csv" => assert_keeps(&csv_rows(&read(&file)), &csv_rows(&stdout)),
            "stdout.json" => assert_keeps(&json(&read(&file)), &json(&stdout)),
            "r.summary.csv" => assert_keeps(&csv_rows(&read(&file)), &csv_rows(&read(&new_file))),
            "r.summary.json" => assert_keeps(&json(&read(&file)), &json(&read(&new_file))),
            // The JSON of several ranks has gained a last key.
            "r.json" => {
                let new = read(&new_file);
                let before =
                    new.split_once(",\n\"processes\": ").map(|(it, _)| format!("{it}\n}}"));
                assert_eq!(before.unwrap_or(new), read(&file));
            }
            "r.db.gz" => assert_same_database(&file, &new.join("r.db")),
            "r.pftrace" => {
                let (mut slices, arrows) = slices_and_arrows(&new_file);
                // Kernels have gained their dimensions, as their last arguments.
                slices
                    .iter_mut()
                    .for_each(|it| it.truncate(it.find(" grid_x=").unwrap_or(it.len())));
                slices.sort();
                assert_eq!((slices, arrows), slices_and_arrows(&file));
            }
            _ => assert_eq!(read(&new_file), read(&file)),
        }
    }
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

/// An array with an object for each row.
fn csv_rows(text: &str) -> Value {
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    let header = reader.headers().unwrap().clone();
    reader.records().map(|row| Value::from_iter(header.iter().zip(&row.unwrap()))).collect()
}

/// Whether `new` has all of `old`. Our own formats may gain fields and rows.
fn keeps(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            old.iter().all(|(key, old)| new.get(key).is_some_and(|new| keeps(old, new)))
        }
        (Value::Array(old), Value::Array(new)) => {
            let mut later_rows = new.iter();
            old.iter().all(|old| later_rows.any(|new| keeps(old, new)))
        }
        _ => old == new,
    }
}

#[track_caller]
fn assert_keeps(old: &Value, new: &Value) {
    assert!(keeps(old, new), "a field or a row has changed or gone\nold: {old}\nnew: {new}");
}

fn assert_same_database(compressed: &Path, new: &Path) {
    let (old, mut bytes) = (compressed.with_extension(""), Vec::new());
    let mut decoder = flate2::read::GzDecoder::new(fs::File::open(compressed).unwrap());
    decoder.read_to_end(&mut bytes).unwrap();
    fs::write(&old, bytes).unwrap();
    let assert_same = |sql: &str| assert_eq!(query(new, sql), query(&old, sql), "{sql}");
    let list_tables = "SELECT name FROM sqlite_master WHERE name != 'PROCESSES' ORDER BY name";
    assert_same(list_tables);
    for row in query(&old, list_tables) {
        let [Stored::Text(table)] = &row[..] else { panic!("{row:?}") };
        assert_same(&format!("PRAGMA table_info({table})"));
        assert_same(&format!("SELECT * FROM {table}"));
    }
}

/// Both are sorted, because a viewer shows neither the packets' order nor the arrows' ids.
fn slices_and_arrows(trace: &Path) -> (Vec<String>, Vec<Vec<String>>) {
    let decoded = decode_bytes(&fs::read(trace).unwrap());
    let (mut slices, mut arrows) = (decoded.slices, Vec::from_iter(decoded.flows.into_values()));
    slices.sort();
    arrows.iter_mut().for_each(|ends| ends.sort());
    arrows.sort();
    (slices, arrows)
}

#[test]
fn dispatch_records_give_the_same_reports() {
    for case in ["passes", "csv-alone", "ranks", "sqtt"] {
        assert_same_results(case, &[]);
    }
}

#[test]
fn traces_give_the_same_reports() {
    for case in ["hip", "hsa", "copies"] {
        assert_same_results(case, &[]);
    }
}

#[test]
fn csv_files_give_the_same_reports() {
    for case in ["from-csv", "from-stats"] {
        assert_same_results(case, &[]);
    }
}

#[test]
fn two_runs_give_the_same_comparison() {
    for case in ["diff-csv", "diff-json"] {
        assert_same_results(case, &[]);
    }
}

#[test]
fn a_thread_trace_gives_the_same_statistics_and_viewer_files() {
    if std::env::var_os("ROCPROF_TEST_EMULATED").is_some() {
        return skip("under emulation, att cannot start itself as the decoder's process");
    }
    let folder = tempfile::tempdir().unwrap();
    let decoder = folder.path().join("librocprof-trace-decoder.so");
    fs::copy(rocprof_test_hosts::decoder::stand_in("EXTENDED"), decoder).unwrap();
    assert_same_results("att", &[("ROCPROF_ATT_LIBRARY_PATH", folder.path())]);
}

#[test]
fn a_runs_metadata_gives_the_settings_of_that_run() {
    let fixtures = copy_of_fixtures();
    let folder = fixtures.path().join("stored/regions");
    rocprof_rs(&folder, "settings --config metadata.json --write loaded.json", &[]);
    let [stored, loaded] =
        ["metadata.json", "loaded.json"].map(|name| json(&read(&folder.join(name))));
    let stored = &stored["omnitrace"]["metadata"]["settings"];
    assert_eq!(stored["OMNITRACE_SAMPLING_FREQ"]["value"], 100.0);
    assert_keeps(stored, &loaded["omnitrace"]["settings"]);
}
