//! One run's path from a dispatch to its record. `drain` has the ways in which the run ends.

use std::fmt::Display;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::{io, mem};

use log::{error, warn};
use rocprof_guest::{guard, lock, logging};
use rocprof_records::basename;
use rocprof_records::details::Detail;
use rocprof_records::results::Launch;
use rocprof_records::run_info::Counts;

use crate::backend::{Backend, WriteIndexes};
use crate::dispatch::Dispatch;
use crate::error::LoadError;
use crate::exit_gate::{Admission, ExitGate};
use crate::options::Options;
use crate::output::details;
use crate::output::flusher::Flusher;
use crate::output::results::ResultsOutput;
use crate::selection::{Decision, History, Kernel, Selected, Selector};
use crate::{ending, messages};

/// Another thread has made the dispatch while the program is ending, so nothing will wait for it.
#[derive(Debug)]
pub struct Refused;

/// Selects a run's dispatches, writes their records, and accounts for those that get none.
///
/// A run lasts from `hsa_init` to `hsa_shut_down` or the end of the process. Once a kernel has been
/// seen, neither selecting nor writing its dispatches allocates.
pub struct Recorder {
    options: Options,
    pub(crate) selector: Mutex<Selector>,
    pub(crate) output: Arc<ResultsOutput>,
    flusher: Flusher,
    gate: ExitGate,
    /// Why the wait before the exit handlers gave up, if it did.
    pub(crate) first_wait_failure: Mutex<Option<String>>,
    late_dispatches: AtomicU64,
    has_failed: AtomicBool,
    pub(crate) is_closed: AtomicBool,
}

impl Recorder {
    /// Creates the output files. After a second `hsa_init`, pass the closed recorder as `previous`.
    /// If the output is the same, the new run continues its files and its numbering.
    pub fn open(options: Options, previous: Option<&Self>) -> Result<Self, LoadError> {
        options.warn_if_nothing_is_selected();
        options.schedule.into_iter().for_each(|schedule| options.switch.follow(schedule));
        let has_same_output = |run: &&Self| {
            run.options.folder == options.folder && run.options.layout == options.layout
        };
        let (output, history) = match previous.filter(has_same_output) {
            // A closed run is never freed, so its kernel cache is dropped here too.
            Some(run) => (run.output.clone(), mem::take(&mut *lock(&run.selector)).history),
            None => (Arc::new(ResultsOutput::open(&options)?), History::default()),
        };
        output.resume();
        let recorder = Self {
            selector: Mutex::new(Selector::new(history)),
            options,
            output,
            flusher: Flusher::default(),
            gate: ExitGate::default(),
            first_wait_failure: Mutex::default(),
            late_dispatches: AtomicU64::new(0),
            has_failed: AtomicBool::new(false),
            is_closed: AtomicBool::new(false),
        };
        recorder.save_counts(false);
        Ok(recorder)
    }

    /// The options that the run was opened with.
    #[inline]
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// The absolute path of the output folder; `None` for standard output.
    pub fn folder(&self) -> Option<&Path> {
        self.output.folder()
    }

    /// The gate at which other threads' dispatches are refused during the exit.
    pub fn exit_gate(&self) -> &ExitGate {
        &self.gate
    }

    /// Has the periods in which collection is on written beside the results. `clock` is that of the
    /// records.
    pub fn record_periods(&self, clock: impl Fn() -> u64) {
        rocprof_control::record_periods(self.output.periods_path(), clock);
    }

    /// Call this just before collection goes on or off, on the thread that causes it. The packets that
    /// the host has yet to show then keep the state in which they were written.
    pub fn note_change(&self, backend: &impl Backend) {
        let cause = self.options.switch.requested_cause();
        let mut written = backend.write_indexes(None).0;
        written.retain(|&packets| backend.backlog(&WriteIndexes(vec![packets])) > 0);
        let mut selector = lock(&self.selector);
        written.into_iter().for_each(|(queue, end)| selector.held_back.add(queue, end, cause));
    }

    /// How many dispatches have been given an index.
    pub fn dispatch_count(&self) -> u64 {
        lock(&self.selector).history.next_index
    }

    /// Counts the dispatch, and returns it if it is to get a record. If none is then written, the
    /// dispatch is counted as lost. During the exit this may block the calling thread.
    #[inline]
    pub fn select(&self, backend: &impl Backend, dispatch: &Dispatch<'_>) -> Option<Selected> {
        self.select_or_refuse(backend, dispatch).ok().flatten()
    }

    /// Like [`Self::select`], for a back end that also traces the dispatches that get no record.
    #[inline]
    pub fn select_or_refuse(
        &self,
        backend: &impl Backend,
        dispatch: &Dispatch<'_>,
    ) -> Result<Option<Selected>, Refused> {
        let decision = match self.options.has_records {
            true => lock(&self.selector).select(dispatch, &self.options),
            false => Decision::Skip,
        };
        let selected = match decision {
            Decision::Record(index, kernel, is_reshaped) => {
                let launch = Launch { index, ..dispatch.launch };
                if is_reshaped {
                    self.output.write_detail(&details::shape(kernel.number, &launch));
                }
                Some(Selected { launch, kernel })
            }
            Decision::Skip => None,
            Decision::UnknownGpu => {
                self.fail("a dispatch on a GPU that the runtime does not list");
                None
            }
        };
        match self.gate.admit(dispatch.queue, dispatch.launch.queue_index) {
            Admission::Admitted => {}
            Admission::NeedsExitHandler => ending::add_exit_handler(),
            Admission::Refused => {
                if backend.may_block_in_dispatch() {
                    self.gate.block_thread();
                }
                return Err(Refused);
            }
        }
        let Some(selected) = selected.filter(|_| !self.has_failed()) else { return Ok(None) };
        // This comes after the gate, because it calls the runtime, which an exit may be freeing.
        if !selected.kernel.is_named.load(Relaxed) {
            self.write_names(backend, dispatch, &selected.kernel);
        }
        Ok(Some(selected))
    }

    #[cold]
    fn write_names(&self, backend: &impl Backend, dispatch: &Dispatch<'_>, kernel: &Kernel) {
        if !kernel.is_named.swap(true, Relaxed) {
            let shown = if self.options.basenames { basename(&kernel.name) } else { &kernel.name };
            let symbol = backend.kernel_symbol(dispatch);
            self.output.write_detail(&Detail::kernel(kernel.number, shown, symbol.as_deref()));
        }
    }

    /// Writes a record that has no counters and no times, at once.
    #[inline]
    pub fn write_unmeasured(&self, selected: &Selected) {
        self.output.write(|out| selected.write_line(out, None));
    }

    /// Writes a whole record within about a millisecond. Records that come close together share
    /// one system call.
    #[inline]
    pub fn write_batched(&'static self, record: &[u8]) {
        if self.output.write_batched(record) {
            self.flusher.schedule(&self.output);
        }
    }

    /// Starts the thread that writes batches. Otherwise the first batch starts it, which allocates.
    pub fn start_flusher(&'static self) {
        self.flusher.schedule(&self.output);
    }

    /// Writes the batched records now.
    pub fn flush(&self) {
        self.output.flush();
    }

    /// Reports that a file which belongs to a record cannot be written. Only a run's first write
    /// error is shown.
    pub fn report_write_error(&self, error: &io::Error) {
        self.output.report_error(error);
    }

    /// Stops profiling new dispatches. The program runs on, and the records so far are kept.
    #[cold]
    pub fn fail(&self, cause: impl Display) {
        if !self.has_failed.swap(true, Relaxed) {
            error!(
                "profiling stops after {cause}. The program runs on, and the records so far are kept"
            );
        }
    }

    /// Whether [`Self::fail`] has been called.
    #[inline]
    pub fn has_failed(&self) -> bool {
        self.has_failed.load(Relaxed)
    }

    /// Runs a piece of the collector's work. A panic in it stops the profiling, not the program.
    #[inline]
    pub fn guarded<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        let result = guard::catch_panic(work);
        if result.is_none() {
            self.fail("an internal error");
        }
        result
    }

    /// Whether the run has ended.
    #[inline]
    pub fn is_closed(&self) -> bool {
        self.is_closed.load(Relaxed)
    }

    /// Counts a kernel that was launched after the run had to close, and so is lost.
    pub fn count_late_dispatch(&self) {
        self.late_dispatches.fetch_add(1, Relaxed);
    }

    /// Adds the late dispatches to the stored counts of a closed run, and returns their number.
    pub fn save_late_dispatches(&self) -> u64 {
        let late = self.late_dispatches.load(Relaxed);
        if late > 0 {
            self.save_counts(true);
        }
        late
    }

    pub(crate) fn save_counts(&self, finished: bool) -> Counts {
        self.output.save_counts(finished, || {
            let history = &lock(&self.selector).history;
            (history.seen + self.late_dispatches.load(Relaxed), history.filtered())
        })
    }

    /// Writes the last records and the final counts, and prints the summary.
    pub(crate) fn finish_output(&self) -> Counts {
        self.flusher.stop();
        self.output.pause();
        let counts = self.save_counts(true);
        if self.options.has_records {
            logging::banner(messages::summary(counts, self.options.folder.as_deref()));
        }
        if logging::is_quiet() && counts.lost > 0 {
            warn!("{} records lost, of {} dispatches seen", counts.lost, counts.seen);
        }
        if self.gate.refused() > 0 {
            warn!(
                "other threads went on dispatching while the program was ending; those kernels are \
                 not profiled"
            );
        }
        if self.options.has_records && counts.seen == counts.filtered {
            let reason =
                messages::why_nothing_was_recorded(&lock(&self.selector).history, &self.options);
            warn!("{reason}");
        }
        counts
    }
}
