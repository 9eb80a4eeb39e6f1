//! The end of a queue, and the three ends of a run: `hsa_shut_down`, exit, and the last moment.

use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use rocprof_guest::lock;

use super::Run;
use crate::host::{Host, Queue};
use crate::queues::Marks;
use crate::{console, messages};

const POLL: Duration = Duration::from_micros(200);
/// How long the exit waits for the handler thread to come to rest.
const HOLD_PATIENCE: Duration = Duration::from_millis(500);
/// How long dispatching threads get to reach their next callback, where they are held.
const SETTLE: Duration = Duration::from_millis(50);

impl<H: Host> Run<H> {
    /// The host does not wait for a queue's kernels before it destroys the queue.
    pub fn on_queue_destroy(&self, queue: Queue) {
        let marks = self.queues.mark(&self.host, Some(queue));
        self.drain(Some(queue), &marks, true, "when their queue was destroyed");
        self.queues.remove(queue);
    }

    /// `hsa_shut_down`, after which the host is gone but the process goes on.
    pub fn on_unload(&self) {
        if self.is_closed() {
            return;
        }
        self.drain_all("at hsa_shut_down");
        self.close();
        self.flights.take_idle().into_iter().for_each(|flight| self.host.close(flight.context));
    }

    /// An `atexit` handler: the last moment at which the host can still finish a dispatch.
    pub fn on_exit(&self) {
        if self.is_closed() {
            return;
        }
        let drained = self.drain_all("at exit");
        self.gate.start_grace();
        // Threads that were dispatching during the wait must be held before the host ends, or
        // loses its callbacks, under them. Each one that arrives adds to the count. Some wait for
        // a kernel first, so the handler thread is held only afterwards.
        let (mut refused, deadline) = (0, Instant::now() + HOLD_PATIENCE);
        while refused != self.gate.refused() && Instant::now() < deadline {
            refused = self.gate.refused();
            thread::sleep(SETTLE);
        }
        // The host is about to free what its own part of a completion handler uses.
        if (!drained || self.gate.refused() > 0) && !self.on_handler_thread() {
            self.host.probe_handler_thread();
            let deadline = Instant::now() + HOLD_PATIENCE;
            while !self.handler_thread_held.load(Relaxed) && Instant::now() < deadline {
                thread::sleep(POLL);
            }
        }
        if self.host_finalised_early {
            self.close();
        }
    }

    /// The library's destructor, which follows the program's own exit handlers.
    pub fn on_finalise(&self) {
        if !self.is_closed() {
            self.close();
        }
    }

    /// Runs on the handler thread, when `Host::probe_handler_thread` has asked for it.
    pub fn on_probe(&self) {
        self.note_handler_thread();
        self.throttle.probe_answered();
        self.pace.probe_answered();
        if self.gate.grace_has_started() {
            self.handler_thread_held.store(true, Relaxed);
            self.gate.hold_thread();
        }
    }

    fn drain_all(&self, moment: &str) -> bool {
        let marks = self.queues.mark(&self.host, None);
        self.gate.begin(marks.clone());
        self.drain(None, &marks, self.plan.waits_at_exit, moment)
    }

    /// Collects the marked dispatches, or gives up on them and says so. True if none was left.
    fn drain(&self, only: Option<Queue>, marks: &Marks, wait: bool, moment: &str) -> bool {
        let start = Instant::now();
        let mut progress = (None, start);
        let (cause, backlog) = loop {
            self.collect_ready(None);
            // In this order: a packet leaves the backlog only after its callback has returned.
            let left = (self.queues.backlog(&self.host, marks), self.flights.outstanding(only));
            if left == (0, 0) {
                return true;
            } else if !wait {
                break ("ctx-wait is off".into(), left.0);
            } else if self.on_handler_thread() {
                break ("a completion callback cannot wait for them".into(), left.0);
            } else if progress.0 != Some(left) {
                progress = (Some(left), Instant::now());
            } else if progress.1.elapsed() >= self.plan.kernel_timeout {
                let timeout = self.plan.kernel_timeout;
                break (format!("none finished for {timeout:?} (ROCP_KERNEL_TIMEOUT)"), left.0);
            }
            // Ever more slowly, because each look at a queue shows in an HSA trace.
            thread::sleep((start.elapsed() / 50).clamp(POLL, 100 * POLL));
        };
        self.give_up(only, backlog, &format!("{moment}, and {cause}"));
        false
    }

    /// Prints the summary. This is safe after the host's destructor.
    fn close(&self) {
        self.closed.store(true, Relaxed);
        self.host.remove_callbacks();
        self.flights.close();
        self.give_up(None, 0, "when the process ended");
        let counts = self.account(true);
        console::print(messages::summary(counts, self.output.folder.as_deref()));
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
        let mut unfinished = Vec::new();
        self.flights.abandon(only, |flight| {
            unfinished
                .extend(flight.wanted.as_ref().map(|w| (w.launch.index, w.kernel.name.clone())));
        });
        if let Some(warning) = messages::unfinished(unfinished, backlog, circumstances) {
            console::warn(warning);
        }
    }
}
