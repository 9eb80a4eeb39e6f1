//! A queue's collector thread: from each dispatch in flight to its record.

use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use rocprof_records::results::{self, Times};

use super::{InFlightDispatch, Run, Timing, Wanted};
use crate::host::{Host, HostError, TraceChunk};
use crate::wait_list::WaitList;
use crate::{console, thread_trace};

/// A collector looks at a running kernel's signal ever more slowly, between these intervals.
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
            let read = self.guarded(|| {
                self.wait_for_end(&dispatch, list, &mut text).then(|| self.read(&mut dispatch))
            });
            if list.claim() {
                self.finish_dispatch(dispatch, read.flatten(), &mut text);
            } else {
                self.abandon([dispatch]);
            }
        }
    }

    /// In a burst, another dispatch comes sooner than sleeping and being woken for it would take.
    /// Once the burst is over, its records are written without waiting for the flusher.
    fn before_sleep(&self, list: &WaitList<InFlightDispatch<H>>) {
        // Under a limit, a dispatch may be waiting for the one that would lie in the list.
        if self.plan.context_limit == 0 {
            thread::sleep(MIN_POLL);
        }
        if list.is_empty() {
            self.output.flush();
        }
    }

    /// False if the list was closed first. Without times, only reading the counters waits.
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
                let read = self.guarded(|| self.read(&mut later));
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
            Timing::Signal { signal, .. } => self.host.has_fired(signal),
            _ => dispatch.slot.has_ended.as_ref().is_some_and(|flag| flag.load(Acquire)),
        }
    }

    /// The host completes the program's signals on the handler thread, where HIP may wait for one.
    fn watch_handler_thread(&self) {
        match self.throttle.probe_age(Instant::now()) {
            None => self.host.probe_handler_thread(),
            Some(age) if age < DEADLOCK_TIMEOUT => {}
            Some(_) if self.warned_of_deadlock.swap(true, Relaxed) => {}
            Some(_) => console::warn(format!(
                "the runtime's handler thread has not answered for {DEADLOCK_TIMEOUT:?}, and is \
                 probably deadlocked. The host's own timestamps do that to programs that launch \
                 kernels with a stop event, as RCCL does. Run without --parallel-kernels"
            )),
        }
    }

    /// Fetches the dispatch's results from the host, and gives its times.
    #[inline]
    fn read(&self, dispatch: &mut InFlightDispatch<H>) -> Result<Option<Times>, HostError> {
        let InFlightDispatch { wanted, slot, timing, .. } = dispatch;
        let times = match timing {
            Timing::Off => None,
            &mut Timing::Signal { signal, dispatched } => {
                let times =
                    self.host.kernel_times(self.plan.gpus[wanted.kernel.gpu].agent, signal)?;
                self.host.rearm(signal);
                if times.is_none() && !self.warned_of_missing_times.swap(true, Relaxed) {
                    console::warn(
                        "some kernels have no times, because the program has turned off profiling \
                         for their queue",
                    );
                }
                let complete = self.host.now();
                times.map(|(begin, end)| Times { dispatch: dispatched, begin, end, complete })
            }
            Timing::Host(record) => Some(self.host.times(record)),
        };
        if let Some(context) = &mut slot.context
            && self.plan.features(wanted.set).measures()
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
        let format =
            |times| self.format(&dispatch.wanted, dispatch.slot.context.as_ref(), times, text);
        if self.guarded(|| self.or_stop(read?.and_then(format))).flatten().is_none() {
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
        unused.into_iter().for_each(|slot| self.close_slot(slot));
        if !text.is_empty() && self.output.write_soon(text) {
            self.flusher.schedule(&self.output);
        }
    }

    /// Appends the record, or nothing if the files of its thread trace cannot be written.
    #[inline]
    fn format(
        &self,
        wanted: &Wanted,
        context: Option<&H::Context>,
        times: Option<Times>,
        out: &mut Vec<u8>,
    ) -> Result<(), HostError> {
        wanted.kernel.format.write(out, &wanted.launch, times);
        let features = self.plan.features(wanted.set);
        let Some(context) = context.filter(|_| features.measures()) else { return Ok(()) };
        if self.plan.verbose {
            self.host.hardware_values(context, |name, value| {
                results::write_counter(out, name, value);
            });
        }
        for (place, name) in features.counters.iter().enumerate() {
            let missing = || HostError(format!("it gave no value for {name}"));
            let value = self.host.value(context, place).ok_or_else(missing)?;
            results::write_counter(out, name.as_bytes(), value);
        }
        if let Some(trace) = features.trace {
            let chunks = self.host.trace(context)?;
            let sizes = chunks.iter().map(|chunk| (chunk.engine, chunk.data.len()));
            if !self.write_trace_files(wanted, &chunks) {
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

    fn write_trace_files(&self, wanted: &Wanted, chunks: &[TraceChunk<'_>]) -> bool {
        self.output.absolute_folder().is_none_or(|folder| {
            thread_trace::write(folder, wanted.launch.index, &wanted.kernel.name, chunks)
                .inspect_err(|error| self.output.report_failure(error))
                .is_ok()
        })
    }

    /// With no counters and no times, the record is complete when the kernel is dispatched.
    #[inline]
    pub(super) fn write_unmeasured(&self, wanted: &Wanted) {
        self.output.write(|out| wanted.kernel.format.write(out, &wanted.launch, None));
    }
}
