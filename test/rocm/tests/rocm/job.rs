//! One shell command, run in a folder of its own.

use std::fs;
use std::path::Path;

use rocprof_rocm_tests::{Tool, stack};
use rocprof_test_support::{Finished, Record, read_records, read_run_infos, run, skip};
use tempfile::TempDir;

/// The inputs that commands may name.
const INPUTS: [(&str, &str); 3] = [
    ("waves.txt", "pmc: SQ_WAVES\n"),
    ("waves.xml", "<metric name=SQ_WAVES,VALUInsts ></metric>\n"),
    ("none.xml", "<metric></metric>\n"),
];

/// The settings of each way to collect, for `$profiled`.
pub const MODES: [&str; 5] = [
    "ROCP_INPUT=none.xml",
    "ROCP_INPUT=none.xml ROCP_TIMESTAMP_ON=1",
    "ROCP_INPUT=waves.xml",
    "ROCP_INPUT=waves.xml ROCP_TIMESTAMP_ON=1",
    "ROCP_INPUT=waves.xml ROCP_CONTEXT_REUSE=off",
];

pub struct Job {
    folder: TempDir,
    pub script: String,
    pub finished: Finished,
}

impl Job {
    pub fn run(script: &str) -> Self {
        Self::run_with(Tool::Ours, script, |_| {})
    }

    /// Runs a program with our library but without the `rocprof` script.
    pub fn direct(settings: &str, program: &str) -> Self {
        Self::run(&format!("exec $profiled ROCP_OUTPUT_DIR=. {settings} {program}"))
    }

    pub fn run_with(tool: Tool, script: &str, prepare: impl FnOnce(&Path)) -> Self {
        let folder = tempfile::tempdir().unwrap();
        INPUTS.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
        prepare(folder.path());
        let finished = run(&mut stack().shell(tool, folder.path(), script));
        Self { folder, script: script.into(), finished }
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Its standard output and standard error.
    pub fn text(&self) -> String {
        format!("{}{}", self.finished.stdout, self.finished.stderr)
    }

    #[track_caller]
    pub fn ends_with(&self, status: i32) -> &Self {
        assert_eq!(self.finished.status, status, "{}\n{}", self.script, self.text());
        self
    }

    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(self.text().contains(text), "{}: no {text:?} in\n{}", self.script, self.text());
        self
    }

    /// The records. On the virtual GPU, each `SQ_WAVES` is checked to be its own dispatch's.
    #[track_caller]
    pub fn records(&self) -> Vec<Record> {
        let records = read_records(self.path());
        for record in records.iter().filter(|_| stack().emulated) {
            if record.counters.first().is_some_and(|(name, _)| name == "SQ_WAVES") {
                assert_eq!(record.number("SQ_WAVES") * 64, record.number("grd"), "{}", self.script);
            }
        }
        records
    }

    #[track_caller]
    pub fn has_dispatches(&self, expected: impl IntoIterator<Item = u64>) -> &Self {
        let found: Vec<u64> = self.records().iter().map(|record| record.index).collect();
        let expected: Vec<u64> = expected.into_iter().collect();
        let (have, want) = (found.len(), expected.len());
        assert!(found == expected, "{}: {have} records for {want}\n{}", self.script, self.text());
        self
    }

    /// Seen, filtered, written and lost, of its one process.
    pub fn counts(&self) -> [u64; 4] {
        let [info] = &read_run_infos(self.path())[..] else { panic!("not one run.json") };
        let counts = info.dispatches;
        [counts.seen, counts.filtered, counts.written, counts.lost]
    }
}

/// How often a test repeats something whose outcome depends on timing.
pub fn repeats() -> std::ops::Range<u32> {
    0..std::env::var("ROCPROF_TEST_REPEAT").map_or(3, |count| count.parse().unwrap())
}

/// False, and the test is reported as skipped, on a real GPU.
pub fn on_virtual_gpu() -> bool {
    if !stack().emulated {
        skip("needs the virtual GPU");
    }
    stack().emulated
}
