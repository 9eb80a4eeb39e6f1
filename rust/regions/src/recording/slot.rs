//! A recorder behind a lock, so that the writer thread and the exit can reach it too.

use std::sync::Arc;
use std::time::Duration;

use rocprof_guest::guard::uninterrupted;
use rocprof_guest::os::{current_thread, keeping_errno};

use super::recorder::Recorder;
use super::writer::Writer;
use crate::live_files::LiveFiles;
use crate::metadata::ThreadTimer;
use crate::os::polled_lock::{Guard, PolledLock};
use crate::trace::{Outbox, Timeline};

/// How long to wait for another thread to leave a push or pop. It never leaves if a signal handler
/// has jumped out of the call.
const LOCK_TIMEOUT: Duration = Duration::from_secs(10);
/// The timeout for a thread's own slot, which only the writer thread can hold, and only briefly.
const OWN_LOCK_TIMEOUT: Duration = Duration::from_secs(1);
const FLUSH_TIMEOUT: Duration = Duration::from_millis(2);

/// The state of one thread or track. The alignment keeps two slots from sharing a cache line.
#[repr(align(128))]
pub struct Slot {
    pub recorder: PolledLock<Recorder>,
    /// Unique in the process. It is also the number of the slot's sequence in the trace.
    pub number: u32,
    /// `None` for a track.
    pub timer: Option<ThreadTimer>,
    outbox: Arc<Outbox>,
    files: &'static LiveFiles,
    writer: &'static Writer,
    /// Copied from `files`, so that the hot path reads it from the same cache line as the lock.
    saves_each_call: bool,
    creator_thread: usize,
}

impl Slot {
    pub fn new(
        files: &'static LiveFiles,
        writer: &'static Writer,
        number: u32,
        recorder: Recorder,
        timer: Option<ThreadTimer>,
    ) -> Self {
        Self {
            outbox: recorder.timeline.as_ref().map(Timeline::outbox).unwrap_or_default(),
            recorder: PolledLock::new(recorder),
            number,
            timer,
            files,
            writer,
            saves_each_call: files.saves_each_call,
            creator_thread: current_thread(),
        }
    }

    pub fn thread_index(&self) -> Option<u32> {
        self.timer.as_ref().map(|timer| timer.index)
    }

    pub fn record<T>(&self, work: impl FnOnce(&mut Recorder) -> T) -> Option<T> {
        let mut recorder = self.recorder.lock();
        let result = (!recorder.is_closed).then(|| work(&mut recorder));
        self.submit_if_full(&mut recorder);
        result
    }

    #[inline(always)]
    pub fn submit_if_full(&self, recorder: &mut Recorder) {
        if self.saves_each_call {
            self.save_now(recorder);
        } else if recorder.timeline.as_ref().is_some_and(Timeline::is_full) {
            self.submit_to_writer(recorder);
        }
    }

    #[cold]
    fn submit_to_writer(&self, recorder: &mut Recorder) {
        uninterrupted(|| {
            let is_full = self.files.is_backup_full();
            recorder.timeline.take_if(|_| is_full).into_iter().for_each(Timeline::finish);
            recorder.timeline.iter_mut().for_each(Timeline::submit);
            self.writer.wake();
        });
    }

    #[cold]
    fn save_now(&self, recorder: &mut Recorder) {
        let save = || {
            self.submit(recorder, None);
            self.write_outbox();
            self.files.flush_journal();
        };
        // Blocking signals costs more than saving does. It is needed only if there are other
        // threads, which would wait for ever if a handler jumped out of here with the files locked.
        if self.writer.has_several_threads() { uninterrupted(save) } else { keeping_errno(save) }
    }

    /// Queues the buffered events in the outbox and the profile's changes in the journal.
    fn submit(&self, recorder: &mut Recorder, tid: Option<i32>) {
        recorder.timeline.iter_mut().for_each(Timeline::submit);
        self.files.journal.inspect(|journal| recorder.save(journal, tid));
    }

    /// Writes the buffer that is waiting in the outbox, if there is one.
    pub fn write_outbox(&self) {
        self.files.events().inspect(|file| self.outbox.write(file));
    }

    /// Writes the buffered events and updates the journal. Returns false if the thread stayed in a
    /// push or pop for longer than [`FLUSH_TIMEOUT`].
    pub fn flush(&self) -> bool {
        self.write_outbox();
        let is_full = self.files.is_backup_full();
        let recorder = self.recorder.lock_within(FLUSH_TIMEOUT);
        let is_flushed = recorder.is_some();
        if let Some(mut recorder) = recorder {
            self.submit(&mut recorder, self.timer.as_ref().map(|timer| timer.tid));
            recorder.timeline.take_if(|_| is_full).into_iter().for_each(Timeline::finish);
        }
        self.write_outbox();
        is_flushed
    }

    /// Locks the recorder for a caller that must not hang.
    pub fn lock_with_timeout(&self) -> Option<Guard<'_, Recorder>> {
        let is_own = self.timer.is_some() && self.creator_thread == current_thread();
        self.recorder.lock_within(if is_own { OWN_LOCK_TIMEOUT } else { LOCK_TIMEOUT })
    }

    /// Closes the open regions and writes the buffers. The first call then runs `on_closed`, with
    /// the lock still held. Returns false if the recorder could not be locked.
    pub fn close(&self, on_closed: impl FnOnce(&mut Recorder)) -> bool {
        let Some(mut recorder) = self.lock_with_timeout() else {
            self.write_outbox();
            return false;
        };
        if !recorder.is_closed {
            recorder.close();
            self.submit(&mut recorder, None);
            recorder.timeline.take().into_iter().for_each(Timeline::finish);
            self.files.flush_journal();
            on_closed(&mut recorder);
        }
        true
    }
}
