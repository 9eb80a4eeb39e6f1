//! Starts and stops the collector's thread.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use rocprof_guest::lock;

use crate::collector::{self, COLLECTOR_NAME, Collector, Options};
use crate::recording::{Recording, on_large_stack};
use crate::{machine, os, procfs, signal_stack};

/// Why there will be no samples.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The unwinder does not know this processor.
    #[error("call stacks can be unwound on x86_64 only, and this is {}", env::consts::ARCH)]
    Architecture,
    /// The system refuses something.
    #[error("cannot {0}: {1}")]
    System(&'static str, #[source] io::Error),
}

/// Sampling in progress. A forked child must not use its parent's sampler, and starts a new one.
pub struct Sampler(Arc<Mutex<Option<Collector>>>);

impl Sampler {
    /// Starts the collector, which does the rest after the delay.
    pub fn start(options: Options) -> Result<Self, Error> {
        if !machine::IS_SUPPORTED {
            return Err(Error::Architecture);
        }
        os::read_memory(COLLECTOR_NAME.as_ptr() as u64, &mut [0])
            .map_err(|error| Error::System("read stacks with process_vm_readv", error))?;
        procfs::thread_count().map_err(|error| Error::System("list threads in /proc", error))?;

        signal_stack::watch();
        let collector = Arc::new(Mutex::new(Some(Collector::new(options))));
        let shared = Arc::clone(&collector);
        // This outer thread keeps the program's descriptors, because it runs the exit handlers if
        // it is the last.
        let keep = move || {
            // Most forked children have exited after this pause, and so never pay for the second
            // thread.
            thread::sleep(options.delay.min(collector::MAX_PAUSE));
            let apart = Arc::clone(&shared);
            let collecting = rocprof_guest::Thread::start(COLLECTOR_NAME, move || {
                if os::unshare_descriptor_table() {
                    procfs::keep_threads_open();
                }
                collect(&apart);
                (options.on_end)();
            });
            collecting.map_or_else(|_| collect(&shared), rocprof_guest::Thread::join);
        };
        rocprof_guest::Thread::start(COLLECTOR_NAME, keep)
            .map_err(|error| Error::System("start a thread", error))?;
        Ok(Self(collector))
    }

    /// Returns once the samples so far have been passed to [`Options::save`], or after a short limit.
    pub fn wait_for_round(&self) {
        let (start_ns, start) = (os::now_ns(), Instant::now());
        // Before the delay has passed, there are no rounds and no samples.
        let is_behind = |collector: &Collector| (1..start_ns).contains(&collector.last_round_ns());
        while start.elapsed() < 4 * collector::MAX_PAUSE
            && self.0.try_lock().ok().is_none_or(|it| it.as_ref().is_some_and(is_behind))
        {
            thread::sleep(Duration::from_millis(1));
        }
    }

    /// Stops sampling and names the frames. Other threads may go on running. A second call gives
    /// an empty recording.
    pub fn finish(&self) -> Recording {
        let Some(collector) = lock(&self.0).take() else { return Recording::default() };
        on_large_stack(|| collector.finish())
    }
}

fn collect(collector: &Mutex<Option<Collector>>) {
    let round = || lock(collector).as_mut()?.round();
    while let Some(pause) = round() {
        thread::sleep(pause);
    }
}
