//! A recorder, and the lock by which the writer and the end of the process get at it.

use std::sync::Arc;
use std::time::Duration;

use rocprof_guest::os::current_thread;

use crate::metadata::ThreadTimer;
use crate::polled_lock::{Guard, PolledLock};
use crate::recorder::Recorder;
use crate::runtime::Runtime;
use crate::trace::{Outbox, Timeline};
use crate::{os, thread};

/// How long to wait for another thread to leave a push or pop. One that a signal handler has
/// taken out of it never does.
const PATIENCE: Duration = Duration::from_secs(10);
/// Only the writer can then be holding the caller's own lock, and briefly.
const OWN_PATIENCE: Duration = Duration::from_secs(1);
const FLUSH_PATIENCE: Duration = Duration::from_millis(2);

/// A thread or a track. Its lock is shared with no other, and its alignment keeps it from sharing
/// a cache line.
#[repr(align(128))]
pub struct Slot {
    pub recorder: PolledLock<Recorder>,
    pub outbox: Arc<Outbox>,
    pub runtime: &'static Runtime,
    /// A copy of the runtime's, beside the lock that each call takes.
    saves_each_call: bool,
    number: u32,
    /// `None` for a track.
    timer: Option<ThreadTimer>,
    maker: usize,
}

impl Slot {
    pub fn new(
        runtime: &'static Runtime,
        number: u32,
        recorder: Recorder,
        outbox: Arc<Outbox>,
        timer: Option<ThreadTimer>,
    ) -> Self {
        Self {
            recorder: PolledLock::new(recorder),
            outbox,
            runtime,
            saves_each_call: runtime.files.saves_each_call,
            number,
            timer,
            maker: current_thread(),
        }
    }

    pub fn thread_index(&self) -> Option<u32> {
        self.timer.as_ref().map(|timer| timer.index)
    }

    pub fn record<T>(&self, work: impl FnOnce(&mut Recorder) -> T) -> Option<T> {
        let mut recorder = self.recorder.lock();
        let result = (!recorder.is_closed).then(|| work(&mut recorder));
        self.send_if_full(&mut recorder);
        result
    }

    #[inline(always)]
    pub fn send_if_full(&self, recorder: &mut Recorder) {
        if self.saves_each_call {
            self.save_call(recorder);
        } else if recorder.timeline.as_ref().is_some_and(Timeline::is_full) {
            self.send(recorder);
        }
    }

    #[cold]
    fn send(&self, recorder: &mut Recorder) {
        thread::shielded(|| {
            let has_ended = self.runtime.files.backup_has_ended();
            recorder.timeline.take_if(|_| has_ended).into_iter().for_each(Timeline::finish);
            recorder.timeline.iter_mut().for_each(Timeline::hand_over);
            self.runtime.writer.wake();
        });
    }

    #[cold]
    fn save_call(&self, recorder: &mut Recorder) {
        let mut save = || {
            self.hand_over(recorder, None);
            self.deliver();
            self.runtime.files.flush_journal();
        };
        // Blocking signals would cost more than the saving. But a handler that jumped out of here
        // would leave the files locked, and other threads waiting for ever.
        if self.runtime.has_several_threads() {
            thread::shielded(save)
        } else {
            os::keeping_errno(&mut save)
        }
    }

    /// Passes the events to the outbox and the profile to the journal, neither yet written.
    fn hand_over(&self, recorder: &mut Recorder, tid: Option<i32>) {
        recorder.timeline.iter_mut().for_each(Timeline::hand_over);
        self.runtime.files.journal.inspect(|journal| recorder.save(journal, tid));
    }

    /// Writes the buffer that waits in the outbox.
    pub fn deliver(&self) {
        self.runtime.files.events().inspect(|file| self.outbox.deliver(file));
    }

    /// Writes the buffered events and adds to the journal, unless the thread stays in a push or pop
    /// for some milliseconds. Returns whether it did.
    pub fn flush(&self) -> bool {
        self.deliver();
        let has_ended = self.runtime.files.backup_has_ended();
        let recorder = self.recorder.lock_within(FLUSH_PATIENCE);
        let is_flushed = recorder.is_some();
        if let Some(mut recorder) = recorder {
            self.hand_over(&mut recorder, self.timer.as_ref().map(|timer| timer.tid));
            recorder.timeline.take_if(|_| has_ended).into_iter().for_each(Timeline::finish);
        }
        self.deliver();
        is_flushed
    }

    /// The recorder, for a caller that must not hang.
    pub fn visit(&self) -> Option<Guard<'_, Recorder>> {
        let is_own = self.timer.is_some() && self.maker == current_thread();
        self.recorder.lock_within(if is_own { OWN_PATIENCE } else { PATIENCE })
    }

    /// Closes what is open, writes what is buffered, and leaves the rest for the end. Returns false
    /// if a signal handler has taken its thread out of a push or pop.
    pub fn retire(&self) -> bool {
        let runtime = self.runtime;
        let Some(mut recorder) = self.visit() else {
            self.deliver();
            return false;
        };
        if recorder.is_closed {
            return true;
        }
        recorder.close();
        self.hand_over(&mut recorder, None);
        recorder.timeline.take().into_iter().for_each(Timeline::finish);
        runtime.files.flush_journal();
        let (tree, timer) = (recorder.take_tree(), self.timer.as_ref().map(ThreadTimer::stopped));
        runtime.remove_slot(self.number, &recorder, tree, timer);
        true
    }
}
