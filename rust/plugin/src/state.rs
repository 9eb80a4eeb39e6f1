//! The process's trace, and the lock that guards it.
//!
//! The library is never unmapped, so the trace outlives `hsa_shut_down`.

use std::sync::Mutex;

use log::warn;
use rocprof_guest::{PerProcess, Ticker, lock};

use crate::trace::Trace;

pub static PLUGIN: PerProcess<Mutex<Plugin>> = PerProcess::new();

#[derive(Default)]
pub struct Plugin {
    /// It stays after `finalize`, so that the next `initialize` adds to its files.
    pub trace: Option<Trace>,
    pub is_open: bool,
    /// `None` if no thread could be started or the process is ending. Each call's line is then
    /// written at once. The thread is never joined, because it may be waiting for this lock.
    pub flusher: Option<Ticker>,
}

impl Plugin {
    /// The trace, between `initialize` and `finalize`.
    #[inline]
    pub fn open_trace(&mut self) -> Option<&mut Trace> {
        self.trace.as_mut().filter(|_| self.is_open)
    }
}

/// Runs `work` under the lock. Returns `None` if this process has no plugin, or after a panic.
#[inline]
pub fn with_plugin<T>(work: impl FnOnce(&mut Plugin) -> Option<T>) -> Option<T> {
    let on_interrupt =
        || warn!("the program exits from a signal handler; the last trace records are lost");
    PLUGIN.enter_exclusively(|plugin| work(&mut lock(plugin)), on_interrupt)?
}

/// Like [`with_plugin`], for the trace while it is open.
#[inline]
pub fn with_trace<T>(work: impl FnOnce(&mut Trace) -> T) -> Option<T> {
    with_plugin(|plugin| plugin.open_trace().map(work))
}
