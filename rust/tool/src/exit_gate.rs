//! Which dispatches still count once the program has begun to end.
//!
//! Those written before that moment do, and so do those of the ending thread, whose exit handlers
//! and static destructors may launch kernels. Other threads could go on for ever. They are also in
//! danger, since the host frees its state under them, so they are held still for a short grace.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use crate::host::Queue;
use crate::os;
use crate::queues::Marks;
use crate::wait_list::lock;

/// Longer than a process takes to exit, yet harmless if its exit waits for a held thread.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct ExitGate {
    ending: AtomicBool,
    state: Mutex<State>,
    refused: AtomicU64,
}

#[derive(Default)]
struct State {
    marks: Marks,
    ending_thread: usize,
    /// Whether an exit handler is registered for the ending thread's newest dispatches.
    handler_pending: bool,
    grace_end: Option<Instant>,
}

pub enum Admission {
    Admitted,
    /// Admitted, and nothing would wait for it without another exit handler.
    NeedsExitHandler,
    Refused,
}

impl ExitGate {
    /// The calling thread is ending the run.
    pub fn begin(&self, marks: Marks) {
        let mut state = lock(&self.state);
        (state.marks, state.ending_thread) = (marks, os::current_thread());
        state.handler_pending = false;
        self.ending.store(true, SeqCst);
    }

    #[inline]
    pub fn admit(&self, queue: Queue, queue_index: u64) -> Admission {
        if !self.ending.load(SeqCst) {
            return Admission::Admitted;
        }
        let mut state = lock(&self.state);
        if state.marks.cover(queue, queue_index) {
            Admission::Admitted
        } else if state.ending_thread != os::current_thread() {
            self.refused.fetch_add(1, Relaxed);
            Admission::Refused
        } else if std::mem::replace(&mut state.handler_pending, true) {
            Admission::Admitted
        } else {
            Admission::NeedsExitHandler
        }
    }

    pub fn refused(&self) -> u64 {
        self.refused.load(Relaxed)
    }

    /// Starts the grace, unless it has started before.
    pub fn start_grace(&self) {
        lock(&self.state).grace_end.get_or_insert(Instant::now() + GRACE);
    }

    /// Ends the grace at once, because the process goes on.
    pub fn end_grace(&self) {
        lock(&self.state).grace_end = Some(Instant::now());
    }

    pub fn grace_has_started(&self) -> bool {
        lock(&self.state).grace_end.is_some()
    }

    /// Holds the calling thread until the grace is over.
    pub fn hold_thread(&self) {
        while lock(&self.state).grace_end.is_none_or(|end| Instant::now() < end) {
            thread::sleep(Duration::from_millis(5));
        }
    }
}
