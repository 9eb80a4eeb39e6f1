//! The target of the program's calls of `sigaltstack`, which `cpp/regions_names.cpp` intercepts.
#![allow(unsafe_code)]

use std::ffi::c_int;

use libc::stack_t;

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprof_regions_sigaltstack(new: *const stack_t, old: *mut stack_t) -> c_int {
    // SAFETY: these are the arguments that the program has for the C library's.
    unsafe { rocprof_sampling::sigaltstack(new, old) }
}
