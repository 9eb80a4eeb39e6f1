//! Samples the call stacks of every thread of the process that it runs in.
//!
//! A *running* thread is interrupted by a timer on its CPU clock, and unwinds itself in the signal
//! handler. A *waiting* thread gets no signal, because that would interrupt its system call. The
//! collector thread unwinds it from outside. Addresses are symbolised only at the end.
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

mod code_map;
mod collector;
mod debug_file;
mod frame_pointer;
mod machine;
mod memory;
mod modules;
mod os;
mod probe;
mod procfs;
mod python;
mod recording;
mod ring;
mod rules;
mod runtimes;
mod sampler;
mod saved;
mod signal;
mod signal_stack;
mod store;
mod symbols;
mod unwind;
mod watch;

pub use collector::Options;
pub use recording::Recording;
pub use sampler::{Error, Sampler};
pub use saved::{Change, SavedSamples};
pub use signal_stack::sigaltstack;
pub use store::{Durations, Sample, StackId, Thread, Totals};
pub use symbols::Frame;
