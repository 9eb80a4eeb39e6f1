//! Gets the records that HIP and roctracer still hold when the program ends.
//!
//! HIP reports GPU work only when something waits for it, and roctracer delivers calls only from
//! its own thread or when it is unloaded.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rocprof_guest::{Latch, Thread, guard, os};

use crate::bridge::ffi;
use crate::control;
use crate::periods::IS_INTERNAL;
use crate::state::with_trace;

/// How long roctracer's thread may take beyond its period.
const DELIVERY_TIMEOUT: Duration = Duration::from_secs(3);

/// Whether the program has started HIP. Otherwise a call of ours would start it.
static USES_HIP: AtomicBool = AtomicBool::new(false);
/// Whether the exit handler has been registered since the last `hsa_init`.
static WAITS_AT_EXIT: AtomicBool = AtomicBool::new(false);

/// Calls [`wait_at_exit`] when its thread ends or calls `exit`.
struct WaitAtThreadEnd;

impl Drop for WaitAtThreadEnd {
    fn drop(&mut self) {
        if USES_HIP.load(Relaxed) {
            wait_at_exit();
        }
    }
}

thread_local! {
    static AT_THREAD_END: WaitAtThreadEnd = const { WaitAtThreadEnd };
}

/// Call this at each initialisation, on the thread that starts the runtime.
pub fn begin() {
    let by_hip = ffi::is_called_by_hip();
    USES_HIP.store(by_hip, Relaxed);
    WAITS_AT_EXIT.store(false, Relaxed);
    if by_hip {
        // While the trace is stopped, roctracer reports nothing that would show HIP at work.
        let _ = AT_THREAD_END.try_with(|_| ());
    }
}

/// Call this when HIP is in use and roctracer's tool has registered its exit handler. Ours then
/// runs before the tool stops tracing, and after the handlers that the program registers later.
#[inline]
pub fn wait_at_exit() {
    extern "C" fn before_roctracer_stops() {
        guard::without_unwinding(|| {
            control::allow_flushes(false);
            wait_for_gpus(Duration::MAX);
        });
    }
    if !WAITS_AT_EXIT.load(Relaxed) && !WAITS_AT_EXIT.swap(true, Relaxed) {
        USES_HIP.store(true, Relaxed);
        os::at_exit(before_roctracer_stops);
    }
}

/// Waits for the work on every GPU, so that HIP reports it. It waits for no longer than `limit`
/// and the kernel timeout, and not again once it has given up.
pub fn wait_for_gpus(limit: Duration) {
    let timeout = with_trace(|trace| trace.gave_up_after.is_none().then_some(trace.kernel_timeout));
    let Some(timeout) = timeout.flatten() else { return };
    let limit = if timeout.is_zero() { limit } else { timeout.min(limit) };
    if !synchronize_within(limit) {
        with_trace(|trace| trace.gave_up_after = Some(limit));
    }
}

/// Returns whether the work on every GPU has finished within `limit`.
pub fn synchronize_within(limit: Duration) -> bool {
    if !USES_HIP.load(Relaxed) {
        return true;
    }
    // HIP's waits have no time limit, and the exiting thread's HIP state is already destroyed, so
    // another thread does the waiting.
    let done = Arc::new(Latch::default());
    let shared = Arc::clone(&done);
    let waiter = Thread::start("roctracer-wait", move || {
        if ffi::traces_gpu_work() {
            synchronize_all();
        }
        shared.set();
    });
    waiter.ok().filter(|_| done.wait(limit)).map(Thread::join).is_some()
}

/// Each GPU has a thread, so that one that never finishes holds back no other's records.
fn synchronize_all() {
    let start = |device| {
        let wait = move || untraced(|| ffi::synchronize(device));
        Thread::start("roctracer-wait", wait).inspect_err(|_| wait()).ok()
    };
    let threads: Vec<_> = (0..untraced(ffi::hip_device_count)).filter_map(start).collect();
    threads.into_iter().for_each(Thread::join);
}

/// Makes roctracer deliver all that it holds, and go on tracing. Returns false if that could not be
/// confirmed.
///
/// roctracer's thread flushes one buffer for each API, in turn. We make a call, wait for its
/// record, and do so again. Between the two records, that thread has flushed every buffer.
pub fn wait_for_delivery() -> bool {
    ffi::flush_gpu_work();
    let Some(period) = with_trace(|trace| trace.flush_period).flatten() else { return false };
    let tid = os::thread_id() as u32;
    let arrives = |round| {
        ffi::make_traced_calls(USES_HIP.load(Relaxed));
        let start = Instant::now();
        while with_trace(|trace| trace.internal_calls.delivered(tid)) < Some(round) {
            // Our calls never arrive if the trace is stopped, or is limited to other functions.
            if start.elapsed() > period + DELIVERY_TIMEOUT {
                return false;
            }
            sleep(Duration::from_millis(1));
        }
        true
    };
    let start = ffi::timestamp().unwrap_or(0);
    let is_delivered = untraced(|| (1..=2).all(arrives));
    if is_delivered {
        with_trace(|trace| trace.internal_calls.forget_before(start));
    }
    is_delivered
}

/// Runs `work`, whose calls on this thread are left out of the trace.
fn untraced<T>(work: impl FnOnce() -> T) -> T {
    let tid = os::thread_id() as u32;
    with_trace(|trace| trace.internal_calls.begin(tid, ffi::timestamp().unwrap_or(0)));
    let was_internal = IS_INTERNAL.replace(true);
    let result = work();
    IS_INTERNAL.set(was_internal);
    with_trace(|trace| trace.internal_calls.end(tid, ffi::timestamp().unwrap_or(u64::MAX)));
    result
}
