//! Samples the call stacks of every thread of the process that it runs in.
//!
//! A *running* thread is interrupted by a timer on its own CPU clock, and unwinds itself in the
//! signal handler. A *waiting* thread gets no signal, which would cut its system call short: the
//! collector, a thread of ours, unwinds it from outside. Addresses get names only at the end.
//!
//! ```no_run
//! use std::time::Duration;
//! use rocprof_sampling::{Options, Sampler};
//!
//! let sampler = Sampler::start(Options {
//!     period: Duration::from_millis(10),
//!     delay: Duration::ZERO,
//!     has_timeline: false,
//!     own_threads: &[],
//!     save: |_| (),
//!     on_end: || (),
//! })?;
//! // The program runs.
//! let recording = sampler.finish();
//! for thread in &recording.threads {
//!     for (stack, totals) in thread.stacks() {
//!         let innermost = recording.frames(thread, stack).pop().unwrap();
//!         println!("{} ns in {}", totals.cpu.sum_ns, innermost.function);
//!     }
//! }
//! # Ok::<(), rocprof_sampling::Error>(())
//! ```

mod collector;
mod debug_file;
mod frame_pointer;
mod machine;
mod modules;
mod os;
mod probe;
mod procfs;
mod recording;
mod ring;
mod rules;
mod saved;
mod signal;
mod signal_stack;
mod store;
mod symbols;
mod unwind;
mod watch;

use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{env, io, thread};

use rocprof_guest::lock;

use collector::Collector;
pub use recording::Recording;
pub use saved::{Change, SavedSamples};
pub use signal_stack::sigaltstack;
pub use store::{Sample, Spread, StackId, Thread, Totals};
pub use symbols::Frame;

const COLLECTOR_NAME: &str = "rocprof-sampler";
/// DWARF and mangled names are read recursively, and any thread may be the one that exits.
const NAMING_STACK_BYTES: usize = 16 << 20;

/// What to sample.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The CPU time between two samples of a thread.
    pub period: Duration,
    /// The time before sampling begins.
    pub delay: Duration,
    /// Whether to keep samples in order of time, besides their totals.
    pub has_timeline: bool,
    /// The names of threads that are the profiler's, not the program's.
    pub own_threads: &'static [&'static str],
    /// Takes what is new after each round, on the collector's thread, which has none of the
    /// program's file descriptors. [`SavedSamples`] makes a recording of it.
    pub save: fn(&[Change]),
    /// Called on the collector's thread before it ends.
    pub on_end: fn(),
}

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

/// Sampling in progress. A forked child must leave its parent's alone, and start its own.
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
        // This thread keeps the program's descriptors, for it runs the exit handlers if the
        // program's own threads have all ended.
        let keep = move || {
            // Most forked children are gone by then, and have cost only one thread.
            thread::sleep(options.delay.min(collector::LONGEST_PAUSE));
            let apart = Arc::clone(&shared);
            let collecting = rocprof_guest::Thread::start(COLLECTOR_NAME, move || {
                if os::leave_descriptor_table() {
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

    /// Stops sampling and names the frames. Other threads may go on running. A second call gives
    /// an empty recording.
    pub fn finish(&self) -> Recording {
        let Some(collector) = lock(&self.0).take() else { return Recording::default() };
        on_naming_stack(|| collector.finish())
    }
}

fn on_naming_stack(name: impl FnOnce() -> Recording) -> Recording {
    machine::on_stack(&mut vec![0; NAMING_STACK_BYTES], name)
        .unwrap_or_else(|_| Recording::failed())
}

fn collect(collector: &Mutex<Option<Collector>>) {
    let round = || lock(collector).as_mut()?.round();
    while let Some(pause) = round() {
        thread::sleep(pause);
    }
}
