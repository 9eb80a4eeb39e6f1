//! Tells the plugin's own calls of HIP, HSA and roctx from the program's.

use crate::bridge::ffi::{CallKind, Callback};

/// The threads on which the plugin has made calls.
#[derive(Default)]
pub struct OwnCalls {
    threads: Vec<OwnThread>,
}

struct OwnThread {
    tid: u32,
    /// Before and after these times, a thread of the program's may have the same id.
    begin: u64,
    end: u64,
    /// How many of its roctx, HSA and HIP calls roctracer has delivered.
    delivered: [u64; 3],
}

impl OwnCalls {
    pub fn begin(&mut self, tid: u32, time: u64) {
        self.threads.push(OwnThread { tid, begin: time, end: u64::MAX, delivered: [0; 3] });
    }

    pub fn end(&mut self, tid: u32, time: u64) {
        self.threads.iter_mut().filter(|it| it.is_running(tid)).for_each(|it| it.end = time);
    }

    /// Forgets the threads that ended before `time`, once roctracer has delivered their calls.
    pub fn forget_before(&mut self, time: u64) {
        self.threads.retain(|thread| thread.end >= time);
    }

    /// Whether the call is ours. If so, it is counted.
    #[inline]
    pub fn take(&mut self, call: &Callback) -> bool {
        let made_it =
            |it: &&mut OwnThread| it.tid == call.tid && (it.begin..=it.end).contains(&call.begin);
        let Some(thread) = self.threads.iter_mut().find(made_it) else { return false };
        let kinds = [CallKind::Roctx, CallKind::Hsa, CallKind::Hip];
        if let Some(place) = kinds.iter().position(|&kind| kind == call.kind) {
            thread.delivered[place] += 1;
        }
        true
    }

    /// The most calls of one API that have been delivered for a running thread.
    pub fn delivered(&self, tid: u32) -> u64 {
        let threads = self.threads.iter().filter(|thread| thread.is_running(tid));
        threads.flat_map(|thread| thread.delivered).max().unwrap_or(0)
    }
}

impl OwnThread {
    fn is_running(&self, tid: u32) -> bool {
        self.tid == tid && self.end == u64::MAX
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_of_the_programs_may_have_our_id_earlier_or_later() {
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
        let mut own = OwnCalls::default();
        own.begin(5, 100);
        assert!(own.take(&call(5, 150)) && !own.take(&call(6, 150)) && !own.take(&call(5, 99)));
        assert_eq!(own.delivered(5), 1);
        own.end(5, 200);
        assert!(own.take(&call(5, 200)) && !own.take(&call(5, 201)));
    }
}
