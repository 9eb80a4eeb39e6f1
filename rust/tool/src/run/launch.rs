//! The dispatch callback.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use log::warn;
use rocprof_collect::{Agent, Backend, Dispatch, Selected};

use super::{InFlightDispatch, Run, Slot, Timing};
use crate::context_array::Full;
use crate::host::{Features, Host, HostError, Packet, Signal, Signals};
use crate::throttle::{self, Action};

/// Part of the host's message when another process holds its machine-wide lock.
const HOST_LOCK_BUSY: &str = "profiling instance already exists";
/// The pauses between tries double from 1 ms, so these take two seconds in all.
const OPEN_RETRIES: u32 = 11;

impl<H: Host> Run<H> {
    /// `packet` is there if the program gave a completion signal, and `record` if the host times
    /// the dispatch. `attach` gives the host a context, and the packet another completion signal.
    /// If it is not called, the kernel runs unprofiled.
    #[inline]
    pub fn on_dispatch(
        &'static self,
        dispatch: &Dispatch<'_>,
        packet: Option<Packet>,
        mut record: Option<H::Record>,
        attach: impl FnOnce(Option<&H::Context>, Option<Signal>),
    ) {
        let mut attach = Some(attach);
        if let Some(selected) = self.recorder.select(self, dispatch) {
            let set = self.plan.set_of(&selected);
            if self.plan.writes_times || !self.plan.features(set).is_empty() {
                self.measure(dispatch, packet, selected, set, &mut record, &mut attach);
            } else {
                self.recorder.write_unmeasured(&selected);
            }
        }
        match (record, attach, packet) {
            (Some(unused), ..) => self.host.free_record(unused),
            (None, Some(attach), Some(packet)) => attach(None, self.on_packet(packet)),
            _ => {}
        }
    }

    /// For a packet that is not measured: the completion signal to give it in place of the
    /// program's.
    pub fn on_packet(&'static self, packet: Packet) -> Option<Signal> {
        self.ok_or_fail(self.forwarder.replace(self.host.signals(), packet, None))?
    }

    /// Hands the dispatch to its queue's collector, unless something fails first. It takes `record`
    /// and `attach` if it uses them.
    #[inline]
    fn measure(
        &'static self,
        dispatch: &Dispatch<'_>,
        packet: Option<Packet>,
        selected: Selected,
        set: usize,
        record: &mut Option<H::Record>,
        attach: &mut Option<impl FnOnce(Option<&H::Context>, Option<Signal>)>,
    ) {
        let is_timed_by_host = record.is_some();
        if is_timed_by_host && self.has_shared_signal(packet) {
            return;
        }
        let dispatch_ns = if self.plan.writes_times { self.host.signals().now_ns() } else { 0 };
        let list = self.collectors.list_of(dispatch.queue, |list| {
            self.recorder.guarded(|| self.collect_queue(list));
        });
        let Some(Some(list)) = self.ok_or_fail(list.map_err(HostError::from)) else { return };

        // A context's handler fires only once, so a context that has one is not reused.
        let is_reusable = self.plan.reuses_contexts && !is_timed_by_host;
        let pool = is_reusable.then(|| self.plan.pool(selected.kernel.gpu, set));
        let Some(idle) = self.wait_for_room(pool) else { return };
        let slot = idle.map_or_else(|| self.new_slot(dispatch.agent, set, is_timed_by_host), Ok);
        let Some((slot, packet_signal)) = self
            .ok_or_fail(slot)
            .and_then(|slot| self.packet_signal(packet, &slot).map(|signal| (slot, signal)))
        else {
            self.contexts.release(None);
            return;
        };
        let timing = match (record.take(), slot.signal) {
            (Some(record), _) => Timing::Host(record),
            (None, Some(signal)) => Timing::Signal { signal, dispatch_ns },
            (None, None) => Timing::Off,
        };
        if let Some(attach) = attach.take() {
            attach(slot.context.as_ref(), packet_signal);
        }
        let is_running = |other: &InFlightDispatch<H>| {
            !matches!(other.timing, Timing::Off) && !self.has_ended(other)
        };
        let in_flight = InFlightDispatch { selected, set, slot, timing, pool };
        if let Err(refused) = list.push(in_flight, is_running) {
            self.contexts.release(None);
            self.abandon([refused]);
        }
    }

    /// The completion signal that the packet is to carry, or `Some(None)` if it keeps the
    /// program's. `None` if the program's signal cannot be forwarded, so that the kernel must run
    /// unmeasured.
    #[inline]
    fn packet_signal(
        &'static self,
        packet: Option<Packet>,
        slot: &Slot<H>,
    ) -> Option<Option<Signal>> {
        match (slot.signal, packet) {
            (Some(_), Some(packet)) => {
                let proxy = self.forwarder.replace(self.host.signals(), packet, slot.signal);
                self.ok_or_fail(proxy)?.map(Some)
            }
            (signal, _) => Some(signal),
        }
    }

    /// When the host times a kernel, it stores into the program's signal instead of subtracting
    /// from it, so a signal that several kernels count down would never reach zero. Declining the
    /// dispatch leaves its signal alone.
    #[cold]
    fn has_shared_signal(&self, packet: Option<Packet>) -> bool {
        let is_shared = packet.is_some_and(|packet| self.host.signals().value(packet.signal) > 1);
        if is_shared && !self.warned_of_shared_signal.swap(true, Relaxed) {
            warn!(
                "several kernels share one completion signal, which the host's own timestamps do \
                 not allow. They get no record, and the program's wait may end too early. Run \
                 without --parallel-kernels"
            );
        }
        is_shared
    }

    /// Counts the dispatch towards the context limit, and returns an idle slot if there is one.
    /// Returns `None` if the profiling has ended meanwhile.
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
                Err(_) if self.recorder.is_closed() || self.recorder.has_failed() => return None,
                Err(Full { releases }) if self.may_exceed_limit(releases) => limit = usize::MAX,
                Err(_) => timeout = throttle::RETRY_INTERVAL,
            }
        }
    }

    fn may_exceed_limit(&self, releases: u64) -> bool {
        let action = self.throttle.decide(releases, Instant::now());
        match action {
            Action::Probe => self.host.probe_handler_thread(),
            Action::ExceedAndWarn => warn!(
                "no kernel has finished for {:?}, so the context limit is exceeded until one does \
                 (ROCP_KERNEL_TIMEOUT sets that time)",
                self.recorder.options().kernel_timeout
            ),
            Action::Wait | Action::Exceed => {}
        }
        matches!(action, Action::Exceed | Action::ExceedAndWarn)
    }

    #[cold]
    fn new_slot(
        &self,
        gpu: Agent,
        set: usize,
        is_timed_by_host: bool,
    ) -> Result<Slot<H>, HostError> {
        let (features, has_ended) = (self.plan.features(set), is_timed_by_host.then(Arc::default));
        let needs_context = !features.is_empty() || is_timed_by_host;
        let open = || self.open(gpu, &features, has_ended.as_ref());
        let context = needs_context.then(open).transpose()?;
        let needs_signal = self.plan.writes_times && !is_timed_by_host;
        let signal = needs_signal.then(|| self.host.signals().create_polled(gpu)).transpose()?;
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
