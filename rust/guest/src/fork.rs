//! Handlers for `fork`, and a count that lets a child detect it without a system call.
#![allow(unsafe_code)]

use std::sync::atomic::{
    AtomicBool, AtomicU32, Ordering::Acquire, Ordering::Relaxed, Ordering::Release,
};

static GENERATION: AtomicU32 = AtomicU32::new(0);

type Handler = unsafe extern "C" fn();

fn register(before: Option<Handler>, parent: Option<Handler>, child: Option<Handler>) {
    // SAFETY: the C library forgets the handlers if the library that has them is unloaded.
    unsafe { libc::pthread_atfork(before, parent, child) };
}

/// Starts counting forks. Child handlers run in the order of registration, so those registered
/// after this call see the child's generation.
pub(crate) fn start_counting() {
    // This is not a `Once`, which a child could inherit locked. Counting twice does no harm.
    static IS_COUNTING: AtomicBool = AtomicBool::new(false);
    extern "C" fn count() {
        GENERATION.fetch_add(1, Relaxed);
    }
    if !IS_COUNTING.load(Acquire) {
        register(None, None, Some(count));
        IS_COUNTING.store(true, Release);
    }
}

/// A number that is higher in a forked child than in its parent.
#[inline(always)]
pub(crate) fn generation() -> u32 {
    GENERATION.load(Relaxed)
}

/// Makes `fork` call `handler` first, on the calling thread.
pub fn before(handler: extern "C" fn()) {
    register(Some(handler), None, None);
}

/// Makes `fork` call `handler` in the child, where it may do no more than a signal handler may.
pub fn in_child(handler: extern "C" fn()) {
    start_counting();
    register(None, None, Some(handler));
}

/// Registers all three handlers at once, so that no `fork` can run only some of them.
pub fn around(before: extern "C" fn(), parent: extern "C" fn(), child: extern "C" fn()) {
    start_counting();
    register(Some(before), Some(parent), Some(child));
}
