//! The sdk's part in the end of a run. The recorder does the waiting.
//!
//! The sdk's own exit handler runs after ours. It waits without a limit for every kernel, and in a
//! forked child for threads that only the parent has. Neither may keep the program from ending.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{mem, process, thread};

use log::warn;
use rocprof_collect::{
    Backend, Dispatch, DispatchLabel, Ending, JOIN_TIMEOUT, QUIESCE_INTERVAL, Queue,
};
use rocprof_collect::{WriteIndexes, ending};
use rocprof_guest::guard::Inside;
use rocprof_guest::{Thread, lock, os};
use rocprof_records::results::DispatchIndex;
use rocprof_sdk_calls::{Runtime, guard_hips_teardown};

use crate::bridge::ffi;
use crate::dispatches::CURRENT_KERNEL;
use crate::entry_points::{RUN, with_run};
use crate::hsa_calls::rocr;
use crate::in_flight::Work;
use crate::run::Run;
use crate::trace::Trace;

const POLL_INTERVAL: Duration = Duration::from_millis(1);
/// How long the sdk's exit handler may take once a kernel is known to be in its way.
const BLOCKED_EXIT_TIMEOUT: Duration = Duration::from_secs(1);

thread_local! {
    /// Whether this is the thread that runs the exit handlers.
    static IS_EXITING: Cell<bool> = const { Cell::new(false) };
}

static EXIT_STATUS: AtomicI32 = AtomicI32::new(1);
static HAS_SDK_ENDED: AtomicBool = AtomicBool::new(false);

pub fn subscribe() {
    ending::subscribe(on_ending);
    ffi::start_flush_thread();
    ending::add_exit_handler();
    ffi::report_exit_status();
}

pub fn on_exit_status(status: i32) {
    EXIT_STATUS.store(status, Relaxed);
}

fn on_ending(ending: Ending) {
    let Some(run) = RUN.last() else { return };
    if run.pid != process::id() {
        if ending == Ending::Exit {
            ffi::disable_sdk();
        }
        return;
    }
    if RUN.abandon_if_interrupted().is_some() {
        run.recorder.end_from_signal_handler();
    }
    with_run(|run| run.end(ending));
    if ending == Ending::Exit {
        watch_sdk_exit(run);
    }
}

/// The sdk has reported all that it ever will.
pub fn on_finalize() {
    HAS_SDK_ENDED.store(true, Relaxed);
    if RUN.get_at_exit().is_some() && RUN.abandon_if_interrupted().is_none() {
        with_run(Run::close);
    }
}

/// Ends the process, with the program's status, if the sdk's exit handler does not return.
fn watch_sdk_exit(run: &'static Run) {
    static IS_WATCHING: AtomicBool = AtomicBool::new(false);
    let watch = move || {
        let mut since = Instant::now();
        while !HAS_SDK_ENDED.load(Relaxed) {
            if !ffi::is_finalizing() {
                since = Instant::now();
            }
            // Without the run, a signal handler has interrupted a dispatch, which never goes on.
            let timeout = match with_run(Run::has_kernels_in_the_way) {
                // The sdk gives up on those by itself.
                Some(false) if run.refused_copies.load(Relaxed) > 0 => Duration::MAX,
                Some(false) => run.recorder.options().kernel_timeout.max(BLOCKED_EXIT_TIMEOUT),
                _ => BLOCKED_EXIT_TIMEOUT,
            };
            if since.elapsed() >= timeout {
                with_run(Run::close);
                warn!(
                    "rocprofiler-sdk's exit handler still waits for the GPU, so the process ends \
                     without the handlers that follow it"
                );
                os::exit_without_handlers(EXIT_STATUS.load(Relaxed));
            }
            thread::sleep(10 * POLL_INTERVAL);
        }
    };
    if !IS_WATCHING.swap(true, Relaxed) {
        let _ = Thread::start("rocprof-exit", watch);
    }
}

impl Run {
    fn end(&self, ending: Ending) {
        if self.recorder.is_closed() {
            return;
        }
        if ending == Ending::Exit {
            self.pause.end();
        }
        self.recorder.end(self, ending);
        if ending == Ending::Exit {
            self.block_dispatching_threads();
            self.forget_refused_copies();
            guard_hips_teardown(|| {
                let _inside = Inside::enter();
                rocr().wait_for_handler_thread();
            });
        }
        match ending {
            // A later exit handler may crash, or call `_exit`.
            Ending::ExitBegins | Ending::Exit => _ = self.with_trace(Trace::flush),
            Ending::Exec => self.finish_trace(),
            Ending::ExecFailed => _ = self.with_trace(|trace| trace.output.resume()),
            Ending::ImmediateExit | Ending::RuntimeShutdown => {}
        }
    }

    /// The sdk aborts the program if a kernel is dispatched while its exit handler runs. A thread
    /// cannot be held in a dispatch, which that handler would wait for, so it is held before its next.
    fn block_dispatching_threads(&self) {
        let gate = self.recorder.exit_gate();
        IS_EXITING.set(true);
        if gate.has_other_dispatchers() && !gate.grace_period_has_started() {
            gate.start_grace_period();
            if !self.client.domains.operations {
                self.ok_or_fail(ffi::start_context(self.client.reserving));
            }
            thread::sleep(QUIESCE_INTERVAL);
        }
    }

    pub fn hold_during_exit(&self) {
        if !IS_EXITING.get() && !self.on_handler_thread() {
            self.recorder.exit_gate().wait_for_grace_period();
        }
    }

    /// The sdk's exit handler would wait half a minute for them.
    fn forget_refused_copies(&self) {
        let count = self.refused_copies.load(Relaxed);
        if count > 0 && ffi::forget_copies(count) {
            self.refused_copies.store(0, Relaxed);
        }
    }

    fn close(&self) {
        if !self.recorder.is_closed() {
            self.recorder.close(self, JOIN_TIMEOUT);
        }
    }

    fn has_kernels_in_the_way(&self) -> bool {
        lock(&self.in_flight).has_abandoned() || self.recorder.exit_gate().refused() > 0
    }

    fn finish_trace(&self) {
        self.with_trace(|trace| {
            (0..self.interrupting_markers.swap(0, Relaxed)).for_each(|_| trace.output.count_lost());
            trace.finish();
        });
        let lacks_hip = self.client.domains.hip && !self.client.has_hip.load(Relaxed);
        if lacks_hip && os::loaded_library("libamdhip64").is_some() {
            warn!(
                "the trace has no HIP calls, kernels or copies, because this HIP was built without \
                 rocprofiler-register. --stats times its kernels"
            );
        }
    }

    /// Waits for the work that has been launched so far, and writes its records. The run goes on.
    pub fn write_all_so_far(&self) -> bool {
        let (written, start) = (self.write_indexes(None), Instant::now());
        let wait_while = |is_waiting: &dyn Fn() -> bool| {
            while is_waiting() && start.elapsed() < self.recorder.options().kernel_timeout {
                thread::sleep(POLL_INTERVAL);
            }
            !is_waiting()
        };
        let are_dispatched = wait_while(&|| self.backlog(&written) > 0);
        let added = lock(&self.in_flight).added();
        let has_finished =
            wait_while(&|| lock(&self.in_flight).has_any_of_first(added)) && are_dispatched;
        self.recorder.flush();
        self.with_trace(Trace::flush) != Some(false) && has_finished
    }
}

/// The sdk itself waits for a queue that is destroyed, so these are only asked about all queues.
impl Backend for Run {
    fn kernel_symbol(&self, _: &Dispatch<'_>) -> Option<Vec<u8>> {
        Some(self.kernels.get(CURRENT_KERNEL.get()).symbol.to_vec())
    }

    fn in_flight(&self, _: Option<Queue>) -> usize {
        lock(&self.in_flight).count()
    }

    fn completed(&self) -> u64 {
        let in_flight = lock(&self.in_flight);
        in_flight.added() - in_flight.count() as u64
    }

    fn give_up(&self, _: Option<Queue>) -> Vec<DispatchLabel> {
        let abandoned = lock(&self.in_flight).abandon();
        let label = |(sequence, Work { kernel, record, operation }): (u64, Work)| {
            if operation.is_some() {
                self.with_trace(|trace| trace.output.count_lost());
            }
            let index = record.map(|record| record.selected.launch.index);
            let index = index.or(operation.map(|_| DispatchIndex(sequence)))?;
            Some((index, kernel?.description().name.clone()))
        };
        abandoned.into_iter().filter_map(label).collect()
    }

    fn write_indexes(&self, _: Option<Queue>) -> WriteIndexes {
        lock(&self.queues).write_indexes()
    }

    fn backlog(&self, written: &WriteIndexes) -> u64 {
        lock(&self.queues).backlog(written)
    }

    #[inline]
    fn on_handler_thread(&self) -> bool {
        self.handler_thread.load(Relaxed) == os::current_thread()
    }

    /// The sdk's exit handler would wait for a thread that is held in a dispatch.
    fn may_block_in_dispatch(&self) -> bool {
        !self.on_handler_thread() && !self.recorder.exit_gate().grace_period_has_started()
    }

    /// The run stays open until the sdk ends, for the kernels of later exit handlers.
    fn prepare_for_exit(&self, _: bool) -> bool {
        false
    }

    fn shut_down(&self, _: Duration) {
        self.pause.end();
        drop(mem::take(&mut *lock(&self.tickers)));
        lock(&self.queues).remove_all();
        self.finish_trace();
    }
}
