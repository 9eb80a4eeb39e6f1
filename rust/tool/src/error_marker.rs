//! The file `error`, which the host creates after any failed call, whoever made it.
//!
//! All processes under one `rocprof` script share it. The script then writes no CSV and deletes the
//! raw files of them all. We report each failure ourselves and go on, so the file must not stay.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs};

/// A link to this counts as no file for the script, and the host cannot create its target.
const DANGLING_TARGET: &str = "/dev/null/rocprof-tool reports errors itself";

fn path() -> Option<PathBuf> {
    env::var_os("ROCPROFILER_SESS").map(|session| Path::new(&session).join("error"))
}

/// Keeps the host from creating the file, in case this process is killed before it can remove it.
pub fn block() {
    remove_host_file();
    if let Some(path) = path() {
        let _ = symlink(DANGLING_TARGET, path);
    }
}

/// Removes the file, or what [`block`] put in its place.
pub fn remove() {
    remove_host_file();
    let is_ours =
        |path: &PathBuf| path.read_link().is_ok_and(|to| to == Path::new(DANGLING_TARGET));
    if let Some(path) = path().filter(is_ours) {
        let _ = fs::remove_file(path);
    }
}

/// Removes the host's file, which is empty. A file with text was written by the script.
pub fn remove_host_file() {
    let is_empty = |path: &PathBuf| path.metadata().is_ok_and(|file| file.len() == 0);
    if let Some(path) = path().filter(is_empty) {
        let _ = fs::remove_file(path);
    }
}
