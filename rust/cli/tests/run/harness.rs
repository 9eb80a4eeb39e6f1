//! A shell script, run in a folder of its own with the command installed.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use rocprof_test_hosts::rocprofiler;
use rocprof_test_support::{Finished, files_ending, preload_library, run, tool_library};
use tempfile::TempDir;

/// A simulated GPU that can count two of `C0` to `C11` at once.
fn machine() -> String {
    let counters = (0..12).map(|n| format!("counter C{n} block=C limit=2 per_wave={}\n", n + 1));
    counters.chain(["counter A\ncounter B\nmetric Ratio C0 per=C5\n".into()]).collect()
}

const WORK: &str = r#"
    include machine.sim
    kernel gemm "void gemm<float, 4>(float*, int) [clone .kd]"
    kernel scale "scale(float *, int) [clone .kd]"
    kernel lambda "main::lambda(int)#2 [clone .kd]"
    init
    queue
    dispatch gemm count=2 step=64
    dispatch scale
    dispatch lambda
    settle
"#;

/// `app [WORDS]` makes four dispatches and then runs WORDS as a script of the stand-in host. It
/// appends a line to `starts`. `until_there FILE` waits for a file.
const SCRIPTS: [(&str, &str); 2] = [
    (
        "app",
        "#!/bin/sh\necho >> starts\nprintf 'include work.sim\\n%s\\n' \"$*\" > \"tmp/$$.sim\"\n\
         exec \"$SIM\" \"tmp/$$.sim\"\n",
    ),
    ("until_there", "#!/bin/sh\nuntil [ -e \"$1\" ]; do sleep 0.02; done\n"),
];

/// Shell commands that make a writable copy of ROCm, with empty files for roctracer.
pub const WRITABLE_ROCM: &str =
    "cp -r \"$ROCM_PATH\" rocm; export ROCM_PATH=$PWD/rocm; mkdir rocm/lib/roctracer
    touch rocm/lib/{roctracer/libroctracer_tool.so,libroctracer64.so.4,libroctx64.so}";

/// An install prefix with the layout of `cmake --install`. Its name has a space, to test quoting.
pub fn prefix() -> &'static Path {
    static PREFIX: OnceLock<PathBuf> = OnceLock::new();
    PREFIX.get_or_init(|| {
        let prefix = Path::new(env!("CARGO_TARGET_TMPDIR")).join("run prefix");
        let _ = fs::remove_dir_all(&prefix);
        let [bin, lib, private_lib] =
            ["bin", "lib/rocprofiler", "lib/rocprof-rs"].map(|folder| prefix.join(folder));
        [&bin, &lib, &private_lib].into_iter().try_for_each(fs::create_dir_all).unwrap();
        fs::hard_link(env!("CARGO_BIN_EXE_rocprof-rs"), bin.join("rocprof-rs")).unwrap();
        symlink(tool_library(), lib.join("librocprof-tool.so")).unwrap();
        symlink(preload_library(), private_lib.join("librocprof-preload.so")).unwrap();
        for (name, text) in SCRIPTS {
            fs::write(bin.join(name), text).unwrap();
            fs::set_permissions(bin.join(name), fs::Permissions::from_mode(0o755)).unwrap();
        }
        prefix
    })
}

pub struct Job {
    folder: TempDir,
    script: String,
    pub finished: Finished,
}

/// Runs `script` with bash. In it, `run` is `rocprof-rs run`, and `$TMPDIR` is `tmp`.
pub fn job(script: &str) -> Job {
    job_with(&[], script)
}

pub fn job_with(files: &[(&str, &[u8])], script: &str) -> Job {
    let folder = tempfile::tempdir().unwrap();
    let machine = machine();
    let standard = [("machine.sim", machine.as_bytes()), ("work.sim", WORK.as_bytes())];
    for (name, text) in standard.iter().chain(files) {
        fs::write(folder.path().join(name), text).unwrap();
    }
    fs::create_dir(folder.path().join("tmp")).unwrap();
    let path = format!("{}/bin:{}", prefix().display(), std::env::var("PATH").unwrap());
    // The test runner may itself have been started in the background, where Ctrl-C is ignored.
    let mut bash = Command::new("env");
    bash.args(["--default-signal", "bash", "-c"]);
    bash.arg(format!("ulimit -c 0; run() {{ rocprof-rs run \"$@\"; }}; {script}"));
    bash.current_dir(folder.path()).env_clear().env("PATH", path).env("HOME", folder.path());
    bash.env("ROCM_PATH", rocprofiler::rocm()).env("SIM", rocprofiler::program());
    bash.env("SIM_MACHINE", "machine.sim").env("TMPDIR", folder.path().join("tmp"));
    Job { finished: run(&mut bash), folder, script: script.into() }
}

impl Job {
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn text(&self) -> String {
        format!("{}\n{}{}", self.script, self.finished.stdout, self.finished.stderr)
    }

    #[track_caller]
    pub fn ends_with(&self, status: i32) -> &Self {
        assert_eq!(self.finished.status, status, "{}", self.text());
        self
    }

    pub fn times_printed(&self, text: &str) -> usize {
        self.finished.stdout.matches(text).count() + self.finished.stderr.matches(text).count()
    }

    #[track_caller]
    pub fn prints(&self, text: &str) -> &Self {
        assert!(self.times_printed(text) > 0, "no {text:?} from {}", self.text());
        self
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|_| panic!("no {name}: {}", self.text()))
    }

    /// How often `app` was started.
    pub fn starts(&self) -> usize {
        fs::read_to_string(self.path("starts")).unwrap_or_default().lines().count()
    }

    /// The sorted names in a folder that begin with `start`.
    pub fn names(&self, folder: &str, start: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).into_iter().flatten();
        let mut names: Vec<_> =
            entries.map(|e| e.unwrap().file_name().into_string().unwrap()).collect();
        names.retain(|name| name.starts_with(start));
        names.sort();
        names
    }

    /// How many processes' raw results are below a folder.
    pub fn raw_results(&self, folder: &str) -> usize {
        files_ending(&self.path(folder), "_results.txt").len()
    }

    #[track_caller]
    pub fn column(&self, file: &str, name: &str) -> Vec<String> {
        let text = self.read(file);
        let mut reader = csv::Reader::from_reader(text.as_bytes());
        let at = reader.headers().unwrap().iter().position(|column| column == name);
        let at = at.unwrap_or_else(|| panic!("no {name} in {text}\n{}", self.text()));
        reader.records().map(|row| row.unwrap()[at].into()).collect()
    }

    /// The names of the counter columns, separated by spaces.
    #[track_caller]
    pub fn counters(&self, file: &str) -> String {
        let header = self.read(file).lines().next().unwrap().replace('"', "").replace(',', " ");
        header.split_once(" obj").unwrap().1.trim().into()
    }
}
