//! One journal's file, which is replaced by a shorter one as it grows.

use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{mem, process};

use rocprof_guest::{Thread, lock};
use rocprof_profile::journal::{self, Header, NAME_PREFIX, State};
use serde::Serialize;

use super::descendants;
use crate::output::{OutputFile, Padding};
use crate::thread;

/// A journal is compacted once it has this size, and [`GROWTH`] times the size that it last shrank to.
const MIN_COMPACTED_BYTES: u64 = 4 << 20;
const GROWTH: u64 = 4;

pub struct Journal<S> {
    path: PathBuf,
    header: Vec<u8>,
    is_mapped: bool,
    /// Records that wait to be written. Adding one never waits for the disk.
    pending: Mutex<Vec<u8>>,
    disk: Mutex<Disk>,
    state: PhantomData<fn(S)>,
}

struct Disk {
    /// `None` after a failure, and once it is removed.
    file: Option<OutputFile>,
    /// Takes turns with [`Journal::pending`].
    buffer: Vec<u8>,
    /// `u64::MAX` while it is being compacted.
    compacts_at: u64,
    compactor: Option<Thread>,
}

/// Never takes the name of another process's journal, or of this one's before `exec`.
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

fn note(folder: &Path, header: &Header) -> String {
    format!(
        "Process {} on {} ({}) has not written its results.\n\
         Unless it still runs, it ended by a signal, _exit or exec.\n\
         This command makes its trace and profiles from the files in this folder:\n\n    {}\n",
        header.process.pid,
        header.process.host,
        header.program,
        super::command(folder)
    )
}

impl<S: State + 'static> Journal<S> {
    /// Creates it, with a note for the user. One that `is_mapped` is cheap to flush often.
    pub fn create(folder: &Path, header: &Header, is_mapped: bool) -> io::Result<&'static Self> {
        let path = claim_path(folder, S::EXTENSION)?;
        let disk = Disk {
            file: None,
            buffer: Vec::new(),
            compacts_at: MIN_COMPACTED_BYTES,
            compactor: None,
        };
        let (pending, disk, state) = (Mutex::default(), Mutex::new(disk), PhantomData);
        let journal = Self { path, header: header.lines(), is_mapped, pending, disk, state };
        let file = OutputFile::create(&journal.beside(journal::NOTE_EXTENSION))
            .and_then(|mut file| file.append(note(folder, header).as_bytes()))
            .and_then(|()| journal.begin(&journal.path));
        lock(&journal.disk).file = Some(file.inspect_err(|_| journal.remove())?);
        descendants::announce(&journal.path);
        Ok(Box::leak(Box::new(journal)))
    }

    fn begin(&self, path: &Path) -> io::Result<OutputFile> {
        let mut file = OutputFile::create(path)?;
        file.append(&self.header)?;
        if self.is_mapped {
            file.append_through_memory(Padding::Zeros);
        }
        Ok(file)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The path of a file that belongs to it.
    pub fn beside(&self, extension: &str) -> PathBuf {
        self.path.with_added_extension(extension)
    }

    /// `record` is the state's, or a form of it that borrows.
    pub fn add(&self, record: &impl Serialize) {
        journal::encode(record, &mut lock(&self.pending));
    }

    /// Writes the records that were added. After an error, all later ones are dropped.
    pub fn flush(&'static self) -> io::Result<()> {
        let disk = &mut *lock(&self.disk);
        disk.buffer.clear();
        mem::swap(&mut disk.buffer, &mut lock(&self.pending));
        let Some(file) = disk.file.as_mut().filter(|_| !disk.buffer.is_empty()) else {
            return Ok(());
        };
        if let Err(error) = file.append(&disk.buffer) {
            thread::shielded(|| disk.file.take().map(OutputFile::close));
            return Err(error);
        }
        let length = file.length();
        if length >= disk.compacts_at {
            let compact = move || self.compact(length);
            let started = thread::shielded(|| Thread::start("rocprof-regions", compact)).ok();
            disk.compacts_at = if started.is_some() { u64::MAX } else { 2 * length };
            disk.compactor = started;
        }
        Ok(())
    }

    /// Runs on a thread of its own, so that saving goes on meanwhile.
    fn compact(&self, length: u64) {
        let copy = self.beside(journal::COPY_EXTENSION);
        // After a failure the journal is merely longer than it need be.
        let size = self.replace_by_copy(length, &copy).unwrap_or_else(|_| {
            let _ = fs::remove_file(&copy);
            length
        });
        lock(&self.disk).compacts_at = (GROWTH * size).max(MIN_COMPACTED_BYTES);
    }

    /// Returns the size to which the first `length` bytes have shrunk.
    fn replace_by_copy(&self, length: u64, path: &Path) -> Result<u64, journal::Error> {
        let (mut old, mut state, start) =
            (File::open(&self.path)?, S::default(), self.header.len());
        old.seek(SeekFrom::Start(start as u64))?;
        let mut records = BufReader::new((&old).take(length - start as u64));
        journal::read_records(&mut records, start as u64, &mut state)?;

        let gone = || io::Error::from(ErrorKind::NotFound);
        // Under the lock, or the file could be created just after its removal.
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
        copy.rename(&self.path)?;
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
        let _ = fs::remove_file(&self.path);
        for extension in
            [journal::COPY_EXTENSION, journal::TRACE_EXTENSION, journal::NOTE_EXTENSION]
        {
            let _ = fs::remove_file(self.beside(extension));
        }
    }
}
