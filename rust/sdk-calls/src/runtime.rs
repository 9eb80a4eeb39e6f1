//! Keeps ROCr running while the program has shut it down, because the sdk aborts at a second start.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use rocprof_guest::Latch;

/// The wait is limited, because the caller may be the handler thread itself.
const HANDLER_TIMEOUT: Duration = Duration::from_secs(5);

/// The functions of ROCr that this needs. They must not lead back into [`References`].
pub trait Runtime {
    /// Calls `hsa_init`.
    fn initialize(&self);
    /// Calls `hsa_shut_down`.
    fn shut_down(&self);
    /// Waits until the handler thread has run every handler that is due.
    fn wait_for_handler_thread(&self);
}

/// The program's references on ROCr. We have one of our own only while it has none, so that its
/// last `hsa_shut_down` is a real one once the sdk has ended and no longer calls us.
pub struct References(AtomicU32);

impl References {
    /// The count after the `hsa_init` that starts ROCr, which the sdk does not report.
    pub const fn after_start() -> Self {
        Self(AtomicU32::new(1))
    }

    /// The program's `hsa_init` has succeeded.
    pub fn after_init(&self, runtime: &impl Runtime) {
        if self.0.fetch_add(1, SeqCst) == 0 {
            runtime.shut_down();
        }
    }

    /// The program is calling `hsa_shut_down`.
    ///
    /// A real shutdown joins ROCr's handler thread, after which the program may free what its
    /// handlers use. So this waits for that thread too.
    pub fn before_shut_down(&self, runtime: &impl Runtime) {
        if let Ok(1) | Err(_) = self.0.fetch_update(SeqCst, SeqCst, |count| count.checked_sub(1)) {
            runtime.initialize();
            runtime.wait_for_handler_thread();
        }
    }
}

/// The loaded ROCr. The function gives the address of one of its symbols, or 0.
pub struct Rocr<F>(F);

impl<F: Fn(&str) -> usize> Rocr<F> {
    /// # Safety
    /// `find` must give the addresses of ROCr's own functions, which must stay loaded.
    pub unsafe fn new(find: F) -> Self {
        Self(find)
    }

    fn call(&self, name: &str) {
        // SAFETY: both callers name a function of this type, and 0 becomes `None`.
        let function: Option<extern "C" fn() -> u32> = unsafe { std::mem::transmute(self.0(name)) };
        function.map(|function| function());
    }

    /// Returns whether the handler thread has run a function of ours in time.
    fn reach_handler_thread(&self) -> bool {
        type Post = unsafe extern "C" fn(unsafe extern "C" fn(*mut c_void), *mut c_void) -> u32;
        unsafe extern "C" fn set(latch: *mut c_void) {
            // SAFETY: this takes over the reference that was posted with it.
            unsafe { Arc::from_raw(latch.cast::<Latch>()) }.set();
        }
        let latch = Arc::<Latch>::default();
        // SAFETY: this is the function's type, and 0 becomes `None`.
        let post: Option<Post> = unsafe { std::mem::transmute(self.0("hsa_amd_async_function")) };
        // SAFETY: `set` gets the type that it expects.
        post.is_some_and(|post| unsafe { post(set, Arc::into_raw(latch.clone()) as _) } == 0)
            && latch.wait(HANDLER_TIMEOUT)
    }
}

impl<F: Fn(&str) -> usize> Runtime for Rocr<F> {
    fn initialize(&self) {
        self.call("hsa_init");
    }

    fn shut_down(&self) {
        self.call("hsa_shut_down");
    }

    fn wait_for_handler_thread(&self) {
        // The first wait may end with a round that had already passed over a signal.
        let _ = self.reach_handler_thread() && self.reach_handler_thread();
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    struct Counted {
        references: Cell<u32>,
        waits: Cell<u32>,
    }

    impl Runtime for Counted {
        fn initialize(&self) {
            self.references.update(|count| count + 1);
        }

        fn shut_down(&self) {
            self.references.update(|count| count - 1);
            assert_ne!(self.references.get(), 0, "ROCr has stopped");
        }

        fn wait_for_handler_thread(&self) {
            self.waits.update(|count| count + 1);
        }
    }

    /// ROCr's references and our waits after the first `hsa_init`, and then these calls.
    fn after(calls: &str) -> [u32; 2] {
        let runtime = Counted { references: 1.into(), waits: 0.into() };
        let references = References::after_start();
        for call in calls.split(' ') {
            if call == "init" {
                runtime.initialize();
                references.after_init(&runtime);
            } else {
                references.before_shut_down(&runtime);
                runtime.shut_down();
            }
        }
        [runtime.references.get(), runtime.waits.get()]
    }

    #[test]
    fn we_have_a_reference_only_while_the_program_has_none() {
        assert_eq!(after("shut_down"), [1, 1]);
        assert_eq!(after("init shut_down"), [1, 0]);
        assert_eq!(after("shut_down init"), [1, 1]);
        assert_eq!(after("shut_down init init shut_down shut_down"), [1, 2]);
    }

    #[test]
    fn one_shutdown_too_many_does_not_take_our_reference() {
        assert_eq!(after("shut_down shut_down init")[0], 1);
    }
}
