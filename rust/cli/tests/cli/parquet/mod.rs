//! The Parquet export.

mod details;
mod engines;
mod replacing;
mod tables;
mod tasks;

use std::fs::{self, File};
use std::path::Path;

use parquet::file::reader::SerializedFileReader;
use parquet::record::{Field, Row};
use rocprof_report_tests::command;
use rocprof_test_support::{Finished, files_ending, run};

use crate::harness::PROGRAM;

pub const TABLES: [&str; 6] = ["kernels", "copies", "calls", "ranges", "counters", "samples"];

/// `task N COUNT ARGUMENTS...` is `rocprof-rs report` as one task of a Slurm step, and
/// `tasks COUNT ARGUMENTS...` runs all tasks of a new step at once.
const FUNCTIONS: &str = r#"
    export SLURM_JOB_ID=4711 SLURM_STEP_ID=0
    report() { "$ROCPROF_RS" report "$@"; }
    task() { SLURM_PROCID=$1 SLURM_STEP_NUM_TASKS=$2 report "${@:3}"; }
    tasks() {
        local pids=()
        for ((number = 0; number < $1; number++)); do task $number "$@" & pids+=($!); done
        for pid in "${pids[@]}"; do wait $pid; done
        SLURM_STEP_ID=$((SLURM_STEP_ID + 1))
    }
"#;

/// Runs a script that stops at its first failure.
fn try_script(folder: &Path, script: &str) -> Finished {
    let mut bash = command("bash");
    bash.args(["-ec", &format!("{FUNCTIONS}{script}")]).env("ROCPROF_RS", PROGRAM);
    run(bash.current_dir(folder))
}

/// Requires success, and returns the messages.
#[track_caller]
fn script(folder: &Path, script: &str) -> String {
    let finished = try_script(folder, script);
    assert_eq!(finished.status, 0, "{finished:?}");
    finished.stderr
}

pub fn parts(dataset: &Path, table: &str) -> Vec<SerializedFileReader<File>> {
    let open = |path| SerializedFileReader::new(File::open(path).unwrap()).unwrap();
    files_ending(&dataset.join(table), ".parquet").into_iter().map(open).collect()
}

fn rows(dataset: &Path, table: &str) -> Vec<Row> {
    let rows = |part: SerializedFileReader<File>| part.into_iter().map(Result::unwrap);
    parts(dataset, table).into_iter().flat_map(rows).collect()
}

fn show(field: &Field) -> String {
    match field {
        Field::Str(text) => text.clone(),
        other => other.to_string(),
    }
}

/// Some columns of a table, each row's values joined by `|`.
fn select(dataset: &Path, table: &str, columns: &str) -> Vec<String> {
    let join = |row: &Row| {
        let field = |name| row.get_column_iter().find(|(own, _)| *own == name).expect(name).1;
        columns.split(' ').map(|name| show(field(name))).collect::<Vec<_>>().join("|")
    };
    rows(dataset, table).iter().map(join).collect()
}

/// Every row of every table, in order. Each task numbers its records and streams by itself, so
/// columns with such numbers only show whether they have a value.
fn contents(dataset: &Path) -> Vec<String> {
    let mut all = Vec::new();
    for table in TABLES {
        for row in rows(dataset, table) {
            let value = |(name, field): (&String, &Field)| {
                let is_numbered =
                    ["id", "stream", "arguments"].contains(&&**name) || name.ends_with("_id");
                if is_numbered { (*field != Field::Null).to_string() } else { show(field) }
            };
            all.push(format!("{table} {:?}", Vec::from_iter(row.get_column_iter().map(value))));
        }
    }
    all.sort();
    all
}

/// What exports have left in a folder under temporary names.
fn hidden(folder: &Path) -> Vec<String> {
    let name = |entry: fs::DirEntry| entry.file_name().into_string().unwrap();
    let names = fs::read_dir(folder).unwrap().flatten().map(name);
    names.filter(|name| name.starts_with(".rocprof-rs-")).collect()
}
