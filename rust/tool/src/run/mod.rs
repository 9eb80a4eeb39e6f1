//! One run: from the host's load of the library to `hsa_shut_down` or the end of the process.
//!
//! `launch` handles the dispatch callback, `collect` is the work of each queue's collector thread,
//! and `finish` has the waits at the end of a queue or of the run.

mod collect;
mod finish;
mod launch;

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use rocprof_guest::{lock, os};
use rocprof_records::results::{DispatchIndex, Launch};

use crate::collectors::Collectors;
use crate::console;
use crate::context_array::ContextArray;
use crate::exit_gate::ExitGate;
use crate::flusher::Flusher;
use crate::forwarder::Forwarder;
use crate::host::{Agent, Host, HostError, Queue, Signal};
use crate::output::Output;
use crate::plan::Plan;
use crate::queues::Queues;
use crate::selection::{History, Kernel, Selector};
use crate::throttle::Throttle;
use crate::wait_list::Entry;

/// What it takes to measure one dispatch at a time.
struct Slot<H: Host> {
    /// For counters, a thread trace or the host's timestamps.
    context: Option<H::Context>,
    /// Receives the kernel's times. It is polled, which spares the GPU an interrupt for each kernel
    /// and leaves the driver's events to the program.
    signal: Option<Signal>,
    /// Set by the context's handler, if the host times the dispatch.
    has_ended: Option<Arc<AtomicBool>>,
}

/// A dispatch that is to get a record.
struct Wanted {
    launch: Launch,
    kernel: Arc<Kernel>,
    set: usize,
}

/// Where a dispatch's times come from.
enum Timing<H: Host> {
    Off,
    Signal { signal: Signal, dispatched: u64 },
    Host(H::Record),
}

struct InFlightDispatch<H: Host> {
    wanted: Wanted,
    slot: Slot<H>,
    timing: Timing<H>,
    /// Where the slot goes afterwards; `None` if it is closed.
    pool: Option<usize>,
}

impl<H: Host> Entry for InFlightDispatch<H> {
    type Label = (DispatchIndex, Arc<[u8]>);

    #[inline]
    fn label(&self) -> Self::Label {
        (self.wanted.launch.index, self.wanted.kernel.name.clone())
    }
}

pub struct Run<H: Host> {
    pub host: H,
    pub plan: Plan,
    pub output: Arc<Output>,
    selector: Mutex<Selector>,
    contexts: ContextArray<Slot<H>>,
    collectors: Collectors<InFlightDispatch<H>>,
    /// See [`Self::abandon`].
    abandoned: Mutex<Vec<InFlightDispatch<H>>>,
    flusher: Flusher,
    forwarder: Forwarder,
    queues: Queues,
    throttle: Throttle,
    gate: ExitGate,
    /// Why the wait before the exit handlers gave up, if it did.
    early_stall: Mutex<Option<String>>,
    /// ROCr's thread for asynchronous handlers, once it has answered a probe.
    handler_thread: AtomicUsize,
    handler_thread_held: AtomicBool,
    warned_of_shared_signal: AtomicBool,
    warned_of_deadlock: AtomicBool,
    warned_of_missing_times: AtomicBool,
    /// The kernels that came after the run had to end early.
    late_kernels: AtomicU64,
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
            contexts: ContextArray::new(plan.pools()),
            collectors: Collectors::new(),
            abandoned: Mutex::default(),
            flusher: Flusher::new(),
            forwarder: Forwarder::new(plan.gpus.first().map_or(Agent(0), |gpu| gpu.agent)),
            queues: Queues::default(),
            throttle: Throttle::new(plan.kernel_timeout),
            gate: ExitGate::default(),
            early_stall: Mutex::default(),
            handler_thread: AtomicUsize::new(0),
            handler_thread_held: AtomicBool::new(false),
            warned_of_shared_signal: AtomicBool::new(false),
            warned_of_deadlock: AtomicBool::new(false),
            warned_of_missing_times: AtomicBool::new(false),
            late_kernels: AtomicU64::new(0),
            stopped: AtomicBool::new(false),
            closed: AtomicBool::new(false),
            host,
            plan,
            output,
            host_finalised_early,
        };
        run.output.resume();
        run.save_counts(false);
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
        if self.plan.writes_times {
            self.or_stop(self.host.enable_times(queue));
        }
        if self.plan.writes_times || self.host_finalised_early {
            self.host.watch_packets(queue);
        }
        // A wait on the handler thread can deadlock, so find out now which thread that is.
        if self.handler_thread.load(Relaxed) == 0 {
            self.host.probe_handler_thread();
        }
    }

    /// `roctracer_start` or `roctracer_stop`. Stopping the host's callbacks instead would crash a
    /// thread that is dispatching.
    pub fn on_tracing_switch(&self, is_on: bool) {
        lock(&self.selector).is_stopped = !is_on;
    }

    pub fn print_progress(&self) {
        let count = lock(&self.selector).history.next_index;
        let (outstanding, limit) = (self.contexts.in_use(), self.plan.context_limit);
        console::print(format!(
            "ROCProfiler: count({count}), outstanding({outstanding}/{limit})\n"
        ));
    }

    /// Runs a piece of the library's work. A panic in it stops the profiling, not the program.
    #[inline]
    pub fn guarded<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        catch_unwind(AssertUnwindSafe(work)).inspect_err(|_| self.stop("an internal error")).ok()
    }

    #[inline]
    fn or_stop<T>(&self, result: Result<T, HostError>) -> Option<T> {
        result.inspect_err(|error| self.stop(format_args!("a host error: {error}"))).ok()
    }

    #[cold]
    fn stop(&self, cause: impl Display) {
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

    /// The GPU may yet write to these slots, so they are never closed. They stay reachable, which
    /// keeps a leak checker quiet in the user's program.
    #[cold]
    fn abandon(&self, dispatches: impl IntoIterator<Item = InFlightDispatch<H>>) {
        lock(&self.abandoned).extend(dispatches);
    }

    fn close_slot(&self, slot: Slot<H>) {
        slot.context.into_iter().for_each(|context| self.host.close(context));
        slot.signal.into_iter().for_each(|signal| self.host.destroy_signal(signal));
    }

    fn save_counts(&self, finished: bool) -> rocprof_records::run_info::Counts {
        self.output.save_counts(finished, || {
            let history = &lock(&self.selector).history;
            (history.seen + self.late_kernels.load(Relaxed), history.filtered())
        })
    }
}

#[cfg(test)]
mod tests;
