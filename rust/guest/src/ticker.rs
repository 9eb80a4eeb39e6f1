//! A thread that calls a function periodically.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use crate::{Latch, Thread};

/// The running thread. Dropping this ends the thread without waiting for it.
pub struct Ticker {
    stop: Arc<Latch>,
    thread: Option<Thread>,
}

impl Ticker {
    /// Calls `tick` after every `period`, on a thread of this name.
    pub fn start(
        name: &str,
        period: Duration,
        tick: impl Fn() + Send + 'static,
    ) -> io::Result<Self> {
        let stop = Arc::new(Latch::default());
        let shared = Arc::clone(&stop);
        let work = move || {
            while !shared.wait(period) {
                tick();
            }
        };
        Ok(Self { stop, thread: Some(Thread::start(name, work)?) })
    }

    /// Returns once the thread has ended.
    pub fn stop(mut self) {
        if let Some(thread) = self.end() {
            thread.join();
        }
    }

    fn end(&mut self) -> Option<Thread> {
        let thread = self.thread.take().filter(|thread| !thread.is_inherited())?;
        self.stop.set();
        Some(thread)
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.end();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn it_ticks_until_it_is_stopped_or_dropped() {
        for end in [Ticker::stop, drop] {
            let (sender, ticks) = mpsc::channel();
            let tick = move || sender.send(()).unwrap();
            let ticker = Ticker::start("ticker", Duration::from_millis(1), tick).unwrap();
            assert_eq!(ticks.iter().take(3).count(), 3);
            end(ticker);
            // This ends only when the thread has dropped the sender.
            ticks.iter().for_each(drop);
        }
    }

    #[test]
    fn stopping_does_not_wait_for_the_period() {
        let (sender, ticks) = mpsc::channel();
        Ticker::start("ticker", Duration::MAX, move || sender.send(()).unwrap()).unwrap().stop();
        assert_eq!(ticks.try_recv(), Err(mpsc::TryRecvError::Disconnected));
    }
}
