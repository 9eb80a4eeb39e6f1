//! The thread behind `--heartbeat`.

use std::io;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rocprof_guest::os;

pub struct Heartbeat {
    stop: Sender<()>,
    thread: JoinHandle<()>,
}

impl Heartbeat {
    pub fn start(period: Duration, beat: impl Fn() + Send + 'static) -> io::Result<Self> {
        let (stop, stopped) = mpsc::channel();
        let work = move || {
            while stopped.recv_timeout(period) == Err(RecvTimeoutError::Timeout) {
                beat();
            }
        };
        let builder = thread::Builder::new().name("rocprof-beat".into());
        Ok(Self { stop, thread: os::with_signals_blocked(|| builder.spawn(work))? })
    }

    /// Returns once the thread has ended.
    pub fn stop(self) {
        drop(self.stop);
        let _ = self.thread.join();
    }
}
