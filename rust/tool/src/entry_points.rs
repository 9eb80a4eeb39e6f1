//! The functions that the C++ shim calls, and the process's current run. No panic leaves them.
//!
//! The library is never unmapped, so this state outlives `hsa_shut_down`.

use std::pin::Pin;
use std::sync::Mutex;
use std::time::Duration;
use std::{env, process};

use log::{error, warn};
use rocprof_collect::{LoadError, Queue, ending};
use rocprof_guest::logging::Logger;
use rocprof_guest::{PerProcess, Ticker, guard, lock, os};
use rocprof_settings::{Origin, Table};

use crate::bridge::ffi::{DispatchData, HsaCallData, Settings, Submission};
use crate::host::{Packet, Signal};
use crate::rocm::{self, Rocm, callback_data};
use crate::run::Run;
use crate::{error_marker, hsa_log, listing, setup, survey, when};

#[allow(unsafe_code)]
#[cxx::bridge(namespace = "rocprof")]
mod ffi {
    extern "C++" {
        include!("rocprof-tool/src/bridge.rs.h");

        type DispatchData = crate::bridge::ffi::DispatchData;
        type HsaCallData = crate::bridge::ffi::HsaCallData;
        type Settings = crate::bridge::ffi::Settings;
        type Submission = crate::bridge::ffi::Submission;
    }

    extern "Rust" {
        fn on_load(settings: Pin<&mut Settings>);
        fn on_unload();
        fn on_destructor();
        fn on_dispatch(data: &DispatchData, kernel_name: &[u8], submission: Pin<&mut Submission>);
        /// Returns the completion signal that the packet is to have.
        fn on_packet(queue: usize, signal: u64, has_barrier_bit: bool) -> u64;
        /// A kernel is submitted after the callbacks were removed.
        fn on_late_kernel();
        fn on_context_handler(token: usize);
        fn on_probe();
        fn on_queue_create(queue: usize);
        fn on_queue_destroy(queue: usize);
        fn on_hsa_call(call: &HsaCallData, kernel_name: &[u8]);
    }
}

/// The newest run. It stays after it is closed, so that the next one can continue it.
static RUN: PerProcess<Run<Rocm>> = PerProcess::new();
static HEARTBEAT: Mutex<Option<Ticker>> = Mutex::new(None);

/// Runs one of the host's callbacks, which may be on any of the program's threads.
#[inline]
pub fn with_run(work: impl FnOnce(&'static Run<Rocm>)) {
    RUN.enter(|run| run.recorder.guarded(|| work(run)));
}

/// Like [`with_run`], for the ways in which a run ends.
fn with_run_at_exit(work: impl FnOnce(&'static Run<Rocm>)) {
    let Some(run) = RUN.get_at_exit() else { return };
    if RUN.abandon_if_interrupted().is_none() {
        with_run(work);
        if run.recorder.is_closed() {
            os::without_cancellation(stop_heartbeat);
        }
    } else if !run.recorder.is_closed() {
        let _ = run.host.switch_callbacks(false);
        run.recorder.end_from_signal_handler();
    }
}

fn trace_loading(text: &str) {
    if env::var_os("ROCP_ONLOAD_TRACE").is_some() {
        os::print(format!("PID({}): PROF_TOOL_LIB::{text}\n", process::id()));
    }
}

fn on_load(host_settings: Pin<&mut Settings>) {
    Logger::Tool.install();
    let previous = RUN.get();
    if previous.is_some_and(|run| !run.recorder.is_closed()) {
        return;
    }
    trace_loading("OnLoadToolProp begin");
    let loaded = guard::catch_panic(|| load(host_settings, previous));
    if let Err(error) = loaded.unwrap_or_else(|| Err(LoadError::Other("loading failed".into()))) {
        error!("{error}");
        // Stopping now is better than a long job with no profile, unless the job is under way.
        if previous.is_none() {
            os::exit_without_handlers(1);
        }
        warn!("the program runs on without profiling");
    }
    trace_loading("OnLoadToolProp end");
}

fn load(host_settings: Pin<&mut Settings>, previous: Option<&Run<Rocm>>) -> Result<(), LoadError> {
    let (host, identity) = Rocm::bind()?;
    let settings = setup::settings()?;
    for (definition, setting) in settings.rows() {
        let origin = setting.origin();
        if *origin != Origin::Default {
            let (variable, value) = (definition.variables[0], setting.text());
            let value = value.display();
            trace_loading(&format!("OnLoadToolProp {variable} = {value}, from {origin}"));
        }
    }
    if let Some(survey) = survey::if_requested(&host)? {
        os::print(survey.to_line());
        os::exit_without_handlers(0);
    }
    if let Some(listing) = settings.listing.value {
        listing::print(&host, listing)?;
        rocprof_collect::listing::exit();
    }

    let defaults = rocm::default_options(&host_settings);
    let run = RUN.set(setup::start(host, &identity, defaults, &settings, previous)?);
    ending::subscribe(|ending| with_run_at_exit(|run| run.end(ending)));
    ending::add_exit_handler();
    run.host.connect(host_settings, run.plan.host)?;
    when::attach(run, &identity)?;
    error_marker::block();
    if !settings.heartbeat.value.is_zero() {
        start_heartbeat(run, settings.heartbeat.value);
    }
    Ok(())
}

fn start_heartbeat(run: &'static Run<Rocm>, period: Duration) {
    let beat = move || {
        if !run.recorder.is_closed() {
            run.recorder.guarded(|| run.print_progress());
        }
    };
    let heartbeat = Ticker::start("rocprof-beat", period, beat);
    *lock(&HEARTBEAT) = heartbeat.inspect_err(|error| warn!("no heartbeat: {error}")).ok();
}

fn stop_heartbeat() {
    if let Some(heartbeat) = lock(&HEARTBEAT).take() {
        heartbeat.stop();
    }
}

fn on_unload() {
    trace_loading("OnUnloadTool begin");
    with_run_at_exit(|run| {
        run.host.prepare_for_unload();
        run.on_unload();
        when::release_host();
    });
    trace_loading("OnUnloadTool end");
}

fn on_destructor() {
    with_run_at_exit(Run::on_destructor);
}

fn on_dispatch(data: &DispatchData, kernel_name: &[u8], submission: Pin<&mut Submission>) {
    with_run(|run| {
        when::on_dispatch();
        let dispatch = callback_data::dispatch(data, kernel_name);
        let (packet, record) = (callback_data::packet(data), rocm::Record::take(data));
        run.on_dispatch(&dispatch, packet, record, |context, signal| {
            rocm::attach(submission, context, signal);
        });
    });
}

fn on_packet(queue: usize, signal: u64, has_barrier_bit: bool) -> u64 {
    let packet = Packet { queue: Queue(queue), signal: Signal(signal), has_barrier_bit };
    let mut replacement = None;
    with_run(|run| replacement = run.on_packet(packet));
    replacement.unwrap_or(packet.signal).0
}

fn on_late_kernel() {
    with_run(|run| run.recorder.count_late_dispatch());
}

fn on_context_handler(token: usize) {
    rocm::mark_as_ended(token);
}

fn on_probe() {
    with_run(Run::on_probe);
}

fn on_queue_create(queue: usize) {
    with_run(|run| run.on_queue_create(Queue(queue)));
}

fn on_queue_destroy(queue: usize) {
    with_run(|run| run.on_queue_destroy(Queue(queue)));
}

fn on_hsa_call(data: &HsaCallData, kernel_name: &[u8]) {
    if let Some(call) = callback_data::hsa_call(data, kernel_name) {
        guard::without_unwinding(|| os::print(hsa_log::describe(&call, data.address)));
    }
}
