//! One shell script, run in a folder of its own, and the files that it leaves.

use std::fs;
use std::path::PathBuf;

use rocprof_records::trace::{MarkerKind, parse_call, parse_marker, parse_operation};
use rocprof_test_support::{Finished, Record, files_ending, read_records, read_run_infos, run};
use tempfile::TempDir;

use crate::host::Host;

/// The two kernels with names of C++.
pub const SCALE: &str = "_Z5scalePfi";
pub const GEMM: &str = "_Z4gemmIfLi4EEvPT_i";

/// A line of a trace of calls.
#[derive(Clone, Debug)]
pub struct Call {
    pub function: String,
    pub arguments: String,
    pub kernel: Option<String>,
    pub correlation: u64,
    pub thread: u64,
    pub times: [u64; 2],
}

/// A kernel or a copy in the trace of HIP.
#[derive(Clone, Debug)]
pub struct Operation {
    pub name: String,
    pub correlation: u64,
    pub device: u32,
    pub times: [u64; 2],
}

/// What the program's step `say` prints.
#[derive(Clone, Copy)]
pub struct Moment {
    pub pid: u64,
    pub thread: u64,
    pub time: u64,
}

pub struct Job {
    folder: TempDir,
    script: String,
    pub finished: Finished,
}

impl Host {
    pub fn job(self, script: &str) -> Job {
        let folder = tempfile::tempdir().unwrap();
        let finished = run(&mut self.shell(folder.path(), script));
        Job { folder, script: script.into(), finished }
    }

    /// A job that succeeds without a warning.
    #[track_caller]
    pub fn clean(self, script: &str) -> Job {
        let job = self.job(&format!("set -e; {script}"));
        job.ends_with(0).does_not_say("warning");
        job
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

impl Job {
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn output(&self) -> String {
        format!("{}{}", self.finished.stderr, self.finished.stdout)
    }

    /// The script and all that it printed.
    pub fn text(&self) -> String {
        format!("{}\n{}", self.script, self.output())
    }

    #[track_caller]
    pub fn ends_with(&self, status: i32) -> &Self {
        assert_eq!(self.finished.status, status, "{}", self.text());
        self
    }

    #[track_caller]
    pub fn says(&self, words: &str) -> &Self {
        assert!(self.output().contains(words), "no {words:?} from {}", self.text());
        self
    }

    #[track_caller]
    pub fn does_not_say(&self, words: &str) -> &Self {
        assert!(!self.output().contains(words), "{words:?} from {}", self.text());
        self
    }

    /// Each time that the program has said `word`.
    pub fn moments(&self, word: &str) -> Vec<Moment> {
        let read = |line: &str| {
            let numbers = line.strip_prefix(word)?.split_whitespace().map(|it| it.parse().ok());
            let [pid, thread, time] = numbers.collect::<Option<Vec<_>>>()?.try_into().ok()?;
            Some(Moment { pid, thread, time })
        };
        self.finished.stdout.lines().filter_map(read).collect()
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|_| panic!("no {name}: {}", self.text()))
    }

    #[track_caller]
    pub fn column(&self, file: &str, name: &str) -> Vec<String> {
        let table = self.read(file);
        let mut reader = csv::Reader::from_reader(table.as_bytes());
        let at = reader.headers().unwrap().iter().position(|column| column == name);
        let at = at.unwrap_or_else(|| panic!("no {name} in\n{table}{}", self.text()));
        reader.records().map(|row| row.unwrap()[at].into()).collect()
    }

    #[track_caller]
    pub fn numbers(&self, file: &str, name: &str) -> Vec<f64> {
        let parse = |cell: &String| cell.parse().unwrap_or_else(|_| panic!("{name} is {cell}"));
        self.column(file, name).iter().map(parse).collect()
    }

    /// The dispatch records. Each `SQ_WAVES` is checked to be its own dispatch's.
    #[track_caller]
    pub fn records(&self) -> Vec<Record> {
        let records = read_records(self.folder.path());
        for record in records.iter().filter(|it| it.counters.iter().any(|it| it.0 == "SQ_WAVES")) {
            assert_eq!(record.number("SQ_WAVES") * 64, record.number("grd"), "{}", self.text());
        }
        records
    }

    /// The records are those of the kernels with so many wavefronts.
    #[track_caller]
    pub fn has_waves(&self, expected: impl IntoIterator<Item = u64>) -> &Self {
        let found = Vec::from_iter(self.records().iter().map(|record| record.number("grd") / 64));
        assert_eq!(found, Vec::from_iter(expected), "{}", self.text());
        self
    }

    /// Seen, filtered, written and lost, of its one process.
    #[track_caller]
    pub fn counts(&self) -> [u64; 4] {
        let [info] = &read_run_infos(self.folder.path())[..] else { panic!("{}", self.text()) };
        assert!(info.finished, "{}", self.text());
        let counts = info.dispatches;
        [counts.seen, counts.filtered, counts.written, counts.lost]
    }

    /// The lines of the raw files of one kind.
    pub fn lines(&self, kind: &str) -> Vec<String> {
        let files = files_ending(self.folder.path(), &format!("_{kind}"));
        let all: String = files.iter().map(|path| fs::read_to_string(path).unwrap()).collect();
        assert!(all.is_empty() || all.ends_with('\n'), "the last line of {kind} is cut");
        all.lines().map(String::from).collect()
    }

    /// The calls of `hip`, `hsa` or `rccl`, in the order in which they began.
    pub fn calls(&self, api: &str) -> Vec<Call> {
        let read = |line: &String| {
            let call = parse_call(line.as_bytes()).unwrap();
            Call {
                function: text(call.function),
                arguments: text(call.arguments),
                kernel: call.kernel.map(text),
                correlation: call.correlation.unwrap(),
                thread: call.tid.into(),
                times: [call.begin, call.end],
            }
        };
        let mut calls =
            Vec::from_iter(self.lines(&format!("{api}_api_trace.txt")).iter().map(read));
        calls.sort_by_key(|call| call.times);
        calls
    }

    pub fn functions(&self, api: &str) -> Vec<String> {
        self.calls(api).into_iter().map(|call| call.function).collect()
    }

    /// The kernels and copies of the trace, in the order of their calls.
    pub fn operations(&self) -> Vec<Operation> {
        let read = |line: &String| {
            let it = parse_operation(line.as_bytes()).unwrap();
            let (name, times) = (text(it.name), [it.begin, it.end]);
            Operation { name, correlation: it.correlation, device: it.device, times }
        };
        let mut operations = Vec::from_iter(self.lines("hcc_ops_trace.txt").iter().map(read));
        operations.sort_by_key(|operation| (operation.correlation, operation.times));
        operations
    }

    pub fn operation_names(&self) -> Vec<String> {
        self.operations().into_iter().map(|operation| operation.name).collect()
    }

    /// Each roctx call's kind, message and time, in the order in which they were made.
    pub fn markers(&self) -> Vec<(MarkerKind, String, u64)> {
        let read = |line: &String| {
            let marker = parse_marker(line.as_bytes()).unwrap();
            (marker.kind, text(&marker.message), marker.time)
        };
        let mut markers = Vec::from_iter(self.lines("roctx_trace.txt").iter().map(read));
        markers.sort_by_key(|marker| marker.2);
        markers
    }

    pub fn marks(&self) -> Vec<String> {
        let marks = self.markers().into_iter().filter(|marker| marker.0 == MarkerKind::Mark);
        marks.map(|marker| marker.1).collect()
    }
}
