//! Attaches to ROCm on a helper thread when the first region begins.
//!
//! Attaching takes the loader's lock. A library's constructor may hold that lock while it waits for
//! the thread that marks the region, so that thread must not block on it.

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

/// The number of threads that are attaching.
static ATTACHING: AtomicUsize = AtomicUsize::new(0);

/// Waits until attaching is done, or for [`TIMEOUT`]. After that it goes on in the background.
pub fn attach(options: Options, listener: &'static dyn Listener) {
    if !Tracer::has_work() {
        return;
    }
    static HANDLERS: Once = Once::new();
    HANDLERS.call_once(|| {
        at_exit(wait_at_exit);
        fork::in_child(reset_in_child);
    });
    let is_late = Arc::new(AtomicBool::new(false));
    let has_timed_out = Arc::clone(&is_late);
    ATTACHING.fetch_add(1, SeqCst);
    let started = Thread::start(ATTACHING_THREAD, move || {
        if let Some(source) = Tracer::start(&options, listener)
            && has_timed_out.load(SeqCst)
        {
            warn!("{source} could be loaded only now, so any earlier GPU activity is missing");
        }
        ATTACHING.fetch_sub(1, SeqCst);
    });
    match started {
        Ok(_) => is_late.store(!wait(), SeqCst),
        Err(error) => {
            ATTACHING.fetch_sub(1, SeqCst);
            warn!("GPU activity may be missing: cannot start a thread: {error}");
        }
    }
}

/// Returns whether the threads are done. This polls, because a channel would take the loader's lock
/// to register a thread-local destructor.
fn wait() -> bool {
    let start = Instant::now();
    while ATTACHING.load(SeqCst) > 0 && start.elapsed() < TIMEOUT {
        sleep(Duration::from_micros(200));
    }
    ATTACHING.load(SeqCst) == 0
}

/// Delays the exit, so that no library is loaded while others are torn down.
extern "C" fn wait_at_exit() {
    wait();
}

extern "C" fn reset_in_child() {
    ATTACHING.store(0, SeqCst);
}
