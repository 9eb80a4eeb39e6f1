//! Which dispatches still count once the program has begun to end.
//!
//! Those written before that moment do, and so do those of the ending thread, whose exit handlers
//! and static destructors may launch kernels. Other threads could go on for ever. They are also in
//! danger, since the host frees its state under them, so they are held still for a short grace.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use rocprof_guest::{lock, os};

use crate::host::Queue;
use crate::queues::Marks;

/// Longer than a process takes to exit, yet harmless if its exit waits for a held thread.
pub const GRACE: Duration = Duration::from_secs(2);

/// Before the grace, a refused thread pauses after this many dispatches.
const DISPATCHES_PER_PAUSE: u64 = 256;
/// In place of a thread, once more than one has dispatched.
const SEVERAL: usize = usize::MAX;

#[derive(Default)]
pub struct ExitGate {
    /// The one thread that has dispatched so far; 0 for none.
    dispatcher: AtomicUsize,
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
        let (known, current) = (self.dispatcher.load(Relaxed), os::current_thread());
        if known != current
            && known != SEVERAL
            && self.dispatcher.compare_exchange(0, current, Relaxed, Relaxed).is_err()
        {
            self.dispatcher.store(SEVERAL, Relaxed);
        }
        if !self.ending.load(SeqCst) {
            return Admission::Admitted;
        }
        let mut state = lock(&self.state);
        let is_ending_thread = state.ending_thread == current;
        if is_ending_thread {
            // Once the queue is full, the handler thread will make this thread's callbacks.
            state.marks.extend_over(queue);
        }
        if !state.marks.cover(queue, queue_index) {
            self.refused.fetch_add(1, Relaxed);
            Admission::Refused
        } else if is_ending_thread && !std::mem::replace(&mut state.handler_pending, true) {
            Admission::NeedsExitHandler
        } else {
            Admission::Admitted
        }
    }

    /// Whether a thread other than the calling one has ever dispatched.
    pub fn has_other_dispatchers(&self) -> bool {
        ![0, os::current_thread()].contains(&self.dispatcher.load(Relaxed))
    }

    pub fn refused(&self) -> u64 {
        self.refused.load(Relaxed)
    }

    /// Starts the grace, unless it has started before.
    pub fn start_grace(&self) {
        lock(&self.state).grace_end.get_or_insert(Instant::now() + GRACE);
    }

    pub fn grace_has_started(&self) -> bool {
        lock(&self.state).grace_end.is_some()
    }

    /// Holds the calling thread while the grace lasts. Before it, the thread may have a queue's
    /// lock, which the kernels still being waited for need. Then it only pauses now and again,
    /// because ROCr runs no handler while new dispatches keep arriving.
    pub fn hold_thread(&self) {
        if (self.refused() + 1).is_multiple_of(DISPATCHES_PER_PAUSE) {
            thread::sleep(Duration::from_millis(1));
        }
        while lock(&self.state).grace_end.is_some_and(|end| Instant::now() < end) {
            thread::sleep(Duration::from_millis(5));
        }
    }
}
