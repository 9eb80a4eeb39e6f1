//! Whether collection was on when a packet was written, for packets that the host shows only later.
//!
//! ROCr holds packets back while a hardware queue is full. A kernel that was launched inside a range
//! may thus get its dispatch callback long after the range has closed.

use std::collections::VecDeque;

use rocprof_control::Cause;

use crate::gpu::Queue;

/// The index after a run of packets, and why collection was off when they were written.
type Packets = (u64, Option<Cause>);

/// For each queue that had packets held back at a change, those packets, oldest first.
#[derive(Default)]
pub struct HeldBack(Vec<(Queue, VecDeque<Packets>)>);

impl HeldBack {
    /// Notes the state of the packets before `end` that have none yet.
    pub fn add(&mut self, queue: Queue, end: u64, cause: Option<Cause>) {
        match self.0.iter_mut().find(|(known, _)| *known == queue) {
            Some((_, runs)) if runs.back().is_some_and(|last| last.0 >= end) => {}
            Some((_, runs)) => runs.push_back((end, cause)),
            None => self.0.push((queue, [(end, cause)].into())),
        }
    }

    /// The state of a packet, or `None` if it was written since the last change. A queue's packets
    /// must come in order.
    #[inline]
    pub fn take(&mut self, queue: Queue, index: u64) -> Option<Option<Cause>> {
        let (_, runs) = self.0.iter_mut().find(|(known, _)| *known == queue)?;
        while runs.front()?.0 <= index {
            runs.pop_front();
        }
        runs.front().map(|&(_, cause)| cause)
    }

    /// Forgets a queue, because a new one may get its address.
    pub fn remove(&mut self, queue: Queue) {
        self.0.retain(|(known, _)| *known != queue);
    }
}
