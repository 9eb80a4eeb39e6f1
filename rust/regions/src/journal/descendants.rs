//! At exit, the root of a process tree recovers the results of descendants that ended without
//! writing them. The workers of Python's `multiprocessing` always end that way.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};

use rocprof_guest::{error, info, warn};
use rocprof_profile::recover;

use crate::os;

/// Room for the paths of some 100,000 journals. Later ones are left to `rocprof-rs report`.
const WORDS: usize = 2 << 20;

/// A list in memory that the whole process tree shares.
struct JournalList {
    root_pid: u32,
    used_words: &'static AtomicU64,
    /// The paths of the journals, with zeros between them.
    paths: &'static [AtomicU64],
}

static JOURNALS: OnceLock<Option<JournalList>> = OnceLock::new();

/// Creates the shared list before the first fork.
pub fn prepare_fork() {
    JOURNALS.get_or_init(|| {
        let (used_words, paths) = os::shared_words(WORDS).ok()?.split_first()?;
        Some(JournalList { root_pid: process::id(), used_words, paths })
    });
}

/// Whether this process was forked from one that had the library.
pub fn is_descendant() -> bool {
    matches!(JOURNALS.get(), Some(Some(list)) if list.root_pid != process::id())
}

/// Adds a new journal to the list that the root process reads.
pub fn register(path: &Path) {
    let Some(Some(list)) = JOURNALS.get().filter(|_| is_descendant()) else { return };
    let mut bytes = path.as_os_str().as_bytes().to_vec();
    bytes.resize((bytes.len() + 1).next_multiple_of(8), 0);
    let (words, _) = bytes.as_chunks();
    let start = list.used_words.fetch_add(words.len() as u64, Relaxed) as usize;
    for (word_in_list, word) in list.paths.iter().skip(start).zip(words) {
        word_in_list.store(u64::from_ne_bytes(*word), Relaxed);
    }
}

/// Does nothing except in the root process's first call. `is_verbose` says whether to name the
/// files.
pub fn recover(is_verbose: impl FnOnce() -> bool) {
    static HAS_RUN: AtomicBool = AtomicBool::new(false);
    let Some(Some(list)) = JOURNALS.get() else { return };
    if is_descendant() || HAS_RUN.swap(true, SeqCst) {
        return;
    }
    let words = list.paths.iter().take(list.used_words.load(Relaxed) as usize);
    let bytes: Vec<_> = words.flat_map(|word| word.load(Relaxed).to_ne_bytes()).collect();
    let paths = bytes.split(|&byte| byte == 0).map(|path| PathBuf::from(OsStr::from_bytes(path)));
    let found = recover::of_journals(paths.filter(|path| path.is_file()));
    found.errors.iter().for_each(|message| error!("{message}"));
    let is_verbose = !found.ended.is_empty() && is_verbose();
    for process in found.ended {
        let (name, outcome) = (process.name(), process.recover());
        outcome.warnings.iter().for_each(|text| warn!("{name}: {text}"));
        outcome.errors.iter().for_each(|text| error!("{name}: {text}"));
        for path in outcome.written.iter().filter(|_| is_verbose) {
            info!("wrote {}", path.display());
        }
    }
}
