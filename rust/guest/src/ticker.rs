//! A thread of ours that does something at intervals, and takes none of the program's signals.

use std::io;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::os;

/// The running thread. Dropping this ends the thread without waiting for it.
pub struct Ticker {
    stop: Sender<()>,
    thread: JoinHandle<()>,
}

impl Ticker {
    /// Calls `tick` after every `period`, on a thread of this name.
    pub fn start(
        name: &str,
        period: Duration,
        tick: impl Fn() + Send + 'static,
    ) -> io::Result<Self> {
        let (stop, stopped) = mpsc::channel();
        let work = move || {
            while stopped.recv_timeout(period) == Err(RecvTimeoutError::Timeout) {
                tick();
            }
        };
        let builder = thread::Builder::new().name(name.into());
        Ok(Self { stop, thread: os::with_signals_blocked(|| builder.spawn(work))? })
    }

    /// Returns once the thread has ended.
    pub fn stop(self) {
        drop(self.stop);
        let _ = self.thread.join();
    }
}
