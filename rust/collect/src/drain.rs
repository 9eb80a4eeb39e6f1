//! Ends a run: waits for the dispatches in flight, names those that do not finish, and closes the
//! output.

use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use log::warn;
use rocprof_guest::exit::MAX_IMMEDIATE_EXIT_WAIT;
use rocprof_guest::lock;
use rocprof_records::results::DispatchIndex;
use rocprof_records::run_info::Counts;

use crate::backend::{Backend, WriteIndexes};
use crate::ending::Ending;
use crate::gpu::Queue;
use crate::messages;
use crate::recorder::Recorder;

/// How long the end of a run waits for another thread.
pub const JOIN_TIMEOUT: Duration = Duration::from_millis(500);
const MIN_POLL: Duration = Duration::from_micros(200);
const MAX_POLL: Duration = Duration::from_millis(20);
/// When the program is not to be kept waiting, the kernels that have already ended still get this
/// long to be written.
const SHORT_WAIT: Duration = Duration::from_millis(50);
/// The kernel timeout on ROCr's handler thread, which the kernels in flight may be waiting for.
const HANDLER_THREAD_TIMEOUT: Duration = Duration::from_secs(1);
/// An exit from a signal handler stops waiting once no record has been written for this long.
const IDLE_TIMEOUT: Duration = Duration::from_millis(200);

/// A time limit, and the cause that a warning gives when it is reached.
struct Limit {
    time: Duration,
    cause: String,
}

impl Limit {
    fn at_immediate_exit() -> Self {
        let cause = format!("that waits only {MAX_IMMEDIATE_EXIT_WAIT:?} for the GPU");
        Self { time: MAX_IMMEDIATE_EXIT_WAIT, cause }
    }
}

impl Recorder {
    /// Collects what the ending leaves time for. Returns the final counts if this closed the run.
    pub fn end(&self, backend: &impl Backend, ending: Ending) -> Option<Counts> {
        if self.is_closed() {
            return None;
        }
        let join_timeout = match ending {
            Ending::ExitBegins => {
                self.wait_before_exit_handlers(backend);
                None
            }
            Ending::Exit => {
                let all_collected = self.drain_all(backend, None, "at exit");
                backend.prepare_for_exit(all_collected).then_some(JOIN_TIMEOUT)
            }
            Ending::ImmediateExit => {
                self.drain_all(backend, Some(Limit::at_immediate_exit()), "at _exit");
                Some(SHORT_WAIT)
            }
            // `exec` may fail, so the run stays open. Its counts are stored as final meanwhile.
            Ending::Exec => {
                let written = backend.write_indexes(None);
                self.drain(backend, None, &written, Some(Limit::at_immediate_exit()), "at exec");
                self.save_counts(true);
                None
            }
            Ending::ExecFailed => {
                self.save_counts(false);
                None
            }
            Ending::RuntimeShutdown => {
                self.drain_all(backend, None, "at hsa_shut_down");
                // A thread that woke inside the unmapped host would crash the program. So even with
                // ctx-wait off, the kernel that such a thread is reading gets time to finish.
                let options = self.options();
                Some(if options.waits_at_exit { JOIN_TIMEOUT } else { options.kernel_timeout })
            }
        };
        join_timeout.map(|timeout| self.close(backend, timeout))
    }

    /// Collects the dispatches of a queue that is about to be destroyed.
    pub fn drain_queue(&self, backend: &impl Backend, queue: Queue) {
        let (only, moment) = (Some(queue), "when their queue was destroyed");
        self.drain(backend, only, &backend.write_indexes(only), None, moment);
        give_up(backend, only, 0, moment);
        lock(&self.selector).held_back.remove(queue);
    }

    /// Waits for the kernels that have been launched so far, and writes their records. The run goes
    /// on. Returns false if one of them has not finished within the kernel timeout.
    pub fn write_all_so_far(&self, backend: &impl Backend) -> bool {
        let wait_until = |is_done: &dyn Fn() -> bool| {
            let start = Instant::now();
            while !self.is_closed() && !is_done() {
                if start.elapsed() >= self.options().kernel_timeout {
                    return false;
                }
                thread::sleep(MIN_POLL.max(start.elapsed() / 50).min(MAX_POLL));
            }
            true
        };
        if self.is_closed() {
            return true;
        }
        let written = backend.write_indexes(None);
        let are_shown = wait_until(&|| backend.backlog(&written) == 0);
        let next = DispatchIndex(self.dispatch_count());
        let is_collected =
            |&(queue, _): &_| wait_until(&|| !backend.has_in_flight_before(queue, next));
        let is_complete = are_shown && written.0.iter().all(is_collected);
        self.flush();
        is_complete
    }

    /// Closes the run without waiting for a kernel, prints the summary, and returns the counts.
    pub fn close(&self, backend: &impl Backend, join_timeout: Duration) -> Counts {
        self.is_closed.store(true, Relaxed);
        give_up(backend, None, 0, "when the process ended");
        backend.shut_down(join_timeout);
        self.finish_output()
    }

    /// For an `exit` from a signal handler that has interrupted the collector, which may hold any
    /// lock. This takes none, and only waits for as long as other threads keep writing records.
    pub fn end_from_signal_handler(&self) {
        warn!("the program exits from a signal handler; its last kernels may have no record");
        let (mut last_count, mut last_progress) = (self.output.try_written(), Instant::now());
        while last_progress.elapsed() < IDLE_TIMEOUT {
            thread::sleep(Duration::from_millis(1));
            let count = self.output.try_written();
            if count.is_some() && count != last_count {
                (last_count, last_progress) = (count, Instant::now());
            }
        }
    }

    /// Stream callbacks run during a wait, and may use objects that the exit handlers destroy.
    /// Other threads may go on dispatching, so this waits only for as many kernels as there are
    /// now.
    fn wait_before_exit_handlers(&self, backend: &impl Backend) {
        if !self.options().waits_at_exit {
            return;
        }
        let written = backend.write_indexes(None);
        let remaining = backend.backlog(&written) + backend.in_flight(None) as u64;
        let target = backend.completed() + remaining;
        // A dispatch may count as completed just before its record is written, so wait for one
        // more.
        let result = self.wait(backend, None, &written, None, || backend.completed() > target);
        // An exit handler may end the process before the flusher wakes.
        self.flush();
        *lock(&self.first_wait_failure) = result.err();
    }

    /// Closes the gate to other threads, and drains all queues.
    fn drain_all(&self, backend: &impl Backend, limit: Option<Limit>, moment: &str) -> bool {
        let written = backend.write_indexes(None);
        self.exit_gate().begin_exit(written.clone());
        let reason_to_hurry = if self.options().waits_at_exit {
            // The program is not kept waiting a second time for the same kernel.
            lock(&self.first_wait_failure).take()
        } else {
            Some("ctx-wait is off".into())
        };
        let limit = reason_to_hurry.map(|cause| Limit { time: SHORT_WAIT, cause }).or(limit);
        self.drain(backend, None, &written, limit, moment)
    }

    /// Waits for the dispatches, or gives up on them with a warning. Returns true if none was left.
    fn drain(
        &self,
        backend: &impl Backend,
        queue: Option<Queue>,
        written: &WriteIndexes,
        limit: Option<Limit>,
        moment: &str,
    ) -> bool {
        let Err(cause) = self.wait(backend, queue, written, limit, || false) else { return true };
        give_up(backend, queue, backend.backlog(written), &format!("{moment}, and {cause}"));
        false
    }

    /// Waits until the dispatches are collected or `is_done`. Without a `limit`, the wait lasts as
    /// long as kernels keep finishing. The error says why it ended early.
    fn wait(
        &self,
        backend: &impl Backend,
        queue: Option<Queue>,
        written: &WriteIndexes,
        limit: Option<Limit>,
        is_done: impl Fn() -> bool,
    ) -> Result<(), String> {
        let (timeout, reason) = match self.options().kernel_timeout {
            timeout if backend.on_handler_thread() && timeout > HANDLER_THREAD_TIMEOUT => (
                HANDLER_THREAD_TIMEOUT,
                "they may be waiting for the callback that is ending the program",
            ),
            timeout => (timeout, "ROCP_KERNEL_TIMEOUT"),
        };
        let start = Instant::now();
        let (mut last_remaining, mut last_progress) = (None, start);
        loop {
            // Read the backlog first, because a packet leaves it only after it is in flight.
            let remaining = (backend.backlog(written), backend.in_flight(queue));
            if remaining == (0, 0) || is_done() {
                return Ok(());
            } else if let Some(limit) = limit.as_ref().filter(|limit| start.elapsed() >= limit.time)
            {
                return Err(limit.cause.clone());
            } else if last_remaining != Some(remaining) {
                (last_remaining, last_progress) = (Some(remaining), Instant::now());
            } else if last_progress.elapsed() >= timeout {
                return Err(format!("none finished for {timeout:?} ({reason})"));
            }
            thread::sleep((start.elapsed() / 50).clamp(MIN_POLL, MAX_POLL));
        }
    }
}

fn give_up(backend: &impl Backend, queue: Option<Queue>, backlog: u64, circumstances: &str) {
    if let Some(warning) = messages::unfinished(backend.give_up(queue), backlog, circumstances) {
        warn!("{warning}");
    }
}
