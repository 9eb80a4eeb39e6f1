//! Runs `rocprof-rs` on copies of stored output folders.

use std::fs;
use std::path::Path;
use std::process::Command;

use rocprof_test_support::{Finished, files_ending, repository, run};
use tempfile::TempDir;

pub fn copy_of(stored: &Path) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for path in files_ending(stored, "") {
        let copy = folder.path().join(path.strip_prefix(stored).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(path, copy).unwrap();
    }
    folder
}

/// `version-1/` holds the journal's format. It is from rank 1 of 2 on another machine, which was
/// sampled, launched two kernels, and aborted in the region `main` and the roctx range `epoch`.
pub fn killed_run() -> TempDir {
    copy_of(&repository().join("rust/cli/tests/recover/version-1"))
}

pub fn rocprof_rs(words: &str, paths: &[&Path]) -> Finished {
    run(Command::new(env!("CARGO_BIN_EXE_rocprof-rs")).args(words.split(' ')).args(paths))
}
