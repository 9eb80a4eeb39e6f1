//! Demangles C++ names with libstdc++, so that they match those of AMD's tools.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr::null_mut;

#[link(name = "stdc++")]
unsafe extern "C" {
    fn __cxa_demangle(
        name: *const c_char,
        to: *mut c_char,
        size: *mut usize,
        status: *mut c_int,
    ) -> *mut c_char;
}

/// Returns `None` for a name that is not mangled. Without that check, a kernel `f` would become
/// `float`.
pub fn demangle(name: &str) -> Option<String> {
    let name = CString::new(name).ok().filter(|_| name.starts_with("_Z"))?;
    // SAFETY: the name is a C string, and the result is null or a C string from `malloc`.
    unsafe {
        let text = __cxa_demangle(name.as_ptr(), null_mut(), null_mut(), null_mut());
        let copy = (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into_owned());
        libc::free(text.cast());
        copy
    }
}
