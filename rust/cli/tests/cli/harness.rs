//! Runs the command in a folder of its own, and reads what it wrote.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rocprof_report_tests::{command, compare};
use rocprof_test_support::{Finished, repository, run};
use rusqlite::types::Value as Stored;
use serde_json::Value;
use tempfile::TempDir;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_rocprof-rs");

pub fn fault_folder(name: &str) -> PathBuf {
    repository().join("test/report/faults").join(name)
}

/// A folder with these files.
pub fn raw<T: AsRef<[u8]>>(files: &[(&str, T)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

/// A dispatch line, followed by `rest`.
pub fn dispatch(index: u32, pid: u32, name: &str, rest: &str) -> String {
    format!(
        "dispatch[{index}], gpu-id(2), queue-id(0), pid({pid}), tid({pid}), grd(64), \
         kernel-name(\"{name}\"){rest}\n"
    )
}

/// A finished run, whose outputs are named `r`.
pub struct Outcome {
    folder: TempDir,
    pub finished: Finished,
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { finished: run(command.current_dir(folder.path())), folder }
    }

    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert_eq!(self.finished.status, 0, "{}", self.finished.stderr);
        self
    }

    #[track_caller]
    pub fn report(raw: impl AsRef<Path>, formats: &str) -> Self {
        let mut report = command(PROGRAM);
        Self::of(report.arg("report").arg(raw.as_ref()).args(["-o", "r", "--format", formats]))
            .succeeded()
    }

    /// Runs the command among these files, which `arguments` may name.
    pub fn among<T: AsRef<[u8]>>(files: &[(&str, T)], arguments: &str) -> Self {
        let folder = raw(files);
        let finished = run(command(PROGRAM).args(arguments.split(' ')).current_dir(folder.path()));
        Self { folder, finished }
    }

    /// Requires this status, and an error that has this part.
    #[track_caller]
    pub fn failed(&self, status: i32, part: &str) {
        let Finished { stderr, .. } = &self.finished;
        let is_named = stderr.lines().any(|line| line.contains("error: ") && line.contains(part));
        assert!(self.finished.status == status && is_named, "{:?}", self.finished);
    }

    /// As the `rocprof` script calls it.
    #[track_caller]
    pub fn hook(output: &str, inputs: &[PathBuf], variables: &[(&str, &str)]) -> Self {
        let mut hook = command(PROGRAM);
        hook.args(["tblextr", "/no/tblextr.py", output]).args(inputs).env("ROCP_MERGE_PIDS", "1");
        Self::of(hook.envs(variables.iter().copied())).succeeded()
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path().join(name)).unwrap_or_else(|cause| panic!("{name}: {cause}"))
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.text(name)).unwrap()
    }

    pub fn warnings(&self) -> Vec<&str> {
        self.finished
            .stderr
            .lines()
            .filter_map(|line| line.strip_prefix("rocprof-rs: warning: "))
            .collect()
    }

    /// Requires exactly one warning for each of these parts.
    #[track_caller]
    pub fn warns(&self, parts: &[&str]) -> &Self {
        let warnings = self.warnings();
        assert_eq!(warnings.len(), parts.len(), "{warnings:#?}");
        for (warning, part) in warnings.iter().zip(parts) {
            assert!(warning.contains(part), "no {part:?} in {warning:?}");
        }
        self
    }

    /// Some columns of a CSV file, each row's values joined by `|`.
    pub fn columns(&self, name: &str, columns: &[&str]) -> Vec<String> {
        let mut reader = csv::Reader::from_path(self.path().join(name)).unwrap();
        let header = reader.headers().unwrap().clone();
        let place = |column: &&str| header.iter().position(|name| name == *column).expect(column);
        let places: Vec<_> = columns.iter().map(place).collect();
        let join = |row: csv::StringRecord| {
            places.iter().map(|&at| &row[at]).collect::<Vec<_>>().join("|")
        };
        reader.into_records().map(|row| join(row.unwrap())).collect()
    }

    pub fn totals(&self, name: &str) -> Vec<String> {
        self.columns(name, &["Name", "TotalDurationNs"])
    }

    /// The rows of a query, each one's values joined by `|`.
    pub fn query(&self, sql: &str) -> Vec<String> {
        let show = |value: &Stored| match value {
            Stored::Integer(value) => value.to_string(),
            Stored::Real(value) => format!("{value:?}"),
            Stored::Text(text) => text.clone(),
            other => format!("{other:?}"),
        };
        let rows = compare::query(&self.path().join("r.db"), sql);
        rows.iter().map(|row| row.iter().map(show).collect::<Vec<_>>().join("|")).collect()
    }

    pub fn events(&self, phase: &str) -> Vec<Value> {
        let mut events = self.json("r.json")["traceEvents"].as_array().unwrap().clone();
        events.retain(|event| event["ph"] == phase);
        events
    }

    /// Each slice of the Chrome trace as `name pid:tid ts+dur`.
    pub fn slices(&self) -> Vec<String> {
        let show = |slice: &Value| {
            let [pid, tid, ts, dur] = ["pid", "tid", "ts", "dur"].map(|key| &slice[key]);
            format!("{} {pid}:{tid} {ts}+{dur}", slice["name"].as_str().unwrap())
        };
        self.events("X").iter().map(show).collect()
    }

    /// Each arrow as `pid:tid@ts > pid:tid@ts`.
    pub fn arrows(&self) -> Vec<String> {
        let show = |end: &Value| format!("{}:{}@{}", end["pid"], end["tid"], end["ts"]);
        let ends = self.events("t");
        let end_of = |start: &Value| ends.iter().find(|end| end["id"] == start["id"]).unwrap();
        self.events("s")
            .iter()
            .map(|start| format!("{} > {}", show(start), show(end_of(start))))
            .collect()
    }
}
