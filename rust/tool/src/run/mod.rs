//! One run: from the host's load of the library to `hsa_shut_down` or the end of the process.
//!
//! `launch` handles the dispatch callback, `collect` the completion handler, and `finish` the
//! waits at the end of a queue or of the run.

mod collect;
mod finish;
mod launch;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use rocprof_guest::{lock, os};
use rocprof_records::results::Launch;

use crate::console;
use crate::exit_gate::ExitGate;
use crate::host::{Host, Queue};
use crate::output::Output;
use crate::pace::Pace;
use crate::plan::Plan;
use crate::queues::Queues;
use crate::selection::{History, Kernel, Selector};
use crate::throttle::Throttle;
use crate::wait_list::WaitList;

/// A context, and the dispatch that it is measuring.
struct Flight<H: Host> {
    context: H::Context,
    pool: usize,
    record: Option<H::Record>,
    /// `None` for a filtered dispatch that is only seen through to its end.
    wanted: Option<Wanted>,
}

/// A dispatch that is to get a record.
struct Wanted {
    launch: Launch,
    kernel: Arc<Kernel>,
    set: usize,
}

pub struct Run<H: Host> {
    pub host: H,
    pub plan: Plan,
    pub output: Arc<Output>,
    selector: Mutex<Selector>,
    flights: WaitList<Box<Flight<H>>>,
    queues: Queues,
    throttle: Throttle,
    pace: Pace,
    gate: ExitGate,
    /// The thread that runs completion handlers, once one has run.
    handler_thread: AtomicUsize,
    handler_thread_held: AtomicBool,
    warned_of_shared_signal: AtomicBool,
    /// After a failure, no new dispatch is profiled.
    stopped: AtomicBool,
    closed: AtomicBool,
    host_finalised_early: bool,
}

impl<H: Host> Run<H> {
    pub fn new(
        host: H,
        plan: Plan,
        output: Arc<Output>,
        history: History,
        host_finalised_early: bool,
    ) -> Self {
        let run = Self {
            selector: Mutex::new(Selector::new(history)),
            flights: WaitList::new(plan.pools()),
            queues: Queues::default(),
            throttle: Throttle::new(plan.kernel_timeout),
            pace: Pace::new(),
            gate: ExitGate::default(),
            handler_thread: AtomicUsize::new(0),
            handler_thread_held: AtomicBool::new(false),
            warned_of_shared_signal: AtomicBool::new(false),
            stopped: AtomicBool::new(false),
            closed: AtomicBool::new(false),
            host,
            plan,
            output,
            host_finalised_early,
        };
        run.account(false);
        run
    }

    /// Empties a closed run, which is never freed, into the next one.
    pub fn take_history(&self) -> History {
        std::mem::replace(&mut *lock(&self.selector), Selector::new(History::default())).history
    }

    pub fn is_closed(&self) -> bool {
        self.closed.load(Relaxed)
    }

    pub fn on_queue_create(&self, queue: Queue) {
        self.queues.add(queue);
    }

    pub fn print_progress(&self) {
        let count = lock(&self.selector).history.next_index;
        let (outstanding, limit) = (self.flights.outstanding(None), self.plan.context_limit);
        console::print(format!(
            "ROCProfiler: count({count}), outstanding({outstanding}/{limit})\n"
        ));
    }

    /// Runs one of the host's callbacks. A panic in it stops the profiling, not the program.
    #[inline]
    pub fn guarded(&self, callback: impl FnOnce(&Self)) {
        if catch_unwind(AssertUnwindSafe(|| callback(self))).is_err() {
            self.stop("an internal error");
        }
    }

    #[cold]
    fn stop(&self, cause: impl std::fmt::Display) {
        if !self.stopped.swap(true, Relaxed) {
            console::error(format!(
                "profiling stops after {cause}. The program runs on, and the records so far are kept"
            ));
        }
    }

    #[inline]
    fn on_handler_thread(&self) -> bool {
        self.handler_thread.load(Relaxed) == os::current_thread()
    }

    /// Stores only on a change, since dispatching threads read the fields around it.
    #[inline]
    fn note_handler_thread(&self) {
        if !self.on_handler_thread() {
            self.handler_thread.store(os::current_thread(), Relaxed);
        }
    }

    fn account(&self, finished: bool) -> rocprof_records::run_info::Counts {
        self.output.account(finished, || {
            let history = &lock(&self.selector).history;
            (history.seen, history.filtered())
        })
    }
}

#[cfg(test)]
mod tests;
