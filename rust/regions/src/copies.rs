//! A Rust program that links this crate has a second copy of it if the shared library is loaded too.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::sync::OnceLock;

use crate::os;

/// Where the program or library that has this address begins.
fn object_of(address: usize) -> Option<usize> {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `dladdr` takes any address, and fills `info` if it succeeds.
    unsafe {
        let is_found = libc::dladdr(address as *const c_void, info.as_mut_ptr()) != 0;
        is_found.then(|| info.assume_init().dli_fbase as usize)
    }
}

/// Whether this copy is the one that samples and records MPI calls, which must not count twice.
pub fn is_main_copy() -> bool {
    static IS_MAIN: OnceLock<bool> = OnceLock::new();
    *IS_MAIN.get_or_init(|| {
        let shared = object_of(os::global_symbol(c"rocprof_regions_init"));
        shared.is_none() || shared == object_of(object_of as *const () as usize)
    })
}
