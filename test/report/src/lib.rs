//! What the tests and the benchmark of `rocprof-rs report` have in common.

pub mod compare;
pub mod synthetic;

use std::path::{Path, PathBuf};
use std::process::Command;

/// AMD's script, if the ROCm in `ROCM_PATH` has it.
pub fn tblextr() -> Option<PathBuf> {
    let script = Path::new(&std::env::var_os("ROCM_PATH")?).join("libexec/rocprofiler/tblextr.py");
    script.canonicalize().ok()
}

/// A command that finds a `rocminfo` which needs no GPU, and has none of the user's settings.
pub fn command(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let ours = Path::new(env!("CARGO_MANIFEST_DIR")).join("bin");
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let path = std::env::join_paths([ours].into_iter().chain(std::env::split_paths(&inherited)));
    let mut command = Command::new(program);
    command.env("PATH", path.unwrap()).env("PYTHONDONTWRITEBYTECODE", "1");
    for name in ["ROCP_MERGE_PIDS", "ROCP_RENAME_KERNEL", "ROCP_CTRL_RATE"] {
        command.env_remove(name);
    }
    command
}
