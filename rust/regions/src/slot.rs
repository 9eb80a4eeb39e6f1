//! A recorder, and the lock by which the writer and the end of the process get at it.

use std::sync::Arc;
use std::time::Duration;

use rocprof_guest::os::current_thread;

use crate::metadata::ThreadTimer;
use crate::polled_lock::{Guard, PolledLock};
use crate::recorder::Recorder;
use crate::runtime::Runtime;
use crate::trace::{Outbox, Timeline, TraceFile};
use crate::{console, thread};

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
        if let Some(timeline) = recorder.timeline.as_mut().filter(|timeline| timeline.is_full()) {
            self.send(timeline);
        }
    }

    #[cold]
    fn send(&self, timeline: &mut Timeline) {
        thread::shielded(|| {
            timeline.hand_over();
            self.runtime.writer.wake();
        });
    }

    /// Writes what is buffered, unless the thread stays in a push or pop for some milliseconds.
    pub fn flush(&self, file: &TraceFile) {
        if let Some(mut recorder) = self.recorder.lock_within(FLUSH_PATIENCE) {
            recorder.timeline.iter_mut().for_each(Timeline::hand_over);
        }
        self.outbox.deliver(file);
    }

    /// The recorder, for a caller that must not hang.
    pub fn visit(&self) -> Option<Guard<'_, Recorder>> {
        let is_own = self.timer.is_some() && self.maker == current_thread();
        self.recorder.lock_within(if is_own { OWN_PATIENCE } else { PATIENCE })
    }

    /// Closes what is open, writes what is buffered, and leaves the rest for the end.
    pub fn retire(&self) {
        let runtime = self.runtime;
        let Some(mut recorder) = self.visit() else {
            runtime.trace.iter().for_each(|file| self.outbox.deliver(file));
            let owner =
                self.thread_index().map_or("a track".into(), |index| format!("thread {index}"));
            return console::error(format_args!(
                "{owner} was interrupted in a push or pop: its profile and its last events are lost"
            ));
        };
        if recorder.is_closed {
            return;
        }
        let names = recorder.close();
        recorder.timeline.take().into_iter().for_each(Timeline::finish);
        let tree = recorder.tree.take().map(|tree| tree.finish(&names));

        runtime.remove_slot(
            self.number,
            &recorder,
            tree,
            self.timer.as_ref().map(ThreadTimer::stopped),
        );
    }
}
