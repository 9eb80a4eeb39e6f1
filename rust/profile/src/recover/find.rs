//! Finds journals, and works out whether their processes are still running.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{File, TryLockError};
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::Duration;

use rocprof_launch::RankGroup;
use rocprof_sampling::SavedSamples;
use walkdir::WalkDir;

use crate::journal::{self, Header, NAME_PREFIX, Regions, State};

const MAX_DEPTH: usize = 8;
/// A running process adds to its journal many times within this.
const WATCH_TIME: Duration = Duration::from_secs(1);

/// The journals of one program in one process.
pub struct Unfinished {
    pub(super) header: Header,
    pub(super) folder: PathBuf,
    pub(super) regions: Option<PathBuf>,
    pub(super) samples: Option<PathBuf>,
    /// The lengths of its journals when they were watched. `None` if it is known to have ended.
    watched_lengths: Option<Vec<u64>>,
    /// It is known to run, and its results so far are wanted.
    is_snapshot: bool,
    /// It may still be running, and is the last such rank of its group to be recovered.
    pub(super) merges_ranks: bool,
}

/// The result of a search.
#[derive(Default)]
pub struct Found {
    /// The processes that have ended, and then those that [may still run](Unfinished::may_run).
    pub ended: Vec<Unfinished>,
    /// The processes that are still running. Their files must be left alone.
    pub running: Vec<Unfinished>,
    /// One message for each journal that cannot be read.
    pub errors: Vec<String>,
}

impl Found {
    /// Whether there was no journal.
    pub fn is_empty(&self) -> bool {
        self.ended.is_empty() && self.running.is_empty() && self.errors.is_empty()
    }
}

fn files_below(path: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = WalkDir::new(path).max_depth(MAX_DEPTH).into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path)
}

fn file_name(path: &Path) -> std::borrow::Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

/// Whether the process had records for this journal that it could not write.
pub(super) fn is_incomplete(journal: &Path) -> bool {
    journal.with_added_extension(journal::INCOMPLETE_EXTENSION).exists()
}

/// Finds the journals in a folder and below it.
pub fn find(folder: &Path) -> Found {
    let is_journal = |path: &PathBuf| {
        let extension = path.extension().unwrap_or_default();
        file_name(path).starts_with(NAME_PREFIX)
            && (extension == Regions::EXTENSION || extension == SavedSamples::EXTENSION)
    };
    of_journals(files_below(folder).filter(is_journal))
}

/// Groups journals by process.
pub fn of_journals(paths: impl IntoIterator<Item = PathBuf>) -> Found {
    let (mut found, mut processes) = (Found::default(), BTreeMap::new());
    for path in paths {
        let file = File::open(&path).map_err(journal::Error::from);
        let header = match file.and_then(|file| journal::read_header(&mut BufReader::new(file))) {
            Ok(Some((header, _))) => header,
            Ok(None) if is_incomplete(&path) => {
                let path = path.display();
                found.errors.push(format!("{path} is empty: its process could not write it"));
                continue;
            }
            Ok(None) => continue,
            Err(error) => {
                found.errors.push(format!("cannot read {}: {error}", path.display()));
                continue;
            }
        };
        let folder = path.parent().map(PathBuf::from).unwrap_or_default();
        let key = (header.rank, header.process.clone(), header.loaded_ns, folder.clone());
        let new = || Unfinished {
            header: header.clone(),
            folder,
            regions: None,
            samples: None,
            watched_lengths: None,
            is_snapshot: false,
            merges_ranks: false,
        };
        let process = processes.entry(key).or_insert_with(new);
        if path.extension().is_some_and(|extension| extension == Regions::EXTENSION) {
            // Only this journal's header has the trace and the final file names.
            (process.header, process.regions) = (header, Some(path));
        } else {
            process.samples = Some(path);
        }
    }

    let mut watched = Vec::new();
    for process in processes.into_values() {
        match process.header.process.is_running() {
            Some(false) => found.ended.push(process),
            None if !process.is_locked() => watched.push((process.lengths(), process)),
            _ => found.running.push(process),
        }
    }
    // Some file systems have no locks, or only locks that other machines do not see.
    if !watched.is_empty() {
        sleep(WATCH_TIME);
    }
    for (lengths, mut process) in watched {
        process.watched_lengths = Some(lengths);
        (if process.has_resumed() { &mut found.running } else { &mut found.ended }).push(process);
    }
    let mut groups = BTreeSet::new();
    for process in found.ended.iter_mut().rev().filter(|process| process.may_run()) {
        let part = process.joined_group().and_then(|it| it.data_file(0).canonicalize().ok());
        process.merges_ranks = part.is_some_and(|part| groups.insert(part));
    }
    found
}

impl Unfinished {
    /// Whether it is on another machine or in another container, where a suspended process looks
    /// like one that has ended.
    pub fn may_run(&self) -> bool {
        self.watched_lengths.is_some() || self.is_snapshot
    }

    /// The folder of its files.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Makes [`Self::recover`] write what a running process has saved so far, beside its own files.
    /// Returns false if it has only been sampled, because it would not replace those results later.
    pub fn make_snapshot(&mut self) -> bool {
        self.is_snapshot = self.regions.is_some() && self.header.rank_group.is_none();
        self.is_snapshot
    }

    /// Whether its journals have changed since they were watched, as they do before it exits.
    pub(super) fn has_resumed(&self) -> bool {
        match &self.watched_lengths {
            // A process removes its journals once it has written its own results.
            _ if self.is_snapshot => !self.journals().all(|journal| journal.exists()),
            lengths => lengths.as_ref().is_some_and(|lengths| *lengths != self.lengths()),
        }
    }

    /// The group of ranks that it has joined.
    pub(super) fn joined_group(&self) -> Option<RankGroup> {
        let info = self.header.rank_group.as_ref().filter(|info| info.run.is_some())?;
        info.open(&self.folder).ok()
    }

    /// A label such as `process 4711 (rank 3) on node7`.
    pub fn name(&self) -> String {
        let Header { process, rank, .. } = &self.header;
        let rank = rank.map(|rank| format!(" (rank {rank})")).unwrap_or_default();
        format!("process {}{rank} on {}", process.pid, process.host)
    }

    pub(super) fn journals(&self) -> impl Iterator<Item = &PathBuf> {
        self.regions.iter().chain(&self.samples)
    }

    fn is_locked(&self) -> bool {
        let mut files = self.journals().flat_map(File::open);
        files.any(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// The files are opened, because that makes a network file system refresh their sizes.
    fn lengths(&self) -> Vec<u64> {
        let files = self.journals().flat_map(File::open);
        files.flat_map(|file| file.metadata()).map(|metadata| metadata.len()).collect()
    }
}
