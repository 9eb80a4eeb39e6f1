//! Decides which dispatches are still profiled once the program has begun to exit.
//!
//! Packets that were written before the exit are profiled. So are those of the exiting thread,
//! whose exit handlers and static destructors may launch kernels. Other threads could dispatch for
//! ever, so they are refused. They could also crash when the host frees its state, so they are
//! blocked for a grace period.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{mem, thread};

use rocprof_guest::{lock, os};

use crate::backend::WriteIndexes;
use crate::gpu::Queue;

/// This is longer than a process takes to exit, yet harmless if the exit waits for a blocked
/// thread.
const GRACE_PERIOD: Duration = Duration::from_secs(2);
/// How long dispatching threads get to reach the place where they are blocked.
pub const QUIESCE_INTERVAL: Duration = Duration::from_millis(50);
/// Before the grace period, a refused thread pauses after this many dispatches.
const DISPATCHES_PER_PAUSE: u64 = 256;
const SEVERAL_THREADS: usize = usize::MAX;

/// The state of the gate.
#[derive(Default)]
pub struct ExitGate {
    /// The one thread that has dispatched so far, or 0, or `SEVERAL_THREADS`.
    dispatcher: AtomicUsize,
    is_exiting: AtomicBool,
    state: Mutex<State>,
    refused: AtomicU64,
}

#[derive(Default)]
struct State {
    admitted: WriteIndexes,
    exiting_thread: usize,
    /// Whether an exit handler is registered for the exiting thread's newest dispatches.
    has_exit_handler: bool,
    grace_period_end: Option<Instant>,
}

pub(crate) enum Admission {
    Admitted,
    /// The dispatch is admitted, but nothing will wait for it without another exit handler.
    NeedsExitHandler,
    Refused,
}

impl ExitGate {
    /// Notes that the calling thread is ending the run.
    pub(crate) fn begin_exit(&self, written: WriteIndexes) {
        let mut state = lock(&self.state);
        state.admitted = written;
        state.exiting_thread = os::current_thread();
        state.has_exit_handler = false;
        self.is_exiting.store(true, SeqCst);
    }

    #[inline]
    pub(crate) fn admit(&self, queue: Queue, packet_index: u64) -> Admission {
        let (known, current) = (self.dispatcher.load(Relaxed), os::current_thread());
        if known != current
            && known != SEVERAL_THREADS
            && self.dispatcher.compare_exchange(0, current, Relaxed, Relaxed).is_err()
        {
            self.dispatcher.store(SEVERAL_THREADS, Relaxed);
        }
        if !self.is_exiting.load(SeqCst) {
            return Admission::Admitted;
        }
        let mut state = lock(&self.state);
        let is_exiting_thread = state.exiting_thread == current;
        if is_exiting_thread {
            // Once the queue is full, ROCr's handler thread makes this thread's callbacks.
            state.admitted.include_all_of(queue);
        }
        if !state.admitted.includes(queue, packet_index) {
            self.refused.fetch_add(1, Relaxed);
            Admission::Refused
        } else if is_exiting_thread && !mem::replace(&mut state.has_exit_handler, true) {
            Admission::NeedsExitHandler
        } else {
            Admission::Admitted
        }
    }

    /// Whether a thread other than the calling one has ever dispatched.
    pub fn has_other_dispatchers(&self) -> bool {
        ![0, os::current_thread()].contains(&self.dispatcher.load(Relaxed))
    }

    /// How many dispatches have been refused.
    pub fn refused(&self) -> u64 {
        self.refused.load(Relaxed)
    }

    /// Starts the grace period, unless it has started before.
    pub fn start_grace_period(&self) {
        lock(&self.state).grace_period_end.get_or_insert(Instant::now() + GRACE_PERIOD);
    }

    /// Whether [`Self::start_grace_period`] has been called.
    pub fn grace_period_has_started(&self) -> bool {
        lock(&self.state).grace_period_end.is_some()
    }

    /// Blocks the calling thread while the grace period lasts.
    ///
    /// Before that period the thread only pauses now and then. It cannot be blocked, because it may
    /// hold a queue's lock that the kernels in flight need. It must pause, because ROCr runs no
    /// handler while new dispatches keep arriving.
    pub fn block_thread(&self) {
        if (self.refused() + 1).is_multiple_of(DISPATCHES_PER_PAUSE) {
            thread::sleep(Duration::from_millis(1));
        }
        self.wait_for_grace_period();
    }

    /// Returns once the grace period is over, or at once if it has not started.
    pub fn wait_for_grace_period(&self) {
        while lock(&self.state).grace_period_end.is_some_and(|end| Instant::now() < end) {
            thread::sleep(Duration::from_millis(5));
        }
    }
}
