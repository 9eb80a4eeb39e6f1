//! A file that is there from a process's first sample until its samples are written.
//!
//! A process that leaves by `_exit`, `exec` or a signal runs none of our code. Nor could it safely:
//! naming the frames allocates, and those may happen in a signal handler. So its loss is told ahead.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::{iter, process};

use rocprof_guest::Latest;

use crate::config::Config;
use crate::output::with_suffix;

/// With the process that posted it.
static POSTED: Latest<(u32, PathBuf)> = Latest::new();

/// On the sampler's thread, which has no standard error. A folder that cannot be written is
/// reported when the results are due.
pub fn post(config: &Config) {
    let settings = &config.loaded.settings;
    if !settings.file_output.value && !settings.trace.value {
        return;
    }
    let Ok((path, mut file)) = create(&config.output_path("sampling_unwritten", "txt")) else {
        return;
    };
    let (pid, about) = (process::id(), &config.loaded.process);
    POSTED.set((pid, path));
    let text = format!(
        "Process {pid} on {:?} has not written its samples. Its command: {:?}\n\
         Unless it still runs, they are lost: it ended by _exit, exec or a signal.\n\
         To keep them, call omnitrace_finalize before that.\n",
        about.host_name, about.command
    );
    let _ = file.write_all(text.as_bytes());
}

/// Never replaces the notice of another process, or of this one's program before `exec`.
fn create(usual: &Path) -> io::Result<(PathBuf, File)> {
    usual.parent().map(fs::create_dir_all).transpose()?;
    let others = (1..).map(|count| with_suffix(usual, format_args!("{}.{count}", process::id())));
    let attempt = |path: PathBuf| match File::create_new(&path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => None,
        created => Some(created.map(|file| (path, file))),
    };
    iter::once(usual.into()).chain(others).find_map(attempt).expect("the names never run out")
}

pub fn withdraw() {
    if let Some((_, path)) = POSTED.get().filter(|(pid, _)| *pid == process::id()) {
        let _ = fs::remove_file(path);
    }
}
