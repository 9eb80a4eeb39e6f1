//! The trace's destination: a file, the relay to `traced`, or both.

use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::{io, mem};

use rocprof_guest::guard::uninterrupted;
use rocprof_guest::{error, lock, os};
use rocprof_perfetto::live::{Process, relay};
use rocprof_profile::journal::MAX_BACKUP_TRACE_BYTES;

use super::relay::Relay;
use crate::os::output_file::OutputFile;

/// Larger buffers are no faster, and fall out of the processor's cache.
const MAX_BUFFER_BYTES: usize = 256 << 10;
const MIN_BUFFER_BYTES: usize = 1 << 10;

pub struct TraceFile {
    pub process: Process,
    state: Mutex<State>,
    /// What is left of `BUFFER_SIZE_KB`.
    spare_bytes: AtomicUsize,
}

struct State {
    file: Option<OutputFile>,
    relay: Option<Relay>,
    /// The number of bytes appended, including lost ones.
    length: u64,
    /// This is set by a failed write. Nothing is written after that, because each packet builds on
    /// those before it.
    lost_bytes: Option<u64>,
    /// The settings ask for no trace, so this one has a size limit and its failure is no error.
    is_backup: bool,
    /// The file has all events up to this time.
    complete_until_ns: u64,
    is_failure_taken: bool,
}

impl TraceFile {
    pub fn new(
        file: Option<OutputFile>,
        relay: Option<Relay>,
        process: Process,
        name: &str,
        memory_bytes: usize,
    ) -> Self {
        let state = Mutex::new(State {
            file,
            relay,
            length: 0,
            lost_bytes: None,
            is_backup: false,
            complete_until_ns: os::now_ns(),
            is_failure_taken: false,
        });
        let trace = Self { process, state, spare_bytes: memory_bytes.into() };
        trace.append(process.describe(name).bytes());
        trace
    }

    pub fn into_backup(self) -> Self {
        lock(&self.state).is_backup = true;
        self
    }

    /// Whether it is a backup that has reached its size limit.
    pub fn is_full(&self) -> bool {
        let state = lock(&self.state);
        state.is_backup && state.length >= MAX_BACKUP_TRACE_BYTES
    }

    /// Records that all events up to this time have been appended.
    pub fn note_flushed(&self, time_ns: u64) {
        let mut state = lock(&self.state);
        if state.lost_bytes.is_none() {
            state.complete_until_ns = time_ns;
        }
    }

    pub fn has_failed(&self) -> bool {
        lock(&self.state).lost_bytes.is_some()
    }

    /// The first call after a failure returns the time up to which the file has all events.
    pub fn take_failure(&self) -> Option<u64> {
        let mut state = lock(&self.state);
        let is_new = state.lost_bytes.is_some() && !mem::replace(&mut state.is_failure_taken, true);
        is_new.then_some(state.complete_until_ns)
    }

    /// Reserves memory for a thread's two buffers, and returns the size of each. A thread gets at
    /// most a quarter of what is left.
    pub fn reserve_buffers(&self) -> usize {
        let size = |spare: usize| (spare / 8).min(MAX_BUFFER_BYTES);
        let take = |spare| Some(spare - 2 * size(spare));
        size(self.spare_bytes.fetch_update(Relaxed, Relaxed, take).unwrap_or(0))
    }

    pub fn release_buffers(&self, size: usize) {
        self.spare_bytes.fetch_add(2 * size, Relaxed);
    }

    /// How full a buffer of a reserved size may get.
    pub fn limit(size: usize) -> usize {
        // Leave room for the last event, and for the buffer's own margin.
        size.saturating_sub(5 << 10).max(size / 3).max(MIN_BUFFER_BYTES)
    }

    /// Returns the file offset of the bytes.
    pub fn append(&self, bytes: &[u8]) -> u64 {
        let mut state = lock(&self.state);
        let offset = state.length;
        state.length += bytes.len() as u64;
        state.attempt(|file| file.append(bytes));
        if let Some(lost_bytes) = &mut state.lost_bytes {
            *lost_bytes += bytes.len() as u64;
        }
        state.relay.iter_mut().for_each(|to| uninterrupted(|| to.send(bytes)));
        offset
    }

    pub fn overwrite(&self, offset: u64, bytes: &[u8]) {
        let mut state = lock(&self.state);
        state.attempt(|file| file.overwrite(offset, bytes));
        state.relay.iter_mut().for_each(|to| to.send(&relay::lane_change(offset, bytes)));
    }

    /// Lets the relay forget a sequence.
    pub fn end_sequence(&self, id: u32) {
        lock(&self.state).relay.iter_mut().for_each(|to| to.send(&relay::sequence_end(id)));
    }

    /// Returns the path if the file is complete. Otherwise it prints how much is missing.
    pub fn finish(&self) -> Option<PathBuf> {
        let mut state = lock(&self.state);
        state.attempt(OutputFile::check_written);
        state.relay.take().into_iter().for_each(Relay::finish);
        let file = state.file.as_ref()?;
        let path = file.path();
        let Some(lost_bytes) = state.lost_bytes else { return Some(path.into()) };
        let (path, length) = (path.display(), file.length());
        error!("{path} is incomplete: {length} bytes were written, and {lost_bytes} could not be");
        None
    }
}

impl State {
    fn attempt(&mut self, write: impl FnOnce(&mut OutputFile) -> io::Result<()>) {
        if self.lost_bytes.is_none()
            && let Some(file) = &mut self.file
            && let Err(error) = write(file)
        {
            let path = file.path().display();
            if !self.is_backup {
                error!("cannot write {path}: {error}; the trace ends here");
            }
            self.lost_bytes = Some(0);
        }
    }
}
