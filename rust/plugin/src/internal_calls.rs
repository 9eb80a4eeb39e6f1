//! Separates the plugin's calls of HIP, HSA and roctx from the program's, to keep them out of the
//! trace.

use crate::bridge::ffi::{CallKind, Callback};

/// The threads on which the plugin has made calls.
#[derive(Default)]
pub struct InternalCalls {
    threads: Vec<InternalThread>,
}

struct InternalThread {
    tid: u32,
    /// Before and after these times, one of the program's threads may have the same id.
    begin: u64,
    end: u64,
    /// How many of its roctx, HSA and HIP calls roctracer has delivered.
    delivered: [u64; 3],
}

impl InternalCalls {
    pub fn begin(&mut self, tid: u32, time: u64) {
        self.threads.push(InternalThread { tid, begin: time, end: u64::MAX, delivered: [0; 3] });
    }

    pub fn end(&mut self, tid: u32, time: u64) {
        for thread in self.threads.iter_mut().filter(|thread| thread.is_running(tid)) {
            thread.end = time;
        }
    }

    /// Forgets the threads that ended before `time`, once roctracer has delivered their calls.
    pub fn forget_before(&mut self, time: u64) {
        self.threads.retain(|thread| thread.end >= time);
    }

    /// Whether the call is ours. If so, it is counted.
    #[inline]
    pub fn take(&mut self, call: &Callback) -> bool {
        let is_caller = |thread: &&mut InternalThread| {
            thread.tid == call.tid && (thread.begin..=thread.end).contains(&call.begin)
        };
        let Some(thread) = self.threads.iter_mut().find(is_caller) else { return false };
        let kinds = [CallKind::Roctx, CallKind::Hsa, CallKind::Hip];
        if let Some(index) = kinds.iter().position(|&kind| kind == call.kind) {
            thread.delivered[index] += 1;
        }
        true
    }

    /// The most calls of one API that have been delivered for a running thread.
    pub fn delivered(&self, tid: u32) -> u64 {
        let threads = self.threads.iter().filter(|thread| thread.is_running(tid));
        threads.flat_map(|thread| thread.delivered).max().unwrap_or(0)
    }
}

impl InternalThread {
    fn is_running(&self, tid: u32) -> bool {
        self.tid == tid && self.end == u64::MAX
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_thread_may_have_the_same_id_earlier_or_later() {
        let call = |tid, begin| Callback {
            kind: CallKind::Hip,
            domain: 3,
            operation: 0,
            pid: 1,
            tid,
            begin,
            end: begin,
            id: 1,
            has_text: false,
            text: &[],
        };
        let mut calls = InternalCalls::default();
        calls.begin(5, 100);
        assert!(
            calls.take(&call(5, 150)) && !calls.take(&call(6, 150)) && !calls.take(&call(5, 99))
        );
        assert_eq!(calls.delivered(5), 1);
        calls.end(5, 200);
        assert!(calls.take(&call(5, 200)) && !calls.take(&call(5, 201)));
    }
}
