//! What a library needs to live in someone else's process: its streams, files and threads, its
//! `fork` and exit, its identity, and a `log` backend.

pub mod exit;
pub mod file;
pub mod fork;
pub mod guard;
pub mod identity;
pub mod imports;
mod latch;
mod latest;
pub mod logging;
pub mod maps;
pub mod os;
mod per_process;
pub mod roctracer;
mod thread;
mod ticker;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use latch::Latch;
pub use latest::Latest;
pub use per_process::PerProcess;
pub use thread::Thread;
pub use ticker::Ticker;

/// Locks a mutex even if a panic poisoned it: the records so far still have to be accounted for.
#[inline]
pub fn lock<S>(mutex: &Mutex<S>) -> MutexGuard<'_, S> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
