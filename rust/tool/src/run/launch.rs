//! The dispatch callback.

use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use rocprof_guest::lock;

use super::{Flight, Run, Wanted};
use crate::console;
use crate::exit_gate::Admission;
use crate::host::{Agent, Dispatch, Host, HostError, Queue};
use crate::selection::Verdict;
use crate::throttle::{self, Advice};
use crate::wait_list::{Held, Refusal};

/// Part of the host's message when another process holds its machine-wide lock.
const HOST_LOCK_BUSY: &str = "profiling instance already exists";
/// The pauses between tries double from 1 ms, so these take two seconds in all.
const OPEN_RETRIES: u32 = 11;

type Slot<'a, H> = Held<'a, Box<Flight<H>>>;
/// A slot, and its context if it has an idle one.
type Room<'a, H> = (Slot<'a, H>, Option<Box<Flight<H>>>);

impl<H: Host> Run<H> {
    /// `attach` hands a context to the host. If it is not called, the kernel runs unprofiled.
    #[inline]
    pub fn on_dispatch(
        &self,
        dispatch: &Dispatch<'_>,
        record: Option<H::Record>,
        attach: impl FnOnce(&H::Context),
    ) {
        if let Some((slot, mut flight)) = self.prepare(dispatch, record.is_some()) {
            flight.record = record;
            attach(&flight.context);
            slot.launch(flight);
        } else if let Some(record) = record {
            self.host.free_record(record);
        }
    }

    /// The context that this dispatch needs, if it needs one.
    #[inline]
    fn prepare(
        &self,
        dispatch: &Dispatch<'_>,
        timed: bool,
    ) -> Option<(Slot<'_, H>, Box<Flight<H>>)> {
        let verdict = lock(&self.selector).select(dispatch, &self.plan);
        let (gpu, wanted) = match verdict {
            Verdict::Wanted(index, kernel) => {
                let launch = rocprof_records::results::Launch { index, ..dispatch.launch };
                (kernel.gpu, Some(Wanted { launch, kernel, set: self.plan.set_of(index) }))
            }
            Verdict::Removed { gpu } => (gpu, None),
            Verdict::UnknownGpu => {
                self.stop("a dispatch on a GPU that the runtime does not list");
                return None;
            }
        };
        if !self.admits(dispatch) || timed && self.timing_would_hang(dispatch, wanted.is_some()) {
            return None;
        }

        // With nothing to measure, a handler fires only for a timed dispatch in serial mode. A
        // filtered one then gets a context too: declining it costs as much, and leaves a dead
        // signal handler that later ROCr versions never remove.
        let set = wanted.as_ref().map(|wanted| wanted.set);
        if !self.plan.features(set).measures() && (!timed || self.plan.host.parallel_kernels) {
            if let Some(wanted) = wanted {
                self.write_unmeasured(&wanted);
            }
            return None;
        }

        let pool = self.plan.pool(gpu, set);
        let (slot, idle) = self.wait_for_room(pool, dispatch.queue)?;
        let mut flight = match idle {
            Some(flight) if timed => flight,
            // Without a timed dispatch, a used context's handler would never fire.
            unusable => {
                if let Some(flight) = unusable {
                    self.host.close(flight.context);
                }
                let context = self.open(dispatch.agent, set, slot.slot);
                let context =
                    context.inspect_err(|error| self.stop(format!("a host error: {error}")));
                Box::new(Flight { context: context.ok()?, pool, record: None, wanted: None })
            }
        };
        flight.wanted = wanted;
        Some((slot, flight))
    }

    #[inline]
    fn admits(&self, dispatch: &Dispatch<'_>) -> bool {
        match self.gate.admit(dispatch.queue, dispatch.launch.queue_index) {
            Admission::Admitted => {}
            Admission::NeedsExitHandler => self.host.call_at_exit(),
            Admission::Refused => {
                if !self.on_handler_thread() {
                    self.gate.hold_thread();
                }
                return false;
            }
        }
        !self.stopped.load(Relaxed)
    }

    /// When it times a kernel, the host stores into the program's signal instead of subtracting
    /// from it, so a signal that several kernels count down never reaches zero. Where the timing
    /// is ours and not the user's, such a dispatch is declined, which leaves its signal alone.
    #[inline]
    fn timing_would_hang(&self, dispatch: &Dispatch<'_>, wanted: bool) -> bool {
        let signal = dispatch.launch.signal;
        let shared = signal != 0 && !self.plan.writes_times && self.host.signal_value(signal) > 1;
        if shared && wanted && !self.warned_of_shared_signal.swap(true, Relaxed) {
            console::warn(
                "kernels that count down one completion signal get no record while contexts are \
                 reused; set ROCP_CONTEXT_REUSE=off to profile them",
            );
        }
        shared
    }

    #[inline]
    fn wait_for_room(&self, pool: usize, queue: Queue) -> Option<Room<'_, H>> {
        let can_wait = !self.on_handler_thread();
        let mut limit = match self.plan.context_limit {
            limit @ 1.. if can_wait => limit as usize,
            _ => usize::MAX,
        };
        let mut patience = Duration::ZERO;
        loop {
            let allowance = if can_wait { self.pace.allowance() } else { usize::MAX };
            match self.flights.hold(pool, queue, limit.min(allowance), patience) {
                Ok(room) => return Some(room),
                Err(Refusal::Closed) => return None,
                Err(Refusal::Full { .. }) if allowance < limit => {
                    let probe = || self.host.probe_handler_thread();
                    self.pace.catch_up(probe, || self.flights.outstanding(None));
                }
                Err(Refusal::Full { releases }) if self.limit_gives_way(releases) => {
                    limit = usize::MAX;
                }
                Err(Refusal::Full { .. }) => patience = throttle::STEP,
            }
        }
    }

    fn limit_gives_way(&self, releases: u64) -> bool {
        self.collect_ready(None);
        let advice = self.throttle.advise(releases, Instant::now());
        match advice {
            Advice::Probe => self.host.probe_handler_thread(),
            Advice::PassAndWarn => console::warn(format!(
                "no kernel has finished for {:?}, so the context limit gives way until one does \
                 (ROCP_KERNEL_TIMEOUT sets that time)",
                self.plan.kernel_timeout
            )),
            Advice::Wait | Advice::Pass => {}
        }
        matches!(advice, Advice::Pass | Advice::PassAndWarn)
    }

    #[cold]
    fn open(&self, gpu: Agent, set: Option<usize>, slot: usize) -> Result<H::Context, HostError> {
        let mut retries = 0;
        loop {
            match self.host.open(gpu, &self.plan.features(set), slot) {
                Err(error) if error.0.contains(HOST_LOCK_BUSY) && retries < OPEN_RETRIES => {
                    thread::sleep(Duration::from_millis(1 << retries));
                    retries += 1;
                }
                result => return result,
            }
        }
    }
}
