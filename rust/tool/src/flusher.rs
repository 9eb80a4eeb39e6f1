//! Writes the records that are waiting in a batch, a millisecond after the first of them.
//!
//! A collector cannot do this itself, because it cannot know whether reading the next dispatch's
//! counters will take a microsecond or for ever.

use std::thread;
use std::time::Duration;

use rocprof_guest::Thread;

use crate::monitor::{Monitor, StdMonitor};
use crate::output::{BATCH_PERIOD, Output};

pub struct Flusher(StdMonitor<State>);

#[derive(Default)]
struct State {
    is_due: bool,
    is_stopped: bool,
    thread: Option<Thread>,
}

impl Flusher {
    pub fn new() -> Self {
        Self(StdMonitor::new(State::default()))
    }

    /// A batch has begun. If there can be no thread, it is written at once.
    pub fn schedule(&'static self, output: &'static Output) {
        let mut state = self.0.lock();
        if state.thread.is_none() && !state.is_stopped {
            state.thread = Thread::start("rocprof-write", || self.run(output)).ok();
        }
        if state.thread.is_none() {
            output.flush();
        } else if !std::mem::replace(&mut state.is_due, true) {
            self.0.notify_all();
        }
    }

    /// Returns once the thread has ended.
    pub fn stop(&self) {
        let mut state = self.0.lock();
        state.is_stopped = true;
        let thread = state.thread.take();
        drop(state);
        self.0.notify_all();
        thread.into_iter().for_each(Thread::join);
    }

    fn run(&self, output: &Output) {
        let mut state = self.0.lock();
        while !state.is_stopped {
            if !state.is_due {
                state = self.0.wait(state, Duration::MAX);
                continue;
            }
            drop(state);
            thread::sleep(BATCH_PERIOD);
            // Clear this first, so that a batch that begins during the write is not missed.
            self.0.lock().is_due = false;
            output.flush();
            state = self.0.lock();
        }
    }
}
