//! The Rust interface.

mod category;
mod region;
mod track;

use std::sync::Arc;

pub use region::{Region, mark, pop, push, region};

use crate::recording::thread;
use crate::{lifecycle, process};

/// Starts the library, as its first region would: reads the settings and creates the trace.
pub fn init() {
    lifecycle::start();
}

/// Registers the calling thread, as its first region would, and returns its index: 0 for the main
/// thread, and from 1 for the others. Returns `None` if the library is switched off or finalised.
pub fn init_thread() -> Option<u32> {
    thread::register(lifecycle::start)
}

/// Makes each thread that registers from now on call `hook` with its index, before its first
/// region.
pub fn on_thread_start(hook: impl Fn(u32) + Send + Sync + 'static) {
    process::with(|process| process.thread_starts.push(Arc::new(hook)));
}

/// Makes each registered thread call `hook` with its index as it ends. Threads that are still
/// running when the process exits do not call it.
pub fn on_thread_stop(hook: impl Fn(u32) + Send + Sync + 'static) {
    process::with(|process| process.thread_stops.push(Arc::new(hook)));
}

/// Makes finalisation call `finalizer`, while regions can still be pushed and popped. Finalizers
/// run once, in the order of their registration.
pub fn on_finalize(finalizer: impl FnOnce() + Send + 'static) {
    lifecycle::start();
    process::with(|process| process.finalizers.push(Box::new(finalizer)));
}

/// Closes the regions that are open and completes the files, as the exit would. Later pushes and
/// pops are ignored. A process that leaves by `_exit` or `exec` without this leaves journals,
/// from which `rocprof-rs report` makes the files.
pub fn finalize() {
    lifecycle::finalize();
}
