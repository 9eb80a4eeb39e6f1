//! The host's part in the end of a queue or of a run. The recorder does the waiting.

use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use log::warn;
use rocprof_collect::{
    Backend, DispatchLabel, Ending, JOIN_TIMEOUT, QUIESCE_INTERVAL, Queue, WriteIndexes,
};
use rocprof_guest::os;
use rocprof_records::results::DispatchIndex;
use rocprof_records::run_info::Counts;

use super::Run;
use crate::host::Host;
use crate::{error_marker, post_processing};

const POLL_INTERVAL: Duration = Duration::from_micros(200);

impl<H: Host> Run<H> {
    /// The host does not wait for a queue's kernels before it destroys the queue.
    pub fn on_queue_destroy(&self, queue: Queue) {
        self.recorder.drain_queue(self, queue);
        self.collectors.join_stopped(JOIN_TIMEOUT);
        self.forwarder.on_queue_destroy(self.host.signals(), queue);
        self.queues.remove(queue);
    }

    /// The forwarder runs on afterwards, because the program may still wait for a kernel. At
    /// `_exit` the callbacks stay too, because removing them would crash a thread that is
    /// dispatching.
    pub fn end(&self, ending: Ending) {
        if let Some(counts) = self.recorder.end(self, ending) {
            self.check_post_processing(counts);
        }
    }

    /// `hsa_shut_down`, after which the host is gone but the process goes on.
    pub fn on_unload(&self) {
        if !self.recorder.is_closed() {
            self.end(Ending::RuntimeShutdown);
            self.contexts.take_idle().into_iter().for_each(|slot| self.close_slot(slot));
        }
        self.forwarder.stop(self.host.signals());
    }

    /// The library's destructor, which follows the program's exit handlers.
    pub fn on_destructor(&self) {
        if !self.recorder.is_closed() {
            self.host.remove_callbacks();
            self.check_post_processing(self.recorder.close(self, JOIN_TIMEOUT));
        } else if let late @ 1.. = self.recorder.save_late_dispatches() {
            warn!(
                "{late} kernels that were launched during the exit have no record, because the host \
                 is preloaded and ends before the program does. 'rocprof-rs run' keeps them"
            );
        }
    }

    /// Runs on the handler thread, when `Host::probe_handler_thread` has asked for it.
    pub fn on_probe(&self) {
        self.handler_thread.store(os::current_thread(), Relaxed);
        self.throttle.probe_answered();
        let gate = self.recorder.exit_gate();
        if gate.grace_period_has_started() {
            self.handler_thread_is_blocked.store(true, Relaxed);
            gate.block_thread();
        }
    }

    fn check_post_processing(&self, counts: Counts) {
        if let Some(folder) = self.recorder.folder().filter(|_| counts.written > 0) {
            post_processing::warn_of_overwriting(folder);
        }
    }

    /// A thread would crash if it were inside the host when the host frees its state or loses its
    /// callbacks. So wait while threads are still arriving at the gate, which blocks them.
    fn block_dispatching_threads(&self) {
        let gate = self.recorder.exit_gate();
        gate.start_grace_period();
        let mut previous_count = (!gate.has_other_dispatchers()).then_some(0);
        let deadline = Instant::now() + JOIN_TIMEOUT;
        while previous_count != Some(gate.refused()) && Instant::now() < deadline {
            previous_count = Some(gate.refused());
            thread::sleep(QUIESCE_INTERVAL);
        }
    }

    /// The host is about to free what it uses on that thread.
    fn block_handler_thread(&self) {
        self.host.probe_handler_thread();
        let deadline = Instant::now() + JOIN_TIMEOUT;
        while !self.handler_thread_is_blocked.load(Relaxed) && Instant::now() < deadline {
            thread::sleep(POLL_INTERVAL);
        }
    }
}

impl<H: Host> Backend for Run<H> {
    fn kernel_symbol(&self, dispatch: &rocprof_collect::Dispatch<'_>) -> Option<Vec<u8>> {
        self.host.kernel_symbol(dispatch.agent, dispatch.kernel_object)
    }

    fn in_flight(&self, queue: Option<Queue>) -> usize {
        self.collectors.unfinished(queue)
    }

    fn has_in_flight_before(&self, queue: Queue, index: DispatchIndex) -> bool {
        self.collectors.may_begin_with(queue, |(oldest, _)| *oldest < index)
    }

    fn completed(&self) -> u64 {
        self.contexts.releases()
    }

    fn give_up(&self, queue: Option<Queue>) -> Vec<DispatchLabel> {
        if self.recorder.is_closed() {
            self.collectors.refuse_new();
        }
        let (labels, waiting) = self.collectors.stop(queue);
        self.abandon(waiting);
        for _ in &labels {
            self.contexts.release(None);
        }
        labels
    }

    fn write_indexes(&self, queue: Option<Queue>) -> WriteIndexes {
        self.queues.write_indexes(&self.host, queue)
    }

    fn backlog(&self, written: &WriteIndexes) -> u64 {
        self.queues.backlog(&self.host, written)
    }

    #[inline]
    fn on_handler_thread(&self) -> bool {
        self.handler_thread.load(Relaxed) == os::current_thread()
    }

    /// This is the last moment at which the host can finish a dispatch. The run stays open until
    /// our destructor, for the kernels of later exit handlers, unless the host ends before that.
    fn prepare_for_exit(&self, all_collected: bool) -> bool {
        // Collectors that were given up must leave the host before it frees its state.
        self.collectors.join_stopped(JOIN_TIMEOUT);
        // These come first, because some of them wait for a kernel, which needs the handler thread.
        self.block_dispatching_threads();
        let has_running_kernels = !all_collected || self.recorder.exit_gate().refused() > 0;
        if has_running_kernels && !self.on_handler_thread() {
            self.block_handler_thread();
        }
        if self.host_is_preloaded {
            self.host.remove_callbacks();
        }
        self.host_is_preloaded
    }

    /// This is safe after the host's destructor.
    fn shut_down(&self, timeout: Duration) {
        self.collectors.join_stopped(timeout);
        error_marker::remove();
    }
}
