//! The thread that writes full buffers. At intervals it writes the others too, and the journal, in
//! case the process is killed.

use std::sync::Mutex;
use std::thread::{self, Thread};
use std::time::Instant;

use rocprof_guest::lock;

use crate::runtime::Runtime;
use crate::{console, os};

#[derive(Default)]
pub struct Writer(Mutex<State>);

#[derive(Default)]
struct State {
    is_running: bool,
    /// `None` also while it starts. It looks for work before it first waits.
    thread: Option<Thread>,
    /// How often it was asked for.
    requests: u64,
    has_failed: bool,
}

impl Writer {
    /// Starts the thread unless it runs.
    pub fn start(&'static self, runtime: &'static Runtime) {
        let mut state = lock(&self.0);
        state.requests += 1;
        if state.is_running {
            return;
        }
        let work = move || crate::thread::shielded(|| self.run(runtime));
        match rocprof_guest::Thread::start("rocprof-regions", work) {
            Ok(_) => state.is_running = true,
            Err(error) if !state.has_failed => {
                state.has_failed = true;
                console::warn(format_args!(
                    "cannot start a thread: {error}; the program's threads write their own \
                     buffers, and only full ones until they end, so a kill may lose much"
                ));
            }
            Err(_) => {}
        }
    }

    /// Never waits.
    pub fn wake(&self) {
        // If it sleeps on, the buffer is written with the next, or at the next flush.
        if let Ok(State { thread: Some(thread), .. }) = self.0.try_lock().as_deref() {
            thread.unpark();
        }
    }

    /// Has the thread see whether it is still needed.
    pub fn wake_surely(&self) {
        lock(&self.0).thread.iter().for_each(Thread::unpark);
    }

    fn run(&self, runtime: &Runtime) {
        let own = thread::current();
        lock(&self.0).thread = Some(own);
        let (mut slots, mut flushed) = (Vec::new(), Instant::now());
        let period = runtime.config.flush_period;
        loop {
            let requests = lock(&self.0).requests;
            // A process whose main thread left by `pthread_exit` ends with its last thread. What
            // the threads left on tracks is written first.
            let is_last = !runtime.has_threads();
            let is_due = is_last || flushed.elapsed() >= period;
            if is_due {
                flushed = Instant::now();
            }
            let (start_ns, mut is_flushed) = (os::now_ns(), is_due);
            runtime.list_slots(&mut slots);
            for slot in slots.drain(..) {
                slot.deliver();
                if is_due {
                    is_flushed &= slot.flush();
                }
            }
            if is_flushed {
                runtime.files.events().inspect(|trace| trace.note_flushed(start_ns));
            }
            if is_due {
                runtime.save();
            }
            if is_last {
                let mut state = lock(&self.0);
                if state.requests == requests {
                    (state.is_running, state.thread) = (false, None);
                    return;
                }
            }
            thread::park_timeout(period.saturating_sub(flushed.elapsed()));
        }
    }
}
