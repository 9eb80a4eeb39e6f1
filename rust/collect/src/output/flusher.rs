//! A thread that writes a batch of records a millisecond after the batch began.
//!
//! The thread that made the records cannot do this, because it cannot know whether reading the next
//! dispatch's counters will take a microsecond or for ever.

use std::sync::{Condvar, Mutex, PoisonError};
use std::{mem, thread};

use rocprof_guest::{Thread, lock};

use super::results::{BATCH_PERIOD, ResultsOutput};

#[derive(Default)]
pub struct Flusher {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    has_batch: bool,
    is_stopped: bool,
    thread: Option<Thread>,
}

impl Flusher {
    /// Call this when a batch has begun. If no thread can be started, the batch is written at once.
    pub fn schedule(&'static self, output: &'static ResultsOutput) {
        let mut state = lock(&self.state);
        if state.thread.is_none() && !state.is_stopped {
            state.thread = Thread::start("rocprof-write", || self.run(output)).ok();
        }
        if state.thread.is_none() {
            output.flush();
        } else if !mem::replace(&mut state.has_batch, true) {
            self.changed.notify_all();
        }
    }

    /// Returns once the thread has ended.
    pub fn stop(&self) {
        let mut state = lock(&self.state);
        state.is_stopped = true;
        let thread = state.thread.take();
        drop(state);
        self.changed.notify_all();
        if let Some(thread) = thread {
            thread.join();
        }
    }

    fn run(&self, output: &ResultsOutput) {
        while self.wait_for_batch() {
            thread::sleep(BATCH_PERIOD);
            // Clear this first, so that a batch that begins during the write is not missed.
            lock(&self.state).has_batch = false;
            output.flush();
        }
    }

    /// Returns false once the flusher is stopped.
    fn wait_for_batch(&self) -> bool {
        let is_idle = |state: &mut State| !state.has_batch && !state.is_stopped;
        let state = self.changed.wait_while(lock(&self.state), is_idle);
        !state.unwrap_or_else(PoisonError::into_inner).is_stopped
    }
}
