//! The dispatch callback.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use rocprof_guest::lock;
use rocprof_records::results::Launch;

use super::{InFlightDispatch, Run, Slot, Timing, Wanted};
use crate::console;
use crate::context_array::Full;
use crate::exit_gate::Admission;
use crate::host::{Agent, Dispatch, Features, Host, HostError, Packet, Signal};
use crate::selection::Verdict;
use crate::throttle::{self, Advice};

/// Part of the host's message when another process holds its machine-wide lock.
const HOST_LOCK_BUSY: &str = "profiling instance already exists";
/// The pauses between tries double from 1 ms, so these take two seconds in all.
const OPEN_RETRIES: u32 = 11;

impl<H: Host> Run<H> {
    /// `record` is there if the host times the dispatch. `attach` gives the host a context, and the
    /// packet another completion signal. If it is not called, the kernel runs unprofiled.
    #[inline]
    pub fn on_dispatch(
        &'static self,
        dispatch: &Dispatch<'_>,
        mut record: Option<H::Record>,
        attach: impl FnOnce(Option<&H::Context>, Option<Signal>),
    ) {
        let mut attach = Some(attach);
        match self.select(dispatch) {
            Some(wanted) if self.plan.writes_times || self.plan.features(wanted.set).measures() => {
                self.measure(dispatch, wanted, &mut record, &mut attach);
            }
            Some(wanted) => self.write_unmeasured(&wanted),
            None => {}
        }
        if let (Some(attach), Some(packet), None) = (attach, dispatch.packet, &record) {
            attach(None, self.on_packet(packet));
        }
        record.into_iter().for_each(|unused| self.host.free_record(unused));
    }

    /// For a packet that is not measured: the completion signal to give it in place of its own.
    pub fn on_packet(&'static self, packet: Packet) -> Option<Signal> {
        self.or_stop(self.forwarder.replace(&self.host, packet, None))?
    }

    #[inline]
    fn select(&self, dispatch: &Dispatch<'_>) -> Option<Wanted> {
        let verdict = lock(&self.selector).select(dispatch, &self.plan);
        let wanted = match verdict {
            Verdict::Wanted(index, kernel) => {
                let launch = Launch { index, ..dispatch.launch };
                Some(Wanted { launch, kernel, set: self.plan.set_of(index) })
            }
            Verdict::Removed => None,
            Verdict::UnknownGpu => {
                self.stop("a dispatch on a GPU that the runtime does not list");
                None
            }
        };
        self.admits(dispatch).then_some(wanted?)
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

    /// Hands the dispatch to its queue's collector, unless something fails first. It takes the
    /// record and `attach` if it uses them.
    #[inline]
    fn measure(
        &'static self,
        dispatch: &Dispatch<'_>,
        wanted: Wanted,
        record: &mut Option<H::Record>,
        attach: &mut Option<impl FnOnce(Option<&H::Context>, Option<Signal>)>,
    ) {
        let host_times_it = record.is_some();
        if host_times_it && self.shares_its_signal(dispatch) {
            return;
        }
        let dispatched = if self.plan.writes_times { self.host.now() } else { 0 };
        let list = self.collectors.list_of(dispatch.queue, |list| {
            _ = self.guarded(|| self.collect_queue(list));
        });
        let Some(Some(list)) = self.or_stop(list.map_err(HostError::from)) else { return };

        // A context's handler fires only once, so one that has a handler is not reused.
        let is_reusable = self.plan.reuses_contexts && !host_times_it;
        let pool = is_reusable.then(|| self.plan.pool(wanted.kernel.gpu, wanted.set));
        let Some(idle) = self.wait_for_room(pool) else { return };
        let slot =
            idle.map_or_else(|| self.new_slot(dispatch.agent, wanted.set, host_times_it), Ok);
        let Some((slot, packet_signal)) = self
            .or_stop(slot)
            .and_then(|slot| self.packet_signal(dispatch, &slot).map(|signal| (slot, signal)))
        else {
            self.contexts.release(None);
            return;
        };
        let timing = match (record.take(), slot.signal) {
            (Some(record), _) => Timing::Host(record),
            (None, Some(signal)) => Timing::Signal { signal, dispatched },
            (None, None) => Timing::Off,
        };
        attach.take().into_iter().for_each(|attach| attach(slot.context.as_ref(), packet_signal));
        let is_running =
            |it: &InFlightDispatch<H>| !matches!(it.timing, Timing::Off) && !self.has_ended(it);
        if let Err(refused) = list.push(InFlightDispatch { wanted, slot, timing, pool }, is_running)
        {
            self.contexts.release(None);
            self.abandon([refused]);
        }
    }

    /// The completion signal that the packet is to carry, unless it keeps its own. `None` if the
    /// program's signal cannot be forwarded, so that the kernel must run unmeasured.
    #[inline]
    fn packet_signal(
        &'static self,
        dispatch: &Dispatch<'_>,
        slot: &Slot<H>,
    ) -> Option<Option<Signal>> {
        match (slot.signal, dispatch.packet) {
            (Some(_), Some(packet)) => {
                self.or_stop(self.forwarder.replace(&self.host, packet, slot.signal))?.map(Some)
            }
            (signal, _) => Some(signal),
        }
    }

    /// When the host times a kernel, it stores into the program's signal instead of subtracting
    /// from it, so a signal that several kernels count down would never reach zero. Declining the
    /// dispatch leaves its signal alone.
    #[cold]
    fn shares_its_signal(&self, dispatch: &Dispatch<'_>) -> bool {
        let is_shared = dispatch.packet.is_some_and(|it| self.host.value_of(it.signal) > 1);
        if is_shared && !self.warned_of_shared_signal.swap(true, Relaxed) {
            console::warn(
                "several kernels share one completion signal, which the host's own timestamps do \
                 not allow. They get no record, and the program's wait may end too early. Run \
                 without --parallel-kernels",
            );
        }
        is_shared
    }

    /// Counts the dispatch towards the context limit, and gives an idle slot if there is one.
    /// `None` if the profiling has ended meanwhile.
    #[inline]
    fn wait_for_room(&self, pool: Option<usize>) -> Option<Option<Slot<H>>> {
        let mut limit = match self.plan.context_limit {
            limit @ 1.. if !self.on_handler_thread() => limit as usize,
            _ => usize::MAX,
        };
        let mut timeout = Duration::ZERO;
        loop {
            match self.contexts.acquire(pool, limit, timeout) {
                Ok(idle) => return Some(idle),
                Err(_) if self.is_closed() || self.stopped.load(Relaxed) => return None,
                Err(Full { releases }) if self.limit_gives_way(releases) => limit = usize::MAX,
                Err(_) => timeout = throttle::STEP,
            }
        }
    }

    fn limit_gives_way(&self, releases: u64) -> bool {
        let advice = self.throttle.advise(releases, Instant::now());
        match advice {
            Advice::Probe => self.host.probe_handler_thread(),
            Advice::PassAndWarn => console::warn(format!(
                "no kernel has finished for {:?}, so the context limit is exceeded until one does \
                 (ROCP_KERNEL_TIMEOUT sets that time)",
                self.plan.kernel_timeout
            )),
            Advice::Wait | Advice::Pass => {}
        }
        matches!(advice, Advice::Pass | Advice::PassAndWarn)
    }

    #[cold]
    fn new_slot(&self, gpu: Agent, set: usize, host_times_it: bool) -> Result<Slot<H>, HostError> {
        let (features, has_ended) = (self.plan.features(set), host_times_it.then(Arc::default));
        let needs_context = features.measures() || host_times_it;
        let open = || self.open(gpu, &features, has_ended.as_ref());
        let context = needs_context.then(open).transpose()?;
        let needs_signal = self.plan.writes_times && !host_times_it;
        let signal = needs_signal.then(|| self.host.create_polled_signal(gpu)).transpose()?;
        Ok(Slot { context, signal, has_ended })
    }

    fn open(
        &self,
        gpu: Agent,
        features: &Features<'_>,
        has_ended: Option<&Arc<AtomicBool>>,
    ) -> Result<H::Context, HostError> {
        let mut retries = 0;
        loop {
            match self.host.open(gpu, features, has_ended) {
                Err(error) if error.0.contains(HOST_LOCK_BUSY) && retries < OPEN_RETRIES => {
                    thread::sleep(Duration::from_millis(1 << retries));
                    retries += 1;
                }
                result => return result,
            }
        }
    }
}
