//! Collects the last operations. HIP waits for none at exit, and reports only those it has waited for.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::c_int;
use std::path::Path;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use rocprof_guest::os::with_signals_blocked;

use crate::libraries;

/// A kernel that never ends must not keep the process alive.
pub const PATIENCE: Duration = Duration::from_secs(10);

thread_local! {
    /// On the thread that waits: whether its calls have reached our callback.
    static HAS_CALLED_BACK: Cell<Option<bool>> = const { Cell::new(None) };
}

/// Whether the call is ours rather than the program's.
#[inline]
pub fn takes_call() -> bool {
    HAS_CALLED_BACK.get().inspect(|_| HAS_CALLED_BACK.set(Some(true))).is_some()
}

/// Runs `work` on a thread of its own, since HIP's state on an exiting thread is already destroyed.
/// `None` if it takes too long.
pub fn patiently<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    let (sender, result) = mpsc::channel();
    let builder = thread::Builder::new().name("gpu-drain".into());
    let work = move || {
        HAS_CALLED_BACK.set(Some(false));
        drop(sender.send(work()));
    };
    let thread = with_signals_blocked(|| builder.spawn(work)).ok()?;
    // Joined, so that HIP's destructors for that thread do not run beside those for the process.
    result.recv_timeout(PATIENCE).ok().inspect(|_| drop(thread.join()))
}

/// Waits for the devices whose bits are set. Returns whether roctracer still calls us back.
pub fn synchronise(hip: &Path, devices: u64) -> Result<bool, String> {
    let hip = libraries::open(hip)?;
    // SAFETY: these are the functions' types in every HIP.
    let (set_device, synchronise) = unsafe {
        let set_device = hip.get::<extern "C" fn(c_int) -> c_int>("hipSetDevice");
        (set_device, hip.get::<extern "C" fn() -> c_int>("hipDeviceSynchronize"))
    };
    let set_device = set_device.map_err(libraries::explain)?;
    let synchronise = synchronise.map_err(libraries::explain)?;
    for device in (0..64).filter(|device| devices >> device & 1 == 1) {
        if set_device(device) == 0 {
            synchronise();
        }
    }
    Ok(HAS_CALLED_BACK.get() == Some(true))
}
