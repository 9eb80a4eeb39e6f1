//! Carries the program's registrations and the forking thread's open regions across `fork`.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::{MutexGuard, Once};

use rocprof_guest::guard::uninterrupted;
use rocprof_guest::os::now_ns;

use crate::journal::descendants;
use crate::process::{self, Fork, Process};
use crate::recording::{Runtime, thread};

/// What a thread holds while it forks. The lock keeps the child from copying a half-made change.
struct Forking {
    process: MutexGuard<'static, Process>,
    /// `None` if this process has not started recording.
    fork: Option<Fork>,
}

thread_local! {
    static FORKING: Cell<Option<ManuallyDrop<Forking>>> = const { Cell::new(None) };
}

/// Call this without the lock of [`process::with`], which a `fork` in progress may be waiting for.
pub fn install_handlers() {
    static HANDLERS: Once = Once::new();
    uninterrupted(|| {
        HANDLERS.call_once(|| rocprof_guest::fork::around(before, in_parent, in_child))
    });
}

extern "C" fn before() {
    let forking = uninterrupted(|| {
        descendants::prepare_fork();
        let (open, process) = (thread::open_regions(), process::lock());
        Forking { process, fork: Runtime::current().map(|_| Fork { time_ns: now_ns(), open }) }
    });
    FORKING.set(Some(ManuallyDrop::new(forking)));
}

extern "C" fn in_parent() {
    drop(FORKING.take().map(ManuallyDrop::into_inner));
}

extern "C" fn in_child() {
    let Some(forking) = FORKING.take() else { return };
    let Forking { mut process, fork } = ManuallyDrop::into_inner(forking);
    // A parent that has not used the library passes on the regions that it inherited.
    if fork.is_some() {
        process.fork = fork;
    }
    thread::reset_after_fork();
}
