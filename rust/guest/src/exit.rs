//! Lets a library wait for the GPU as the program ends, without changing how it ends.

use std::cell::Cell;
use std::process;
use std::time::Duration;

use crate::os;

/// The longest that `_exit` or `exec` waits for the GPU. The program's other threads run on
/// meanwhile, and the caller may be a watchdog that means to stop them.
pub const MAX_IMMEDIATE_EXIT_WAIT: Duration = Duration::from_millis(500);

struct Hook(Cell<Option<fn()>>);

impl Drop for Hook {
    fn drop(&mut self) {
        if let Some(hook) = self.0.take() {
            hook();
        }
    }
}

thread_local! {
    static HOOK: Hook = const { Hook(Cell::new(None)) };
}

/// If this is the main thread, its `exit` or its return from `main` calls `hook` before all exit
/// handlers and static destructors. That is the safe moment to wait for the GPU, because a stream's
/// callbacks may use those objects. A library has one hook.
pub fn before_exit_handlers(hook: fn()) {
    if os::thread_id() as u32 == process::id() {
        let _ = HOOK.try_with(|slot| slot.0.set(Some(hook)));
    }
}
