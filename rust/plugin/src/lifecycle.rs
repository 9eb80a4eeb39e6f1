//! The process's trace, and the entry points that reach it.
//!
//! The library is never unmapped, so the trace outlives `hsa_shut_down`. A forked child gets a
//! copy of it, with the parent's lines and a lock that no thread there will release.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::pin::Pin;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use rocprof_guest::exit::MAX_SUDDEN_END_WAIT;
use rocprof_guest::{Latest, Ticker, lock, os};

use crate::bridge::ffi::{self, Batch, CallData, CallKind, Callback, Version};
use crate::trace::Trace;
use crate::{drain, flush_rate, warn};

/// How long a call's line waits for its file. Calls come one by one, with no sign of the last.
const FLUSH_PERIOD: Duration = Duration::from_millis(50);

static PLUGIN: Latest<Mutex<Plugin>> = Latest::new();
/// Whether `PLUGIN` is a copy of the parent's.
static INHERITED: AtomicBool = AtomicBool::new(false);
/// Whether the shim's pointers into roctracer are valid.
static IS_ATTACHED: AtomicBool = AtomicBool::new(false);
/// Whether the runtime was running at the last `fork`. If not, the child may start its own.
static FORKED_WHILE_TRACING: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// Having no destructor, it is still there while the process exits.
    static IN_PLUGIN: Cell<bool> = const { Cell::new(false) };
}

#[derive(Default)]
struct Plugin {
    /// It stays after `finalize`, so that the next `initialize` adds to its files.
    trace: Option<Trace>,
    is_open: bool,
    /// Without it, each call's line is written at once: no thread was to be had, or the process is
    /// ending. It is never joined, since it may be waiting for the lock on this.
    flusher: Option<Ticker>,
}

impl Plugin {
    fn open_trace(&mut self) -> Option<&mut Trace> {
        self.trace.as_mut().filter(|_| self.is_open)
    }
}

/// Runs `work` on this process's plugin. False if there is none, or after a panic.
#[inline]
fn with_plugin(work: impl FnOnce(&mut Plugin) -> bool) -> bool {
    let Some(plugin) = PLUGIN.get().filter(|_| !INHERITED.load(Relaxed)) else { return false };
    if IN_PLUGIN.replace(true) {
        warn("the program exits from a signal handler; the last trace records are lost");
        // The interrupted call holds the lock for good, as a parent's thread would.
        INHERITED.store(true, Relaxed);
        return false;
    }
    let work = AssertUnwindSafe(|| work(&mut lock(plugin)));
    let done = os::without_cancellation(|| panic::catch_unwind(work).unwrap_or(false));
    IN_PLUGIN.set(false);
    done
}

/// Runs `work` on this process's trace, unless roctracer has ended it.
pub fn with_trace<T>(work: impl FnOnce(&mut Trace) -> T) -> Option<T> {
    let mut result = None;
    with_plugin(|plugin| {
        result = plugin.open_trace().map(work);
        true
    });
    result
}

/// For the entry points that do more than call `with_plugin`.
pub fn guarded(work: fn()) {
    let _ = os::without_cancellation(|| panic::catch_unwind(work));
}

pub fn on_initialize(host: Version, built_for: Version) -> bool {
    if host.major != built_for.major || host.minor < built_for.minor {
        warn(format_args!(
            "libfile_plugin.so was built for roctracer {}.{}, and cannot serve {}.{}",
            built_for.major, built_for.minor, host.major, host.minor
        ));
        return false;
    }
    let is_first = PLUGIN.get().is_none();
    if is_first {
        // This is the hook of our own copy of std, not of a Rust program that is being traced.
        panic::set_hook(Box::new(|panic| warn(format_args!("libfile_plugin {panic}"))));
        rocprof_guest::fork::before(before_fork);
        rocprof_guest::fork::in_child(on_fork);
        // It runs just after roctracer's, so a crash in a later one costs nothing.
        os::at_exit(on_exit);
    }
    if is_first || INHERITED.load(Relaxed) {
        PLUGIN.set(Mutex::default());
        INHERITED.store(false, Relaxed);
    }
    let is_opened = with_plugin(|plugin| {
        if plugin.is_open {
            return false;
        }
        let trace = Some(Trace::begin(plugin.trace.take()));
        let flush = || _ = with_plugin(|plugin| plugin.open_trace().is_some_and(Trace::flush));
        let flusher = Ticker::start("roctracer-flush", FLUSH_PERIOD, flush).ok();
        *plugin = Plugin { trace, is_open: true, flusher };
        true
    });
    if is_opened {
        guarded(attach);
    }
    is_opened
}

/// This calls into roctracer, which may deliver records, so it runs without the plugin's lock.
fn attach() {
    ffi::bind_process();
    IS_ATTACHED.store(true, Relaxed);
    drain::begin();
    if with_trace(|trace| trace.wants_flush_rate) == Some(true) {
        flush_rate::set_default();
    }
    with_trace(|trace| trace.flush_period = flush_rate::period());
}

/// roctracer's tool has finished loading by now.
pub fn on_runtime_in_use(by_hip: bool) {
    flush_rate::restore_environment();
    if by_hip {
        drain::wait_at_exit();
    }
}

/// The program has called `_exit`, so no exit handler will run.
pub fn on_immediate_exit() {
    guarded(|| {
        if with_trace(|trace| trace.is_finished) == Some(false) {
            drain::wait_for_gpus(MAX_SUDDEN_END_WAIT);
            ffi::unload_tracer_tool();
            with_plugin(finish);
        }
    });
}

pub fn on_exec() {
    guarded(|| {
        if with_trace(|trace| trace.is_finished) == Some(false) {
            drain::wait_for_gpus(MAX_SUDDEN_END_WAIT);
            let is_delivered = drain::wait_for_delivery();
            with_trace(|trace| if is_delivered { trace.finish() } else { _ = trace.flush() });
        }
    });
}

pub fn on_exec_failed() {
    with_plugin(|plugin| {
        let is_exiting = plugin.flusher.is_none();
        plugin.open_trace().filter(|_| !is_exiting).map(Trace::resume).is_some()
    });
}

extern "C" fn before_fork() {
    // A preloaded tool keeps its plugin after `hsa_shut_down`, but its clock then reads zero.
    let is_tracing = IS_ATTACHED.load(Relaxed) && ffi::timestamp().is_ok_and(|time| time != 0);
    FORKED_WHILE_TRACING.store(is_tracing, Relaxed);
}

extern "C" fn on_fork() {
    INHERITED.store(true, Relaxed);
    IS_ATTACHED.store(false, Relaxed);
    if FORKED_WHILE_TRACING.load(Relaxed) {
        // At the child's exit, roctracer's tool would wait for threads that only the parent has.
        ffi::disable_tracer_tool();
    }
}

fn finish(plugin: &mut Plugin) -> bool {
    plugin.flusher = None;
    plugin.open_trace().map(Trace::finish).is_some()
}

extern "C" fn on_exit() {
    with_plugin(finish);
}

pub fn on_finalize() {
    flush_rate::restore_environment();
    IS_ATTACHED.store(false, Relaxed);
    ffi::release_process();
    with_plugin(|plugin| {
        finish(plugin);
        std::mem::take(&mut plugin.is_open)
    });
}

pub fn on_callback(record: &Callback, data: &CallData) -> bool {
    if record.kind == CallKind::Hip {
        drain::wait_at_exit();
    }
    with_plugin(|plugin| {
        let at_once = plugin.flusher.is_none();
        (plugin.open_trace())
            .is_some_and(|trace| trace.write_callback(record, data) & (!at_once || trace.flush()))
    })
}

pub fn on_activity(batch: Pin<&mut Batch>) -> bool {
    with_plugin(|plugin| plugin.open_trace().is_some_and(|trace| trace.write_batch(batch)))
}
