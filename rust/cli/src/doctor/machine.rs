//! The folders that a run writes, and what sampling needs.

use std::io::Write;
use std::path::Path;
use std::{env, fs};

use anyhow::{Context, ensure};

use super::{Checks, Verdict};
use crate::run::installation;

pub fn check(checks: &mut Checks) {
    let temporary =
        writable(&env::temp_dir(), "set TMPDIR to a folder with room, or give run -t DIR");
    checks.add_result("temporary folder", temporary, Verdict::Error);
    let working = env::current_dir().unwrap_or(".".into());
    let working = writable(&working, "work elsewhere, or give run -o DIR/");
    checks.add_result("working folder", working, Verdict::Warning);
    let regions = installation::region_library().map(|path| path.display().to_string());
    checks.add_result("region library", regions, Verdict::Warning);
    checks.add_result("sampling", sampling(), Verdict::Warning);
}

/// Writes a megabyte, because a full disk or quota may still allow an empty file.
fn writable(folder: &Path, remedy: &str) -> anyhow::Result<String> {
    let shown = folder.display();
    // `run` creates the folders that are missing.
    let existing = folder.ancestors().find(|it| it.exists()).unwrap_or(".".as_ref());
    match tempfile::tempfile_in(existing).and_then(|mut file| file.write_all(&vec![1; 1 << 20])) {
        Ok(()) => Ok(shown.to_string()),
        Err(error) => anyhow::bail!("{shown} cannot be written: {}; {remedy}", error.kind()),
    }
}

fn sampling() -> anyhow::Result<String> {
    fs::read_dir("/proc/self/task").ok().context("/proc does not list threads; mount it")?;
    ensure!(
        fs::read("/proc/thread-self/syscall").is_ok(),
        "/proc does not say where a thread waits, so waiting has no stacks; use a kernel that has \
         /proc/PID/syscall, which some sandboxes lack"
    );
    let release = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    let release = release.trim();
    let version: Vec<u32> = release.split(['.', '-']).map_while(|it| it.parse().ok()).collect();
    ensure!(
        version.is_empty() || version[..] >= [5, 9][..],
        "under Linux {release}, a sample can interrupt a system call with EINTR; use Linux 5.9 or \
         later, or have the program retry"
    );
    Ok(format!("Linux {release} has what it needs"))
}
