//! Reaches a library that the program has loaded.
#![allow(unsafe_code)]

use libloading::os::unix::{Library, RTLD_LAZY};

pub fn loaded(soname: &str) -> Option<Library> {
    // SAFETY: with `RTLD_NOLOAD` no library is loaded, so no constructor runs.
    unsafe { Library::open(Some(soname), RTLD_LAZY | libc::RTLD_NOLOAD) }.ok()
}
