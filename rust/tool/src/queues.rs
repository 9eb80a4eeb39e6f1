//! The program's live queues, and the packets in them that the host has not shown us yet.
//!
//! When a hardware queue is full, ROCr holds back the program's later packets and makes their
//! dispatch callbacks as room appears. A program can reach `exit` long before that.

use std::sync::Mutex;

use rocprof_collect::{Queue, WriteIndexes};
use rocprof_guest::lock;

use crate::host::Host;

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

    /// A snapshot of one queue, or of all.
    pub fn write_indexes(&self, host: &impl Host, filter: Option<Queue>) -> WriteIndexes {
        let live = lock(&self.0);
        let queues = live.iter().filter(|queue| queue.matches(filter));
        WriteIndexes(queues.map(|&queue| (queue, end_of_packets(host, queue))).collect())
    }

    /// How many of the snapshot's packets are still held back.
    pub fn backlog(&self, host: &impl Host, written: &WriteIndexes) -> u64 {
        let live = lock(&self.0);
        let held_back = |&(queue, end): &(Queue, u64)| {
            let position = host.queue_position(queue);
            // A new queue may have taken the address of the one in the snapshot.
            end.min(position.write_index).saturating_sub(position.read_index)
        };
        written.0.iter().filter(|(queue, _)| live.contains(queue)).map(held_back).sum()
    }
}

/// The index after the last valid packet. The write index may be higher for good, if the thread
/// that has reserved a slot is the one that exits.
fn end_of_packets(host: &impl Host, queue: Queue) -> u64 {
    let position = host.queue_position(queue);
    let end = position.write_index.min(position.read_index + position.capacity);
    let last = (position.read_index..end).rfind(|&index| host.has_packet(queue, index));
    last.map_or(position.read_index, |last| last + 1)
}
