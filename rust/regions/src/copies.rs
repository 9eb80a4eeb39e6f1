//! A Rust program that links this crate has a second copy of it if the shared library is loaded too.

use std::ffi::c_void;
use std::sync::OnceLock;

use rocprof_guest::os::object_at;

use crate::os;

/// Where the program or library that has this address begins.
fn object_of(address: usize) -> Option<usize> {
    object_at(address as *const c_void).map(|object| object.dli_fbase as usize)
}

/// Whether this copy is the one that samples and records MPI calls, which must not count twice.
pub fn is_main_copy() -> bool {
    static IS_MAIN: OnceLock<bool> = OnceLock::new();
    *IS_MAIN.get_or_init(|| {
        let shared = object_of(os::global_symbol(c"rocprof_regions_init"));
        shared.is_none() || shared == object_of(object_of as *const () as usize)
    })
}
