//! The thread that writes full buffers, and at intervals the others, in case the process is killed.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::{self, Thread};
use std::time::Instant;

use rocprof_guest::lock;

use super::TraceFile;
use crate::console;
use crate::runtime::Runtime;

#[derive(Default)]
pub struct Writer {
    thread: Mutex<Option<Thread>>,
    has_failed: AtomicBool,
}

impl Writer {
    /// Starts the thread unless it runs. The caller has signals blocked, and so will the thread.
    pub fn start(&'static self, runtime: &'static Runtime, file: &'static TraceFile) {
        let mut running = lock(&self.thread);
        if running.is_some() {
            return;
        }
        let work = move || crate::thread::shielded(|| self.run(runtime, file));
        match thread::Builder::new().name("rocprof-regions".into()).spawn(work) {
            Ok(handle) => *running = Some(handle.thread().clone()),
            Err(error) if !self.has_failed.swap(true, SeqCst) => console::warn(format_args!(
                "cannot start a thread: {error}; the program's threads write their own buffers, \
                 and only full ones until they end"
            )),
            Err(_) => {}
        }
    }

    /// Never waits.
    pub fn wake(&self) {
        // Whoever holds the lock is waking the thread too, or it is starting or has just looked.
        if let Ok(Some(thread)) = self.thread.try_lock().as_deref() {
            thread.unpark();
        }
    }

    /// Has the thread see whether it is still needed.
    pub fn wake_surely(&self) {
        lock(&self.thread).iter().for_each(Thread::unpark);
    }

    fn run(&self, runtime: &Runtime, file: &TraceFile) {
        let (mut slots, mut flushed) = (Vec::new(), Instant::now());
        let period = runtime.config.flush_period;
        loop {
            thread::park_timeout(period.saturating_sub(flushed.elapsed()));
            let is_due = flushed.elapsed() >= period;
            if is_due {
                flushed = Instant::now();
            }
            runtime.list_slots(&mut slots);
            for slot in slots.drain(..) {
                slot.outbox.deliver(file);
                if is_due {
                    slot.flush(file);
                }
            }
            // A process whose main thread left by `pthread_exit` ends with its last thread.
            if !runtime.has_threads() {
                let mut running = lock(&self.thread);
                if !runtime.has_threads() {
                    *running = None;
                    return;
                }
            }
        }
    }
}
