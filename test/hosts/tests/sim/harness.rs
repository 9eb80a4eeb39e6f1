//! One run of `sim-program` in a folder of its own, and its results.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use rocprof_records::run_info::{Counts, RunInfo};
use rocprof_test_hosts::{rocprofiler, valgrind};
use rocprof_test_support::{
    Record, files_ending, read_records, read_run_infos, skip, tool_library, under_valgrind,
};
use tempfile::TempDir;

/// The kernels that every script has.
const KERNELS: &str = r#"
    kernel plain plain_c.kd object=0x7000
    kernel scale "scale(float*, float) [clone .kd]" object=0x7040
    kernel tile "void linalg::reverse_tile<float, 200>(float*) [clone .kd]" object=0x7080
"#;

/// The ways in which the library follows a dispatch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// No counters and no times, so a record is complete at its dispatch.
    Plain,
    Times,
    Counters,
    CountersAndTimes,
    CountersWithoutReuse,
    Parallel,
}

impl Mode {
    pub const ALL: [Self; 6] = [
        Self::Plain,
        Self::Times,
        Self::Counters,
        Self::CountersAndTimes,
        Self::CountersWithoutReuse,
        Self::Parallel,
    ];
    /// One for each way in which a collector waits for a kernel that runs alone.
    pub const MEASURED: [Self; 3] = [Self::Times, Self::Counters, Self::CountersWithoutReuse];

    fn counts(self) -> bool {
        !matches!(self, Self::Plain | Self::Times)
    }

    fn writes_times(self) -> bool {
        matches!(self, Self::Times | Self::CountersAndTimes | Self::Parallel)
    }
}

/// True, after saying that the test is skipped, if programs run under valgrind.
pub fn skipped_under_valgrind(reason: &str) -> bool {
    if under_valgrind() {
        skip(&format!("under valgrind, {reason}"));
    }
    under_valgrind()
}

pub struct Sim {
    folder: TempDir,
    variables: BTreeMap<String, std::ffi::OsString>,
    shell: String,
    mode: Mode,
    leak_check: &'static str,
}

impl Sim {
    /// In plain mode, with `in.xml` as the input and `out` as the output folder.
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("out")).unwrap();
        let (variables, shell) = Default::default();
        Self { folder, variables, shell, mode: Mode::Plain, leak_check: "full" }
            .env("ROCP_TOOL_LIB", tool_library())
            .env("ROCP_INPUT", "in.xml")
            .env("ROCP_OUTPUT_DIR", "out")
            // A short timeout would fail on a slow machine, and would hide a missed wake-up.
            .env("ROCP_KERNEL_TIMEOUT", "1h")
            .input("<metric></metric>")
    }

    pub fn in_mode(mode: Mode) -> Self {
        // The test runner shows this if the test fails.
        println!("in mode {mode:?}");
        let sim = Self { mode, ..Self::new() }.filters("");
        match mode {
            Mode::Plain | Mode::Counters => sim,
            Mode::Times | Mode::CountersAndTimes => sim.env("ROCP_TIMESTAMP_ON", "1"),
            Mode::CountersWithoutReuse => sim.env("ROCP_CONTEXT_REUSE", "off"),
            Mode::Parallel => sim.env("ROCP_K_CONCURRENT", "1"),
        }
    }

    /// An input with the mode's counters and these attributes.
    pub fn filters(self, attributes: &str) -> Self {
        let names = if self.mode.counts() { "name=SQ_WAVES,VALUInsts" } else { "" };
        self.input(format!("<metric {attributes} {names} ></metric>"))
    }

    pub fn input(self, text: impl AsRef<[u8]>) -> Self {
        self.file("in.xml", text)
    }

    pub fn file(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
        self
    }

    /// An empty value counts as unset.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.insert(name.into(), value.as_ref().into());
        self
    }

    /// Adds a command for the shell that then `exec`s the program, so `$$` is the program's pid.
    pub fn shell(mut self, command: &str) -> Self {
        self.shell += &format!("{command}\n");
        self
    }

    /// A child that is forked among threads leaks whatever only their stacks point to.
    pub fn without_leak_check(self) -> Self {
        Self { leak_check: "no", ..self }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Runs commands after `init` and one `queue`.
    pub fn run(self, commands: &str) -> Outcome {
        self.script(&format!("init; queue; {commands}"))
    }

    /// Runs a whole script, in which "; " also ends a line.
    pub fn script(self, script: &str) -> Outcome {
        let sim = self.file("test.sim", KERNELS.to_owned() + &script.replace("; ", "\n"));
        sim.script_file("test.sim")
    }

    pub fn script_file(self, path: &str) -> Outcome {
        let mut command = Command::new("/bin/sh");
        command.current_dir(self.folder.path()).env_clear().envs(&self.variables);
        command.env("PATH", env::var_os("PATH").unwrap());
        // The search for leaks reads the whole of each thread's stack.
        let stack = if under_valgrind() { "ulimit -s 1024\n" } else { "" };
        let shell = format!("ulimit -c 0\n{stack}printf $$ > pid\n{}exec \"$@\"", self.shell);
        command.args(["-c", &shell, "sh"]);
        if under_valgrind() {
            command.arg("valgrind").args(valgrind().get_args());
            command.arg(format!("--leak-check={}", self.leak_check));
            command.arg("--error-markers=ERROR-BEGINS,ERROR-ENDS");
            command.arg(format!("--log-file={}", self.path("%p.valgrind").display()));
        }
        let finished = rocprof_test_support::run(command.arg(rocprofiler::program()).arg(path));
        // A process that a signal ends has no exit code to carry valgrind's verdict.
        for log in files_ending(self.folder.path(), ".valgrind") {
            let log = fs::read_to_string(log).unwrap();
            assert!(!log.contains("ERROR-BEGINS"), "{log}");
        }

        let lines = finished.stdout.split_inclusive('\n');
        let (reports, stdout): (Vec<_>, Vec<_>) = lines.partition(|line| line.starts_with("sim:"));
        println!(
            "status {}\n{:.4000}\n{:.4000}",
            finished.status, finished.stdout, finished.stderr
        );
        Outcome {
            status: finished.status,
            stdout: stdout.concat(),
            stderr: finished.stderr,
            pid: fs::read_to_string(self.path("pid")).unwrap().parse().unwrap(),
            reports: reports.into_iter().map(parse_report).collect(),
            sim: self,
        }
    }
}

fn parse_report(line: &str) -> BTreeMap<String, u64> {
    let items = line.split_whitespace().filter_map(|item| item.split_once('='));
    items.map(|(name, value)| (name.into(), value.parse().unwrap())).collect()
}

pub struct Outcome {
    pub status: i32,
    /// Without the stand-in's reports.
    pub stdout: String,
    pub stderr: String,
    pub pid: u32,
    pub reports: Vec<BTreeMap<String, u64>>,
    sim: Sim,
}

impl Outcome {
    /// Asserts status 0, and no warning or error.
    #[track_caller]
    pub fn clean(self) -> Self {
        self.warns(&[])
    }

    /// Asserts status 0, and one message for each of `parts`, which contains it.
    #[track_caller]
    pub fn warns(self, parts: &[&str]) -> Self {
        assert_eq!(self.status, 0);
        self.assert_messages(parts);
        self
    }

    /// Asserts that the program was stopped at load, by an error that contains `part`.
    #[track_caller]
    pub fn refused(self, part: &str) -> Self {
        assert_eq!(self.status, 1);
        self.assert_messages(&[part]);
        assert!(self.stderr.starts_with("ROCProfiler: error: "));
        assert_eq!(self.files(), [""; 0]);
        self
    }

    #[track_caller]
    pub fn assert_messages(&self, parts: &[&str]) {
        let mut messages = self.stderr.split("ROCProfiler: ");
        assert_eq!(messages.next(), Some(""), "not a message from the library");
        let messages: Vec<_> = messages.collect();
        assert_eq!(messages.len(), parts.len(), "expected {parts:?}");
        for (message, part) in messages.iter().zip(parts) {
            assert!(message.contains(part), "expected {part:?} in {message:?}");
        }
    }

    #[track_caller]
    pub fn assert_prints(&self, text: &str) {
        assert!(self.stdout.contains(text), "expected {text:?} on standard output");
    }

    /// Asserts that exactly these dispatches have a record, and that each holds its own values.
    #[track_caller]
    pub fn assert_recorded(&self, indexes: impl IntoIterator<Item = u64>) {
        let records = self.records();
        let found: Vec<u64> = records.iter().map(|record| record.index).collect();
        assert_eq!(found, Vec::from_iter(indexes));
        self.assert_values(&records);
    }

    /// The stand-in derives counts and durations from the grid, so a mix-up shows if grids differ.
    #[track_caller]
    pub fn assert_values(&self, records: &[Record]) {
        let mode = self.sim.mode;
        for record in records {
            let waves = record.number("grd").div_ceil(64);
            let counters = [("SQ_WAVES", waves.to_string()), ("VALUInsts", "58.0000000000".into())];
            let counters = counters.map(|(name, value)| (name.to_owned(), value));
            assert_eq!(record.counters, if mode.counts() { &counters[..] } else { &[] });
            let steps =
                record.times.map(|t| [t.begin - t.dispatch, t.end - t.begin, t.complete - t.end]);
            assert_eq!(steps, mode.writes_times().then_some([2000, 10 * waves, 3000]));
        }
    }

    /// Asserts the counts of a finished `run.json`: seen, filtered, written and lost.
    #[track_caller]
    pub fn assert_counts(&self, [seen, filtered, written, lost]: [u64; 4]) {
        let info = self.run_info();
        assert_eq!(
            (info.finished, info.dispatches),
            (true, Counts { seen, filtered, written, lost })
        );
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.sim.path(name)
    }

    pub fn read(&self, name: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path("out").join(name)).unwrap()
    }

    /// The names in the output folder, with `PID` for the process id.
    pub fn files(&self) -> Vec<String> {
        let name = |path: PathBuf| {
            path.file_name().unwrap().to_str().unwrap().replace(&self.pid.to_string(), "PID")
        };
        files_ending(&self.path("out"), "").into_iter().map(name).collect()
    }

    /// The results file, with `PID` for the process and thread id.
    pub fn results(&self) -> String {
        self.masked(&self.read(format!("{}_results.txt", self.pid)))
    }

    pub fn masked(&self, text: &str) -> String {
        text.replace(&format!("id({})", self.pid), "id(PID)")
    }

    pub fn records(&self) -> Vec<Record> {
        read_records(&self.path("out"))
    }

    /// One property or counter of each record.
    pub fn column(&self, name: &str) -> Vec<u64> {
        self.records().iter().map(|record| record.number(name)).collect()
    }

    pub fn names(&self) -> Vec<String> {
        self.records().into_iter().map(|record| String::from_utf8(record.name).unwrap()).collect()
    }

    #[track_caller]
    pub fn run_info(&self) -> RunInfo {
        let [info] = read_run_infos(&self.path("out")).try_into().expect("one run.json");
        info
    }

    /// An item of the last report.
    pub fn reported(&self, name: &str) -> u64 {
        self.reports.last().expect("the script reports")[name]
    }
}
