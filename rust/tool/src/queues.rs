//! The program's live queues, and the packets in them that the host has not shown us yet.
//!
//! When a hardware queue is full, ROCr holds back the program's later packets and makes their
//! dispatch callbacks as room appears. A program can reach `exit` long before that.

use std::sync::Mutex;

use rocprof_guest::lock;

use crate::host::{Host, Queue};

/// For some queues, how many packets the program had written at one moment.
#[derive(Clone, Default)]
pub struct Marks(Vec<(Queue, u64)>);

impl Marks {
    /// Whether the packet was written before the marks were taken.
    pub fn cover(&self, queue: Queue, queue_index: u64) -> bool {
        self.0.iter().any(|&(marked, written)| marked == queue && queue_index < written)
    }

    /// Covers all of the queue's later packets too.
    pub fn extend_over(&mut self, queue: Queue) {
        if !self.cover(queue, u64::MAX - 1) {
            self.0.push((queue, u64::MAX));
        }
    }
}

/// Queues are read only under this lock, which destroying one also takes.
#[derive(Default)]
pub struct Queues(Mutex<Vec<Queue>>);

impl Queues {
    pub fn add(&self, queue: Queue) {
        lock(&self.0).push(queue);
    }

    pub fn remove(&self, queue: Queue) {
        lock(&self.0).retain(|&live| live != queue);
    }

    /// Marks one queue, or all.
    pub fn mark(&self, host: &impl Host, only: Option<Queue>) -> Marks {
        let live = lock(&self.0);
        let wanted = live.iter().filter(|queue| queue.is_among(only));
        Marks(wanted.map(|&queue| (queue, end_of_packets(host, queue))).collect())
    }

    /// How many of the marked packets are still held back.
    pub fn backlog(&self, host: &impl Host, marks: &Marks) -> u64 {
        let live = lock(&self.0);
        let held_back = |&(queue, marked): &(Queue, u64)| {
            let position = host.queue_position(queue);
            // A new queue may have taken the address of the marked one.
            marked.min(position.written).saturating_sub(position.seen)
        };
        marks.0.iter().filter(|(queue, _)| live.contains(queue)).map(held_back).sum()
    }
}

/// A thread that has reserved a place may never fill it, if it is the one that exits.
fn end_of_packets(host: &impl Host, queue: Queue) -> u64 {
    let position = host.queue_position(queue);
    let mut places = position.seen..position.written.min(position.seen + position.capacity);
    places.rfind(|&index| host.has_packet(queue, index)).map_or(position.seen, |last| last + 1)
}
