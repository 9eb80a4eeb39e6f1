//! The first process to fork writes, at its own exit, the results of the descendants that have
//! ended without doing so. The workers of Python's `multiprocessing` all end that way.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};

use rocprof_profile::recover;

use crate::{console, mapped, os};

/// Room for the paths of some 100,000 journals. Later ones are left to `rocprof-rs report`.
const WORDS: usize = 2 << 20;

struct Family {
    first_pid: u32,
    used_words: &'static AtomicU64,
    /// The paths of the journals, with zeros between them.
    paths: &'static [AtomicU64],
}

static FAMILY: OnceLock<Option<Family>> = OnceLock::new();

/// The library may be loaded before a fork, and first be used after it.
pub fn watch_forks() {
    extern "C" fn before_fork() {
        FAMILY.get_or_init(|| {
            let words = os::keeping_errno(|| mapped::shared_words(WORDS)).ok()?;
            let (used_words, paths) = words.split_first()?;
            Some(Family { first_pid: process::id(), used_words, paths })
        });
    }
    os::before_fork(before_fork);
}

/// Whether this process was forked from one that had the library.
pub fn is_descendant() -> bool {
    matches!(FAMILY.get(), Some(Some(family)) if family.first_pid != process::id())
}

/// Tells the first process of a new journal.
pub fn announce(path: &Path) {
    let Some(Some(family)) = FAMILY.get().filter(|_| is_descendant()) else { return };
    let mut bytes = path.as_os_str().as_bytes().to_vec();
    bytes.resize((bytes.len() + 1).next_multiple_of(8), 0);
    let (words, _) = bytes.as_chunks();
    let start = family.used_words.fetch_add(words.len() as u64, Relaxed) as usize;
    for (place, word) in family.paths.iter().skip(start).zip(words) {
        place.store(u64::from_ne_bytes(*word), Relaxed);
    }
}

/// Only the first call of the first process does anything. `tells` says whether to name the files.
pub fn recover(tells: impl FnOnce() -> bool) {
    static HAS_RUN: AtomicBool = AtomicBool::new(false);
    let Some(Some(family)) = FAMILY.get() else { return };
    if is_descendant() || HAS_RUN.swap(true, SeqCst) {
        return;
    }
    let words = family.paths.iter().take(family.used_words.load(Relaxed) as usize);
    let bytes: Vec<_> = words.flat_map(|word| word.load(Relaxed).to_ne_bytes()).collect();
    let paths = bytes.split(|&byte| byte == 0).map(|path| PathBuf::from(OsStr::from_bytes(path)));
    let found = recover::of_journals(paths.filter(|path| path.is_file()));
    found.errors.iter().for_each(console::error);
    let tells = !found.ended.is_empty() && tells();
    for process in found.ended {
        let (name, outcome) = (process.name(), process.recover());
        outcome.warnings.iter().for_each(|text| console::warn(format_args!("{name}: {text}")));
        outcome.errors.iter().for_each(|text| console::error(format_args!("{name}: {text}")));
        for path in outcome.written.iter().filter(|_| tells) {
            console::note(format_args!("wrote {}", path.display()));
        }
    }
}
