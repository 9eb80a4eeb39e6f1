//! The buffer that a thread has filled, on its way to the trace's file.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use rocprof_guest::lock;
use rocprof_perfetto::live::Buffer;

use super::file::TraceFile;

/// Passes a thread's full buffer to the writer thread.
#[derive(Default)]
pub struct Outbox {
    pub(super) pending: Mutex<PendingBuffer>,
    /// Lets the writer skip idle threads without locking.
    pub(super) is_waiting: AtomicBool,
}

#[derive(Default)]
pub(super) struct PendingBuffer {
    /// Empty once it is written.
    pub buffer: Buffer,
    /// The file offset at which it was last written.
    pub offset: u64,
}

impl PendingBuffer {
    pub fn write(&mut self, file: &TraceFile) {
        if !self.buffer.bytes().is_empty() {
            self.offset = file.append(self.buffer.bytes());
            self.buffer.clear();
        }
    }
}

impl Outbox {
    /// Writes the buffer, if one is waiting.
    pub fn write(&self, file: &TraceFile) {
        if self.is_waiting.load(Relaxed) && self.is_waiting.swap(false, SeqCst) {
            lock(&self.pending).write(file);
        }
    }
}
