//! The background thread that writes full buffers. Once a flush period it also writes the partly
//! filled ones and the journal, so that a kill loses little.

use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use rocprof_guest::guard::uninterrupted;
use rocprof_guest::{lock, warn};

/// The thread runs only while some program thread is registered. Otherwise it would keep a process
/// alive whose main thread has left by `pthread_exit`.
#[derive(Default)]
pub struct Writer {
    state: Mutex<State>,
    program_threads: AtomicUsize,
}

#[derive(Default)]
struct State {
    is_running: bool,
    /// This is `None` while the thread starts. No wake-up is lost, since it writes before it
    /// sleeps.
    thread: Option<Thread>,
    /// Counts calls of [`Writer::start`], so that the thread does not end just after one.
    start_requests: u64,
    has_warned: bool,
}

impl Writer {
    pub fn add_thread(&self) {
        self.program_threads.fetch_add(1, SeqCst);
    }

    pub fn remove_thread(&self) {
        if self.program_threads.fetch_sub(1, SeqCst) == 1 {
            lock(&self.state).thread.iter().for_each(Thread::unpark);
        }
    }

    pub fn has_threads(&self) -> bool {
        self.program_threads.load(SeqCst) > 0
    }

    pub fn has_several_threads(&self) -> bool {
        self.program_threads.load(Relaxed) > 1
    }

    /// Starts the thread unless it is running. It calls `write` whenever it wakes, with an argument
    /// that says whether a flush is due.
    pub fn start(&'static self, period: Duration, write: impl FnMut(bool) + Send + 'static) {
        let mut state = lock(&self.state);
        state.start_requests += 1;
        if state.is_running {
            return;
        }
        let work = move || uninterrupted(|| self.run(period, write));
        match rocprof_guest::Thread::start("rocprof-regions", work) {
            Ok(_) => state.is_running = true,
            Err(error) if !state.has_warned => {
                state.has_warned = true;
                warn!(
                    "cannot start the writer thread: {error}; each thread now writes its buffer \
                     only when it is full, so a kill may lose many events"
                );
            }
            Err(_) => {}
        }
    }

    /// Never blocks. If the wake-up is missed, the buffer is written at the next one or the next
    /// flush.
    pub fn wake(&self) {
        if let Ok(State { thread: Some(thread), .. }) = self.state.try_lock().as_deref() {
            thread.unpark();
        }
    }

    fn run(&self, period: Duration, mut write: impl FnMut(bool)) {
        let current = thread::current();
        lock(&self.state).thread = Some(current);
        let mut last_flush = Instant::now();
        loop {
            let start_requests = lock(&self.state).start_requests;
            // The last round flushes, because the threads may have left events on tracks.
            let is_last = !self.has_threads();
            let is_flush_due = is_last || last_flush.elapsed() >= period;
            if is_flush_due {
                last_flush = Instant::now();
            }
            write(is_flush_due);
            if is_last {
                let mut state = lock(&self.state);
                if state.start_requests == start_requests {
                    (state.is_running, state.thread) = (false, None);
                    return;
                }
            }
            thread::park_timeout(period.saturating_sub(last_flush.elapsed()));
        }
    }
}
