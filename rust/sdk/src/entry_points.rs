//! The functions that the C++ shim calls, and the process's run. No panic leaves them.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use log::{error, warn};
use rocprof_collect::LoadError;
use rocprof_guest::logging::Logger;
use rocprof_guest::{PerProcess, guard, os};

use crate::bridge::ffi::{self, CallData, CopyData, CounterRecord, DispatchData, MarkerData};
use crate::client::Client;
use crate::dispatches::counters_for;
use crate::endings::{on_exit_status, on_finalize};
use crate::run::Run;

#[allow(unsafe_code)]
#[cxx::bridge(namespace = "rocprof::sdk")]
mod exports {
    extern "C++" {
        include!("rocprof-sdk/src/bridge.rs.h");

        type CallData<'a> = crate::bridge::ffi::CallData<'a>;
        type CopyData = crate::bridge::ffi::CopyData;
        type CounterRecord = crate::bridge::ffi::CounterRecord;
        type DispatchData = crate::bridge::ffi::DispatchData;
        type MarkerData<'a> = crate::bridge::ffi::MarkerData<'a>;
    }

    extern "Rust" {
        /// Returns whether the library is to be a client of this version of the sdk.
        fn on_configure(version: u32) -> bool;
        fn on_initialize() -> bool;
        fn on_hsa_start();
        fn on_hip_start();
        fn on_hsa_call(call: &CallData, has_returned: bool);
        fn on_exit_status(status: i32);
        fn on_finalize();

        fn on_kernel_load(id: u64, kernel_object: u64, symbol: &[u8]);
        fn on_kernel_unload(id: u64);
        fn on_dispatch(dispatch: &DispatchData);
        /// Comes right after `on_dispatch`. Returns the config of the dispatch's counters, or 0.
        fn counters_for(dispatch: u64) -> u64;
        fn on_kernel_end(dispatch: u64, begin: u64, end: u64);
        fn on_counters(dispatch: u64, begin: u64, end: u64, records: &[CounterRecord]);
        /// Returns what `on_copy_end` is to be given.
        fn on_copy(copy: &CopyData) -> u64;
        fn on_copy_end(token: u64, begin: u64, end: u64);

        /// Returns what `on_call_end` is to be given.
        fn on_call_begin(call: &CallData) -> u64;
        fn on_call_end(call: &CallData, begin: u64);
        fn on_marker(marker: &MarkerData);
        fn on_early_marker(marker: &MarkerData);
    }
}

/// 1.0.0, in the sdk's notation.
const MIN_VERSION: u32 = 10_000;

/// It begins at the first `hsa_init`, and lasts until the process ends.
pub static RUN: PerProcess<Run> = PerProcess::new();
/// The roctx calls that came before the run, with nothing to keep them.
static LOST_EARLY_MARKERS: AtomicU64 = AtomicU64::new(0);

/// Runs one of the sdk's callbacks, which may be on any of the program's threads.
#[inline]
pub fn with_run<T>(work: impl FnOnce(&'static Run) -> T) -> Option<T> {
    RUN.enter(|run| run.recorder.guarded(|| work(run))).flatten()
}

/// Like [`with_run`], for a call that the program makes. Calls from inside this library are our
/// own, or those of a signal handler that may have interrupted a lock's holder.
#[inline]
fn with_run_from_outside<T>(work: impl FnOnce(&'static Run) -> T) -> Option<T> {
    if guard::is_inside() { None } else { with_run(work) }
}

fn on_configure(version: u32) -> bool {
    Logger::Tool.install();
    if version < MIN_VERSION {
        let (major, minor) = (version / 10_000, version / 100 % 100);
        error!("rocprofiler-sdk {major}.{minor} is too old; 1.0 came with ROCm 7.0");
    }
    version >= MIN_VERSION
}

fn on_initialize() -> bool {
    or_exit(Client::subscribe);
    true
}

/// Stopping now is better than a long job with no profile.
fn or_exit(load: impl FnOnce() -> Result<(), LoadError>) {
    let loaded = guard::without_unwinding(load);
    if let Err(error) = loaded.unwrap_or_else(|| Err(LoadError::Other("loading failed".into()))) {
        error!("{error}");
        os::exit_without_handlers(1);
    }
}

fn on_hsa_start() {
    let Some(client) = Client::get().filter(|_| RUN.get().is_none()) else { return };
    or_exit(|| RUN.set(Run::open(client)?).start());
    if let lost @ 1.. = LOST_EARLY_MARKERS.swap(0, Relaxed) {
        warn!(
            "{lost} roctx calls from before the first HIP call are lost, as LD_PRELOAD has changed"
        );
    }
}

fn on_hip_start() {
    Client::get().inspect(|client| client.has_hip.store(true, Relaxed));
}

#[inline]
fn on_hsa_call(call: &CallData, has_returned: bool) {
    with_run_from_outside(|run| run.on_hsa_call(call, has_returned));
}

fn on_kernel_load(id: u64, kernel_object: u64, symbol: &[u8]) {
    with_run(|run| run.kernels.add(id, kernel_object, symbol));
}

fn on_kernel_unload(id: u64) {
    with_run(|run| run.kernels.remove(id));
}

fn on_dispatch(dispatch: &DispatchData) {
    with_run(|run| run.on_dispatch(dispatch));
}

fn on_kernel_end(dispatch: u64, begin: u64, end: u64) {
    with_run(|run| run.on_kernel_end(dispatch, begin..end));
}

fn on_counters(dispatch: u64, begin: u64, end: u64, records: &[CounterRecord]) {
    with_run(|run| run.on_counters(dispatch, begin..end, records));
}

fn on_copy(copy: &CopyData) -> u64 {
    with_run(|run| run.on_copy(copy)).unwrap_or(0)
}

fn on_copy_end(token: u64, begin: u64, end: u64) {
    with_run(|run| run.on_copy_end(token, begin..end));
}

/// The call that starts the runtime begins before there is a run, so this needs none.
fn on_call_begin(call: &CallData) -> u64 {
    let begin = || Client::get().and_then(|client| client.calls.begin(call));
    if guard::is_inside() { 0 } else { guard::without_unwinding(begin).flatten().unwrap_or(0) }
}

fn on_call_end(call: &CallData, begin: u64) {
    let open = crate::calls::end(call);
    if begin != 0 {
        with_run_from_outside(|run| run.on_call_end(call, begin, open));
    }
}

fn on_marker(marker: &MarkerData) {
    match RUN.get() {
        Some(run) if guard::is_inside() => run.count_interrupting_marker(),
        Some(_) => on_early_marker(marker),
        None if ffi::keep_early_marker(marker.kind, marker.id, marker.message) => {}
        None => _ = LOST_EARLY_MARKERS.fetch_add(1, Relaxed),
    }
}

fn on_early_marker(marker: &MarkerData) {
    with_run(|run| run.with_trace(|trace| trace.write_marker(marker)));
}
