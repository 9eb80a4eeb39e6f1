//! Attaches to ROCm from a first region, whose thread must not wait for the loader's lock.
//!
//! A library's constructor holds that lock, and may itself be waiting for the thread.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Once};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rocprof_gpu_activity::{Listener, Options, Tracer};
use rocprof_guest::os::at_exit;
use rocprof_guest::{Thread, fork, warn};

pub const ATTACHING_THREAD: &str = "gpu-attach";

const TIMEOUT: Duration = Duration::from_secs(1);

/// The threads that are attaching.
static UNDER_WAY: AtomicUsize = AtomicUsize::new(0);

/// Returns when that is done, or has taken too long and goes on without us.
pub fn attach(options: Options, listener: &'static dyn Listener) {
    if !Tracer::has_work() {
        return;
    }
    static HANDLERS: Once = Once::new();
    HANDLERS.call_once(|| {
        at_exit(wait_at_exit);
        fork::in_child(forget);
    });
    let is_late = Arc::new(AtomicBool::new(false));
    let was_left = Arc::clone(&is_late);
    UNDER_WAY.fetch_add(1, SeqCst);
    let started = Thread::start(ATTACHING_THREAD, move || {
        if Tracer::start(&options, listener) && was_left.load(SeqCst) {
            warn!("roctracer could be loaded only now, so any earlier GPU activity is missing");
        }
        UNDER_WAY.fetch_sub(1, SeqCst);
    });
    match started {
        Ok(_) => is_late.store(!wait(), SeqCst),
        Err(error) => {
            UNDER_WAY.fetch_sub(1, SeqCst);
            warn!("GPU activity may be missing: cannot start a thread: {error}");
        }
    }
}

/// Returns whether the threads are done. A channel would take the loader's lock, to register a
/// thread-local destructor.
fn wait() -> bool {
    let start = Instant::now();
    while UNDER_WAY.load(SeqCst) > 0 && start.elapsed() < TIMEOUT {
        sleep(Duration::from_micros(200));
    }
    UNDER_WAY.load(SeqCst) == 0
}

/// Libraries should not be loaded while others are torn down.
extern "C" fn wait_at_exit() {
    wait();
}

extern "C" fn forget() {
    UNDER_WAY.store(0, SeqCst);
}
