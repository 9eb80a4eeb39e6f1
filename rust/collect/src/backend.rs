//! What the recorder needs from a back end, mostly in order to end a run.

use std::sync::Arc;
use std::time::Duration;

use rocprof_records::results::DispatchIndex;

use crate::dispatch::Dispatch;
use crate::gpu::Queue;

/// The index and the kernel name by which a warning lists a dispatch.
pub type DispatchLabel = (DispatchIndex, Arc<[u8]>);

/// A snapshot of how many packets the program had written to each of some queues.
#[derive(Clone, Default)]
pub struct WriteIndexes(pub Vec<(Queue, u64)>);

impl WriteIndexes {
    /// Whether the packet was written before the snapshot.
    pub(crate) fn includes(&self, queue: Queue, packet_index: u64) -> bool {
        self.0.iter().any(|&(known, end)| known == queue && packet_index < end)
    }

    /// Includes all of the queue's later packets too.
    pub(crate) fn include_all_of(&mut self, queue: Queue) {
        if !self.includes(queue, u64::MAX - 1) {
            self.0.push((queue, u64::MAX));
        }
    }
}

/// The dispatches that a back end has in flight. A `queue` of `None` stands for all queues.
///
/// The default methods suit a back end that writes each record during its dispatch callback.
#[expect(unused_variables, reason = "the names document the default methods")]
pub trait Backend {
    /// The mangled name of a dispatch's kernel. It is asked for once for each loaded kernel.
    fn kernel_symbol(&self, dispatch: &Dispatch<'_>) -> Option<Vec<u8>> {
        None
    }

    /// How many selected dispatches have no record yet.
    fn in_flight(&self, queue: Option<Queue>) -> usize {
        0
    }

    /// How many dispatches have finished or been given up on since the run began.
    fn completed(&self) -> u64 {
        0
    }

    /// Whether the queue may have a dispatch in flight whose index is below `index`.
    fn has_in_flight_before(&self, queue: Queue, index: DispatchIndex) -> bool {
        self.in_flight(Some(queue)) > 0
    }

    /// Stops waiting for the dispatches in flight, and returns them. They get no record.
    fn give_up(&self, queue: Option<Queue>) -> Vec<DispatchLabel> {
        Vec::new()
    }

    /// Takes a snapshot of the packets written so far, for [`Self::backlog`].
    fn write_indexes(&self, queue: Option<Queue>) -> WriteIndexes {
        WriteIndexes::default()
    }

    /// How many of those packets have had no dispatch callback yet. ROCr holds packets back while
    /// a hardware queue is full.
    fn backlog(&self, written: &WriteIndexes) -> u64 {
        0
    }

    /// Whether the caller is ROCr's thread for asynchronous handlers. The kernels in flight may
    /// need that thread, so it must not be kept waiting.
    fn on_handler_thread(&self) -> bool {
        false
    }

    /// Whether the calling thread may be held in its dispatch callback while the program exits.
    fn may_block_in_dispatch(&self) -> bool {
        !self.on_handler_thread()
    }

    /// Runs in each exit handler, after the wait for the kernels. Returns whether the run is to be
    /// closed now. If not, the back end must call [`Recorder::close`](crate::Recorder::close)
    /// later.
    fn prepare_for_exit(&self, all_collected: bool) -> bool {
        true
    }

    /// Runs when the run closes, just before its counts become final. Waits up to `timeout` for the
    /// threads that write records.
    fn shut_down(&self, timeout: Duration) {}
}
