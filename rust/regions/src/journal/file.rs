//! Writes one journal, and compacts it as it grows.

use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};
use std::{mem, process};

use rocprof_guest::guard::uninterrupted;
use rocprof_guest::{Thread, lock, warn};
use rocprof_profile::journal::{self, Header, INCOMPLETE_EXTENSION, NAME_PREFIX, State};
use serde::Serialize;

use super::descendants;
use crate::os::output_file::{OutputFile, Padding};

/// A journal is compacted when it reaches both this size and [`GROWTH`] times its last compacted
/// size.
const MIN_COMPACTED_BYTES: u64 = 4 << 20;
const GROWTH: u64 = 4;
/// A journal stops once more than this many bytes are waiting for a failing disk.
const MAX_UNWRITTEN_BYTES: usize = 16 << 20;

pub struct Journal<S> {
    folder: PathBuf,
    /// Set once the file exists.
    path: OnceLock<PathBuf>,
    header: Vec<u8>,
    note: String,
    is_mapped: bool,
    /// Records that wait to be written. Adding one never waits for the disk.
    pending: Mutex<Vec<u8>>,
    disk: Mutex<Disk>,
    /// Warnings are queued, because the sampler's thread flushes too and has no standard error.
    warnings: Mutex<Vec<String>>,
    state: PhantomData<fn(S)>,
}

#[derive(Default)]
struct Disk {
    /// `None` until the header is written, and once it is removed.
    file: Option<OutputFile>,
    /// This is swapped with [`Journal::pending`] at each flush. After a failure it keeps its
    /// records for a retry.
    buffer: Vec<u8>,
    has_failed: bool,
    /// The file of [`INCOMPLETE_EXTENSION`] exists.
    is_marked: bool,
    /// Records were dropped. No later one is written, since each builds on those before it.
    has_ended: bool,
    is_removed: bool,
    /// The length that triggers the next compaction, or `u64::MAX` during one.
    compacts_at: u64,
    compactor: Option<Thread>,
}

/// Creates a file with an unused name, so that no other process's journal is replaced, nor this
/// one's from before an `exec`.
fn claim_path(folder: &Path, extension: &str) -> io::Result<PathBuf> {
    fs::create_dir_all(folder)?;
    for count in 0_u64.. {
        let suffix = if count == 0 { String::new() } else { format!("-{count}") };
        let path = folder.join(format!("{NAME_PREFIX}{}{suffix}.{extension}", process::id()));
        match File::create_new(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            created => return created.map(|_| path),
        }
    }
    unreachable!()
}

/// The command that makes the results from the journals in `folder`.
pub fn report_command(folder: &Path) -> String {
    let folder = folder.to_string_lossy();
    format!("rocprof-rs report {}", shlex::try_quote(&folder).unwrap_or_default())
}

fn user_note(folder: &Path, header: &Header) -> String {
    format!(
        "Process {} on {} ({}) has not written its results.\n\
         Unless it still runs, it ended by a signal, _exit or exec.\n\
         This command makes its trace and profiles from the files in this folder:\n\n    {}\n",
        header.process.pid,
        header.process.host,
        header.program,
        report_command(folder)
    )
}

impl<S: State + 'static> Journal<S> {
    /// Creates the journal, and a note for the user. A mapped journal is cheap to flush often.
    /// Anything that fails here is retried at each flush.
    pub fn create(folder: &Path, header: &Header, is_mapped: bool) -> &'static Self {
        let journal: &Self = Box::leak(Box::new(Self {
            folder: folder.into(),
            path: OnceLock::new(),
            header: header.lines(),
            note: user_note(folder, header),
            is_mapped,
            pending: Mutex::default(),
            disk: Mutex::new(Disk { compacts_at: MIN_COMPACTED_BYTES, ..Disk::default() }),
            warnings: Mutex::default(),
            state: PhantomData,
        }));
        journal.flush();
        journal
    }

    fn open(&self) -> io::Result<OutputFile> {
        let path = match self.path.get() {
            Some(path) => path,
            None => {
                let path = claim_path(&self.folder, S::EXTENSION)?;
                descendants::register(&path);
                self.path.get_or_init(|| path)
            }
        };
        let note = path.with_added_extension(journal::NOTE_EXTENSION);
        OutputFile::create(&note)?.append(self.note.as_bytes())?;
        self.begin(path)
    }

    fn begin(&self, path: &Path) -> io::Result<OutputFile> {
        let mut file = OutputFile::create(path)?;
        file.append(&self.header)?;
        if self.is_mapped {
            file.append_through_memory(Padding::Zeros);
        }
        Ok(file)
    }

    /// The path of a companion file, or `None` if the journal's own file could not be created.
    pub fn beside(&self, extension: &str) -> Option<PathBuf> {
        self.path.get().map(|path| path.with_added_extension(extension))
    }

    /// `record` is an `S::Record`, or a borrowing form of one.
    pub fn add(&self, record: &impl Serialize) {
        journal::encode(record, &mut lock(&self.pending));
    }

    /// Writes the records that were added, after those that earlier flushes could not write.
    pub fn flush(&'static self) {
        let disk = &mut *lock(&self.disk);
        if disk.is_removed || disk.has_ended {
            lock(&self.pending).clear();
            return self.mark_incomplete(disk, !disk.is_removed);
        }
        if disk.buffer.is_empty() {
            mem::swap(&mut disk.buffer, &mut lock(&self.pending));
        } else {
            disk.buffer.append(&mut lock(&self.pending));
        }
        let written = self.write(disk);
        self.mark_incomplete(disk, written.is_err());
        let length = match written {
            Ok(length) => length,
            Err(error) => return self.note_failure(disk, &error),
        };
        if length >= disk.compacts_at {
            let compact = move || self.compact(length);
            let started = uninterrupted(|| Thread::start("rocprof-regions", compact)).ok();
            disk.compacts_at = if started.is_some() { u64::MAX } else { 2 * length };
            disk.compactor = started;
        }
    }

    /// Returns the file's length.
    fn write(&self, disk: &mut Disk) -> io::Result<u64> {
        let file = match &mut disk.file {
            Some(file) => file,
            none => none.insert(uninterrupted(|| self.open())?),
        };
        if !disk.buffer.is_empty() {
            file.append(&disk.buffer)?;
            disk.buffer.clear();
        }
        Ok(file.length())
    }

    /// Records on disk whether records are missing, in case the process is killed now.
    fn mark_incomplete(&self, disk: &mut Disk, is_incomplete: bool) {
        if disk.is_marked != is_incomplete
            && let Some(path) = self.beside(INCOMPLETE_EXTENSION)
        {
            let change = || match is_incomplete {
                true => File::create(&path).map(drop),
                false => fs::remove_file(&path),
            };
            if uninterrupted(change).is_ok() {
                disk.is_marked = is_incomplete;
            }
        }
    }

    fn note_failure(&self, disk: &mut Disk, error: &io::Error) {
        let (path, records) = (self.path.get().unwrap_or(&self.folder).display(), S::EXTENSION);
        let outcome = if disk.buffer.len() > MAX_UNWRITTEN_BYTES {
            (disk.buffer, disk.has_ended) = (Vec::new(), true);
            format!("the journal ends here, so a kill loses the {records} from here on")
        } else if !mem::replace(&mut disk.has_failed, true) {
            format!("the {records} wait in memory for another try")
        } else {
            return;
        };
        lock(&self.warnings).push(format!("cannot write {path}: {error}; {outcome}"));
    }

    /// Prints what has gone wrong since the last call.
    pub fn print_warnings(&self) {
        let warnings = mem::take(&mut *lock(&self.warnings));
        warnings.into_iter().for_each(|message| warn!("{message}"));
    }

    /// Runs on a separate thread, so that saving is not held up.
    fn compact(&self, length: u64) {
        let Some(copy) = self.beside(journal::COPY_EXTENSION) else { return };
        // After a failure the journal is merely longer than it need be.
        let size = self.replace_by_copy(length, &copy).unwrap_or_else(|_| {
            let _ = fs::remove_file(&copy);
            length
        });
        lock(&self.disk).compacts_at = (GROWTH * size).max(MIN_COMPACTED_BYTES);
    }

    /// Returns the size to which the first `length` bytes have shrunk.
    fn replace_by_copy(&self, length: u64, path: &Path) -> Result<u64, journal::Error> {
        let gone = || io::Error::from(ErrorKind::NotFound);
        let own_path = self.path.get().ok_or_else(gone)?;
        let (mut old, mut state, start) = (File::open(own_path)?, S::default(), self.header.len());
        old.seek(SeekFrom::Start(start as u64))?;
        let mut records = BufReader::new((&old).take(length - start as u64));
        journal::read_records(&mut records, start as u64, &mut state)?;

        // Hold the lock, or the copy could be created just after [`Self::remove`].
        let mut copy = {
            let disk = lock(&self.disk);
            disk.file.as_ref().ok_or_else(gone).and_then(|_| self.begin(path))?
        };
        let mut bytes = Vec::new();
        for record in state.into_records() {
            journal::encode(&record, &mut bytes);
            copy.append(&bytes)?;
            bytes.clear();
        }
        let size = copy.length();

        let mut disk = lock(&self.disk);
        let file = disk.file.as_mut().ok_or_else(gone)?;
        old.seek(SeekFrom::Start(length))?;
        old.take(file.length() - length).read_to_end(&mut bytes)?;
        copy.append(&bytes)?;
        copy.rename(own_path)?;
        mem::replace(file, copy).close();
        Ok(size)
    }

    pub fn wait_for_compaction(&self) {
        let compactor = lock(&self.disk).compactor.take();
        compactor.into_iter().for_each(Thread::join);
    }

    /// Removes all its files. The descriptor stays open, since it may be in another thread's table.
    pub fn remove(&self) {
        let mut disk = lock(&self.disk);
        mem::forget(disk.file.take());
        (disk.is_removed, disk.is_marked) = (true, false);
        let extensions = [
            journal::COPY_EXTENSION,
            journal::CRITICAL_EXTENSION,
            journal::TRACE_EXTENSION,
            journal::NOTE_EXTENSION,
            INCOMPLETE_EXTENSION,
        ];
        let others = extensions.into_iter().filter_map(|extension| self.beside(extension));
        for path in self.path.get().cloned().into_iter().chain(others) {
            let _ = fs::remove_file(path);
        }
    }
}
