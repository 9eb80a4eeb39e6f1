//! A queue's collector thread: from each dispatch in flight to its record.

use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use log::warn;
use rocprof_collect::Selected;
use rocprof_records::results::{self, Times};

use super::{InFlightDispatch, Run, Timing};
use crate::host::{Host, HostError, Signals, TraceChunk};
use crate::thread_trace;
use crate::wait_list::WaitList;

/// A collector polls a running kernel's signal at an interval that grows between these bounds.
const MIN_POLL: Duration = Duration::from_micros(20);
const MAX_POLL: Duration = Duration::from_millis(1);
/// How often it meanwhile looks for later kernels that have ended.
const SCAN_INTERVAL: Duration = Duration::from_millis(100);
/// The handler thread counts as deadlocked once a probe has gone unanswered for this long.
const DEADLOCK_TIMEOUT: Duration = Duration::from_secs(3);

impl<H: Host> Run<H> {
    /// Returns once the list is closed.
    pub(super) fn collect_queue(&'static self, list: &WaitList<InFlightDispatch<H>>) {
        let mut text = Vec::new();
        while let Some(mut dispatch) = list.next(|| self.before_sleep(list)) {
            let read = self.recorder.guarded(|| {
                self.wait_for_end(&dispatch, list, &mut text).then(|| self.read(&mut dispatch))
            });
            if list.finish_current() {
                self.finish_dispatch(dispatch, read.flatten(), &mut text);
            } else {
                self.abandon([dispatch]);
            }
        }
    }

    /// In a burst, another dispatch comes sooner than sleeping and being woken for it would take.
    /// Once the burst is over, its records are written without waiting for the flusher.
    fn before_sleep(&self, list: &WaitList<InFlightDispatch<H>>) {
        // Under a context limit, a sleep here would delay the dispatch that waits for room.
        if self.plan.context_limit == 0 {
            thread::sleep(MIN_POLL);
        }
        if list.is_empty() {
            self.recorder.flush();
        }
    }

    /// Returns false if the list was closed first. For a dispatch that is not timed it returns at
    /// once, because reading the counters does the waiting.
    #[inline]
    fn wait_for_end(
        &'static self,
        dispatch: &InFlightDispatch<H>,
        list: &WaitList<InFlightDispatch<H>>,
        text: &mut Vec<u8>,
    ) -> bool {
        if matches!(dispatch.timing, Timing::Off) || self.has_ended(dispatch) {
            return true;
        }
        let start = Instant::now();
        let mut last_scan = start;
        while !list.is_closed() {
            thread::sleep((start.elapsed() / 8).clamp(MIN_POLL, MAX_POLL));
            if self.has_ended(dispatch) {
                return true;
            } else if last_scan.elapsed() < SCAN_INTERVAL && !list.has_paused_thread() {
                continue;
            }
            last_scan = Instant::now();
            // A kernel that runs for the whole job must not hold back those that run beside it.
            for mut later in list.take_ended(|later| self.has_ended(later)) {
                let read = self.recorder.guarded(|| self.read(&mut later));
                self.finish_dispatch(later, read, text);
            }
            if matches!(dispatch.timing, Timing::Host(_)) {
                self.watch_handler_thread();
            }
        }
        false
    }

    #[inline]
    pub(super) fn has_ended(&self, dispatch: &InFlightDispatch<H>) -> bool {
        match dispatch.timing {
            Timing::Signal { signal, .. } => self.host.signals().has_fired(signal),
            _ => dispatch.slot.has_ended.as_ref().is_some_and(|flag| flag.load(Acquire)),
        }
    }

    /// The host completes the program's signals on the handler thread, where HIP may wait for one.
    fn watch_handler_thread(&self) {
        match self.throttle.probe_age(Instant::now()) {
            None => self.host.probe_handler_thread(),
            Some(age) if age < DEADLOCK_TIMEOUT => {}
            Some(_) if self.warned_of_deadlock.swap(true, Relaxed) => {}
            Some(_) => warn!(
                "the runtime's handler thread has not answered for {DEADLOCK_TIMEOUT:?}, and is \
                 probably deadlocked. The host's own timestamps do that to programs that launch \
                 kernels with a stop event, as RCCL does. Run without --parallel-kernels"
            ),
        }
    }

    /// Fetches the dispatch's results from the host, and returns its times.
    #[inline]
    fn read(&self, dispatch: &mut InFlightDispatch<H>) -> Result<Option<Times>, HostError> {
        let InFlightDispatch { selected, set, slot, timing, .. } = dispatch;
        let times = match timing {
            Timing::Off => None,
            &mut Timing::Signal { signal, dispatch_ns } => {
                let signals = self.host.signals();
                let gpu = self.recorder.options().gpus[selected.kernel.gpu].agent;
                let times = signals.kernel_times(gpu, signal)?;
                signals.rearm(signal);
                if times.is_none() && !self.warned_of_missing_times.swap(true, Relaxed) {
                    warn!(
                        "some kernels have no times, because the program has turned off profiling \
                         for their queue"
                    );
                }
                let complete = signals.now_ns();
                times.map(|(begin, end)| Times { dispatch: dispatch_ns, begin, end, complete })
            }
            Timing::Host(record) => Some(self.host.times(record)),
        };
        if let Some(context) = &mut slot.context
            && !self.plan.features(*set).is_empty()
        {
            self.host.read(context)?;
        }
        Ok(times.filter(|_| self.plan.writes_times))
    }

    /// Frees the slot and writes the record. `read` is `None` after a panic.
    #[inline]
    fn finish_dispatch(
        &'static self,
        dispatch: InFlightDispatch<H>,
        read: Option<Result<Option<Times>, HostError>>,
        text: &mut Vec<u8>,
    ) {
        text.clear();
        let format = |times| self.format(&dispatch, times, text);
        if self.recorder.guarded(|| self.ok_or_fail(read?.and_then(format))).flatten().is_none() {
            self.contexts.release(None);
            return self.abandon([dispatch]);
        }
        let InFlightDispatch { slot, timing, pool, .. } = dispatch;
        if let Timing::Host(record) = timing {
            self.host.free_record(record);
        }
        let unused = match pool {
            Some(pool) => self.contexts.release(Some((pool, slot))),
            None => self.contexts.release(None).or(Some(slot)),
        };
        if let Some(slot) = unused {
            self.close_slot(slot);
        }
        if !text.is_empty() {
            self.recorder.write_batched(text);
        }
    }

    /// Appends the record, or nothing if the files of its thread trace cannot be written.
    #[inline]
    fn format(
        &self,
        dispatch: &InFlightDispatch<H>,
        times: Option<Times>,
        out: &mut Vec<u8>,
    ) -> Result<(), HostError> {
        dispatch.selected.write_line(out, times);
        let features = self.plan.features(dispatch.set);
        let Some(context) = dispatch.slot.context.as_ref().filter(|_| !features.is_empty()) else {
            return Ok(());
        };
        if self.plan.verbose {
            self.host.hardware_values(context, |name, value| {
                results::write_counter(out, name, value);
            });
        }
        for (index, name) in features.counters.iter().enumerate() {
            let missing = || HostError(format!("it gave no value for {name}"));
            let value = self.host.value(context, index).ok_or_else(missing)?;
            results::write_counter(out, name.as_bytes(), value);
        }
        if let Some(trace) = features.trace {
            let chunks = self.host.trace(context)?;
            let sizes = chunks.iter().map(|chunk| (chunk.engine, chunk.data.len()));
            if !self.write_trace_files(&dispatch.selected, &chunks) {
                // A record would promise files that are not there, so it is counted as lost.
                out.clear();
            } else if trace.copy {
                results::write_trace_total(out, &trace.name, sizes.map(|(_, size)| size).sum());
            } else {
                results::write_trace_engines(out, &trace.name, sizes);
            }
        }
        Ok(())
    }

    fn write_trace_files(&self, selected: &Selected, chunks: &[TraceChunk<'_>]) -> bool {
        self.recorder.folder().is_none_or(|folder| {
            thread_trace::write(folder, selected.launch.index, &selected.kernel.name, chunks)
                .inspect_err(|error| self.recorder.report_write_error(error))
                .is_ok()
        })
    }
}
