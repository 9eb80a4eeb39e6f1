//! Gives roctracer's tool a flush rate when the user has set none.
//!
//! Without one the tool keeps every call in memory until the exit, so a kill or `_exit` loses the
//! whole trace. It has read `ROCP_FLUSH_RATE` before it loads a plugin. But if it is unloaded from
//! within the plugin's initialisation, it reads its variables again just afterwards.
#![allow(unsafe_code)]

use std::env;
use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::SeqCst};

use rocprof_guest::identity::inherited;

use crate::bridge::ffi;

const VARIABLE: &str = "ROCP_FLUSH_RATE";
/// In microseconds.
const ASSIGNMENT: &CStr = c"ROCP_FLUSH_RATE=100000";

/// Whether the plugin has added the variable to the environment.
static WAS_ADDED: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    static mut environ: *mut *const c_char;
}

/// Call this at the end of the plugin's initialisation, without its lock: records may arrive.
pub fn set_default() {
    if env::var_os(VARIABLE).is_none() && ffi::has_tracer_tool() && can_reload_tool() {
        ffi::unload_tracer_tool();
        add_variable();
        WAS_ADDED.store(true, SeqCst);
    }
}

/// Call this once the tool has read the variable, so that the program's children do not get it.
pub fn restore_environment() {
    if WAS_ADDED.swap(false, SeqCst) {
        // SAFETY: this frees nothing, so a `getenv` on another thread reads only valid memory.
        unsafe { env::remove_var(VARIABLE) };
    }
}

/// The tool's thread for `--trace-period` does not start twice. With `--trace-start off` the tool
/// stops the trace again, and a program that preloads the tool may have started it by now.
fn can_reload_tool() -> bool {
    let has = |name, test: fn(&str) -> bool| Some(test(&inherited(name)?.to_string_lossy()));
    let is_preloaded = has("LD_PRELOAD", |list| list.contains("libroctracer_tool")) == Some(true);
    has("ROCP_CTRL_RATE", |rate| rate.starts_with("-1:")).is_none_or(|off| off && !is_preloaded)
}

/// `setenv` may free the list while another thread reads it, so this makes a new list.
fn add_variable() {
    // SAFETY: `environ` is null or a list that ends in null, and the new one is never freed.
    unsafe {
        let list = AtomicPtr::from_ptr(&raw mut environ);
        let old = list.load(SeqCst);
        let entries = (0..).map_while(|index| {
            (!old.is_null()).then(|| *old.add(index)).filter(|entry| !entry.is_null())
        });
        let new: Vec<_> = entries.chain([ASSIGNMENT.as_ptr(), std::ptr::null()]).collect();
        list.store(new.leak().as_mut_ptr(), SeqCst);
    }
}
