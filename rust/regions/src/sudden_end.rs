//! Saves the last records at `_exit` and `exec`, of which `librocprof-preload.so` tells us once the
//! process has started ROCm. `rocprof-rs run` then completes the files from the journals.
#![allow(unsafe_code)]

use std::mem;
use std::sync::atomic::Ordering::SeqCst;

use rocprof_guest::guard::{catch_panic, uninterrupted};
use rocprof_guest::lock;

use crate::recording::Runtime;
use crate::{os, sampling};

/// `Event::ExecFailed` in `cpp/preload/preload.h`.
const EXEC_FAILED: u32 = 4;

/// Does nothing unless that library is loaded.
pub fn listen() {
    type AddListener = unsafe extern "C" fn(extern "C" fn(u32));
    let address = os::global_symbol(c"rocprof_preload_add_listener");
    if address != 0 {
        // SAFETY: the type is the one in `preload.h`, and this library is never unmapped.
        unsafe { mem::transmute::<usize, AddListener>(address)(on_event) }
    }
}

/// Runs on a thread of the preloaded library, while the program's thread waits.
extern "C" fn on_event(event: u32) {
    catch_panic(|| uninterrupted(|| save(event != EXEC_FAILED)));
}

fn save(is_ending: bool) {
    if is_ending {
        sampling::wait_until_saved();
    }
    let Some(runtime) = Runtime::current() else { return };
    let _finishing = lock(&runtime.finishing);
    if let Some(metadata) = runtime.metadata.as_ref().filter(|_| !runtime.is_finished.load(SeqCst))
    {
        runtime.flush();
        metadata.note_saved(runtime.config, is_ending || runtime.files.saves_each_call);
    }
}
