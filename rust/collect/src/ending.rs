//! The ways in which a run ends, and how a collector learns of them.
#![allow(unsafe_code)]

use std::sync::OnceLock;

use libloading::os::unix::Library;
use rocprof_guest::{exit, os};

/// An event that ends a run, or is about to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The main thread has called `exit` or returned from `main`, and no exit handler has run yet.
    ExitBegins,
    /// A handler from [`add_exit_handler`] is running.
    Exit,
    /// The program has called `_exit` or `quick_exit`, so no exit handler will run.
    ImmediateExit,
    /// The program is about to call `exec`, which may fail.
    Exec,
    /// That `exec` has failed, and the program goes on.
    ExecFailed,
    /// The program has called `hsa_shut_down`. The back end learns of this from its host.
    RuntimeShutdown,
}

static HANDLER: OnceLock<fn(Ending)> = OnceLock::new();

fn notify(ending: Ending) {
    if let Some(handler) = HANDLER.get() {
        handler(ending);
    }
}

/// Sends the endings to `handler`, which must not panic. A library has one handler.
///
/// Call this at each `hsa_init`, on its thread. `ExitBegins` comes only if that is the main thread.
/// `_exit` and `exec` are seen only under `rocprof-rs run`, which preloads a library for them.
pub fn subscribe(handler: fn(Ending)) {
    HANDLER.get_or_init(|| handler);
    exit::before_exit_handlers(|| notify(Ending::ExitBegins));
    listen_to_preloaded_library();
}

/// Sends [`Ending::Exit`] before all the exit handlers that have been registered so far.
pub fn add_exit_handler() {
    extern "C" fn on_exit() {
        notify(Ending::Exit);
    }
    os::at_exit(on_exit);
}

fn listen_to_preloaded_library() {
    /// The numbers are those of `Event` in `cpp/preload/preload.h`.
    extern "C" fn on_event(event: u32) {
        match event {
            1 => notify(Ending::ImmediateExit),
            2 => notify(Ending::Exec),
            4 => notify(Ending::ExecFailed),
            _ => {}
        }
    }
    type AddListener = unsafe extern "C" fn(extern "C" fn(u32));
    // SAFETY: the type is the one in `preload.h`. The listener stays callable, because a collector
    // is linked `-z nodelete`.
    unsafe {
        if let Ok(add_listener) = Library::this().get::<AddListener>("rocprof_preload_add_listener")
        {
            add_listener(on_event);
        }
    }
}
