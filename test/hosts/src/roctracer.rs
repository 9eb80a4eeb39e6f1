//! Drives the built `libfile_plugin.so` through a stand-in for roctracer.
//! See `roctracer/README.md`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use rocprof_test_support::{Finished, run, under_valgrind};
use tempfile::TempDir;

const HOST: &str = "stand-in-roctracer";

/// The folder with the stand-in host and the plugin that is built for it.
pub fn built() -> &'static Path {
    static FOLDER: OnceLock<PathBuf> = OnceLock::new();
    FOLDER.get_or_init(|| crate::build(HOST, None))
}

/// The same program, built against the headers of the ROCm in `prefix`.
pub fn with_real_headers(prefix: &Path) -> PathBuf {
    crate::build("real-header-roctracer", Some(prefix)).join("real-header-roctracer")
}

/// A run of the stand-in host, to be made in a folder of its own.
pub struct Tracer {
    folder: TempDir,
    command: Command,
}

/// The output and the files of a finished run.
pub struct Traced {
    folder: TempDir,
    /// Its status and what it printed.
    pub finished: Finished,
}

impl Tracer {
    /// With the plugin loaded, and `ROCP_OUTPUT_DIR` naming the working folder.
    #[expect(clippy::new_without_default, reason = "it builds and creates things")]
    pub fn new() -> Self {
        let mut valgrind = crate::valgrind();
        valgrind.arg(built().join(HOST));
        if under_valgrind() { Self::of(valgrind) } else { Self::without_valgrind() }
    }

    /// For tests that fork, where valgrind would report the memory of the parent's threads as leaked.
    pub fn without_valgrind() -> Self {
        Self::of(Command::new(built().join(HOST)))
    }

    fn of(mut command: Command) -> Self {
        let folder = tempfile::tempdir().unwrap();
        command.current_dir(folder.path()).env_clear().env("ROCP_OUTPUT_DIR", ".");
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command.env("LD_LIBRARY_PATH", built().join("hip/lib"));
        Self { folder, command }.load()
    }

    /// Loads the plugin, again after `unload`.
    pub fn load(self) -> Self {
        self.then("load").word(built().join("libfile_plugin.so"))
    }

    /// Sets a variable.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.command.env(name, value);
        self
    }

    /// Unsets a variable.
    pub fn without(mut self, name: &str) -> Self {
        self.command.env_remove(name);
        self
    }

    /// Adds the words of `script`.
    pub fn then(mut self, script: &str) -> Self {
        self.command.args(script.split_whitespace());
        self
    }

    /// Adds one word, whatever it holds.
    pub fn word(mut self, word: impl Into<OsString>) -> Self {
        self.command.arg(word.into());
        self
    }

    /// The working folder.
    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Runs it, and requires this exit status.
    #[track_caller]
    pub fn ends_with(mut self, status: i32) -> Traced {
        let finished = run(&mut self.command);
        assert_eq!(finished.status, status, "{}", finished.stderr);
        Traced { folder: self.folder, finished }
    }

    /// Runs it, and requires success with nothing on stderr.
    #[track_caller]
    pub fn quietly(self) -> Traced {
        let traced = self.ends_with(0);
        assert_eq!(traced.finished.stderr, "");
        traced
    }
}

impl Traced {
    /// The text of each file in a subfolder of the working folder, by number and kind.
    pub fn files_in(&self, subfolder: &str) -> BTreeMap<(u64, String), String> {
        let entries = fs::read_dir(self.folder.path().join(subfolder)).unwrap();
        let paths = entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_file());
        let file = |path: PathBuf| {
            let (number, kind) = path.file_name()?.to_str()?.split_once('_')?;
            Some(((number.parse().ok()?, kind.into()), fs::read_to_string(&path).unwrap()))
        };
        paths.map(|path| file(path).expect("a name is NUMBER_KIND")).collect()
    }

    /// The text of the one file of this kind, with `PID` for its number at the ends of lines.
    #[track_caller]
    pub fn file(&self, kind: &str) -> String {
        let found: Vec<_> = self.files_in("").into_iter().filter(|file| file.0.1 == kind).collect();
        let [((number, _), text)] = &found[..] else { panic!("not one {kind}: {found:?}") };
        text.replace(&format!(":{number}\n"), ":PID\n")
    }

    /// The warnings on stderr, which must hold nothing else.
    #[track_caller]
    pub fn warnings(&self) -> Vec<&str> {
        let lines = self.finished.stderr.lines();
        lines.map(|line| line.strip_prefix("ROCtracer: warning: ").expect(line)).collect()
    }
}
