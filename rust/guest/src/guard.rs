//! Protects the program while one of its threads runs our code.
//!
//! Each thread has a flag that says whether it is inside the library. A call that finds the flag
//! set may come from a signal handler, or from a `malloc` that calls us. It must not wait for a
//! lock, because the interrupted call may hold it.

use std::cell::Cell;
use std::marker::PhantomData;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

use crate::os;

thread_local! {
    /// It has no destructor, so it still works while the thread or the process exits.
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// Marks the calling thread as inside the library until this is dropped.
#[must_use]
pub struct Inside {
    is_nested: bool,
    _not_send: PhantomData<*const ()>,
}

impl Inside {
    /// Sets the flag. This makes no system call.
    #[inline(always)]
    pub fn enter() -> Self {
        let is_nested = IS_INSIDE.with(|flag| flag.replace(true));
        // A signal handler on this thread must see the flag before any lock is taken.
        compiler_fence(SeqCst);
        Self { is_nested, _not_send: PhantomData }
    }

    /// Whether the thread was inside the library already.
    #[inline(always)]
    pub fn is_nested(&self) -> bool {
        self.is_nested
    }
}

impl Drop for Inside {
    #[inline(always)]
    fn drop(&mut self) {
        compiler_fence(SeqCst);
        IS_INSIDE.with(|flag| flag.set(self.is_nested));
    }
}

/// Whether the calling thread is inside the library.
#[inline(always)]
pub fn is_inside() -> bool {
    IS_INSIDE.with(Cell::get)
}

/// Returns `None` if `work` panics. The panic hook has printed the message by then.
#[inline(always)]
pub fn catch_panic<T>(work: impl FnOnce() -> T) -> Option<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).ok()
}

/// Runs a call from C so that nothing unwinds through it, neither a panic nor `pthread_cancel`.
#[inline]
pub fn without_unwinding<T>(work: impl FnOnce() -> T) -> Option<T> {
    os::without_cancellation(|| catch_panic(work))
}

/// Runs `work` inside the library, with signals blocked and cancellation deferred, and restores
/// `errno`. This costs two system calls, so it is not for hot paths.
pub fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    let _inside = Inside::enter();
    os::keeping_errno(|| os::without_cancellation(|| os::with_signals_blocked(work)))
}

#[cfg(test)]
mod tests {
    use std::{fs, io};

    use super::*;

    #[test]
    fn the_flag_nests_and_survives_a_panic() {
        let outer = Inside::enter();
        assert!(!outer.is_nested());
        let result = catch_panic(|| {
            let inner = Inside::enter();
            assert!(inner.is_nested());
            panic::resume_unwind(Box::new(()))
        });
        assert!(result.is_none() && is_inside());
        drop(outer);
        assert!(!is_inside());
    }

    #[test]
    fn uninterrupted_work_leaves_errno_alone() {
        fs::metadata("/dev/null/below").unwrap_err();
        uninterrupted(|| fs::metadata("/no such file").unwrap_err());
        assert_eq!(io::Error::last_os_error().raw_os_error(), Some(libc::ENOTDIR));
    }
}
