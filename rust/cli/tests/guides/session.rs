//! One shell for each page, in a folder of its own, with stand-ins for ROCm and a cluster.

use std::fmt::Write;
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process;
use std::sync::OnceLock;

use rocprof_test_hosts::{decoder, hip_rocm, hipcc_libraries, rocprofiler, roctracer};
use rocprof_test_support::{build_target, preload_library, repository, run, tool_library};
use tempfile::TempDir;

use crate::page::{Command, Page};

/// Commands that build or test the whole project, and so cannot run inside one of its tests. Other
/// steps of CI run them. Each has the file of that step, and the text in it that does so.
const RUN_BY_OTHER_STEPS: [(&str, &str, &str); 6] = [
    ("scripts/demo", ".ci/run", "scripts/demo"),
    ("scripts/test", ".ci/run", "lane run_tests"),
    ("scripts/package", "scripts/test-packages", "scripts/package"),
    ("scripts/package wheel", "scripts/test-packages", "scripts/package deb rpm tar wheel"),
    ("cmake -S . -B build", "scripts/package", "cmake -S . -B build"),
    ("cmake --build build --parallel", "scripts/package", "cmake --build build --parallel"),
];

/// A command that prints one of these has not done what a page would show it for, whatever its status.
const COMPLAINTS: [&str; 4] = ["error:", "is empty", "recorded nothing", "has no effect"];

pub struct Session {
    home: TempDir,
}

fn sources() -> PathBuf {
    repository().join("rust/cli/tests/guides/stand-ins")
}

/// The folder in which `stand-ins/install` has put our files, a ROCm and the programs to profile.
fn installation() -> &'static Path {
    static FOLDER: OnceLock<(PathBuf, File)> = OnceLock::new();
    let (folder, _lock) = FOLDER.get_or_init(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("guides");
        // Two steps of CI may run this program at once, and must take turns with the folder.
        let lock = File::create(folder.with_extension("lock")).unwrap();
        lock.lock().unwrap();
        let _ = fs::remove_dir_all(&folder);
        fs::create_dir_all(&folder).unwrap();
        let mut install = process::Command::new(sources().join("install"));
        install.current_dir(&folder).env("COMMAND", env!("CARGO_BIN_EXE_rocprof-rs"));
        install.env("TOOL", tool_library()).env("PRELOAD", preload_library());
        install.env("PLUGIN", roctracer::built().join("libfile_plugin.so"));
        install.env("REGIONS", build_target("regions", None));
        install.env("PROFILER", rocprofiler::rocm()).env("HIP", hipcc_libraries());
        install.env("COMGR", hip_rocm().join("lib/libamd_comgr.so.3"));
        install.env("DECODER", decoder::stand_in("EXTENDED")).env("REPOSITORY", repository());
        let installed = run(&mut install);
        assert_eq!(installed.status, 0, "{installed:?}");
        (folder, lock)
    });
    folder
}

impl Session {
    pub fn new() -> Self {
        Self { home: tempfile::tempdir().unwrap() }
    }

    /// Gives the commands this file, in place of any made-up one of that name.
    pub fn link(&self, name: &str, file: &Path) {
        symlink(file, self.home.path().join(name)).unwrap();
    }

    /// Runs the page's commands in order, and describes the first that did not do what it shows.
    pub fn run(&self, page: &Page) -> Result<(), String> {
        let commands: Vec<_> = page.commands.iter().filter(|it| !is_run_elsewhere(it)).collect();
        let logs = tempfile::tempdir().unwrap();
        let mut script = String::from("source \"$STAND_INS/set-up\"\n");
        for Command { line, text, .. } in &commands {
            // The last line gives the next command the status of this one, for `echo $?`.
            let log = format!("\"$LOGS/{line}\"");
            let status = format!("status=$?; echo $status > {log}.status; (exit $status)");
            writeln!(script, "{{ {text}\n}} > {log} 2>&1\n{status}").unwrap();
        }
        let mut bash = process::Command::new("env");
        bash.args(["--default-signal", "bash", "-c", &script]).current_dir(&self.home).env_clear();
        bash.env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.home.path());
        bash.env("REPOSITORY", repository()).env("STAND_INS", sources());
        bash.env("INSTALLED", installation()).env("LOGS", logs.path()).env("PAGE", &page.name);
        let shell = run(&mut bash);

        for (index, command) in commands.iter().enumerate() {
            let Command { line, text, .. } = command;
            let read = |ending| fs::read_to_string(logs.path().join(format!("{line}{ending}")));
            let printed = read("").unwrap_or_default();
            let is_status_shown = commands.get(index + 1).is_some_and(|it| it.text == "echo $?");
            let fault = match read(".status") {
                Err(_) => format!("was not run to its end: {}", shell.stderr),
                Ok(status) if status != "0\n" && !is_status_shown => {
                    format!("ended with status {}", status.trim())
                }
                _ if COMPLAINTS.iter().any(|it| printed.contains(it)) => "complained".into(),
                _ if !command.matches(&printed) => "printed something else".into(),
                _ => continue,
            };
            return Err(format!("{}:{line}: `{text}` {fault}\n{printed}", page.name));
        }
        Ok(())
    }
}

fn is_run_elsewhere(command: &Command) -> bool {
    let text = command.text.split(" #").next().unwrap().trim();
    RUN_BY_OTHER_STEPS.iter().any(|&(shown, file, evidence)| {
        text == shown && fs::read_to_string(repository().join(file)).unwrap().contains(evidence)
    })
}
