//! Test programs, built against the installed library and run in a folder of their own.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use rocprof_test_support::{cmake_build, files_ending, repository, run};
use serde_json::Value;
use tempfile::TempDir;

use crate::{Profile, Trace};

/// A prefix in which the libraries and headers are installed as users install them.
pub fn prefix() -> &'static Path {
    static PREFIX: OnceLock<(PathBuf, File)> = OnceLock::new();
    let install = || {
        let build = repository().join("build");
        cmake_build(repository(), &build, "regions", &[]);
        // Held until this process ends, or another would replace files that are in use.
        let turn = File::create(build.join("regions-prefix.lock")).unwrap();
        turn.lock().unwrap();
        let prefix = build.join("regions-prefix");
        let _ = fs::remove_dir_all(&prefix);
        let mut cmake = Command::new("cmake");
        cmake.arg("--install").arg(&build).args(["--component", "regions", "--prefix"]);
        let installed = run(cmake.arg(&prefix));
        assert_eq!(installed.status, 0, "{installed:?}");
        (prefix, turn)
    };
    &PREFIX.get_or_init(install).0
}

/// Compiles a file of `programs/` to `output`, below [`prefix`]. No two tests may make one output.
pub fn compile(source: &str, output: &str, options: &[&str]) -> PathBuf {
    let output = prefix().join("programs").join(output);
    fs::create_dir_all(output.parent().unwrap()).unwrap();
    let (compiler, standard) =
        if source.ends_with(".c") { ("cc", "-std=c11") } else { ("c++", "-std=c++17") };
    let mut command = Command::new(compiler);
    command.args([standard, "-O1", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-pthread", "-o"]);
    command.arg(&output).arg(repository().join("test/regions/programs").join(source));
    command.arg("-I").arg(prefix().join("include")).args(options);
    let library_folder = prefix().join("lib");
    command.arg("-L").arg(&library_folder).arg(format!("-Wl,-rpath,{}", library_folder.display()));
    let compiled = run(&mut command);
    assert_eq!(compiled.status, 0, "{}", compiled.stderr);
    output
}

/// Writes the results of the processes that left journals in `folder`, and returns the warnings.
pub fn recover(folder: &Path) -> Vec<String> {
    let found = rocprof_profile::recover::find(folder);
    assert_eq!((found.running.len(), found.errors), (0, vec![]));
    assert!(!found.ended.is_empty(), "no journal in {:?}", files_ending(folder, ""));
    let outcomes = found.ended.iter().map(|process| process.recover());
    outcomes.inspect(|own| assert_eq!(own.errors, [""; 0])).flat_map(|own| own.warnings).collect()
}

/// A run that is being set up. It writes a trace and a profile under `out/`, unless told otherwise.
pub struct Program {
    command: Command,
    folder: TempDir,
}

impl Program {
    /// Any program.
    pub fn new(path: impl AsRef<OsStr>) -> Self {
        let (mut command, folder) = (Command::new(path), tempfile::tempdir().unwrap());
        command.env_clear().env("HOME", folder.path()).current_dir(folder.path());
        Self { command, folder }.set("OUTPUT_PATH=out TIME_OUTPUT=off TRACE=on PROFILE=on")
    }

    /// `programs/script.c`, with these words.
    pub fn script(words: &str) -> Self {
        static SCRIPT: OnceLock<PathBuf> = OnceLock::new();
        let options = ["-DNATIVE", "-lomnitrace-user", "-lrocprof-regions", "-ldl"];
        Self::new(SCRIPT.get_or_init(|| compile("script.c", "script", &options)))
            .arguments(words.split_whitespace())
    }

    /// Adds arguments.
    pub fn arguments(mut self, words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(words);
        self
    }

    /// Sets `NAME=value` with omnitrace's prefix, or for a bare `NAME` removes it.
    pub fn set(mut self, settings: &str) -> Self {
        for setting in settings.split_whitespace() {
            match format!("OMNITRACE_{setting}").split_once('=') {
                Some((name, value)) => self.command.env(name, value),
                None => self.command.env_remove(format!("OMNITRACE_{setting}")),
            };
        }
        self
    }

    /// Sets any variable.
    pub fn variable(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Puts a file in its folder, which is also its home.
    pub fn file(self, name: &str, text: &str) -> Self {
        fs::write(self.folder.path().join(name), text).unwrap();
        self
    }

    /// Runs it, and expects success.
    pub fn run(self) -> Outcome {
        self.run_to_status(0)
    }

    /// Runs it, and expects this status.
    pub fn run_to_status(mut self, status: i32) -> Outcome {
        let finished = run(&mut self.command);
        assert_eq!(finished.status, status, "{finished:?}");
        Outcome { stdout: finished.stdout, stderr: finished.stderr, folder: self.folder }
    }
}

/// What a run printed and wrote.
pub struct Outcome {
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
    folder: TempDir,
}

impl Outcome {
    /// Where it ran.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Does what `rocprof-rs report` does in its folder, and returns the warnings.
    pub fn recover(&self) -> Vec<String> {
        recover(self.folder())
    }

    /// The files with this ending, at any depth.
    pub fn files(&self, ending: &str) -> Vec<PathBuf> {
        files_ending(self.folder(), ending)
    }

    /// All its files, sorted, with `N` for each number of two digits or more.
    pub fn listing(&self) -> Vec<String> {
        let masked = |path: PathBuf| {
            let path = path.strip_prefix(self.folder()).unwrap().to_str().unwrap().as_bytes();
            let runs = path.chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
            runs.map(|run| if run.len() > 1 { 'N' } else { run[0].into() }).collect::<String>()
        };
        let mut names: Vec<_> = self.files("").into_iter().map(masked).collect();
        names.sort();
        names
    }

    /// The one file whose name has this beginning and ending.
    pub fn file(&self, beginning: &str, ending: &str) -> PathBuf {
        let mut files = self.files(ending);
        files.retain(|path| path.file_name().unwrap().to_str().unwrap().starts_with(beginning));
        assert_eq!(files.len(), 1, "{beginning}*{ending} in {:?}\n{}", self.listing(), self.stderr);
        files.remove(0)
    }

    /// The one trace, in which every slice must have ended.
    pub fn trace(&self) -> Trace {
        Trace::read_whole(&self.file("", ".proto"))
    }

    /// The one profile of a component.
    pub fn profile(&self, component: &str) -> Profile {
        Profile::read(&self.file(component, ".json"))
    }

    /// What the one `metadata.json` holds.
    pub fn metadata(&self) -> Value {
        let whole: Value =
            serde_json::from_slice(&fs::read(self.file("metadata", ".json")).unwrap()).unwrap();
        whole["omnitrace"]["metadata"].clone()
    }

    /// The library's messages, without their prefix and without the list of files written.
    pub fn messages(&self) -> Vec<&str> {
        let texts =
            self.stderr.lines().map(|line| line.split_once("] ").map_or(line, |parts| parts.1));
        texts.filter(|text| !text.starts_with("wrote ")).collect()
    }

    /// Checks that the trace and the profile have the same count and total for every name.
    pub fn assert_outputs_agree(&self) {
        assert_eq!(self.trace().totals(), self.profile("wall_clock").totals());
    }
}
