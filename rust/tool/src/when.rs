//! Connects a run to the process's switch for collection, and to `rocprof-rs control`.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use log::warn;
use rocprof_collect::LoadError;
use rocprof_control::{Cause, Collector, Request, Switch};
use rocprof_guest::{guard, lock};
use rocprof_settings::tool::Schedule;

use crate::entry_points::with_run;
use crate::host::{Host, HostIdentity, Signals};
use crate::rocm::{Rocm, roctracer};
use crate::run::Run;

/// Whether the host makes no dispatch callbacks, because collection has yet to be started.
static IS_PAUSED: AtomicBool = AtomicBool::new(false);
/// This is held while another thread's start or stop uses the host, which must stay loaded.
static HOST_IN_USE: Mutex<()> = Mutex::new(());

/// Call this once the run is connected to the host.
pub fn attach(run: &Run<Rocm>, identity: &HostIdentity) -> Result<(), LoadError> {
    let switch = Switch::current();
    IS_PAUSED.store(false, SeqCst);
    Collector { before_change, before_start, flush, warn: |text| warn!("{text}") }.attach();
    run.recorder.record_periods(|| run.host.signals().now_ns());
    if run.recorder.options().schedule != Some(Schedule::StartOff) {
        return Ok(());
    }
    if !switch.is_shared() {
        extern "C" fn on_start() {
            guard::without_unwinding(|| Switch::current().request(Request::Start));
        }
        extern "C" fn on_stop() {
            guard::without_unwinding(|| Switch::current().request(Request::RoctracerStop));
        }
        roctracer::stop_and_hook(&identity.path, on_start, on_stop)?;
    }
    // We are not told when the program calls `rocprofiler_start_queue_callbacks`. So the host holds
    // its callbacks back, and the first one that comes means a start.
    if is_stopped() {
        run.host.switch_callbacks(false)?;
        IS_PAUSED.store(true, SeqCst);
        // Another thread may have started collection meanwhile.
        if !is_stopped() {
            resume(run);
        }
    }
    Ok(())
}

fn is_stopped() -> bool {
    matches!(Switch::current().requested_cause(), Some(Cause::Stopped(_)))
}

/// The callbacks are never paused again, because that would crash a thread that is dispatching.
fn resume(run: &Run<Rocm>) {
    if IS_PAUSED.swap(false, SeqCst)
        && let Err(error) = run.host.switch_callbacks(true)
    {
        warn!("{error}");
    }
}

/// Call this at the beginning of each dispatch callback.
#[inline]
pub fn on_dispatch() {
    if IS_PAUSED.load(Relaxed) && IS_PAUSED.swap(false, SeqCst) {
        Switch::current().request(Request::Start);
    }
}

/// Call this after the run is closed, and before the host is unloaded.
pub fn release_host() {
    drop(lock(&HOST_IN_USE));
}

/// Runs `work` while the run is open. A signal handler may have interrupted this library, which then
/// holds its locks, and `work` is told so.
fn with_host(work: impl FnOnce(&Run<Rocm>, bool)) {
    let is_nested = guard::is_inside();
    with_run(|run| {
        let _in_use = (!is_nested).then(|| lock(&HOST_IN_USE));
        if !run.recorder.is_closed() {
            work(run, is_nested);
        }
    });
}

fn before_start() {
    with_host(|run, _| resume(run));
}

fn before_change() {
    with_host(|run, is_nested| _ = (!is_nested).then(|| run.recorder.note_change(run)));
}

fn flush() -> bool {
    let mut is_complete = true;
    with_run(|run| is_complete = run.recorder.write_all_so_far(run));
    is_complete
}
