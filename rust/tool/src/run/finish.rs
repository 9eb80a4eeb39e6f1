//! The end of a queue, and the three ends of a run: `hsa_shut_down`, exit, and the destructor.

use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use rocprof_guest::exit::MAX_SUDDEN_END_WAIT;
use rocprof_guest::{lock, os};

use super::Run;
use crate::host::{Host, Queue};
use crate::queues::Marks;
use crate::{console, error_marker, messages};

const POLL: Duration = Duration::from_micros(200);
/// How long an ending waits for another thread to end, or to be held.
const JOIN_TIMEOUT: Duration = Duration::from_millis(500);
/// How long dispatching threads get to reach their next callback, where they are held.
const QUIESCE_INTERVAL: Duration = Duration::from_millis(50);
/// With ctx-wait off, the collectors get this long for the kernels that have already ended.
const CATCH_UP: Duration = Duration::from_millis(50);
/// The kernel timeout on the handler thread, for which the kernels in flight may be waiting.
const HANDLER_THREAD_TIMEOUT: Duration = Duration::from_secs(1);

/// A bound on a whole wait, and what a warning says of it.
struct Limit {
    time: Duration,
    cause: String,
}

impl Limit {
    fn of_sudden_end() -> Self {
        let cause = format!("that waits only {MAX_SUDDEN_END_WAIT:?} for the GPU");
        Self { time: MAX_SUDDEN_END_WAIT, cause }
    }
}

impl<H: Host> Run<H> {
    /// The host does not wait for a queue's kernels before it destroys the queue.
    pub fn on_queue_destroy(&self, queue: Queue) {
        let marks = self.queues.mark(&self.host, Some(queue));
        self.drain(Some(queue), &marks, None, "when their queue was destroyed");
        self.give_up(Some(queue), 0, "when their queue was destroyed");
        self.collectors.join_stopped(JOIN_TIMEOUT);
        self.forwarder.on_queue_destroy(&self.host, queue);
        self.queues.remove(queue);
    }

    /// `hsa_shut_down`, after which the host is gone but the process goes on.
    pub fn on_unload(&self) {
        if !self.is_closed() {
            self.drain_all(None, "at hsa_shut_down");
            // A collector that woke after the host was unmapped would crash the program.
            let has_waited = self.plan.waits_at_exit;
            self.close(if has_waited { JOIN_TIMEOUT } else { self.plan.kernel_timeout });
            self.contexts.take_idle().into_iter().for_each(|slot| self.close_slot(slot));
        }
        self.forwarder.stop(&self.host);
    }

    /// `_exit`. The callbacks stay, because removing them would crash a thread that is dispatching.
    pub fn on_immediate_exit(&self) {
        if !self.is_closed() {
            self.drain_all(Some(Limit::of_sudden_end()), "at _exit");
            self.close(QUIESCE_INTERVAL);
        }
    }

    /// The exit has begun, but the program's objects are still there for the stream callbacks that
    /// run during a wait. Other threads may go on, so only as many kernels are waited for as there are now.
    pub fn before_exit_handlers(&self) {
        if self.is_closed() || !self.plan.waits_at_exit {
            return;
        }
        let marks = self.queues.mark(&self.host, None);
        let left =
            self.queues.backlog(&self.host, &marks) + self.collectors.unfinished(None) as u64;
        let enough = self.contexts.releases() + left;
        // A context is released just before its record is written, and so this waits for one more.
        let waited = self.wait_for(None, &marks, None, || self.contexts.releases() > enough);
        // An exit handler may end the process before the flusher wakes.
        self.output.flush();
        *lock(&self.early_stall) = waited.err();
    }

    /// An `atexit` handler: the last moment at which the host can still finish a dispatch.
    pub fn on_exit(&self) {
        if self.is_closed() {
            return;
        }
        let drained = self.drain_all(None, "at exit");
        // Collectors that were given up must leave the host before it frees its state.
        self.collectors.join_stopped(JOIN_TIMEOUT);
        self.gate.start_grace();
        // A thread that is inside the host when that ends, or loses its callbacks, would crash. So
        // wait while threads are still arriving at the gate, which holds them. Some wait for a
        // kernel first, and so the handler thread is held only afterwards.
        let mut previous_count = (!self.gate.has_other_dispatchers()).then_some(0);
        let deadline = Instant::now() + JOIN_TIMEOUT;
        while previous_count != Some(self.gate.refused()) && Instant::now() < deadline {
            previous_count = Some(self.gate.refused());
            thread::sleep(QUIESCE_INTERVAL);
        }
        // The host is about to free what it uses on the handler thread.
        if (!drained || self.gate.refused() > 0) && !self.on_handler_thread() {
            self.host.probe_handler_thread();
            let deadline = Instant::now() + JOIN_TIMEOUT;
            while !self.handler_thread_held.load(Relaxed) && Instant::now() < deadline {
                thread::sleep(POLL);
            }
        }
        if self.host_finalised_early {
            self.disconnect();
        }
    }

    /// The program is about to be replaced, unless that fails. So nothing ends here: the records
    /// are brought up to date, and the counts are stored as final until the failure is known.
    pub fn on_exec(&self, has_failed: bool) {
        if self.is_closed() {
            return;
        }
        if !has_failed {
            let marks = self.queues.mark(&self.host, None);
            self.drain(None, &marks, Some(Limit::of_sudden_end()), "at exec");
        }
        self.save_counts(!has_failed);
    }

    /// The library's destructor, which follows the program's own exit handlers.
    pub fn on_finalise(&self) {
        if !self.is_closed() {
            self.disconnect();
        } else if let late @ 1.. = self.late_kernels.load(Relaxed) {
            self.save_counts(true);
            console::warn(format!(
                "{late} kernels that were launched during the exit have no record, because the host \
                 is preloaded and ends before the program does. 'rocprof-rs run' keeps them"
            ));
        }
    }

    /// A kernel passes by the host after [`Self::disconnect`].
    pub fn on_late_kernel(&self) {
        self.late_kernels.fetch_add(1, Relaxed);
    }

    /// Without callbacks, the host passes later packets on and needs none of its state.
    fn disconnect(&self) {
        self.host.remove_callbacks();
        self.close(JOIN_TIMEOUT);
    }

    /// Runs on the handler thread, when `Host::probe_handler_thread` has asked for it.
    pub fn on_probe(&self) {
        self.handler_thread.store(os::current_thread(), Relaxed);
        self.throttle.probe_answered();
        if self.gate.grace_has_started() {
            self.handler_thread_held.store(true, Relaxed);
            self.gate.hold_thread();
        }
    }

    /// `limit` bounds the whole wait, which otherwise lasts as long as kernels keep ending.
    fn drain_all(&self, limit: Option<Limit>, moment: &str) -> bool {
        let marks = self.queues.mark(&self.host, None);
        self.gate.begin(marks.clone());
        self.drain(None, &marks, self.limit_at_exit().or(limit), moment)
    }

    fn limit_at_exit(&self) -> Option<Limit> {
        if !self.plan.waits_at_exit {
            return Some(Limit { time: CATCH_UP, cause: "ctx-wait is off".into() });
        }
        // The program is not kept waiting a second time for the same kernel.
        lock(&self.early_stall).take().map(|cause| Limit { time: CATCH_UP, cause })
    }

    /// Collects the marked dispatches, or gives up on them and says so. True if none was left.
    fn drain(
        &self,
        only: Option<Queue>,
        marks: &Marks,
        limit: Option<Limit>,
        moment: &str,
    ) -> bool {
        let Err(cause) = self.wait_for(only, marks, limit, || false) else { return true };
        let backlog = self.queues.backlog(&self.host, marks);
        self.give_up(only, backlog, &format!("{moment}, and {cause}"));
        false
    }

    /// Waits until the marked dispatches are collected, or `is_enough`. Otherwise it gives the cause.
    fn wait_for(
        &self,
        only: Option<Queue>,
        marks: &Marks,
        limit: Option<Limit>,
        is_enough: impl Fn() -> bool,
    ) -> Result<(), String> {
        let (timeout, reason) = match self.plan.kernel_timeout {
            timeout if self.on_handler_thread() && timeout > HANDLER_THREAD_TIMEOUT => (
                HANDLER_THREAD_TIMEOUT,
                "they may be waiting for the callback that is ending the program",
            ),
            timeout => (timeout, "ROCP_KERNEL_TIMEOUT"),
        };
        let start = Instant::now();
        let mut progress = (None, start);
        loop {
            // In this order: a packet leaves the backlog only after its callback has returned.
            let left = (self.queues.backlog(&self.host, marks), self.collectors.unfinished(only));
            if left == (0, 0) || is_enough() {
                return Ok(());
            } else if let Some(limit) = limit.as_ref().filter(|it| start.elapsed() >= it.time) {
                return Err(limit.cause.clone());
            } else if progress.0 != Some(left) {
                progress = (Some(left), Instant::now());
            } else if progress.1.elapsed() >= timeout {
                return Err(format!("none finished for {timeout:?} ({reason})"));
            }
            thread::sleep((start.elapsed() / 50).clamp(POLL, 100 * POLL));
        }
    }

    /// Ends the collectors, waiting `timeout` for them, and prints the summary. This is safe after
    /// the host's destructor. The forwarder runs on, since the program may still wait for a kernel.
    fn close(&self, timeout: Duration) {
        self.closed.store(true, Relaxed);
        self.collectors.refuse_new();
        self.give_up(None, 0, "when the process ended");
        self.collectors.join_stopped(timeout);
        self.flusher.stop();
        error_marker::remove();
        self.output.pause();
        let counts = self.save_counts(true);
        console::print(messages::summary(counts, self.output.folder.as_deref()));
        if let Some(folder) = self.output.absolute_folder.as_deref().filter(|_| counts.written > 0)
        {
            crate::post_processing::warn_of_overwriting(folder);
        }
        if self.gate.refused() > 0 {
            console::warn(
                "other threads went on dispatching while the program was ending; those kernels are not profiled",
            );
        }
        if counts.seen == counts.filtered {
            console::warn(messages::why_nothing_was_recorded(
                &lock(&self.selector).history,
                &self.plan,
            ));
        }
    }

    fn give_up(&self, only: Option<Queue>, backlog: u64, circumstances: &str) {
        let (unfinished, left) = self.collectors.stop(only);
        self.abandon(left);
        unfinished.iter().for_each(|_| _ = self.contexts.release(None));
        if let Some(warning) = messages::unfinished(unfinished, backlog, circumstances) {
            console::warn(warning);
        }
    }
}
