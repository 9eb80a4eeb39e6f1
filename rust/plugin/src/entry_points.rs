//! The functions that the C++ shim and the C library call. No panic leaves them.

use std::pin::Pin;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use log::warn;
use rocprof_collect::{Ending, config, ending};
use rocprof_guest::exit::MAX_IMMEDIATE_EXIT_WAIT;
use rocprof_guest::logging::Logger;
use rocprof_guest::{Ticker, fork, guard};

use crate::bridge::ffi::{self, Batch, CallData, CallKind, Callback, Version};
use crate::state::{PLUGIN, Plugin, with_plugin, with_trace};
use crate::trace::Trace;
use crate::{control, drain, flush_rate};

#[allow(unsafe_code)]
#[cxx::bridge(namespace = "rocprof::plugin")]
mod exports {
    extern "C++" {
        include!("rocprof-plugin/src/bridge.rs.h");

        type Batch = crate::bridge::ffi::Batch;
        type CallData = crate::bridge::ffi::CallData;
        type Callback<'a> = crate::bridge::ffi::Callback<'a>;
        type Version = crate::bridge::ffi::Version;
    }

    extern "Rust" {
        fn on_initialize(host: &Version, built_for: &Version) -> bool;
        fn on_runtime_in_use(by_hip: bool);
        fn on_callback(record: &Callback, data: &CallData) -> bool;
        fn on_activity(batch: Pin<&mut Batch>) -> bool;
        fn on_finalize();
    }
}

/// How long a call's line may stay buffered. Calls come one by one, with no sign of the last.
const FLUSH_PERIOD: Duration = Duration::from_millis(50);

/// Whether the shim's pointers into roctracer are valid.
static IS_ATTACHED: AtomicBool = AtomicBool::new(false);
/// Whether the runtime was running at the last `fork`. If not, the child may start it again.
static FORKED_WHILE_TRACING: AtomicBool = AtomicBool::new(false);

fn on_initialize(host: &Version, built_for: &Version) -> bool {
    Logger::Plugin.install();
    if host.major != built_for.major || host.minor < built_for.minor {
        warn!(
            "libfile_plugin.so was built for roctracer {}.{}, and cannot serve {}.{}",
            built_for.major, built_for.minor, host.major, host.minor
        );
        return false;
    }
    if PLUGIN.last().is_none() {
        fork::before(before_fork);
        fork::in_child(in_forked_child);
        // This runs just after roctracer's exit handler, so a crash in a later one loses nothing.
        ending::add_exit_handler();
    }
    if PLUGIN.get().is_none() {
        PLUGIN.set(Mutex::default());
    }
    let is_opened = with_plugin(|plugin| (!plugin.is_open).then(|| open(plugin))).is_some();
    if is_opened {
        guard::without_unwinding(attach);
    }
    is_opened
}

fn open(plugin: &mut Plugin) {
    let trace = Some(Trace::begin(plugin.trace.take()));
    let flush = || _ = with_trace(|trace| trace.output.flush());
    let flusher = Ticker::start("roctracer-flush", FLUSH_PERIOD, flush).ok();
    *plugin = Plugin { trace, is_open: true, flusher };
}

/// This calls into roctracer, which may deliver records, so it runs without the plugin's lock.
fn attach() {
    ending::subscribe(|ending| _ = guard::without_unwinding(|| on_ending(ending)));
    ffi::bind_process();
    IS_ATTACHED.store(true, Relaxed);
    drain::begin();
    if with_trace(|trace| trace.wants_flush_rate) == Some(true) {
        flush_rate::set_default();
    }
    // This comes after `set_default`, which may have set the variable.
    with_trace(|trace| trace.flush_period = config::flush_period());
    control::attach();
}

/// roctracer's tool has finished loading by now.
fn on_runtime_in_use(by_hip: bool) {
    flush_rate::restore_environment();
    if by_hip {
        drain::wait_at_exit();
    }
}

fn on_callback(record: &Callback, data: &CallData) -> bool {
    if record.kind == CallKind::Hip {
        drain::wait_at_exit();
    }
    let write = |plugin: &mut Plugin| {
        let has_flusher = plugin.flusher.is_some();
        let trace = plugin.open_trace()?;
        let is_accepted = trace.write_callback(record, data);
        Some((has_flusher || trace.output.flush()) && is_accepted)
    };
    with_plugin(write).unwrap_or(false)
}

fn on_activity(batch: Pin<&mut Batch>) -> bool {
    with_trace(|trace| trace.write_batch(batch)).unwrap_or(false)
}

fn on_finalize() {
    control::allow_flushes(false);
    flush_rate::restore_environment();
    IS_ATTACHED.store(false, Relaxed);
    ffi::release_process();
    with_plugin(|plugin| {
        finish(plugin)?;
        plugin.is_open = false;
        Some(())
    });
}

fn on_ending(ending: Ending) {
    let is_running = || with_trace(|trace| !trace.is_finished) == Some(true);
    control::allow_flushes(ending == Ending::ExecFailed);
    match ending {
        Ending::ExitBegins => drain::wait_for_gpus(Duration::MAX),
        Ending::Exit => _ = with_plugin(finish),
        Ending::ImmediateExit if is_running() => {
            drain::wait_for_gpus(MAX_IMMEDIATE_EXIT_WAIT);
            ffi::unload_tracer_tool();
            with_plugin(finish);
        }
        Ending::Exec if is_running() => {
            drain::wait_for_gpus(MAX_IMMEDIATE_EXIT_WAIT);
            let is_delivered = drain::wait_for_delivery();
            with_trace(
                |trace| if is_delivered { trace.finish() } else { _ = trace.output.flush() },
            );
        }
        Ending::ExecFailed => {
            // Without a flusher the process is exiting, and the trace stays finished.
            with_plugin(|plugin| {
                plugin.flusher.as_ref()?;
                plugin.open_trace().map(Trace::resume)
            });
        }
        // roctracer announces `hsa_shut_down` by calling `on_finalize`.
        Ending::ImmediateExit | Ending::Exec | Ending::RuntimeShutdown => {}
    }
}

fn finish(plugin: &mut Plugin) -> Option<()> {
    plugin.flusher = None;
    plugin.open_trace().map(Trace::finish)
}

extern "C" fn before_fork() {
    // A preloaded tool keeps its plugin after `hsa_shut_down`, but its clock then reads zero.
    let is_tracing = IS_ATTACHED.load(Relaxed) && ffi::timestamp().is_ok_and(|time| time != 0);
    FORKED_WHILE_TRACING.store(is_tracing, Relaxed);
}

extern "C" fn in_forked_child() {
    IS_ATTACHED.store(false, Relaxed);
    if FORKED_WHILE_TRACING.load(Relaxed) {
        // At the child's exit, roctracer's tool would wait for threads that only the parent has.
        ffi::disable_tracer_tool();
    }
}
