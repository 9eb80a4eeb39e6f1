//! Runs a program that might hang.
#![allow(unsafe_code)]

use std::fs::{self, File};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

/// Only a program that hangs takes this long, so no test passes or fails by its speed.
const TIMEOUT: Duration = Duration::from_secs(300);

/// How a program ended, and what it printed.
#[derive(Debug)]
pub struct Finished {
    /// The exit status, or 128 plus the signal, as a shell gives it.
    pub status: i32,
    /// Standard output.
    pub stdout: String,
    /// Standard error.
    pub stderr: String,
}

/// Runs the command to its end, in a process group of its own.
///
/// # Panics
/// If it hangs, after killing that group.
pub fn run(command: &mut Command) -> Finished {
    let folder = tempfile::tempdir().unwrap();
    let [stdout, stderr] = ["stdout", "stderr"].map(|name| folder.path().join(name));
    command.stdin(Stdio::null()).process_group(0);
    command.stdout(File::create(&stdout).unwrap()).stderr(File::create(&stderr).unwrap());
    let mut child = command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let group = child.id() as i32;
    let (sender, ended) = mpsc::channel();
    thread::spawn(move || sender.send(child.wait().unwrap()));

    let status = ended.recv_timeout(TIMEOUT);
    let [stdout, stderr] =
        [stdout, stderr].map(|path| String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned());
    let Ok(status) = status else {
        // SAFETY: a plain system call. The group is the child's, which has not been reaped.
        unsafe { libc::kill(-group, libc::SIGKILL) };
        panic!("{command:?} hangs:\n{stdout}{stderr}");
    };
    let status = status.code().or(status.signal().map(|signal| 128 + signal)).unwrap();
    Finished { status, stdout, stderr }
}
