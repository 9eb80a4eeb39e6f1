//! The process's current run, and the entry points that reach it.
//!
//! The library is never unmapped, so this state outlives `hsa_shut_down`, and a forked child gets
//! a copy of it, with locks that no thread there will release.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::pin::Pin;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{env, process, thread};

use rocprof_guest::{Latest, Ticker, exit, lock, os};
use rocprof_records::run_info::Counts;
use rocprof_settings::tool::{Schedule, ToolSettings};
use rocprof_settings::{Origin, Table};

use crate::bridge::ffi;
use crate::host::{Host, Packet, Queue, Signal};
use crate::rocm::{self, Rocm};
use crate::run::Run;
use crate::setup::{self, LoadError};
use crate::{config, console, error_marker, hsa_log, listing, messages, survey};

/// [`exit_from_signal_handler`] stops waiting once no record has been written for this long.
const QUIET: Duration = Duration::from_millis(200);

/// The newest run, which stays after it is closed so that the next one can continue it.
static RUN: Latest<Run<Rocm>> = Latest::new();
/// The process that `RUN` belongs to.
static OWNER: AtomicU32 = AtomicU32::new(0);
/// Set by [`exit_from_signal_handler`], after which no callback enters the run.
static EXITS_FROM_SIGNAL_HANDLER: AtomicBool = AtomicBool::new(false);
static HEARTBEAT: Mutex<Option<Ticker>> = Mutex::new(None);

thread_local! {
    /// Having no destructor, it is still there while the process exits.
    static IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

/// Runs one of the host's callbacks, which may be on any of the program's threads.
#[inline]
fn callback(work: impl FnOnce(&'static Run<Rocm>)) {
    if let Some(run) = RUN.get().filter(|_| !EXITS_FROM_SIGNAL_HANDLER.load(Relaxed)) {
        os::without_cancellation(|| {
            let outer = IN_CALLBACK.replace(true);
            run.guarded(|| work(run));
            IN_CALLBACK.set(outer);
        });
    }
}

/// As [`callback`], for the ways in which a run ends.
fn ending(work: impl FnOnce(&'static Run<Rocm>)) {
    if OWNER.load(SeqCst) != process::id() {
        return;
    }
    if IN_CALLBACK.get() {
        return exit_from_signal_handler();
    }
    callback(work);
    if RUN.get().is_some_and(|run| run.is_closed()) {
        os::without_cancellation(stop_heartbeat);
    }
}

/// A signal handler has called `exit` on top of our own frames, which may hold any lock. All that
/// can be done is to give the collectors time, for as long as they write records.
fn exit_from_signal_handler() {
    OWNER.store(0, SeqCst);
    EXITS_FROM_SIGNAL_HANDLER.store(true, Relaxed);
    let Some(run) = RUN.get().filter(|run| !run.is_closed()) else { return };
    let _ = run.host.switch_callbacks(false);
    console::warn("the program exits from a signal handler; its last kernels may have no record");
    let mut progress = (run.output.try_written(), Instant::now());
    while progress.1.elapsed() < QUIET {
        thread::sleep(Duration::from_millis(1));
        if let written @ Some(_) = run.output.try_written()
            && written != progress.0
        {
            progress = (written, Instant::now());
        }
    }
}

fn stop_heartbeat() {
    if let Some(heartbeat) = lock(&HEARTBEAT).take() {
        heartbeat.stop();
    }
}

fn trace_loading(text: &str) {
    if env::var_os("ROCP_ONLOAD_TRACE").is_some() {
        console::print(format!("PID({}): PROF_TOOL_LIB::{text}\n", process::id()));
    }
}

pub fn on_load(host_settings: Pin<&mut ffi::Settings>) {
    // This is the hook of our own copy of std, not of a Rust program that is being profiled.
    panic::set_hook(Box::new(|panic| console::error(format!("librocprof-tool {panic}"))));
    let previous = RUN.get().filter(|_| OWNER.load(SeqCst) == process::id());
    if previous.is_some_and(|run| !run.is_closed()) {
        return;
    }
    trace_loading("OnLoadToolProp begin");
    let loaded = panic::catch_unwind(AssertUnwindSafe(|| load(host_settings, previous)));
    if let Err(error) = loaded.unwrap_or_else(|_| Err(LoadError::Other("loading failed".into()))) {
        console::error(error);
        // Better now than after a long job with no profile, unless the job is already under way.
        if previous.is_none() {
            os::exit_without_handlers(1);
        }
        console::warn("the program runs on without profiling");
    }
    trace_loading("OnLoadToolProp end");
}

fn load(
    host_settings: Pin<&mut ffi::Settings>,
    previous: Option<&Run<Rocm>>,
) -> Result<(), LoadError> {
    let (host, identity) = Rocm::bind()?;
    let settings = config::settings()?;
    for (definition, (value, origin)) in ToolSettings::DEFINITIONS.iter().zip(settings.values()) {
        if *origin != Origin::Default {
            trace_loading(&format!(
                "OnLoadToolProp {} = {value}, from {origin}",
                definition.variables[0]
            ));
        }
    }
    if let Some(survey) = survey::if_wanted(&host)? {
        console::print(survey.to_line());
        os::exit_without_handlers(0);
    }
    if let Some(wanted) = settings.listing.value {
        listing::print(&host, wanted)?;
        // rocprof's listing has always ended with a summary, and with this status.
        console::print(messages::summary(Counts::default(), None));
        os::exit_without_handlers(1);
    }

    let offered = host.offered_options(&host_settings);
    let run = RUN.set(setup::start(host, &identity, offered, &settings, previous)?);
    OWNER.store(process::id(), SeqCst);
    run.host.call_at_exit();
    exit::before_exit_handlers(|| ending(Run::before_exit_handlers));
    run.host.connect(host_settings, run.plan.host)?;
    if run.plan.schedule == Some(Schedule::StartOff) {
        run.host.start_off(&identity)?;
    }
    error_marker::block();

    if !settings.heartbeat.value.is_zero() {
        let beat = move || {
            if !run.is_closed() {
                run.guarded(|| run.print_progress());
            }
        };
        let heartbeat = Ticker::start("rocprof-beat", settings.heartbeat.value, beat);
        *lock(&HEARTBEAT) =
            heartbeat.inspect_err(|e| console::warn(format!("no heartbeat: {e}"))).ok();
    }
    Ok(())
}

pub fn on_unload() {
    trace_loading("OnUnloadTool begin");
    ending(|run| {
        run.host.prepare_for_unload();
        run.on_unload();
    });
    trace_loading("OnUnloadTool end");
}

pub extern "C" fn on_exit() {
    ending(Run::on_exit);
}

pub fn on_immediate_exit() {
    ending(Run::on_immediate_exit);
}

pub fn on_exec(has_failed: bool) {
    ending(|run| run.on_exec(has_failed));
}

pub fn on_finalise() {
    ending(Run::on_finalise);
}

pub fn on_dispatch(
    data: &ffi::DispatchData,
    kernel_name: &[u8],
    submission: Pin<&mut ffi::Submission>,
) {
    callback(|run| {
        let (dispatch, record) = rocm::dispatch(data, kernel_name);
        run.on_dispatch(&dispatch, record, |context, signal| {
            rocm::attach(submission, context, signal);
        });
    });
}

pub fn on_packet(queue: usize, signal: u64, has_barrier_bit: bool) -> u64 {
    let packet = Packet { queue: Queue(queue), signal: Signal(signal), has_barrier_bit };
    let mut replacement = None;
    callback(|run| replacement = run.on_packet(packet));
    replacement.unwrap_or(packet.signal).0
}

pub fn on_late_kernel() {
    callback(Run::on_late_kernel);
}

pub fn on_handler(token: usize) {
    rocm::set_flag(token);
}

pub fn on_probe() {
    callback(Run::on_probe);
}

/// The program has called `roctracer_start` or `roctracer_stop`, perhaps after the host has gone.
pub fn on_tracing_switch(is_on: bool) {
    callback(|run| {
        run.on_tracing_switch(is_on);
        if is_on && !run.is_closed() {
            run.host.switch_callbacks(true).unwrap_or_else(console::warn);
        }
    });
}

pub fn on_queue_create(queue: usize) {
    callback(|run| run.on_queue_create(Queue(queue)));
}

pub fn on_queue_destroy(queue: usize) {
    // A forked child's static destructors may destroy the parent's queues.
    if OWNER.load(SeqCst) == process::id() {
        callback(|run| run.on_queue_destroy(Queue(queue)));
    }
}

pub fn on_hsa_call(call: &ffi::HsaCallData, kernel_name: &[u8]) {
    if let Some(known) = rocm::hsa_call(call, kernel_name) {
        os::without_cancellation(|| console::print(hsa_log::describe(&known, call.address)));
    }
}
