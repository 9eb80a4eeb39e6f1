//! Keeps the dispatching threads from outrunning the handler thread.
//!
//! Short kernels finish faster than their records are written, and ROCr takes in new dispatches
//! before it looks for finished ones. Left alone, the finished ones pile up without bound. So
//! whenever the dispatches outstanding have grown by a stride, dispatching pauses until the
//! handler thread has been through all that have finished. It never waits for the GPU.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use rocprof_guest::lock;

const STRIDE: usize = 512;
const POLL: Duration = Duration::from_micros(50);
/// For a handler thread that shows no sign of life. It may want the lock of a paused queue.
const PATIENCE: Duration = Duration::from_millis(50);

pub struct Pace {
    allowance: AtomicUsize,
    probes_answered: AtomicU64,
    /// One thread probes while the others wait here.
    turn: Mutex<()>,
}

impl Pace {
    pub fn new() -> Self {
        let allowance = AtomicUsize::new(STRIDE);
        Self { allowance, probes_answered: AtomicU64::new(0), turn: Mutex::new(()) }
    }

    /// How many dispatches may be outstanding before the next [`Self::catch_up`].
    #[inline]
    pub fn allowance(&self) -> usize {
        self.allowance.load(Relaxed)
    }

    /// `probe` has the handler thread call [`Self::probe_answered`] at the end of its present pass.
    pub fn catch_up(&self, probe: impl Fn(), outstanding: impl Fn() -> usize) {
        let _turn = lock(&self.turn);
        if outstanding() < self.allowance() {
            return;
        }
        // The first pass may only take in what is new. Given quiet, the next runs the handlers.
        if let Some(pass) = self.await_pass(&probe, &outstanding) {
            thread::sleep(pass.min(PATIENCE));
            self.await_pass(&probe, &outstanding);
        }
        self.allowance.store(outstanding() + STRIDE, Relaxed);
    }

    /// How long the pass took, or `None` if the handler thread seems blocked.
    fn await_pass(&self, probe: impl Fn(), outstanding: impl Fn() -> usize) -> Option<Duration> {
        let (answered, start) = (self.probes_answered.load(Relaxed), Instant::now());
        let mut progress = (outstanding(), start);
        probe();
        while self.probes_answered.load(Relaxed) == answered {
            thread::sleep(POLL);
            match outstanding() {
                fewer if fewer < progress.0 => progress = (fewer, Instant::now()),
                _ if progress.1.elapsed() >= PATIENCE => return None,
                _ => {}
            }
        }
        Some(start.elapsed())
    }

    pub fn probe_answered(&self) {
        self.probes_answered.fetch_add(1, Relaxed);
    }
}
