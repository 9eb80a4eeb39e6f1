//! Collects the last operations. HIP does not wait for the GPU at exit, and reports only work that
//! was waited for.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::c_int;
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex};

use rocprof_guest::{Thread, lock};
use rocprof_text::cause;

use crate::libraries;
use crate::session::{TIMEOUT, still_running};

thread_local! {
    /// This is `Some` on the draining thread, and says whether its HIP calls have reached our
    /// callback.
    static HAS_CALLED_BACK: Cell<Option<bool>> = const { Cell::new(None) };
}

/// Whether the current HIP call comes from the draining thread. If so, this notes that the callback
/// works.
#[inline]
pub fn is_draining_call() -> bool {
    HAS_CALLED_BACK.get().inspect(|_| HAS_CALLED_BACK.set(Some(true))).is_some()
}

/// Runs `work` on a new thread, because HIP's state on an exiting thread is already destroyed. The
/// error says why there is no result.
pub fn run_with_timeout<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, String> {
    // A channel would take the loader's lock at its first wait on a thread.
    let shared = Arc::new((Mutex::new(None), Condvar::new()));
    let sender = Arc::clone(&shared);
    let work = move || {
        HAS_CALLED_BACK.set(Some(false));
        let result = work();
        *lock(&sender.0) = Some(result);
        sender.1.notify_one();
    };
    let thread = Thread::start("gpu-drain", work)
        .map_err(|error| format!("cannot start a thread to wait for it: {error}"))?;
    let waited = shared.1.wait_timeout_while(lock(&shared.0), TIMEOUT, |result| result.is_none());
    let result = waited.ok().and_then(|(mut result, _)| result.take());
    let result = result.ok_or_else(still_running)?;
    // Join, so that HIP's thread destructors do not run at the same time as its process
    // destructors.
    thread.join();
    Ok(result)
}

/// Waits for the devices whose bits are set. Returns whether roctracer still calls us back.
pub fn synchronise(hip: &Path, devices: u64) -> Result<bool, String> {
    let hip = libraries::open(hip)?;
    // SAFETY: these are the functions' types in every HIP.
    let (set_device, synchronise) = unsafe {
        let set_device = hip.get::<extern "C" fn(c_int) -> c_int>("hipSetDevice");
        (set_device, hip.get::<extern "C" fn() -> c_int>("hipDeviceSynchronize"))
    };
    let set_device = set_device.map_err(cause)?;
    let synchronise = synchronise.map_err(cause)?;
    // SAFETY: this is its type in every HIP that has it.
    let exchange_mode = unsafe {
        hip.get::<extern "C" fn(&mut c_int) -> c_int>("hipThreadExchangeStreamCaptureMode")
    };
    if let Ok(exchange_mode) = exchange_mode {
        // In any other mode, this thread's wait would spoil a graph that the program is capturing.
        const RELAXED: c_int = 2;
        exchange_mode(&mut { RELAXED });
    }
    for device in (0..64).filter(|device| devices >> device & 1 == 1) {
        if set_device(device) == 0 {
            synchronise();
        }
    }
    Ok(HAS_CALLED_BACK.get() == Some(true))
}
