//! One run: from the host's load of the library to `hsa_shut_down` or the end of the process.
//!
//! `launch` handles the dispatch callback, `collect` is the work of each queue's collector thread,
//! and `finish` has the host's part in the end of a queue or of the run.

mod collect;
mod finish;
mod launch;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use rocprof_collect::{Agent, DispatchLabel, Queue, Recorder, Selected, messages};
use rocprof_guest::{lock, os};

use crate::collectors::Collectors;
use crate::context_array::ContextArray;
use crate::forwarder::Forwarder;
use crate::host::{Host, HostError, Signal, Signals};
use crate::plan::Plan;
use crate::queues::Queues;
use crate::throttle::Throttle;
use crate::wait_list::Entry;

/// The resources that measure one dispatch at a time.
struct Slot<H: Host> {
    /// For counters, a thread trace or the host's timestamps.
    context: Option<H::Context>,
    /// Receives the kernel's times. It is polled, which spares the GPU an interrupt for each kernel
    /// and leaves the driver's events to the program.
    signal: Option<Signal>,
    /// Set by the context's handler, if the host times the dispatch.
    has_ended: Option<Arc<AtomicBool>>,
}

/// Where a dispatch's times come from.
enum Timing<H: Host> {
    Off,
    Signal { signal: Signal, dispatch_ns: u64 },
    Host(H::Record),
}

struct InFlightDispatch<H: Host> {
    selected: Selected,
    /// The index of its counters in `Plan::sets`.
    set: usize,
    slot: Slot<H>,
    timing: Timing<H>,
    /// The pool that the slot returns to; `None` if the slot is to be closed.
    pool: Option<usize>,
}

impl<H: Host> Entry for InFlightDispatch<H> {
    type Label = DispatchLabel;

    #[inline]
    fn label(&self) -> Self::Label {
        (self.selected.launch.index, self.selected.kernel.name.clone())
    }
}

pub struct Run<H: Host> {
    pub host: H,
    pub plan: Plan,
    pub recorder: Recorder,
    contexts: ContextArray<Slot<H>>,
    collectors: Collectors<InFlightDispatch<H>>,
    /// See [`Self::abandon`].
    abandoned: Mutex<Vec<InFlightDispatch<H>>>,
    forwarder: Forwarder,
    queues: Queues,
    throttle: Throttle,
    /// ROCr's thread for asynchronous handlers, once it has answered a probe.
    handler_thread: AtomicUsize,
    handler_thread_is_blocked: AtomicBool,
    warned_of_shared_signal: AtomicBool,
    warned_of_deadlock: AtomicBool,
    warned_of_missing_times: AtomicBool,
    host_is_preloaded: bool,
}

impl<H: Host> Run<H> {
    pub fn new(host: H, plan: Plan, recorder: Recorder, host_is_preloaded: bool) -> Self {
        let options = recorder.options();
        Self {
            contexts: ContextArray::new(plan.pool_count(options.gpus.len())),
            collectors: Collectors::new(),
            abandoned: Mutex::default(),
            forwarder: Forwarder::new(options.gpus.first().map_or(Agent(0), |gpu| gpu.agent)),
            queues: Queues::default(),
            throttle: Throttle::new(options.kernel_timeout),
            handler_thread: AtomicUsize::new(0),
            handler_thread_is_blocked: AtomicBool::new(false),
            warned_of_shared_signal: AtomicBool::new(false),
            warned_of_deadlock: AtomicBool::new(false),
            warned_of_missing_times: AtomicBool::new(false),
            host,
            plan,
            recorder,
            host_is_preloaded,
        }
    }

    pub fn on_queue_create(&self, queue: Queue) {
        self.queues.add(queue);
        if self.plan.writes_times {
            self.ok_or_fail(self.host.signals().enable_times(queue));
        }
        if self.plan.writes_times || self.host_is_preloaded {
            self.host.signals().watch_packets(queue);
        }
        // A wait on the handler thread can deadlock, so find out now which thread that is.
        if self.handler_thread.load(Relaxed) == 0 {
            self.host.probe_handler_thread();
        }
    }

    pub fn print_progress(&self) {
        let count = self.recorder.dispatch_count();
        let (outstanding, limit) = (self.contexts.in_use(), self.plan.context_limit);
        os::print(messages::progress(count, outstanding, limit));
    }

    /// An error from the host stops the profiling.
    #[inline]
    fn ok_or_fail<T>(&self, result: Result<T, HostError>) -> Option<T> {
        result.inspect_err(|error| self.recorder.fail(format_args!("a host error: {error}"))).ok()
    }

    /// The GPU may yet write to these slots, so they are never closed. They stay reachable, which
    /// keeps a leak checker quiet in the user's program.
    #[cold]
    fn abandon(&self, dispatches: impl IntoIterator<Item = InFlightDispatch<H>>) {
        lock(&self.abandoned).extend(dispatches);
    }

    fn close_slot(&self, slot: Slot<H>) {
        if let Some(context) = slot.context {
            self.host.close(context);
        }
        if let Some(signal) = slot.signal {
            self.host.signals().destroy(signal);
        }
    }
}

#[cfg(test)]
mod tests;
